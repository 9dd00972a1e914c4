from pathlib import Path

import click
import cloup

from gscheck.commands import options
from gscheck.commands.reports import prepare_reports, remove_old_reports_on_error, report_options, write_reports


@cloup.command("merge", short_help="Join the JSON reports of shards.")
@click.argument("paths", metavar="REPORT...", nargs=-1, required=True, type=options.FILE)
@report_options
def command(paths: tuple[Path, ...], junit_gate: bool, verbose: bool, **report_files: Path | None) -> int:
    """Join JSON reports into one report of any format, and exit as the whole run would have.

    They are the shards of one run, or runs of the same cases on different backends. A missing shard is an error.
    """
    from gscheck.commands.merge.joining import merge

    remove_old_reports_on_error(report_files, keep=paths)
    prepare_reports(report_files, inputs=paths, junit_gate=junit_gate)
    return write_reports(merge(paths), report_files, junit_gate=junit_gate, verbose=verbose)
