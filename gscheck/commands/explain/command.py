from pathlib import Path

import click

from gscheck.commands import common


@click.command("explain", short_help="Show the working behind one element of a case.")
@common.optional_paths
@click.argument("name", metavar="CASE")
@common.suites
@common.backends
@common.backend_options
@click.option("--index", metavar="I,J,...", help="The output element.  [default: the worst, or the first]")
@common.op
@common.tolerance
@common.timeout
def command(
    paths: tuple[Path, ...],
    name: str,
    suites: tuple[str, ...],
    backends: tuple[str, ...],
    options: tuple[str, ...],
    index: str | None,
    op: str | None,
    tolerance: str,
    timeout: float,
) -> int:
    """Show how one output element comes about, and with -b what a backend gave.

    CASE is an id as reports print it (FIXTURE::CASE), or the name of a case in PATH or in a bundled suite.
    """
    from gscheck import bundled
    from gscheck.backends.registry import parse_backends
    from gscheck.commands.explain.printout import explain, find_case
    from gscheck.fixture.loading import LoadedFixtures
    from gscheck.runner.options import RunOptions
    from gscheck.runner.run import Lane

    if not paths and not suites:
        fixture, separator, rest = name.partition("::")
        if separator and fixture not in bundled.suite_names():
            paths, name = (Path(fixture),), rest
        else:
            suites = (fixture,) if separator else tuple(bundled.suite_names())
    case = find_case(LoadedFixtures(paths, suites, op=op).cases(), name)
    settings = RunOptions(auto_tolerance=tolerance == "auto", run_skipped=frozenset({"all"}), timeout=timeout)
    with Lane(parse_backends(backends, options) if backends or options else [], timeout) as lane:
        common.say(*explain(case, index, lane, settings))
    return 0
