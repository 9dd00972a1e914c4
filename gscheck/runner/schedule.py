"""Share the jobs among the lanes, each on a thread of its own, until they are done or enough of them have failed."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from gscheck.blocks import make_allocator_keep_memory
from gscheck.core.backend import BackendRecord
from gscheck.core.result import Result
from gscheck.core.run import Progress
from gscheck.errors import BackendUnavailableError
from gscheck.judge.baseline.entries import Baseline
from gscheck.judge.baseline.standing import with_standing
from gscheck.runner.check import Checked
from gscheck.runner.jobs import Job, group_jobs
from gscheck.runner.lane import Lane

#: For each lane, the large jobs that run together may take this much memory.
_BUDGET_BYTES_PER_LANE = 128 << 20
#: Some cases take longer to run than to judge, and others the reverse. In batches of this many, that evens out.
_BATCH_SIZE = 32


@dataclass
class FailureLimit:
    limit: int
    baseline: Baseline
    strict: bool
    failures: int = 0

    def count(self, results: Iterable[tuple[Result, BackendRecord]]) -> None:
        for result, backend in results:
            if with_standing(result, backend, self.baseline).fails_run(strict=self.strict):
                self.failures += 1

    @property
    def is_reached(self) -> bool:
        return self.failures >= self.limit


class MemoryBudget:
    """Holds a large job back until it fits beside the running ones. A job that is alone always runs."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._used == 0 or self._used + size <= self._limit)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


class Scheduler:
    def __init__(self, jobs: Sequence[Job], progress: Progress | None, failure_limit: FailureLimit | None) -> None:
        self._queue = deque(group_jobs(jobs))
        self._total = len(jobs)
        self._failure_limit = failure_limit
        self._progress = progress
        self._done: list[list[Result]] = []
        self._failure: BaseException | None = None
        self._finished = threading.Event()
        self._lock = threading.Lock()

    def run(self, lanes: Sequence[Lane]) -> None:
        """Return once every job is done. An exception in a lane is raised here."""
        if not self._total:
            return
        make_allocator_keep_memory()
        budget = MemoryBudget(_BUDGET_BYTES_PER_LANE * len(lanes))
        # One of several lanes must not take jobs long before it runs them, as another may be free sooner.
        batch_size = _BATCH_SIZE if len(lanes) == 1 else 1
        try:
            for lane in lanes:
                if lane.calls_a_function:
                    # On the caller's thread, Ctrl-C stops the function, and it sees the caller's `torch.no_grad()`.
                    self._work(lane, budget, batch_size)
                else:
                    threading.Thread(target=self._work, args=[lane, budget, batch_size], daemon=True).start()
            self._finished.wait()
        finally:
            self._finish()  # After Ctrl-C, the lanes must take no more jobs and record no more results.
        if self._failure:
            raise self._failure

    @property
    def jobs_left(self) -> int:
        return self._total - len(self._done)

    def results(self) -> list[Result]:
        """The results so far, in the order of the jobs."""
        in_order = sorted(self._done, key=lambda results: results[0].facts.order)
        return [result for results in in_order for result in results]

    def _work(self, lane: Lane, budget: MemoryBudget, batch_size: int) -> None:
        try:
            lane.wait_for_backends()
        except BackendUnavailableError:
            return  # Some devices take only one client. The first lane has started, and does the work.
        # Each tensor is held once for the reference, and twice for each backend: in its worker and here.
        copies = 1 + 2 * len(lane.workers)
        try:
            for are_large, jobs in groupby(self._take_jobs(), key=lambda job: job.is_large):
                if not are_large:
                    for checked in lane.check(jobs, batch_size):
                        self._record(checked)
                    continue
                for job in jobs:  # They go one by one, as prefetching would hold two in memory.
                    with budget.reserve(copies * job.nbytes):
                        self._record(lane.check_alone(job))
        except BaseException as error:
            self._finish(error)

    def _take_jobs(self) -> Iterator[Job]:
        """The jobs of one lane. It takes a whole group at a time, and drops the rest of it if the run is stopped."""
        while group := self._take_group():
            for job in group:
                if self._finished.is_set():
                    return
                yield job

    def _take_group(self) -> list[Job]:
        with self._lock:
            return self._queue.popleft() if self._queue else []

    def _record(self, checked: Sequence[Checked]) -> None:
        results = [each.result for each in checked]
        with self._lock:
            if self._finished.is_set():
                return  # The run was stopped while this job ran, so its results say nothing about the backends.
            self._done.append(results)
            if self._progress:
                self._progress(results, len(self._done), self._total)
            if self._failure_limit:
                self._failure_limit.count((each.result, each.observation.backend) for each in checked)
            if len(self._done) == self._total or (self._failure_limit and self._failure_limit.is_reached):
                self._finished.set()

    def _finish(self, failure: BaseException | None = None) -> None:
        with self._lock:
            if not self._finished.is_set():
                self._failure = failure
                self._finished.set()
