"""A lane: one worker for each backend, and an oracle. `-j N` runs N lanes side by side."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Self

from gscheck import bundled
from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.core.node import Call
from gscheck.core.observation import NotRun, RefusalRequest
from gscheck.core.result import TOO_SLOW, Result
from gscheck.oracle.asking import Oracle
from gscheck.runner.check import Checked, check_jobs
from gscheck.runner.jobs import Job
from gscheck.runner.memory import check_alone
from gscheck.runner.options import DEFAULT_OPTIONS, RunOptions
from gscheck.runner.plan import requests_for
from gscheck.workers.connection import GRACE_SECONDS
from gscheck.workers.given_function import FunctionExecutor, FunctionSpec
from gscheck.workers.patience import GivingUpExecutor, PacedExecutor
from gscheck.workers.process import WorkerProcess
from gscheck.workers.worker import DEFAULT_TIMEOUT, Worker

#: Before a backend is given up, it is offered at most this many jobs from elsewhere in the run.
_MAX_OTHER_JOBS = 50
#: Some of the default suites' cases have an axis of 65,536, which takes a kernel that loops in Python a minute each.
#: The user did not ask for those, so they get only this share of the time limit.
_SHARE_FOR_DEFAULT_SUITES = 1 / 30


def _budget(jobs: Sequence[Job], options: RunOptions) -> float:
    """The longest that a case may be expected to take, and still be run."""
    if options.run_skipped & {TOO_SLOW, "all"}:
        return math.inf
    fixtures = {job.case.fixture for job in jobs} - {bundled.GRADIENT_SUITE}  # A function may get that one unasked too.
    is_default = bool(fixtures) and fixtures.issubset(bundled.DEFAULT_SUITES)
    return options.timeout * (_SHARE_FOR_DEFAULT_SUITES if is_default else 1)


class Lane:
    """Its backends start in the background, so make a lane before doing other slow work. Close it after use."""

    def __init__(
        self, specs: Sequence[BackendSpec], timeout: float = DEFAULT_TIMEOUT, processes: Sequence[WorkerProcess] = ()
    ) -> None:
        """`processes` may hold one process for each backend, launched in advance."""
        self.oracle = Oracle(timeout)
        self.is_closed = False
        self.workers: list[Worker | FunctionExecutor] = []
        try:
            for spec, process in zip_longest(specs, processes):
                if isinstance(spec, FunctionSpec):
                    self.workers.append(FunctionExecutor(spec, timeout))
                else:
                    self.workers.append(Worker(spec, timeout, process))
        except BaseException:
            self.close(grace=0)
            raise
        self._paced = [PacedExecutor(worker) for worker in self.workers]
        self.executors = [GivingUpExecutor(paced, self._other_calls) for paced in self._paced]
        self._all_jobs: Sequence[Job] = ()
        self._options = DEFAULT_OPTIONS
        #: The `order` of each job that this lane has checked, in turn.
        self.history: list[int] = []

    @property
    def calls_a_function(self) -> bool:
        """Whether one of its backends is a function that runs in this process."""
        return any(isinstance(worker, FunctionExecutor) for worker in self.workers)

    def wait_for_backends(self) -> tuple[BackendRecord, ...]:
        """Raises BackendUnavailableError if one of them cannot start."""
        return tuple(worker.backend for worker in self.workers)

    def join_run(self, all_jobs: Sequence[Job], options: RunOptions) -> None:
        """Call this before `check`, with the jobs of all lanes."""
        self._all_jobs = all_jobs
        self._options = options
        for paced in self._paced:
            paced.budget = _budget(all_jobs, options)

    def check(self, jobs: Iterable[Job], batch_size: int) -> Iterator[list[Checked]]:
        return check_jobs(map(self._recorded, jobs), self.executors, self._options, self.oracle.answer, batch_size)

    def check_alone(self, job: Job) -> list[Checked]:
        """Unlike `check`, this prefetches nothing, and survives a job that is too large for the memory."""
        return check_alone(self._recorded(job), self.executors, self._options, self.oracle.answer)

    def check_again(self, job: Job, spec: BackendSpec) -> Result:
        """Run a job of the `history` once more, on one backend."""
        workers = [worker for worker in self.workers if worker.spec.label == spec.label]
        (checked,) = check_alone(job, workers, replace(self._options, repeat=1), self.oracle.answer)
        return checked.result

    def _recorded(self, job: Job) -> Job:
        self.history.append(job.order)
        return job

    def _other_calls(self, backend: BackendRecord) -> Iterator[Call]:
        small_jobs = [job for job in self._all_jobs if not job.is_large]
        for job in random.Random(0).sample(small_jobs, min(len(small_jobs), _MAX_OTHER_JOBS)):
            for each in requests_for(job, backend, self._options).values():
                if isinstance(each, RefusalRequest) and each.control:
                    yield each.control.call
                elif not isinstance(each, NotRun):
                    yield each.call

    def close(self, grace: float = GRACE_SECONDS) -> None:
        self.is_closed = True
        for worker in self.workers:
            worker.close(grace)
        self.oracle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.close(grace=0 if error_type else GRACE_SECONDS)
