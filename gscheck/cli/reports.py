"""The report options that several commands take, and `merge`, which takes no others."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import cloup

from gscheck.cli.options import FILE, leave_stdout_to
from gscheck.report.files import Reports
from gscheck.report.registry import FORMATS, JUNIT_GATE

report_options = cloup.option_group(
    "Reports",
    *(cloup.option(f"--{name}", metavar="FILE", type=FILE, help=entry.help) for name, entry in FORMATS.items()),
    cloup.option("--junit-gate", is_flag=True, help=JUNIT_GATE.help),
    cloup.option("-v", "--verbose", is_flag=True, help="List every case and every failure."),
)


def reports_from(values: Mapping[str, Any], read: Iterable[Path | None] = ()) -> Reports:
    """`values` are those of `report_options`, and `read` are the reports that the command reads."""
    reports = Reports({name: values[name] for name in FORMATS if values[name]}, values["junit_gate"], values["verbose"])
    click.get_current_context().with_resource(reports.removing_old_ones_on_error(keep=read))
    if reports.junit_gate and "junit" not in reports.files:
        raise click.UsageError("--junit-gate needs --junit FILE")
    leave_stdout_to(reports.files.values())
    return reports


@cloup.command("merge", short_help="Join the JSON reports of shards.")
@click.argument("paths", metavar="REPORT...", nargs=-1, required=True, type=FILE)
@report_options
def merge_command(paths: tuple[Path, ...], **report_values: Any) -> int:
    """Join JSON reports into one report of any format, and exit as the whole run would have.

    They are the shards of one run, or runs of the same cases on different backends. A missing shard is an error.
    """
    from gscheck.tools.merge import merge

    reports = reports_from(report_values, read=paths)
    reports.require_safe(paths)
    return reports.write(merge(paths))
