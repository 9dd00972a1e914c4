from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import say
from gscheck.errors import ExitCode
from gscheck.files import walk
from gscheck.text import plural


@click.command("import", short_help="Make fixtures from ONNX test data, or from a model's nodes.")
@options.optional_paths
@options.feeds
@click.option(
    "--node-tests",
    "ops",
    metavar="OPERATOR",
    multiple=True,
    help="This operator's tests from the onnx package. Repeatable.",
)
@click.option(
    "-o", "--out", metavar="OUT", type=options.NEW_FILE_OR_FOLDER, required=True, help="A .json file, or a folder."
)
def import_command(paths: tuple[Path, ...], feeds: tuple[str, ...], ops: tuple[str, ...], out: str) -> int:
    """Make a fixture for each operator. A PATH is a model, or a folder with model.onnx in or below it.

    A model of several nodes gives a case for each node that gscheck has a reference for.
    Exits 1 if a test or a node had to be left out.
    """
    if not paths and not ops:
        raise click.UsageError("give a PATH, or --node-tests")
    if feeds and not paths:
        raise click.UsageError("--feeds needs a model as the PATH")

    from gscheck.commands.convert.importing import Imported, import_tests
    from gscheck.commands.convert.model_nodes import tests_of_models
    from gscheck.commands.convert.onnx_tests import node_tests, search
    from gscheck.commands.overwriting import require_distinct
    from gscheck.execute.oracle import Oracle
    from gscheck.fixture.stamp import Stamp

    require_distinct({"-o": Path(out)}, (file for path in paths if path.is_dir() for file in walk(path)))
    imported = Imported()
    found = search(paths, has_feeds=bool(feeds))
    tests = found.tests + tests_of_models(found.models, feeds, imported)
    if ops:
        tests += node_tests(ops)
    if not tests and not imported.left_out:
        say("NOTHING IMPORTED: there are no such tests")
        return ExitCode.NOTHING_JUDGED
    with Oracle() as oracle:
        import_tests(tests, out, Stamp("import", [*paths, *ops]), oracle, imported)
    say(*imported.notices)
    say(*(f"{name}: its expected output is not the exported one, so it is now a pin" for name in imported.newly_pinned))
    say(*(f"{name}: left out: {error}" for name, error in imported.left_out))
    say(*(f"{path}: {plural(count, 'case')}" for path, count in imported.case_counts.items()))
    return ExitCode.FAILED if imported.left_out else ExitCode.OK
