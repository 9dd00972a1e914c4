"""The report options of `run` and `merge`, and the writing of those reports."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import cloup

from gscheck.commands.options import FILE
from gscheck.commands.output import ignoring_closed_pipe, warn
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import write_file
from gscheck.report.registry import FORMATS

if TYPE_CHECKING:
    from gscheck.model.run import Run

#: For each format's name, the file that the user asked for, if any.
ReportFiles = Mapping[str, Path | None]

report_options = cloup.option_group(
    "Reports",
    *(cloup.option(f"--{name}", metavar="FILE", type=FILE, help=entry.help) for name, entry in FORMATS.items()),
    cloup.option("-v", "--verbose", is_flag=True, help="List every case and every failure."),
)


def check_report_files(files: ReportFiles, other_files: Iterable[Path | None] = ()) -> None:
    """Refuse a report that would replace a fixture, a baseline, another report or one of `other_files`."""
    from gscheck.fixture.loading import holds_cases_or_baseline

    in_use = {os.path.realpath(path) for path in other_files if path}
    for name, path in files.items():
        if path is None or _is_pipe_or_device(path):
            continue
        if os.path.realpath(path) in in_use or holds_cases_or_baseline(path):
            raise GscheckError(f"--{name} would overwrite {path}, which is in other use", "name another file")
        in_use.add(os.path.realpath(path))


def _is_pipe_or_device(path: Path) -> bool:
    # Path's own methods raise on some bad paths. Those are reported when the report is written.
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113


def write_reports(run: "Run", files: ReportFiles, *, verbose: bool) -> int:
    """Write the files and print the terminal report. Returns the command's exit code.

    The files come first, as the terminal may be gone. A file that cannot be written does not stop the others.
    """
    from gscheck.report.terminal import print_run

    errors = []
    for name, path in files.items():
        if path is None:
            continue
        try:
            write_file(path, FORMATS[name].render(run))
        except GscheckError as error:
            errors.append(error)
    with ignoring_closed_pipe():
        print_run(run, verbose=verbose)
    warn(f"error: {error}" for error in errors)
    if errors and not run.interrupted:
        return ExitCode.BAD_INPUT
    return run.exit_code
