"""The report options that several commands take, the writing of those reports, and `merge`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import cloup

from gscheck.cli import options
from gscheck.cli.options import FILE
from gscheck.cli.output import ignoring_closed_pipe, leave_stdout_to, warn
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import has_content, write_file
from gscheck.report.registry import FORMATS, JUNIT_GATE

if TYPE_CHECKING:
    from gscheck.core.run import Run

#: For each format's name, the file that the user asked for, if any.
ReportFiles = Mapping[str, Path | None]

report_options = cloup.option_group(
    "Reports",
    *(cloup.option(f"--{name}", metavar="FILE", type=FILE, help=entry.help) for name, entry in FORMATS.items()),
    cloup.option("--junit-gate", is_flag=True, help=JUNIT_GATE.help),
    cloup.option("-v", "--verbose", is_flag=True, help="List every case and every failure."),
)


def remove_old_reports_on_error(files: ReportFiles, keep: Iterable[Path | None] = ()) -> None:
    """If the command ends with no verdict, CI must not publish that of an earlier run. `keep` are reports it reads."""

    kept = {os.path.realpath(path) for path in keep if path}
    old_reports = {
        path.resolve(): path.stat()
        for name, path in files.items()
        if path and has_content(path) and FORMATS[name].is_format_of(path) and os.path.realpath(path) not in kept
    }

    @contextmanager
    def removing() -> Iterator[None]:
        try:
            yield
        except BaseException:
            for path, status in old_reports.items():
                with suppress(OSError):
                    if os.path.samestat(path.stat(), status):  # Otherwise this command has written its own by now.
                        path.unlink()
            raise

    click.get_current_context().with_resource(removing())


def prepare_reports(files: ReportFiles, inputs: Iterable[Path], *, junit_gate: bool) -> None:
    """Check the report options before any work is done. `inputs` are the files that the command reads."""
    from gscheck.runner.overwriting import require_distinct

    if junit_gate and files["junit"] is None:
        raise click.UsageError("--junit-gate needs --junit FILE")
    require_distinct({f"--{name}": path for name, path in files.items()}, inputs)
    for name, path in files.items():
        if path and has_content(path) and not FORMATS[name].is_format_of(path):
            cause = f"--{name} would overwrite {path}, which is not such a report"
            raise GscheckError(cause, "name another file, or delete that one")
    leave_stdout_to(files.values())


def write_reports(run: "Run", files: ReportFiles, *, junit_gate: bool, verbose: bool) -> int:
    """Write the files and print the terminal report. Returns the command's exit code.

    The files come first, as the terminal may be gone. A file that cannot be written does not stop the others.
    """
    from gscheck.report.terminal import print_run

    formats = FORMATS | {"junit": JUNIT_GATE} if junit_gate else FORMATS
    errors = []
    for name, path in files.items():
        if path is None:
            continue
        try:
            write_file(path, formats[name].render(run))
        except GscheckError as error:
            errors.append(error)
    with ignoring_closed_pipe():
        print_run(run, verbose=verbose)
    warn(f"error: {error}" for error in errors)
    if errors and not run.interrupted:
        return ExitCode.BAD_INPUT
    return run.exit_code


@cloup.command("merge", short_help="Join the JSON reports of shards.")
@click.argument("paths", metavar="REPORT...", nargs=-1, required=True, type=options.FILE)
@report_options
def merge_command(paths: tuple[Path, ...], junit_gate: bool, verbose: bool, **report_files: Path | None) -> int:
    """Join JSON reports into one report of any format, and exit as the whole run would have.

    They are the shards of one run, or runs of the same cases on different backends. A missing shard is an error.
    """
    from gscheck.tools.merge import merge

    remove_old_reports_on_error(report_files, keep=paths)
    prepare_reports(report_files, inputs=paths, junit_gate=junit_gate)
    return write_reports(merge(paths), report_files, junit_gate=junit_gate, verbose=verbose)
