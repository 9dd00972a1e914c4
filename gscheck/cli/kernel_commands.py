"""The commands that look into a backend: `backends`, `explain`, `fuzz` and `bench`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click
import cloup

from gscheck.cli import options
from gscheck.cli.output import leave_stdout_to, say, warn
from gscheck.cli.reports import prepare_reports, remove_old_reports_on_error, report_options, write_reports
from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import require_writable_folder
from gscheck.text import either, plural

if TYPE_CHECKING:
    from gscheck.core.policy import Policy
    from gscheck.core.run import Finding
    from gscheck.runner.failing_call import FailingCall
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions
    from gscheck.tools.fuzz.campaign import Campaign
    from gscheck.tools.fuzz.discoveries import Discovery
_DEFAULT_COUNT = 1000


@click.command("backends", short_help="List the backends that work here, and how to get the rest.")
def backends_command() -> int:
    """Start each backend to see whether it works here, and with which version and device."""
    from gscheck.backends.registry import BUILT_IN_KINDS
    from gscheck.core.backend import Info
    from gscheck.report.formatting import describe_backend
    from gscheck.workers.worker import probe_all

    probes = probe_all()
    width = max(map(len, probes)) + 2
    ready, missing = [], []
    for name, found in probes.items():
        if isinstance(found, Info):
            ready.append(f"  {name:{width}}{describe_backend(found)}")
            ready += [f"  {'':{width}}also {device}" for device in found.other_devices]
        else:
            reason = found.reason.partition("\n")[0]
            if found.hint:
                reason += f"; {found.hint}"
            missing.append(f"  {name:{width}}{reason}")

    say("Ready", *ready)
    if missing:
        say("", "Not available", *missing)
    say("", "For your own kernel")
    say(*(f"  {name}:{kind.argument}" for name, kind in BUILT_IN_KINDS.items() if kind.argument_required))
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
    """Show how one output element is computed and, with -b, what a backend returned for it.

    CASE is an id as reports print it (FIXTURE::CASE), or the name of a case in PATH or in a bundled suite.
    """
    from gscheck.backends.registry import parse_backends
    from gscheck.core.policy import Policy, ToleranceMode
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions
    from gscheck.tools.explain import explain, find_case

    case = find_case(name, paths, suites, op)
    policy = Policy(ToleranceMode(tolerance), precision=precision, position_precision=position_precision)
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
    from gscheck.core.node import ONNX_DOMAIN
    from gscheck.core.policy import Policy, ToleranceMode
    from gscheck.ops import BUILT_IN_OPERATORS, DEFAULT_OPERATOR, find_operator
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions
    from gscheck.runner.overwriting import files_of_backends, require_distinct
    from gscheck.runner.rerun_command import option_words, run_command
    from gscheck.tools.fuzz.campaign import Campaign
    from gscheck.tools.fuzz.discoveries import describe_discovery, stamp_for, write_discoveries

    spec, *others = parse_backends(backends, backend_options)
    if others:
        raise click.UsageError("fuzz takes one backend")
    if reproducer:
        require_writable_folder(reproducer)
    require_distinct({"-o": out, "--reproducer": reproducer}, files_of_backends([spec]))
    leave_stdout_to([out])
    if count is None and seconds is None:
        count = _DEFAULT_COUNT
    operator = find_operator(op or DEFAULT_OPERATOR)
    if operator.fuzzer is None or operator.domain != ONNX_DOMAIN:
        names = dict.fromkeys(each.name for each in BUILT_IN_OPERATORS if each.fuzzer)
        raise GscheckError(f"gscheck cannot draw cases of {operator.qualified_name}", f"use --op {either(names)}")
    if out:
        stamp_for(operator).require_replaceable(out)
    policy = Policy(ToleranceMode.AUTO, precision=precision, position_precision=position_precision)
    with Lane([spec], timeout) as lane:
        (backend,) = lane.wait_for_backends()
        search = Campaign(operator, lane.workers[0], seed, patterns, policy)
        discoveries = search.run(count, seconds)

    out = out or _unused_path(seed)
    if discoveries:
        selection = f" --op {operator.name}" if op else ""
        selection += "".join(f" -k {pattern}" for pattern in patterns)
        if policy.kernel_precision:
            selection += f" {policy.kernel_precision.options}"
        source = f"gscheck fuzz --seed {seed}{selection} on {backend.info.name} {backend.info.version}"
        write_discoveries(out, operator, discoveries, source)
    for number, discovery in enumerate(discoveries, 1):
        say(*describe_discovery(number, discovery), "")
    _print_summary(search, backend, policy, seed)

    if discoveries:
        run_options = RunOptions(policy=policy, timeout=timeout)
        again = run_command([str(out), *option_words(run_options)], spec)
        say(f"FAILED: {plural(len(discoveries), 'cause')}; again: {again}")
        if reproducer and not search.interrupted:
            _write_reproducers(reproducer, discoveries, spec, run_options)
    if search.interrupted:
        return ExitCode.INTERRUPTED
    if discoveries:
        return ExitCode.FAILED
    if not search.compared_values:
        say(f"NOTHING JUDGED on {spec.label}")
        return ExitCode.NOTHING_JUDGED
    say("OK: nothing found")
    return ExitCode.OK


def _write_reproducers(
    folder: Path, discoveries: Sequence["Discovery"], spec: BackendSpec, run_options: "RunOptions"
) -> None:
    from gscheck.cli.reproducers import write_reproducers
    from gscheck.runner.jobs import Job
    from gscheck.runner.shrinking import failing_call_of

    def failing_call(finding: "Finding", lane: "Lane") -> "FailingCall | None":
        """The search has shrunk the case already, within its own limits of time and of `-k`."""
        case = next(discovery.case for discovery in discoveries if discovery.finding is finding)
        return failing_call_of(Job(case), finding, lane.workers[0], run_options)

    write_reproducers(folder, [each.finding for each in discoveries], failing_call, [spec], run_options.timeout)


def _print_summary(search: "Campaign", backend: BackendRecord, policy: "Policy", seed: int) -> None:
    from gscheck.core.result import Status
    from gscheck.report.formatting import describe_backend, judged_at

    say(f"{backend.label}: {describe_backend(backend.info)}")
    if precision := policy.precision_for(backend.info):
        say(f"{backend.label}: {judged_at(precision)}")
    for note in search.advice:
        say(f"{backend.label}: {note}")
    counts = ", ".join(f"{search.counts[status]:,} {status}" for status in Status if search.counts[status])
    say(f"seed {seed}, {plural(search.counts.total(), 'case')}: {counts}")
    if search.has_given_up:
        say(f"gave up on {backend.label}, which did nothing but crash or hang")


def _unused_path(seed: int) -> Path:
    """What an earlier search found is never overwritten."""
    path = Path(f"fuzz-{seed}.json")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"fuzz-{seed}-{number}.json")
    return path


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
    from gscheck.core.policy import Policy, ToleranceMode
    from gscheck.fixture.loading import load_or_default
    from gscheck.fixture.manifest import untested_package_notices
    from gscheck.judge.baseline.file import bundled_baseline
    from gscheck.report.console import progress_bar
    from gscheck.runner.options import RunOptions
    from gscheck.runner.overwriting import files_of_backends
    from gscheck.runner.sources.fixtures import FixtureRun
    from gscheck.runner.summary import summarise
    from gscheck.tools.bench import BenchLane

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
