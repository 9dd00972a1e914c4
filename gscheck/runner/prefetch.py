"""Keep the backends busy with the next job while gscheck judges this one. It changes the speed, never a verdict."""

from collections.abc import Iterable, Iterator, Sequence

from gscheck.execute.executor import Executor
from gscheck.model.request import NotRun, Request
from gscheck.runner.jobs import Job

#: A job, with one request for each executor.
PlannedJob = tuple[Job, Sequence[Request | NotRun]]


def with_prefetch(plans: Iterable[PlannedJob], executors: Sequence[Executor]) -> Iterator[PlannedJob]:
    """Yield `plans` unchanged, but announce each job's calls to the executors before the job ahead of it is yielded.

    A worker then starts on the next call as soon as it has answered, and all backends work at the same time.
    """
    waiting = None
    for job, requests in plans:
        for request, executor in zip(requests, executors, strict=True):
            if not isinstance(request, NotRun):
                executor.prefetch(request.call)
        if waiting:
            yield waiting
        waiting = job, requests
    if waiting:
        yield waiting
