"""`gscheck bench`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path

import click
import cloup

from gscheck.commands import options
from gscheck.commands.output import warn
from gscheck.commands.reports import prepare_reports, remove_old_reports_on_error, report_options, write_reports
from gscheck.model.backend import BackendSpec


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
def command(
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
    junit_gate: bool,
    verbose: bool,
    **report_files: Path | None,
) -> int:
    """Judge cases, and time the kernels that get them right. A wrong kernel gets its failure, and no figure.

    A PATH is a fixture, such as a package's bench.json, or a folder of them. With no PATH and no --suite, the suite
    `workloads` runs. With no -b, the backend is ort. The exit codes are those of `gscheck run`.
    """
    from gscheck import bundled
    from gscheck.backends.registry import FILES_KIND, parse_backends
    from gscheck.commands.overwriting import files_of_backends
    from gscheck.fixture.loading import load_or_default
    from gscheck.fixture.manifest import untested_package_notices
    from gscheck.judge.baseline.file import bundled_baseline
    from gscheck.judge.summary import summarise
    from gscheck.model.policy import Policy, ToleranceMode
    from gscheck.report.console import progress_bar
    from gscheck.runner.bench import BenchLane
    from gscheck.runner.fixture_run import FixtureRun
    from gscheck.runner.options import RunOptions

    remove_old_reports_on_error(report_files)
    specs = parse_backends(backends, backend_options)
    if any(spec.id.kind == FILES_KIND for spec in specs):
        raise click.UsageError("files: reads outputs that a device has already made, so there is no kernel to time")
    if not paths and not suites and not ids:
        suites = (bundled.BENCH_SUITE,)
    policy = Policy(ToleranceMode(tolerance), precision=precision, position_precision=position_precision)
    run_options = RunOptions(policy=policy, timeout=timeout, op=op, lanes=1)

    with BenchLane(specs, timeout, budget) as lane:
        fixtures = load_or_default(paths, suites, op, ids)
        work = FixtureRun(fixtures, run_options, patterns, ids)
        warn(fixtures.problems)
        prepare_reports(report_files, chain(work.files(), files_of_backends(specs)), junit_gate=junit_gate)
        with progress_bar(animated=False) as progress:
            log = work.run(lane, progress, failure_limit=None, baseline=None)

    notices = list(_twin_notices(specs)) if backends else untested_package_notices(fixtures.packages)
    log = replace(log, notices=(*log.notices, *notices))
    run = summarise(log, known_bugs=bundled_baseline())
    return write_reports(run, report_files, junit_gate=junit_gate, verbose=verbose)


def _twin_notices(specs: Sequence[BackendSpec]) -> Iterator[str]:
    """An -O without a label goes to every backend that takes it, and can so turn a rival into a copy."""
    for first, second in combinations(specs, 2):
        if (first.id, first.options) == (second.id, second.options):
            yield f"{first.label} and {second.label} are the same kernel; -O LABEL.KEY=VALUE sets an option for one"
