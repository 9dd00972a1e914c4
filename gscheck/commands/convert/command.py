"""`import` and `export`."""

from pathlib import Path

import click

from gscheck.commands import common
from gscheck.text import plural


@click.command("export", short_help="Write cases as ONNX test data.")
@common.optional_paths
@common.suites
@common.patterns
@common.op
@click.option("-o", "--out", metavar="FOLDER", type=common.ANY_PATH, required=True, help="The folder to write to.")
def export_command(
    paths: tuple[Path, ...], suites: tuple[str, ...], patterns: tuple[str, ...], op: str | None, out: Path
) -> int:
    """Write each case as a folder with model.onnx and test_data_set_0, as onnx_test_runner reads them.

    A PATH is a fixture or a folder of them. With no PATH and no --suite, the default suites are written.
    """
    from gscheck.commands.convert.exporting import Export
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.loading import load_or_default
    from gscheck.runner.options import RunOptions
    from gscheck.runner.selection import select

    loaded = load_or_default(paths, suites, op)
    fixtures = loaded.valid()
    common.warn(loaded.problems)
    with Oracle(RunOptions.timeout) as oracle:
        export = Export(out, oracle)
        for fixture in fixtures:
            common.say(*export.write(fixture, select(fixture.cases, patterns)))
    common.say(f"{out}: {plural(len(export.names), 'case')}")
    return 0 if export.names else 5


@click.command("import", short_help="Make fixtures from ONNX test data.")
@common.optional_paths
@click.option("--node-tests", "op", metavar="OPERATOR", help="Take this operator's tests from the onnx package.")
@click.option("-o", "--out", type=common.ANY_PATH, required=True, metavar="OUT", help="A .json file, or a folder.")
def import_command(paths: tuple[Path, ...], op: str | None, out: Path) -> int:
    """Make a fixture for each operator from one-node tests: a PATH is a folder with model.onnx in or below it.

    Exits 1 if a test had to be left out.
    """
    if not paths and not op:
        raise click.UsageError("give a PATH, or --node-tests")

    from gscheck.commands.convert.importing import node_tests, read_folder, write_tests

    tests = [test for path in paths for test in read_folder(path)] + (node_tests(op) if op else [])
    lines = list(write_tests(tests, out))
    common.say(*(line for _, line in lines) if lines else ["NOTHING IMPORTED: there are no such tests"])
    return 5 if not lines else int(any(left_out for left_out, _ in lines))
