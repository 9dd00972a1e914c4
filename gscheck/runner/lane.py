"""A lane: one worker for each backend, and an oracle. `-j N` runs N lanes side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Self

from gscheck.execute.connection import GRACE_SECONDS
from gscheck.execute.oracle import Oracle
from gscheck.execute.posix import WorkerProcess
from gscheck.execute.worker import DEFAULT_TIMEOUT, Worker
from gscheck.model.backend import BackendRecord, BackendSpec
from gscheck.runner.check import Checked, check_jobs
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions


class Lane:
    """Its backends start in the background, so make a lane before doing other slow work. Close it after use."""

    def __init__(
        self, specs: Sequence[BackendSpec], timeout: float = DEFAULT_TIMEOUT, processes: Sequence[WorkerProcess] = ()
    ) -> None:
        """`processes` may hold one process for each backend, launched in advance."""
        self.oracle = Oracle(timeout)
        self.workers: list[Worker] = []
        try:
            for spec, process in zip_longest(specs, processes):
                self.workers.append(Worker(spec, timeout, process))
        except BaseException:
            self.close(grace=0)
            raise

    def wait_for_backends(self) -> tuple[BackendRecord, ...]:
        """Raises BackendUnavailableError if one of them cannot start."""
        return tuple(worker.backend for worker in self.workers)

    def check(self, jobs: Iterable[Job], options: RunOptions) -> Iterator[list[Checked]]:
        return check_jobs(jobs, self.workers, options, self.oracle.outputs)

    def close(self, grace: float = GRACE_SECONDS) -> None:
        for worker in self.workers:
            worker.close(grace)
        self.oracle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.close(grace=0 if error_type else GRACE_SECONDS)
