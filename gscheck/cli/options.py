"""The arguments and options that several commands take."""

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import cloup

from gscheck.files import STDOUT, is_same_file_as

if TYPE_CHECKING:
    from gscheck.core.policy import Policy

_MAX_SECONDS = 1_000_000


class _File(click.Path):
    """A path that must not be a folder. `Path` would drop a final slash, and make a file of "reports/"."""

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> Any:
        if str(value).endswith("/"):
            self.fail(f"{click.format_filename(value)!r} names a folder, and a file is needed.", parameter, context)
        return super().convert(value, parameter, context)


# click's own check that a file is readable is off, because gscheck's message for such a file says more.
FILE = _File(dir_okay=False, readable=False, path_type=Path)
FILE_OR_FOLDER = click.Path(readable=False, path_type=Path)
#: A string keeps its final slash, by which the user asks for a folder that does not exist yet.
NEW_FILE_OR_FOLDER = click.Path(readable=False)


def check_seconds(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    """Unlike click.FloatRange, this refuses NaN."""
    if value is not None and not 0 < value <= _MAX_SECONDS:
        raise click.BadParameter(f"must be above 0 and at most {_MAX_SECONDS}")
    return value


def _complete_suite(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from gscheck.bundled import suite_names

    return [name for name in suite_names() if name.startswith(typed)]


def _complete_backend(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from gscheck.backends.registry import all_kinds

    names = []
    for name, kind in all_kinds().items():
        names.append(f"{name}:" if kind.argument_required else name)
        names.extend(kind.examples)
    return [name for name in names if name.startswith(typed)]


paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE_OR_FOLDER)
optional_paths = click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE_OR_FOLDER)
suites = cloup.option(
    "--suite",
    "suites",
    metavar="NAME",
    multiple=True,
    shell_complete=_complete_suite,
    help="A bundled suite. Repeatable.",
)
patterns = cloup.option(
    "-k",
    "patterns",
    metavar="TEXT",
    multiple=True,
    help="Only cases whose id contains TEXT, or with ATTRIBUTE=VALUE, rank=N or dtype=NAME. Repeat it to narrow.",
)
case_ids = cloup.option(
    "--case", "ids", metavar="ID", multiple=True, help="Only the case with exactly this id. Repeatable."
)
op = cloup.option("--op", metavar="NAME", help="The operator of fixtures that don't name one. With no PATH, its suite.")
feeds = cloup.option(
    "--feeds",
    metavar="FEEDS",
    multiple=True,
    help="A model's inputs: an .npz file, a test_data_set_N folder or NAME=FILE.npy. Repeatable.",
)
backends = cloup.option(
    "-b",
    "--backend",
    "backends",
    metavar="[LABEL=]BACKEND",
    multiple=True,
    shell_complete=_complete_backend,
    help="A backend; `gscheck backends` lists them. Repeatable.",
)
backend_options = cloup.option(
    "-O",
    "--option",
    "backend_options",
    metavar="[LABEL.]KEY=VALUE",
    multiple=True,
    help="A backend's option. Repeatable.",
)
timeout = cloup.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=60.0,
    callback=check_seconds,
    help="The time that a backend has for one case.  [default: 60]",
)
tolerance = cloup.option(
    "--tolerance",
    type=click.Choice(["fixture", "auto"]),
    default="fixture",
    help="Judge by the fixture's tolerances, or by the rounding bound alone.  [default: fixture]",
)
reproducer = cloup.option(
    "--reproducer",
    metavar="FOLDER",
    type=FILE_OR_FOLDER,
    help="For each finding, write a bug report here that needs no gscheck.",
)
#: The same as WORKING_TYPES in core/policy.py, which cannot be imported without NumPy.
_FLOAT_TYPES = click.Choice(["float16", "bfloat16", "float32"])
precision = cloup.option(
    "--precision",
    metavar="TYPE",
    type=_FLOAT_TYPES,
    help="The kernel may hold pixels, weights and sums in this type: float16, bfloat16 or float32.",
)
position_precision = cloup.option(
    "--position-precision", metavar="TYPE", type=_FLOAT_TYPES, help="The kernel may hold positions in this type."
)


def leave_stdout_to(paths: Iterable[Path | None]) -> None:
    """If one of the files to write is standard output, print everything else of this command to standard error."""
    is_discarded = is_same_file_as(Path(os.devnull), STDOUT)
    if not is_discarded and any(path and is_same_file_as(path, STDOUT) for path in paths):
        click.get_current_context().with_resource(redirect_stdout(sys.stderr))


def policy_of(precision: str | None, position_precision: str | None, tolerance: str = "fixture") -> "Policy":
    from gscheck.core.policy import Policy, ToleranceMode

    return Policy(ToleranceMode(tolerance), precision=precision, position_precision=position_precision)
