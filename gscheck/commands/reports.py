"""The options that ask for reports, and the writing of them."""

import os
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gscheck.commands import common
from gscheck.errors import GscheckError

if TYPE_CHECKING:
    from gscheck.model.result import Run

Command = TypeVar("Command", bound=Callable[..., Any])

#: The option's name, the module that renders it, and its help.
_FORMATS = {
    "junit": ("junit", "Write a JUnit XML report."),
    "json": ("json_report", "Write a JSON report."),
    "html": ("html", "Write an HTML report with heat maps."),
    "markdown": ("markdown", "Write a Markdown summary."),
}


def options(command: Command) -> Command:
    command = click.option("-v", "--verbose", is_flag=True, help="List every case and every failure.")(command)
    for name, (_, words) in reversed(_FORMATS.items()):
        command = click.option(f"--{name}", metavar="FILE", type=common.FILE, help=words)(command)
    return command


def check_targets(files: Mapping[str, Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """A report must not take the place of a fixture, a baseline, a model or another report."""
    from gscheck.fixture.loading import holds_cases_or_baseline

    taken = {os.path.realpath(path) for path in inputs if path}
    for name, path in files.items():
        if path is None or (os.path.exists(path) and not os.path.isfile(path)):  # noqa: PTH110, PTH113 - never raise
            continue
        if os.path.realpath(path) in taken or holds_cases_or_baseline(path):
            raise GscheckError(f"--{name} would overwrite {path}, which is in other use", "name another file")
        taken.add(os.path.realpath(path))


def deliver(run: "Run", files: Mapping[str, Path | None], verbose: bool) -> int:
    """Write the files first, as the terminal may be gone. One that fails does not cost the others."""
    from gscheck.files import write_file
    from gscheck.report.terminal import print_run

    failures = []
    for name, path in files.items():
        try:
            if path:
                write_file(path, import_module(f"gscheck.report.{_FORMATS[name][0]}").render(run))
        except GscheckError as error:
            failures.append(error)
    with common.reader_may_leave():
        print_run(run, verbose=verbose)
    common.warn(f"error: {error}" for error in failures)
    return GscheckError.exit_code if failures and not run.interrupted else run.exit_code
