from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gscheck.commands import options
from gscheck.commands.output import leave_stdout_to, say
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import require_writable_folder
from gscheck.model.backend import BackendRecord, BackendSpec
from gscheck.text import either, plural

if TYPE_CHECKING:
    from gscheck.commands.fuzz.discoveries import Discovery
    from gscheck.commands.fuzz.search import Search
    from gscheck.judge.failing_call import FailingCall
    from gscheck.model.policy import Policy
    from gscheck.model.run import Finding
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions

_DEFAULT_COUNT = 1000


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
def command(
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
    from gscheck.commands.fuzz.discoveries import describe_discovery, stamp_for, write_discoveries
    from gscheck.commands.fuzz.search import Search
    from gscheck.commands.overwriting import files_of_backends, require_distinct
    from gscheck.model.node import ONNX_DOMAIN
    from gscheck.model.policy import Policy, ToleranceMode
    from gscheck.ops import BUILT_IN_OPERATORS, DEFAULT_OPERATOR, find_operator
    from gscheck.runner.lane import Lane
    from gscheck.runner.options import RunOptions
    from gscheck.runner.rerun_command import option_words, run_command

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
        search = Search(operator, lane.workers[0], seed, patterns, policy)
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
    from gscheck.commands.reproducers import write_reproducers
    from gscheck.runner.jobs import Job
    from gscheck.runner.smallest_failure import failing_call_of

    def failing_call(finding: "Finding", lane: "Lane") -> "FailingCall | None":
        """The search has shrunk the case already, within its own limits of time and of `-k`."""
        case = next(discovery.case for discovery in discoveries if discovery.finding is finding)
        return failing_call_of(Job(case), finding, lane.workers[0], run_options)

    write_reproducers(folder, [each.finding for each in discoveries], failing_call, [spec], run_options.timeout)


def _print_summary(search: "Search", backend: BackendRecord, policy: "Policy", seed: int) -> None:
    from gscheck.model.result import Status
    from gscheck.report.formatting import describe_backend
    from gscheck.report.precision import judged_at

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
