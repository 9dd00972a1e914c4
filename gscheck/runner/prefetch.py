"""Keep gscheck and the backends busy at the same time. This changes the speed, and never a verdict."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from gscheck.core.node import Call
from gscheck.core.observation import NotRun, Observation
from gscheck.core.policy import Policy
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.ops import find_operator
from gscheck.ops.operator import BuiltInOperator
from gscheck.oracle.expected import AskOracle, ExpectedByPolicy
from gscheck.oracle.weighing import weigh
from gscheck.runner.jobs import Job
from gscheck.runner.variants import (
    RequestsByVariant,
)
from gscheck.workers.executor import Executor

#: A job, with its requests to each executor.
PlannedJob = tuple[Job, Sequence[RequestsByVariant]]
#: A batch ends early once its tensors take this much memory.
_MAX_BATCH_BYTES = 4 << 20

#: What an observation is to be judged by. It gives None for one that has no outputs.
ExpectedOf = Callable[[Observation], Expected | NothingExpected | None]


def with_prefetch(plans: Iterable[PlannedJob], executors: Sequence[Executor], batch_size: int) -> Iterator[PlannedJob]:
    """Yield `plans` unchanged, but announce each batch's calls to the executors before the batch ahead is yielded.

    A worker then starts on the next call as soon as it has answered, and all backends work at the same time.
    """
    announced: list[PlannedJob] = []
    batch: list[PlannedJob] = []
    batch_bytes = 0
    for job, planned in plans:
        for requests, executor in zip(planned, executors, strict=True):
            for call in _calls(requests):
                executor.prefetch(call)
        batch.append((job, planned))
        batch_bytes += job.nbytes
        if len(batch) == batch_size or batch_bytes > _MAX_BATCH_BYTES:
            yield from announced
            announced, batch, batch_bytes = batch, [], 0
    yield from announced
    yield from batch


def _calls(requests: RequestsByVariant) -> list[Call]:
    return [request.call for request in requests.values() if not isinstance(request, NotRun)]


def expectation_on_demand(
    job: Job, planned: Sequence[RequestsByVariant], policy: Policy, oracle: AskOracle
) -> ExpectedOf:
    """A function that gives what the job expects of a backend. Only its first call runs the oracle.

    If no backend returns outputs, the oracle need not run at all. Only for a large job is it quicker to run the
    built-in reference now, while the backends work. External oracles are too slow to run in vain, so they always wait.
    """
    expected = ExpectedByPolicy(job.case_at_opset, oracle)
    is_sent = any(map(_calls, planned))
    if job.is_large and is_sent and isinstance(find_operator(job.case.op), BuiltInOperator):
        expected.under(policy)

    def expected_of(observation: Observation) -> Expected | NothingExpected | None:
        if observation.outputs is None:
            return None
        return weigh(expected.under(policy.for_backend(observation.backend.info, job.case)), observation)

    return expected_of
