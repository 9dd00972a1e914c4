"""The source text of a GridSample shader: which cases it supports, and the code to compile for one of them."""

import math
import re
from collections.abc import Mapping

from gscheck.backends.webgpu.wgsl_text import quote_line, with_f16_enabled, without_comments
from gscheck.core.dtypes import name_of
from gscheck.core.node import Call
from gscheck.errors import BackendUnavailableError
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.text import either, suggest

_WGSL_TYPES = {"float32": "f32", "float16": "f16"}
#: Every value that the binding contract allows. A shader's `// gscheck:` comment (its directive) may list fewer.
#: The first values are the ones that a shader is compiled with at the start, so they are the most common ones.
_CONTRACT = {
    "rank": ("4", "5", "3", "6"),
    "dtype": tuple(_WGSL_TYPES),
    "grid_dtype": tuple(_WGSL_TYPES),
    "mode": MODES,
    "padding_mode": PADDINGS,
    "align_corners": ("0", "1"),
}
_DIRECTIVE = re.compile(r"^[ \t]*//[ \t]*gscheck:(.*)$", re.MULTILINE)
_MAIN_WORKGROUP_SIZE = re.compile(r"@workgroup_size\s*\(([^)]*)\)(?:\s*@\w+)*\s*fn\s+main\b")

#: One value for each key of the contract, written as in a directive. A shader is compiled for each specialisation.
Specialisation = Mapping[str, str]


def specialisation_for(call: Call) -> Specialisation:
    x, grid = call.present_inputs
    attrs = {name: str(value) for name, value in call.keywords.items()}
    return {"rank": str(x.ndim), "dtype": name_of(x.dtype), "grid_dtype": name_of(grid.dtype), **attrs}


def needs_f16(specialisation: Specialisation) -> bool:
    return "float16" in (specialisation["dtype"], specialisation["grid_dtype"])


class Shader:
    def __init__(self, text: str, file_name: str) -> None:
        self.text = text
        self.file_name = file_name
        self._without_comments = without_comments(text)
        self.supports = dict(_CONTRACT)
        # A shader that does not use gscheck's type aliases declares f32 buffers, and would misread any other type.
        if not self._uses("GsX"):
            self.supports["dtype"] = ("float32",)
        if not self._uses("GsGrid"):
            self.supports["grid_dtype"] = ("float32",)
        for directive in _DIRECTIVE.finditer(text):
            line = text.count("\n", 0, directive.start()) + 1
            self.supports.update(_parse_directive(directive[1], location=f"{file_name}:{line}"))

    @property
    def first_specialisation(self) -> Specialisation:
        return {key: values[0] for key, values in self.supports.items()}

    def why_unsupported(self, specialisation: Specialisation) -> str:
        """The reason to decline, or "" if the shader supports this specialisation."""
        for key, values in self.supports.items():
            if specialisation[key] not in values:
                return f"takes {key} {either(sorted(values))}, got {specialisation[key]}"
        return ""

    def workgroup_size(self) -> int:
        """The number of invocations in one workgroup of `main`."""
        sizes = []
        if attribute := _MAIN_WORKGROUP_SIZE.search(self._without_comments):
            sizes = [self._integer_value(argument) for argument in attribute[1].split(",") if argument.strip()]
        if not sizes or sizes[0] == 0 or math.prod(sizes[1:]) != 1:
            cause = f"{self.file_name}: main needs a workgroup size in one dimension"
            raise BackendUnavailableError(cause, "write @workgroup_size(N), where N is a number or a const that is one")
        return sizes[0]

    def specialise(self, specialisation: Specialisation) -> str:
        """The text, followed by a declaration of each of gscheck's names that it uses.

        No line is added before the text, so the compiler's line numbers are those of the user's file.
        """
        declarations = {
            "GsX": f"alias GsX = {_WGSL_TYPES[specialisation['dtype']]};",
            "GsGrid": f"alias GsGrid = {_WGSL_TYPES[specialisation['grid_dtype']]};",
            "GS_AXES": f"const GS_AXES = {int(specialisation['rank']) - 2}u;",
            "GS_MODE": f"const GS_MODE = {MODES.index(specialisation['mode'])}u;",
            "GS_PADDING": f"const GS_PADDING = {PADDINGS.index(specialisation['padding_mode'])}u;",
            "GS_ALIGN_CORNERS": f"const GS_ALIGN_CORNERS = {specialisation['align_corners']}u;",
        }
        text = with_f16_enabled(self.text) if needs_f16(specialisation) else self.text
        used = [declaration for name, declaration in declarations.items() if self._uses(name)]
        return "\n".join([text, *used, ""])

    def format_error(self, cause: str, line: int, column: int) -> str:
        """A compiler's error with the file's name and, if the error is in the user's text, that line."""
        if re.search(r"redefinition of `(GS_|Gs)", cause):
            cause += "; gscheck declares that name, so take your own declaration out"
        if not 0 < line <= self.text.count("\n") + 1:
            return f"{self.file_name}: {cause}"
        return f"{self.file_name}:{line}:{column}: {cause}\n{quote_line(self.text, line)}"

    def _uses(self, name: str) -> bool:
        return bool(re.search(rf"\b{name}\b", self._without_comments))

    def _integer_value(self, expression: str) -> int:
        """The value of an integer literal, or of a `const` or `override` that is set to one. Anything else gives 0."""
        name = re.escape(expression.strip())
        if declaration := re.search(rf"\b(?:const|override)\s+{name}\b[^=;]*=([^;]*);", self._without_comments):
            expression = declaration[1]
        literal = re.fullmatch(r"\s*(\d+)[iu]?\s*", expression)
        return int(literal[1]) if literal else 0


def _parse_directive(directive: str, location: str) -> dict[str, tuple[str, ...]]:
    """Read the text after `// gscheck:`, such as "rank=4,5 mode=linear"."""
    supported = {}
    without_inner_spaces = re.sub(r"\s*([=,])\s*", r"\1", directive)
    for assignment in without_inner_spaces.split():
        key, _, listed = assignment.partition("=")
        if key not in _CONTRACT:
            raise BackendUnavailableError(f'{location}: unknown key "{key}"', suggest(key, _CONTRACT))
        supported[key] = tuple(listed.split(","))
        for value in supported[key]:
            if value not in _CONTRACT[key]:
                raise BackendUnavailableError(f'{location}: unknown {key} "{value}"', suggest(value, _CONTRACT[key]))
    return supported
