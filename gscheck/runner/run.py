"""Run a list of jobs in worker processes."""

import time
from collections import Counter
from collections.abc import Sequence

from gscheck.blocks import usable_cores
from gscheck.execute.connection import GRACE_SECONDS
from gscheck.model.backend import BackendRecord
from gscheck.model.dtypes import numpy_dtype
from gscheck.model.result import FailureKind, Result
from gscheck.model.run import RunLog
from gscheck.runner.failure_limit import FailureLimit
from gscheck.runner.jobs import Job, scope_of, shard
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.schedule import Progress, Scheduler
from gscheck.runner.size_dependence import explain_size_dependence
from gscheck.text import plural

# These set the number of lanes if -j does not.
_CORES_PER_LANE = 2  # One for the backend, and one for judging.
_MIN_JOBS_PER_LANE = 200  # Fewer would not repay the time that its backends take to start.
_MAX_LANES = 4


def run_jobs(
    all_jobs: Sequence[Job],
    first_lane: Lane,
    options: RunOptions,
    progress: Progress | None = None,
    failure_limit: FailureLimit | None = None,
) -> RunLog:
    """Run this shard's part of the jobs, and close the lane. Ctrl-C ends the run early, with the results so far."""
    began = time.perf_counter()
    scope = scope_of(all_jobs, options)
    jobs = shard(all_jobs, *options.shard)
    scheduler = Scheduler(jobs, progress, failure_limit)
    lanes = [first_lane]
    backends: tuple[BackendRecord, ...] = ()
    interrupted = False
    try:
        while len(lanes) < _lane_count(len(jobs), options):
            lanes.append(Lane([worker.spec for worker in first_lane.workers], options.timeout))
        for lane in lanes:
            lane.join_run(all_jobs, options)
        _preload_bfloat16(jobs, lanes)
        backends = first_lane.wait_for_backends()
        scheduler.run(lanes)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        for lane in lanes:
            lane.close(grace=0 if scheduler.jobs_left else GRACE_SECONDS)

    results = scheduler.results()
    if options.graph:
        results = explain_size_dependence(options.graph, results)
    notices = _given_up_notices(results)
    if failure_limit and failure_limit.is_reached and scheduler.jobs_left:
        failures, left = plural(failure_limit.failures, "failure"), plural(scheduler.jobs_left, "case")
        notices.append(f"stopped after {failures}, with {left} not run")
    return RunLog(backends, tuple(results), interrupted, time.perf_counter() - began, scope, tuple(notices))


def _given_up_notices(results: Sequence[Result]) -> list[str]:
    counts = Counter(result.backend for result in results if result.failure is FailureKind.GIVEN_UP)
    return [
        f"gave up on {label}, which did nothing but crash or hang, with {plural(count, 'case')} not run"
        for label, count in counts.items()
    ]


def _lane_count(job_count: int, options: RunOptions) -> int:
    if options.dynamic_axes:
        return 1  # What a session has seen before matters, so one lane takes the cases in order.
    default = min(usable_cores() // _CORES_PER_LANE, job_count // _MIN_JOBS_PER_LANE, _MAX_LANES)
    return max(min(options.lanes or default, job_count), 1)


def _preload_bfloat16(jobs: Sequence[Job], lanes: Sequence[Lane]) -> None:
    """The library for bfloat16 is slow to import. If it is needed, have all processes import it at the same time."""
    if any(tensor.dtype == "bfloat16" for job in jobs for tensor in job.tensors):
        for lane in lanes:
            for worker in lane.workers:
                worker.preload("bfloat16")
        numpy_dtype("bfloat16")
