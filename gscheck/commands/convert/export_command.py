"""`gscheck export`."""

from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import say, warn
from gscheck.errors import ExitCode
from gscheck.text import plural


@click.command("export", short_help="Write cases as ONNX test data.")
@options.optional_paths
@options.suites
@options.patterns
@options.op
@click.option("-o", "--out", metavar="FOLDER", type=options.FILE_OR_FOLDER, required=True, help="Where to write.")
def export_command(
    paths: tuple[Path, ...], suites: tuple[str, ...], patterns: tuple[str, ...], op: str | None, out: Path
) -> int:
    """Write each case as a folder with model.onnx and test_data_set_0, as onnx_test_runner reads them.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites are written.
    """
    from gscheck.commands.convert.exporting import Exporter
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.loading import load_or_default
    from gscheck.runner.selection import select

    loaded = load_or_default(paths, suites, op)
    fixtures = loaded.valid()
    warn(loaded.problems)
    with Oracle() as oracle:
        exporter = Exporter(out, oracle)
        for fixture in fixtures:
            for case in select(fixture.cases, patterns):
                if remark := exporter.export(case, fixture):
                    say(f"{case.id}: {remark}")
    say(f"{out}: {plural(exporter.count, 'case')}")
    return ExitCode.OK if exporter.count else ExitCode.NOTHING_JUDGED
