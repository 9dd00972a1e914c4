"""Which operators a run tests if the user names no cases. A shader or a PyTorch function says which it stands for."""

from gscheck import bundled
from gscheck.backends.protocol import NO_BACKWARD
from gscheck.core.backend import BackendSpec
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
        if worker.spec.id.kind == "wgsl" or _is_function(worker.spec)
        else DEFAULT_OPERATOR
        for worker in lane.workers
    ]


def operators_to_check(lane: Lane, op: str | None) -> tuple[list[str], list[str]]:
    """The operators, and notices of what is left out. `op` is the value of `--op`.

    A PyTorch function that has a backward stands for its operator's gradient too.
    """
    operators, notices = [], []
    for worker, stated in zip(lane.workers, stated_operators(lane), strict=True):
        operators.append(op or stated)
        gradient = f"{find_operator(op or stated).name}Grad"
        if _is_function(worker.spec) and is_built_in(gradient):
            if _lacks_a_backward(worker, gradient):
                notices.append(f"{worker.spec.label}: {NO_BACKWARD}, so no gradient was checked")
            else:
                operators.append(gradient)
    return operators, notices


def _is_function(spec: BackendSpec) -> bool:
    return spec.id.kind == "torch" and "function" in spec.options


def _lacks_a_backward(executor: Executor, gradient: str) -> bool:
    """The first case that the function does not decline for a reason of its own settles it."""
    operator = find_operator(gradient)
    for case in LoadedFixtures([], [bundled.GRADIENT_SUITE], op=gradient).cases():
        if case.node and not Job(case).is_large:
            outcome = executor.ask(operator.call(case.node)).outcome
            if not isinstance(outcome, Declined) or outcome.message == NO_BACKWARD:
                return isinstance(outcome, Declined)
    return False
