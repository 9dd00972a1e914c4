"""A whole run: lanes of workers that take jobs from one queue, within a bound on memory."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from gscheck.backends.protocol import Info
from gscheck.backends.spec import BackendSpec
from gscheck.errors import BackendUnavailableError
from gscheck.fixture.case import Case
from gscheck.judge.diagnose import rank_across
from gscheck.result import BackendRecord, Result, Run
from gscheck.runner.jobs import Job, plan, scope_of, shard
from gscheck.runner.oracle import Oracle
from gscheck.runner.settings import Settings
from gscheck.runner.trial import run_job
from gscheck.runner.worker import Worker

#: Called after each job with its results, the number of jobs done and the number in all.
Progress = Callable[[Sequence[Result], int, int], None]

#: A lane costs a start of every backend, which fewer jobs than this would not repay.
_JOBS_PER_LANE = 4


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

    def run(self, job: Job, settings: Settings) -> list[Result]:
        return run_job(job, self.ready(), settings, self.oracle)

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
            self._changed.wait_for(lambda: not self._used or self._used + size <= self._limit)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


def _memory_limit() -> int:
    """A quarter of the machine's memory, and at most 4 GiB: a container may have far less than it sees."""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4, 4 << 30)


class _Scheduler:
    def __init__(self, jobs: Sequence[Job], settings: Settings, progress: Progress | None) -> None:
        self.queue, self.total = deque(jobs), len(jobs)
        self.settings, self.progress = settings, progress
        self.done: list[list[Result]] = []
        self.failure: BaseException | None = None
        self.finished = threading.Event()
        self._budget = MemoryBudget(_memory_limit())
        self._lock = threading.Lock()
        if not jobs:
            self.finished.set()

    def work(self, lane: Lane) -> None:
        try:
            lane.ready()
        except BackendUnavailableError:
            return  # a device may take only one client; the first lane has started, and does the work
        try:
            while job := self._next():
                tensors = job.case.node.tensors if job.case.node else ()
                # Each tensor stands once for the reference, and twice for each backend: there and here.
                with self._budget.holding(sum(t.nbytes for t in tensors) * (1 + 2 * len(lane.workers))):
                    self._record(lane.run(job, self.settings))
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


def run_jobs(jobs: Sequence[Job], first: Lane, settings: Settings, progress: Progress | None = None) -> Run:
    """Run this shard's part of the jobs. Ctrl-C ends it early, with the results so far."""
    began, scope, jobs = time.perf_counter(), scope_of(jobs, *settings.shard), shard(jobs, *settings.shard)
    scheduler = _Scheduler(jobs, settings, progress)
    lanes, interrupted = [first], False
    records: tuple[BackendRecord, ...] = ()
    try:
        # With dynamic axes, what a session saw before matters, so one lane takes the cases in order.
        for _ in range(0 if settings.dynamic_axes else min(settings.jobs, len(jobs) // _JOBS_PER_LANE) - 1):
            lanes.append(Lane([worker.spec for worker in first.workers], settings.timeout))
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


def run_cases(cases: Sequence[Case], specs: Sequence[BackendSpec], settings: Settings) -> Run:
    with Lane(specs, settings.timeout) as lane:
        return run_jobs(plan(cases, settings), lane, settings)
