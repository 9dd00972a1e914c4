from pathlib import Path

import click

from gscheck.commands import options
from gscheck.commands.output import say
from gscheck.errors import ExitCode


@click.command("explain", short_help="Show how one element of a case is computed.")
@options.optional_paths
@click.argument("name", metavar="CASE")
@options.suites
@options.backends
@options.backend_options
@click.option("--index", metavar="I,J,...", help="The output element.  [default: the worst, or the first]")
@options.op
@options.tolerance
@options.precision
@options.position_precision
@options.timeout
def command(
    paths: tuple[Path, ...],
    name: str,
    suites: tuple[str, ...],
    backends: tuple[str, ...],
    backend_options: tuple[str, ...],
    index: str | None,
    op: str | None,
    tolerance: str,
    precision: str | None,
    position_precision: str | None,
    timeout: float,
) -> int:
    """Show how one output element is computed and, with -b, what a backend returned for it.

    CASE is an id as reports print it (FIXTURE::CASE), or the name of a case in PATH or in a bundled suite.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.commands.explain.lookup import find_case
    from gscheck.commands.explain.printout import explain
    from gscheck.model.policy import Policy, ToleranceMode
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions

    case = find_case(name, paths, suites, op)
    policy = Policy(ToleranceMode(tolerance), precision=precision, position_precision=position_precision)
    run_options = RunOptions(policy=policy, run_skipped=frozenset({"all"}), timeout=timeout)
    specs = parse_backends(backends, backend_options) if backends or backend_options else []
    with Lane(specs, timeout) as lane:
        say(*explain(case, index, lane, run_options))
    return ExitCode.OK
