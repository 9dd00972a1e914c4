"""A function that is given to `gscheck.run`. A closure cannot be sent to a worker, so it runs in this process."""

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gscheck.backends.python_function import FunctionBackend
from gscheck.backends.user_modules import stated_info
from gscheck.core.backend import BackendId, BackendRecord, BackendSpec, Info
from gscheck.core.node import Call
from gscheck.text import unused_name
from gscheck.workers.executor import LIMITS_TO_COMPILE, Executor, Reply, no_answer_within
from gscheck.workers.in_process import answer, describe_exception, record_of


@dataclass(frozen=True, kw_only=True)
class FunctionSpec(BackendSpec):
    """A backend that no `-b` can name."""

    function: Callable[..., Any]


def function_spec(function: Callable[..., Any], taken_labels: Collection[str]) -> FunctionSpec:
    """The label is the function's name, with a number if that is taken, as it is for a second lambda."""
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__name__", type(named).__name__)
    label = unused_name(name, taken_labels)
    return FunctionSpec(label, f"py:{name}", BackendId("py", name), function=function)


class FunctionExecutor(Executor):
    """It stands in for a `Worker` in a lane, and treats the function as the worker of a `py:` backend would."""

    def __init__(self, spec: FunctionSpec, timeout: float) -> None:
        info = stated_info(spec.function) or Info(spec.id.argument, "")
        self.spec = spec
        self._timeout = timeout
        self._backend = FunctionBackend(spec.function, info)
        self._record = record_of(spec, self._backend)
        self._has_run_a_case = False

    @property
    def backend(self) -> BackendRecord:
        return self._record

    def ask(self, call: Call) -> Reply:
        try:
            reply = deepcopy(answer(self._backend, call))  # The function may use its output's buffer again.
        except SystemExit as error:
            return Reply(describe_exception(error))
        limit = self._timeout * (1 if self._has_run_a_case else LIMITS_TO_COMPILE)
        self._has_run_a_case |= reply.shows_compiled_code
        if reply.seconds > limit:
            return replace(reply, outcome=no_answer_within(limit))
        return reply

    def preload(self, dtype: str) -> None:
        """This process imports the support for a type when it builds the inputs."""

    def close(self, grace: float = 0) -> None:
        """There is no process to stop."""
