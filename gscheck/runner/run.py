"""A whole run: lanes of workers that take jobs from one queue, within a bound on memory."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from gscheck.blocks import usable_cores
from gscheck.errors import BackendUnavailableError
from gscheck.execute.oracle import Oracle
from gscheck.execute.worker import Worker
from gscheck.judge.diagnose import rank_across
from gscheck.model.backend import BackendSpec, Info
from gscheck.model.case import Case
from gscheck.model.dtypes import numpy_dtype
from gscheck.model.result import BackendRecord, Result, Run
from gscheck.runner.jobs import Job, plan, scope_of, shard
from gscheck.runner.options import RunOptions
from gscheck.runner.trial import run_jobs_in_turn

#: Called after each job with its results, the number of jobs done and the number in all.
Progress = Callable[[Sequence[Result], int, int], None]

#: Unless -j says otherwise. A lane keeps two cores busy, and few jobs would not repay the start of its backends.
_JOBS_PER_LANE, _MOST_LANES = 200, 4
#: The running jobs' tensors together stay within this, for each lane. A larger job uses every core by itself.
_BYTES_PER_LANE, _SMALL_BYTES = 128 << 20, 4 << 20


class Lane:
    """One worker for each backend. They start in the background, so make a lane early."""

    def __init__(self, specs: Sequence[BackendSpec], timeout: float) -> None:
        self.workers: list[Worker] = []
        self.oracle = Oracle(timeout)
        self._infos: list[Info] = []
        try:
            self.workers.extend(Worker(spec, timeout) for spec in specs)
        except BaseException:
            self.close(0)
            raise

    def ready(self) -> list[tuple[Worker, Info]]:
        self._infos = self._infos or [worker.info for worker in self.workers]
        return list(zip(self.workers, self._infos, strict=True))

    def records(self) -> tuple[BackendRecord, ...]:
        return tuple(
            BackendRecord(w.spec.label, w.spec.text, info.name, info.version, info.device, info.gpu, info.software)
            for w, info in self.ready()
        )

    def run(self, jobs: Iterable[Job], settings: RunOptions) -> Iterator[list[Result]]:
        return run_jobs_in_turn(jobs, self.ready(), settings, self.oracle)

    def close(self, grace: float = 2) -> None:
        for worker in self.workers:
            worker.close(grace)
        self.oracle.close(grace)

    def __enter__(self) -> "Lane":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(0 if error else 2)


class MemoryBudget:
    """Holds a job back until its tensors fit beside the running ones. A job on its own always runs."""

    def __init__(self, limit: int) -> None:
        self._limit, self._used = limit, 0
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (size and self._used) or self._used + size <= self._limit)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


def _lane_count(jobs: Sequence[Job], settings: RunOptions) -> int:
    if settings.dynamic_axes:
        return 1  # what a session saw before matters, so one lane takes the cases in order
    return max(min(settings.jobs or min(usable_cores() // 2, _MOST_LANES, len(jobs) // _JOBS_PER_LANE), len(jobs)), 1)


class _Scheduler:
    def __init__(self, jobs: Sequence[Job], settings: RunOptions, progress: Progress | None) -> None:
        self.queue, self.total = deque(jobs), len(jobs)
        self.settings, self.progress = settings, progress
        self.done: list[list[Result]] = []
        self.failure: BaseException | None = None
        self.finished = threading.Event()
        self._budget = MemoryBudget(_BYTES_PER_LANE * _lane_count(jobs, settings))
        self._lock = threading.Lock()
        if not jobs:
            self.finished.set()

    def work(self, lane: Lane) -> None:
        try:
            lane.ready()
        except BackendUnavailableError:
            return  # a device may take only one client; the first lane has started, and does the work
        try:
            # Each tensor stands once for the reference, and twice for each backend: there and here.
            copies = 1 + 2 * len(lane.workers)
            for small, jobs in groupby(iter(self._next, None), key=lambda job: job.nbytes <= _SMALL_BYTES):
                for batch in [jobs] if small else ([job] for job in jobs):  # only small jobs overlap in a lane
                    with self._budget.holding(0 if small else copies * next(iter(batch)).nbytes):
                        for results in lane.run(batch, self.settings):
                            self._record(results)
        except BaseException as error:
            self.stop(error)

    def _next(self) -> Job | None:
        with self._lock:
            return self.queue.popleft() if self.queue and not self.finished.is_set() else None

    def _record(self, results: list[Result]) -> None:
        with self._lock:
            if self.finished.is_set():
                return  # the worker was stopped under it, so this is no verdict
            self.done.append(results)
            if self.progress:
                self.progress(results, len(self.done), self.total)
            if len(self.done) == self.total:
                self.finished.set()

    def stop(self, failure: BaseException | None = None) -> None:
        with self._lock:
            if not self.finished.is_set():
                self.failure = failure
                self.finished.set()


def run_jobs(jobs: Sequence[Job], first: Lane, settings: RunOptions, progress: Progress | None = None) -> Run:
    """Run this shard's part of the jobs. Ctrl-C ends it early, with the results so far."""
    began, scope, jobs = time.perf_counter(), scope_of(jobs, settings), shard(jobs, *settings.shard)
    scheduler = _Scheduler(jobs, settings, progress)
    lanes, interrupted = [first], False
    records: tuple[BackendRecord, ...] = ()
    try:
        for _ in range(_lane_count(jobs, settings) - 1):
            lanes.append(Lane([worker.spec for worker in first.workers], settings.timeout))
        if any(tensor.dtype == "bfloat16" for job in jobs if job.case.node for tensor in job.case.node.tensors):
            for worker in (worker for lane in lanes for worker in lane.workers):
                worker.prepare("bfloat16")  # it takes every process a second to load, so all do it at once
            numpy_dtype("bfloat16")
        records = first.records()
        for lane in lanes:
            threading.Thread(target=scheduler.work, args=[lane], daemon=True).start()
        scheduler.finished.wait()
    except KeyboardInterrupt:
        interrupted = True
    finally:
        scheduler.stop()
        for lane in lanes:
            lane.close(0 if interrupted else 2)
    if scheduler.failure:
        raise scheduler.failure
    results = rank_across([r for group in sorted(scheduler.done, key=lambda group: group[0].order) for r in group])
    results = settings.graph.annotate(results) if settings.graph else results
    return Run(records, tuple(results), settings.strict, interrupted, time.perf_counter() - began, scope)


def run_cases(cases: Sequence[Case], specs: Sequence[BackendSpec], settings: RunOptions) -> Run:
    with Lane(specs, settings.timeout) as lane:
        return run_jobs(plan(cases, settings), lane, settings)
