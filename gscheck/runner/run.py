"""Run a list of jobs in worker processes."""

import time
from collections.abc import Sequence

from gscheck.blocks import usable_cores
from gscheck.execute.connection import GRACE_SECONDS
from gscheck.model.backend import BackendRecord
from gscheck.model.dtypes import numpy_dtype
from gscheck.model.run import RunLog
from gscheck.runner.jobs import Job, scope_of, shard
from gscheck.runner.lane import Lane
from gscheck.runner.options import RunOptions
from gscheck.runner.schedule import Progress, Scheduler
from gscheck.runner.size_dependence import explain_size_dependence

# These set the number of lanes if -j does not.
_CORES_PER_LANE = 2  # One for the backend, and one for judging.
_MIN_JOBS_PER_LANE = 200  # Fewer would not repay the time that its backends take to start.
_MAX_LANES = 4


def run_jobs(
    all_jobs: Sequence[Job], first_lane: Lane, options: RunOptions, progress: Progress | None = None
) -> RunLog:
    """Run this shard's part of the jobs, and close the lane. Ctrl-C ends the run early, with the results so far."""
    began = time.perf_counter()
    scope = scope_of(all_jobs, options)
    jobs = shard(all_jobs, *options.shard)
    scheduler = Scheduler(jobs, options, progress)
    lanes = [first_lane]
    backends: tuple[BackendRecord, ...] = ()
    interrupted = False
    try:
        while len(lanes) < _lane_count(len(jobs), options):
            lanes.append(Lane([worker.spec for worker in first_lane.workers], options.timeout))
        _preload_bfloat16(jobs, lanes)
        backends = first_lane.wait_for_backends()
        scheduler.run(lanes)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        for lane in lanes:
            lane.close(grace=0 if interrupted else GRACE_SECONDS)

    results = scheduler.results()
    if options.graph:
        results = explain_size_dependence(options.graph, results)
    return RunLog(backends, tuple(results), interrupted, time.perf_counter() - began, scope)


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
