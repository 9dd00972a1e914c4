"""Read a whole package, and check all that can be checked without a case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import TemplateSyntaxError

from gscheck.backends.package.manifest import Manifest, passes_in
from gscheck.backends.package.reading import read_manifest
from gscheck.backends.package.templates import Templates, UnreadableTemplateError, unknown_filter
from gscheck.errors import FixtureError, Problem
from gscheck.files import display_path
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.manifest import shader_files
from gscheck.fixture.source import Source


@dataclass(frozen=True)
class Package:
    path: Path  # The manifest's path.
    manifest: Manifest
    templates: Templates

    def shader_problems(self) -> Iterator[Problem]:
        """The shaders that cannot be read, and the templates that have a syntax error."""
        passes = [each for variant in self.manifest.variants for each in passes_in(variant.steps)]
        if passes and not shader_files(self.path.parent):
            # A manifest may be published or copied without its shaders.
            yield Problem(display_path(self.path), "there is no shader beside this manifest", warning=True)
            return
        for each in passes:
            try:
                self.templates.check_syntax(each.shader)
            except UnreadableTemplateError as error:
                yield replace(each.place, cause=str(error))
            except TemplateSyntaxError as error:
                unknown = unknown_filter(error)
                file = self.templates.label(error.filename or each.shader)
                yield Problem(file, unknown or str(error.message), line=error.lineno, column=1, warning=bool(unknown))


def read_package(path: Path, problems: list[Problem]) -> Package | None:
    """`path` is the manifest. None if it has an error. Its errors and warnings are added to `problems`."""
    try:
        root = Cursor.root(Source.read(path, display_path(path)), [])
    except FixtureError as error:
        problems += error.problems
        return None
    manifest = read_manifest(root)
    problems += sorted(root.problems, key=lambda problem: (problem.line, problem.column))
    return Package(path, manifest, Templates(path.parent)) if manifest else None
