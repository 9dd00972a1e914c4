"""A package's shader templates: reading them from its folder, rendering them, and finding the line of an error."""

import posixpath
import re
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple, cast

from jinja2 import FunctionLoader, TemplateError, TemplateSyntaxError, meta, nodes

from gscheck.backends.package.budget import MAX_SHADER_CHARACTERS, LimitError, own_budget
from gscheck.backends.package.sandbox import Sandbox, Scope
from gscheck.backends.webgpu.wgsl_text import ShaderError, quote_line
from gscheck.errors import GscheckError
from gscheck.files import display_path

TEMPLATE_SUFFIX = ".jinja"
#: A mark holds the line and the file that the text after it came from, between two private-use Unicode characters.
_MARK = re.compile("\ue000([0-9]+) ([^\ue001]*)\ue001")
_UNKNOWN_FILTER = re.compile(r"No (filter|test) named '(\w+)'")


class UnreadableTemplateError(TemplateError):
    """Unlike Jinja's TemplateNotFound, `ignore missing` does not hide it."""


class _SourceLine(NamedTuple):
    template: str
    number: int


def _mark(line: int, filename: str | None) -> str:
    return f"\ue000{line} {filename}\ue001"


def _words_by_line(code: str) -> list[list[str]]:
    return [line.split() for line in code.split("\n")]


class _PackageSandbox(Sandbox):
    def join_path(self, template: str, parent: str) -> str:
        """A name that starts with a dot is relative to the including template, and any other to the package."""
        return posixpath.join(posixpath.dirname(parent), template) if template.startswith(".") else template


class _MarkingSandbox(_PackageSandbox):
    def rewrite(self, tree: nodes.Template, filename: str | None) -> nodes.Template:
        for text in tree.find_all(nodes.TemplateData):
            lines = enumerate(text.data.split("\n"), text.lineno)
            text.data = "\n".join(_mark(number, filename) + line for number, line in lines)
        # An expression may start a line, with none of the template's own text before it.
        for output in tree.find_all(nodes.Output):
            marked: list[nodes.Expr] = []
            for part in output.nodes:
                marked += [nodes.TemplateData(_mark(part.lineno, filename)), part]
            output.nodes = marked
        return super().rewrite(tree, filename)


def _render(sandbox: Sandbox, name: str, scope: Scope) -> str:
    parts = cast("Generator[str]", sandbox.get_template(name).generate(scope))
    kept, length = [], 0
    with own_budget():
        for part in parts:
            kept.append(part)
            length += len(part)
            if length > MAX_SHADER_CHARACTERS:
                # The error is raised inside the template, so that its traceback has the template's line.
                parts.throw(LimitError(f"the shader grows past the limit of {MAX_SHADER_CHARACTERS:,} characters"))
    return "".join(kept)


class Templates:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._texts: dict[str, str] = {}
        loader = FunctionLoader(lambda name: (self.text(name), name, None))
        self._sandbox = _PackageSandbox(loader)
        self._marking_sandbox = _MarkingSandbox(loader)

    def text(self, name: str) -> str:
        """This is the only way in which a template can read a file."""
        if name not in self._texts:
            try:
                path = (self._folder / name).resolve()
                if not path.is_relative_to(self._folder.resolve()):
                    raise UnreadableTemplateError(f'"{name}" leads outside the package; copy the file into it')
                self._texts[name] = path.read_text("utf-8-sig", errors="replace")
            except (OSError, ValueError, RuntimeError) as error:  # The last two are for a null byte and a link loop.
                cause = error.strerror if isinstance(error, OSError) else error
                raise UnreadableTemplateError(f'cannot read "{name}": {cause}') from None
        return self._texts[name]

    def label(self, name: str) -> str:
        return display_path(self._folder / name)

    def check_syntax(self, name: str) -> None:
        """Check a template, and those that it includes by a fixed name.

        Raises TemplateSyntaxError or UnreadableTemplateError.
        """
        self.text(name)
        waiting = [name] if name.endswith(TEMPLATE_SUFFIX) else []
        checked = set()
        while waiting:
            template = waiting.pop()
            checked.add(template)
            self._sandbox.get_template(template)
            named = meta.find_referenced_templates(self._sandbox.parse(self.text(template)))
            paths = {posixpath.normpath(self._sandbox.join_path(each, template)) for each in named if each}
            waiting += sorted(paths - checked)

    def render(self, name: str, scope: Scope) -> str:
        """Raises GscheckError, or NotImplementedError if the template uses a helper that gscheck does not know."""
        try:
            return _render(self._sandbox, name, scope) if name.endswith(TEMPLATE_SUFFIX) else self.text(name)
        except Exception as error:  # It can be any error of Python's operators, or of a helper's.
            line = self._line_of_exception(error)
            cause = (error.message or "") if isinstance(error, TemplateSyntaxError) else str(error)
            unknown = cause if isinstance(error, NotImplementedError) else unknown_filter(error)
            if unknown:
                raise NotImplementedError(f"{unknown} ({self._place(line)})" if line else unknown) from None
            kind = LimitError if isinstance(error, LimitError | RecursionError) else GscheckError
            raise kind(self._located(line, cause) if line else f"{self.label(name)}: {cause}") from None

    def explain(self, name: str, scope: Scope, error: ShaderError) -> GscheckError:
        """A compiler's error, at the line of the template that wrote the code."""
        code = self.render(name, scope)
        if not 0 < error.line <= code.count("\n") + 1:
            return GscheckError(f"{self.label(name)}: {error}")
        line = self._origin(name, scope, code, error.line)
        written = code.split("\n")[error.line - 1].strip()
        message = self._located(line, str(error)) if line else f"{self.label(name)}: {error}"
        if line is None or written != self.text(line.template).split("\n")[line.number - 1].strip():
            message += f"\nin the WGSL: {written}"
        return GscheckError(message)

    def _origin(self, name: str, scope: Scope, code: str, line: int) -> _SourceLine | None:
        """Render the template again with a mark on each of its lines, and find the last mark up to this line."""
        if not name.endswith(TEMPLATE_SUFFIX):
            return _SourceLine(name, line)
        try:
            marked = _render(self._marking_sandbox, name, scope)
        except Exception:
            return None  # The template computes with its own text, which the marks have changed.
        marks = _MARK.findall("\n".join(marked.split("\n")[:line]))
        if not marks or _words_by_line(_MARK.sub("", marked)) != _words_by_line(code):
            return None
        number, template = marks[-1]
        return _SourceLine(template, int(number))

    def _line_of_exception(self, error: Exception) -> _SourceLine | None:
        """Jinja adds a frame to the traceback for each template, under the name that the loader gave it."""
        if isinstance(error, TemplateSyntaxError) and error.filename in self._texts:
            return _SourceLine(error.filename, error.lineno)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self._texts]
        return _SourceLine(frames[-1].filename, frames[-1].lineno or 1) if frames else None

    def _place(self, line: _SourceLine) -> str:
        return f"{self.label(line.template)}:{line.number}"

    def _located(self, line: _SourceLine, cause: str) -> str:
        return f"{self._place(line)}: {cause}\n{quote_line(self.text(line.template), line.number)}"


def unknown_filter(error: Exception) -> str:
    """If the error is Jinja's for a filter or a test that it lacks, the reason to decline."""
    match = _UNKNOWN_FILTER.match(error.message or "") if isinstance(error, TemplateError) else None
    return f'gscheck does not know the {match[1]} "{match[2]}"' if match else ""
