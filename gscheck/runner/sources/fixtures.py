"""A run of fixtures, whose cases go to backends in worker processes. `model.source` offers the same for a model."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.blocks import usable_cores
from gscheck.core.backend import BackendRecord
from gscheck.core.dtypes import numpy_dtype
from gscheck.core.result import FailureKind, Result
from gscheck.core.run import Finding, Progress, RunLog
from gscheck.fixture.loading import LoadedFixtures
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.file import bundled_baseline
from gscheck.judge.baseline.standing import covered_by
from gscheck.runner.conclusion import Observed
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.graph import explain_size_dependence
from gscheck.runner.jobs import Job, make_jobs, scope_of, shard
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.plan import find_missing_kernel
from gscheck.runner.schedule import FailureLimit, Scheduler
from gscheck.runner.selection import NO_MATCH
from gscheck.text import plural

# These set the number of lanes if -j does not.
_CORES_PER_LANE = 2  # One for the backend, and one for judging.
_MIN_JOBS_PER_LANE = 200  # Fewer would not repay the time that its backends take to start.
_MAX_LANES = 4


class FixtureRun:
    def __init__(
        self, fixtures: LoadedFixtures, options: RunOptions, patterns: Sequence[str], ids: Sequence[str]
    ) -> None:
        self._fixtures = fixtures
        self._options = options
        self._patterns = patterns
        self.cases = fixtures.cases()
        self._jobs = make_jobs(self.cases, options, patterns, ids)

    def select(self, ids: Sequence[str]) -> None:
        """Run these cases in place of those that the constructor was given."""
        self._jobs = make_jobs(self.cases, self._options, self._patterns, ids)

    def files(self) -> Iterator[Path]:
        """Every file that the run reads its cases from."""
        yield from self._fixtures.files()
        if self._options.graph:
            yield from self._options.graph.files()

    def digest(self) -> str:
        return self._fixtures.digest()

    def is_whole(self, log: RunLog) -> bool:
        """Whether the log has a result for every case of the fixtures."""
        opset_count = len(self._options.opsets) or 1
        has_all = len(log.results) == len(self.cases) * opset_count * len(log.backends)
        return has_all and not self._fixtures.lacks_operators

    def run(
        self, lane: Lane, progress: Progress | None, failure_limit: FailureLimit | None, baseline: Baseline | None
    ) -> Observed:
        observed = run_jobs(self._jobs, lane, self._options, progress, failure_limit, baseline)
        return observed.with_notices(NO_MATCH if self._patterns and not self._jobs else "")

    def failing_call(self, finding: Finding, lane: Lane) -> FailingCall | None:
        """`lane` is a fresh one with just the finding's backend. None means that the case did not fail again."""
        from gscheck.runner.shrinking import smallest_failing_call  # Most runs are spared this import.

        job = self._jobs[finding.results[0].facts.order]
        return smallest_failing_call(
            job.case_at_opset,
            finding,
            lane.workers[0],
            self._options,
            lane.oracle.answer,
            export_names=job.export_names,
        )


def run_jobs(
    all_jobs: Sequence[Job],
    first_lane: Lane,
    options: RunOptions,
    progress: Progress | None = None,
    failure_limit: FailureLimit | None = None,
    baseline: Baseline | None = None,
) -> Observed:
    """Run this shard's part of the jobs, repeat some failures, and close the lane.

    Failures that the baseline covers get less attention; with no baseline, the bundled one is used for that. Ctrl-C
    ends the run early, with the results so far.
    """
    began = time.perf_counter()
    lanes = [first_lane]
    repeat = None
    try:
        log = _check_in_lanes(all_jobs, lanes, options, progress, failure_limit)
        # With dynamic axes every case depends on those before it by design, and `follow_up` has looked into that.
        if any(result.broken for result in log.results) and not (log.interrupted or options.dynamic_axes):
            from gscheck.runner.repeats import repeat_failures  # A run that passes is spared this import.

            try:
                repeat = repeat_failures(log, all_jobs, lanes, options, covered_by(baseline or bundled_baseline(), log))
            except KeyboardInterrupt:
                log = replace(log, interrupted=True)
                for lane in lanes:
                    lane.close(grace=0)
    finally:
        for lane in lanes:
            lane.close()
    log = replace(log, seconds=time.perf_counter() - began)
    return Observed(log, lambda result: all_jobs[result.facts.order].case_at_opset, options, repeat=repeat)


def _check_in_lanes(
    all_jobs: Sequence[Job],
    lanes: list[Lane],
    options: RunOptions,
    progress: Progress | None,
    failure_limit: FailureLimit | None,
) -> RunLog:
    """Adds to `lanes` as many as the run needs. If it stops early, it closes them, as they may be in a call."""
    jobs = shard(all_jobs, *options.shard)
    scheduler = Scheduler(jobs, progress, failure_limit)
    backends: tuple[BackendRecord, ...] = ()
    interrupted = False
    try:
        while len(lanes) < _lane_count(len(jobs), options):
            lanes.append(Lane([worker.spec for worker in lanes[0].workers], options.timeout))
        for lane in lanes:
            lane.join_run(all_jobs, options)
        backends = lanes[0].wait_for_backends()
        _preload_bfloat16(jobs, backends, lanes)
        scheduler.run(lanes)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        if scheduler.jobs_left:
            for lane in lanes:
                lane.close(grace=0)

    results = scheduler.results()
    if options.graph:
        results = explain_size_dependence(options.graph, results)
    notices = _given_up_notices(results)
    if failure_limit and failure_limit.is_reached and scheduler.jobs_left:
        failures, left = plural(failure_limit.failures, "failure"), plural(scheduler.jobs_left, "case")
        notices.append(f"stopped after {failures}, with {left} not run")
    return RunLog(backends, tuple(results), interrupted, scope=scope_of(all_jobs, options), notices=tuple(notices))


def _given_up_notices(results: Sequence[Result]) -> list[str]:
    given_up = (result for result in results if result.failure is FailureKind.GIVEN_UP)
    counts = Counter(f"variant {each.variant} of {each.backend}" if each.variant else each.backend for each in given_up)
    return [
        f"gave up on {label}, which did nothing but crash or hang, with {plural(count, 'case')} not run"
        for label, count in counts.items()
    ]


def _lane_count(job_count: int, options: RunOptions) -> int:
    if options.dynamic_axes:
        return 1  # What a session has seen before matters, so one lane takes the cases in order.
    default = min(usable_cores() // _CORES_PER_LANE, job_count // _MIN_JOBS_PER_LANE, _MAX_LANES)
    return max(min(options.lanes or default, job_count), 1)


def _preload_bfloat16(jobs: Sequence[Job], backends: Sequence[BackendRecord], lanes: Sequence[Lane]) -> None:
    """The library for bfloat16 is slow to import. Have all the processes that need it import it at the same time."""
    cases = [job.case for job in jobs if any(tensor.dtype == "bfloat16" for tensor in job.tensors)]
    takers = [
        number
        for number, backend in enumerate(backends)
        if not all(find_missing_kernel(case, backend) for case in cases)
    ]
    for lane in lanes:
        for number in takers:
            lane.workers[number].preload("bfloat16")
    if takers:
        numpy_dtype("bfloat16")
