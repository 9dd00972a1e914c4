"""The second step: put a request to a backend, and record what happened."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from gscheck.core.backend import BackendRecord
from gscheck.core.node import Call
from gscheck.core.observation import (
    Declined,
    GraphRequest,
    NodeRequest,
    NotRun,
    Observation,
    Outcome,
    Raised,
    RefusalRequest,
    Request,
    Returned,
    TimedOut,
)
from gscheck.core.result import Samples

#: A kernel may be compiled as it is imported or first called. Until it has run a case, it gets so many time limits.
LIMITS_TO_COMPILE = 10


@dataclass(frozen=True)
class Reply:
    """A backend's answer to one call."""

    outcome: Outcome
    seconds: float = 0.0
    samples: Samples | None = None  # Only in the answer to a `TimingTurn`.
    loaded_runtimes: tuple[str, ...] = ()  # As in an Observation.

    @property
    def shows_compiled_code(self) -> bool:
        """A kernel may compile on its first call, but an empty output needs no kernel."""
        return isinstance(self.outcome, Returned) and any(output.size for output in self.outcome.outputs)


def no_answer_within(seconds: float, details: tuple[str, ...] = ()) -> TimedOut:
    return TimedOut(f"no answer within {seconds:g} s", details)


class Executor(ABC):
    """A place where one backend runs: a worker process, or this process."""

    @property
    @abstractmethod
    def backend(self) -> BackendRecord:
        """Wait for the backend to start. Raises BackendUnavailableError if it cannot."""

    @abstractmethod
    def ask(self, call: Call) -> Reply:
        """Make one call. Whatever goes wrong in the backend comes back as an outcome, not as an exception."""

    def prefetch(self, call: Call) -> None:  # noqa: B027 - Doing nothing is a valid implementation.
        """Announce that `ask` will be given this very call. An executor that can work in the background starts it."""

    def reset(self) -> None:  # noqa: B027
        """Forget the prefetched calls, and stop any work on them."""


def execute(request: Request | NotRun, executor: Executor) -> Observation:
    match request:
        case NotRun():
            return Observation(executor.backend, request, request.opset)
        case NodeRequest():
            return _execute_node(request, executor)
        case GraphRequest():
            return replace(_observe(request.call, executor), opset=request.opset)
        case RefusalRequest():
            return _execute_refusal(request, executor)


def _observe(call: Call, executor: Executor) -> Observation:
    reply = executor.ask(call)
    return Observation(
        executor.backend, reply.outcome, call.opset, reply.seconds, call, loaded_runtimes=reply.loaded_runtimes
    )


def _found_no_kernel(observation: Observation) -> bool:
    return isinstance(observation.outcome, Declined) and observation.outcome.no_kernel


def _execute_node(request: NodeRequest, executor: Executor) -> Observation:
    """Use the newest opset for which the backend has a kernel. If it has none, report the first decline."""
    first = _observe(request.call, executor)
    if _found_no_kernel(first):
        for call in request.older_calls:
            older = _observe(call, executor)
            if not _found_no_kernel(older):
                return older
    return first


def _execute_refusal(request: RefusalRequest, executor: Executor) -> Observation:
    observation = execute(request.attempts[0], executor)
    refused = isinstance(observation.outcome, Declined | Raised)
    if not refused or request.control is None:
        return observation

    control = _execute_node(request.control, executor)
    assert not isinstance(control.outcome, NotRun)
    if control.opset != observation.opset:
        # The backend refuses even valid inputs at the first opset, so ask again at the one where it runs them.
        attempt = next(attempt for attempt in request.attempts if attempt.opset == control.opset)
        observation = execute(attempt, executor)
    return replace(observation, control=control.outcome)
