"""The commands that look into a backend: `backends`, `explain`, `fuzz` and `bench`."""

from pathlib import Path
from typing import Any

import click
import cloup

from gscheck.cli import options
from gscheck.cli.reports import report_options, reports_from
from gscheck.errors import ExitCode
from gscheck.report.output import say

_DEFAULT_COUNT = 1000


@click.command("backends", short_help="List the backends that work here, and how to get the rest.")
def backends_command() -> int:
    """Start each backend to see whether it works here, and with which version and device."""
    from gscheck.tools.backends import list_backends

    list_backends()
    return ExitCode.OK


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
def explain_command(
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
    """Show how one output element is computed and, with -b, the taps and the value that a backend gives it.

    CASE is an id as reports print it (FIXTURE::CASE), or the name of a case in PATH or in a bundled suite.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions
    from gscheck.tools.explain import explain, find_case

    case = find_case(name, paths, suites, op)
    policy = options.policy_of(precision, position_precision, tolerance)
    run_options = RunOptions(policy=policy, run_skipped=frozenset({"all"}), timeout=timeout)
    specs = parse_backends(backends, backend_options) if backends or backend_options else []
    with Lane(specs, timeout) as lane:
        say(*explain(case, index, lane, run_options))
    return ExitCode.OK


@click.command("fuzz", short_help="Search for failures with random cases, and shrink them.")
@options.backends
@options.backend_options
@click.option("--op", metavar="NAME", help="The operator whose cases are drawn.  [default: that of the default suites]")
@click.option(
    "-k",
    "patterns",
    metavar="NAME=VALUE",
    multiple=True,
    help="Only cases with this rank, dtype or attribute. Repeat it to narrow.",
)
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="Which cases are drawn.  [default: 0]")
@click.option("--count", metavar="N", type=click.IntRange(1), help="Cases to draw.  [default: 1000]")
@click.option("--time", "seconds", metavar="SECONDS", type=float, callback=options.check_seconds, help="A time budget.")
@click.option("-o", "--out", metavar="FILE", type=options.FILE, help="The fixture to write.  [default: fuzz-SEED.json]")
@options.reproducer
@options.precision
@options.position_precision
@options.timeout
def fuzz_command(
    backends: tuple[str, ...],
    backend_options: tuple[str, ...],
    op: str | None,
    patterns: tuple[str, ...],
    seed: int,
    count: int | None,
    seconds: float | None,
    out: Path | None,
    reproducer: Path | None,
    precision: str | None,
    position_precision: str | None,
    timeout: float,
) -> int:
    """Judge one backend on seeded random cases by the rounding bound. With no -b, the backend is ort.

    One failure of each cause is shrunk to a minimal case, and written to a fixture that `run` replays.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.runner.options import RunOptions
    from gscheck.tools.fuzz.printout import fuzz

    spec, *others = parse_backends(backends, backend_options)
    if others:
        raise click.UsageError("fuzz takes one backend")
    options.leave_stdout_to([out])
    if count is None and seconds is None:
        count = _DEFAULT_COUNT
    run_options = RunOptions(options.policy_of(precision, position_precision, "auto"), timeout=timeout)
    return fuzz(spec, op, patterns, seed, count, seconds, run_options, out, reproducer)


@cloup.command("bench", short_help="Judge cases, and time the kernels that get them right.")
@options.optional_paths
@cloup.option_group("Cases", options.suites, options.patterns, options.case_ids, options.op)
@cloup.option_group("Backends", options.backends, options.backend_options, options.timeout)
@cloup.option_group("Verdicts", options.tolerance, options.precision, options.position_precision)
@cloup.option_group(
    "Timing",
    cloup.option(
        "--budget",
        metavar="SECONDS",
        type=float,
        default=0.5,
        callback=options.check_seconds,
        help="How long each backend or variant is timed on each case.  [default: 0.5]",
    ),
)
@report_options
def bench_command(
    paths: tuple[Path, ...],
    suites: tuple[str, ...],
    patterns: tuple[str, ...],
    ids: tuple[str, ...],
    op: str | None,
    backends: tuple[str, ...],
    backend_options: tuple[str, ...],
    timeout: float,
    tolerance: str,
    precision: str | None,
    position_precision: str | None,
    budget: float,
    **report_values: Any,
) -> int:
    """Judge cases, and time the kernels that get them right. A wrong kernel gets its failure, and no figure.

    A PATH is a fixture, such as a package's bench.json, or a folder of them. With no PATH and no --suite, the suite
    `workloads` runs. With no -b, the backend is ort. The exit codes are those of `gscheck run`.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.runner.options import RunOptions
    from gscheck.tools.bench import bench

    reports = reports_from(report_values)
    run_options = RunOptions(
        options.policy_of(precision, position_precision, tolerance), timeout=timeout, op=op, lanes=1
    )
    specs = parse_backends(backends, backend_options)
    return bench(paths, suites, patterns, ids, specs, run_options, budget, reports, names_backends=bool(backends))
