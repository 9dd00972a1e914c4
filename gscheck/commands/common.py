"""Options and output that several commands share, so that they use the same words."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gscheck.text import printable


def _suite_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from gscheck.bundled import suite_names

    return [name for name in suite_names() if name.startswith(typed)]


def _backend_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from gscheck.backends.registry import all_kinds

    names = (
        text for name, kind in all_kinds().items() for text in (name + ":" * kind.argument_required, *kind.examples)
    )
    return [name for name in names if name.startswith(typed)]


FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
ANY_PATH = click.Path(readable=False, path_type=Path)

paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
optional_paths = click.argument("paths", metavar="[PATH]...", nargs=-1, type=ANY_PATH)
suites = click.option(
    "--suite", "suites", metavar="NAME", multiple=True, shell_complete=_suite_names, help="A bundled suite. Repeatable."
)
op = click.option("--op", metavar="NAME", help="The operator of fixtures that don't name one.")
backends = click.option(
    "-b",
    "--backend",
    "backends",
    metavar="[LABEL=]BACKEND",
    multiple=True,
    shell_complete=_backend_names,
    help="A backend; `gscheck backends` lists them. Repeatable.",
)
backend_options = click.option(
    "-O",
    "--option",
    "options",
    metavar="[LABEL.]KEY=VALUE",
    multiple=True,
    help="A backend's option. Repeatable.",
)
patterns = click.option(
    "-k",
    "patterns",
    metavar="TEXT",
    multiple=True,
    help="Only cases whose id contains TEXT, or that have ATTRIBUTE=VALUE. Repeat it to narrow.",
)
tolerance = click.option(
    "--tolerance",
    type=click.Choice(["fixture", "auto"]),
    default="fixture",
    help="Judge by the fixture's tolerances, or by the rounding bound alone.  [default: fixture]",
)


def seconds(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1e6:
        raise click.BadParameter("must be above 0 and at most 1000000")
    return value


timeout = click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=60.0,
    callback=seconds,
    help="The time that a backend has for one case.  [default: 60]",
)


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Once a pipe's reader has gone, as with `| head`, the command goes on in silence to its own exit code."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: object) -> None:
    with reader_may_leave():
        sys.stdout.writelines(f"{printable(str(line))}\n" for line in lines)


def warn(lines: Iterable[object]) -> None:
    for line in lines:
        click.echo(printable(str(line)), err=True)
