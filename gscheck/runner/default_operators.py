"""Which operators a run tests if the user names no cases. A shader or a PyTorch function says which it stands for."""

from collections.abc import Sequence

from gscheck import bundled
from gscheck.backends.protocol import NO_BACKWARD
from gscheck.core.observation import Declined
from gscheck.fixture.loading import LoadedFixtures
from gscheck.ops import DEFAULT_OPERATOR, find_operator, is_built_in
from gscheck.runner.jobs import Job
from gscheck.runner.lane import Lane
from gscheck.workers.executor import Executor


def stated_operators(lane: Lane) -> list[str]:
    """One for each backend. Only those that may stand for another operator than the default are waited for."""
    return [
        str(worker.backend.setup["op"])
        if worker.spec.id.kind == "wgsl" or ("op" in worker.spec.options and worker.spec.id.kind == "torch")
        else DEFAULT_OPERATOR
        for worker in lane.workers
    ]


def operators_to_check(lane: Lane, op: str | None) -> Sequence[str]:
    """A PyTorch function that has a backward stands for its operator's gradient too. `op` is the value of `--op`."""
    operators = []
    for worker, stated in zip(lane.workers, stated_operators(lane), strict=True):
        name = find_operator(op or stated).name
        operators.append(op or stated)
        is_function = worker.spec.id.kind == "torch" and "function" in worker.spec.options
        if is_function and is_built_in(f"{name}Grad") and _has_backward(worker, f"{name}Grad"):
            operators.append(f"{name}Grad")
    return operators


def _has_backward(executor: Executor, gradient: str) -> bool:
    """The first case that the function does not decline for a reason of its own settles it."""
    operator = find_operator(gradient)
    for case in LoadedFixtures([], [bundled.GRADIENT_SUITE], op=gradient).cases():
        if case.node and not Job(case).is_large:
            outcome = executor.ask(operator.call(case.node)).outcome
            if not isinstance(outcome, Declined) or outcome.message == NO_BACKWARD:
                return not isinstance(outcome, Declined)
    return False
