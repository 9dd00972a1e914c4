"""Run one search, write what it finds, and say so."""

from collections.abc import Sequence
from pathlib import Path

from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.core.policy import Policy
from gscheck.core.result import Status
from gscheck.core.run import Finding
from gscheck.errors import ExitCode, GscheckError
from gscheck.files import require_writable_folder
from gscheck.ops import BUILT_IN_OPERATORS, find_operator
from gscheck.ops.operator import Operator
from gscheck.report.formatting import describe_backend, judged_at
from gscheck.report.output import say
from gscheck.report.overwriting import files_of_backends, require_distinct
from gscheck.runner.default_operators import stated_operators
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.rerun_command import option_words, run_command
from gscheck.runner.shrinking import failing_call_of
from gscheck.text import either, plural
from gscheck.tools.fuzz.campaign import Campaign
from gscheck.tools.fuzz.discoveries import Discovery, describe_discovery, stamp_for, write_discoveries
from gscheck.tools.reproducers import write_reproducers


def fuzz(
    spec: BackendSpec,
    op: str | None,
    patterns: Sequence[str],
    seed: int,
    count: int | None,
    seconds: float | None,
    run_options: RunOptions,
    out: Path | None,
    reproducer: Path | None,
) -> int:
    """Returns the exit code."""
    policy, timeout = run_options.policy, run_options.timeout

    if reproducer:
        require_writable_folder(reproducer)
    require_distinct({"-o": out, "--reproducer": reproducer}, files_of_backends([spec]))
    if op:
        _fuzzed_operator(op, out)  # A mistake is reported without waiting for the backend.
    with Lane([spec], timeout) as lane:
        operator = _fuzzed_operator(op or stated_operators(lane)[0], out)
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
    folder: Path, discoveries: Sequence[Discovery], spec: BackendSpec, run_options: RunOptions
) -> None:

    def failing_call(finding: Finding, lane: Lane) -> FailingCall | None:
        """The search has shrunk the case already, within its own limits of time and of `-k`."""
        case = next(discovery.case for discovery in discoveries if discovery.finding is finding)
        return failing_call_of(Job(case), finding, lane.workers[0], run_options)

    write_reproducers(folder, [each.finding for each in discoveries], failing_call, [spec], run_options.timeout)


def _print_summary(search: Campaign, backend: BackendRecord, policy: Policy, seed: int) -> None:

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


def _fuzzed_operator(name: str, out: Path | None) -> Operator:
    operator = find_operator(name)
    if operator.space is None or operator is not find_operator(operator.name):
        names = dict.fromkeys(each.name for each in BUILT_IN_OPERATORS if each.space)
        raise GscheckError(f"gscheck cannot draw cases of {operator.qualified_name}", f"use --op {either(names)}")
    if out:
        stamp_for(operator).require_replaceable(out)
    return operator
