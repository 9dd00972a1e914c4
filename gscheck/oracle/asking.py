"""Compute correct outputs for any operator: with gscheck's own reference, or else the onnx package's in a worker."""

from collections.abc import Sequence
from functools import partial
from typing import Self

from gscheck.backends.registry import parse_backend
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.observation import Declined, Misbehaved, Outcome, Raised, Returned
from gscheck.errors import BackendUnavailableError
from gscheck.judge.messages import find_mismatch
from gscheck.ops import operator_of
from gscheck.ops.schema.operator import NoOracleError, SchemaOperator
from gscheck.oracle.expected import Answer, built_in_answer
from gscheck.oracle.inquiry import Inquiry
from gscheck.workers.worker import DEFAULT_TIMEOUT, Worker


class Oracle:
    """An oracle has a worker for the onnx package, and one for each runtime that gives a second opinion.

    Each starts only when a case needs it. Close the oracle after use.
    """

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._timeout = timeout
        self._workers: dict[str, Worker] = {}
        self._start_errors: dict[str, str] = {}
        self._is_closed = False

    def answer(self, call: Call) -> Answer:
        """Raises NoOracleError if nothing can say what the outputs should be."""
        operator = operator_of(call)
        if isinstance(operator, SchemaOperator):
            return self._ask_outside_oracle(operator, call)
        return built_in_answer(call)

    def _ask_outside_oracle(self, operator: SchemaOperator, call: Call) -> Answer:
        for attempt in operator.oracle_calls(call):
            outcome = self._outcome(str(operator.oracle), attempt)
            if not isinstance(outcome, Raised | Misbehaved):
                break
        if not isinstance(outcome, Returned):
            raise NoOracleError(f"{operator.oracle} gives no answer: {outcome.message}")

        inquiry = Inquiry(operator, call, attempt, outcome.outputs, lambda name: partial(self.outputs, name))
        if mismatch := find_mismatch(inquiry.outputs, call.outputs):
            raise NoOracleError(f"{operator.oracle} does not agree with the fixture: its {mismatch.message}")
        return Answer(inquiry.outputs, inquiry)

    def outputs(self, backend: str, call: Call) -> Sequence[Array] | None:
        """What the onnx package or a runtime answers to a call. None if it has no answer, whatever the reason."""
        outcome = self._outcome(backend, call)
        return outcome.outputs if isinstance(outcome, Returned) else None

    def _outcome(self, backend: str, call: Call) -> Outcome:
        if self._is_closed:
            return Declined("it has been stopped")
        if backend not in self._workers and backend not in self._start_errors:
            self._start(backend)
        if backend in self._start_errors:
            return Declined(self._start_errors[backend])
        return self._workers[backend].ask(call).outcome

    def _start(self, backend: str) -> None:
        """A runtime that is not installed is tried only once."""
        try:
            self._workers[backend] = Worker(parse_backend(backend), self._timeout)
            self._workers[backend].backend  # noqa: B018 - This waits for it to start.
        except BackendUnavailableError as error:
            self._start_errors[backend] = str(error).splitlines()[0]

    def close(self) -> None:
        self._is_closed = True
        for worker in list(self._workers.values()):  # Another thread may be starting one.
            worker.close(grace=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
