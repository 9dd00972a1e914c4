"""`py:FILE.py:FUNCTION` and `py:MODULE:FUNCTION`: a kernel that is a Python function."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from gscheck.backends.guarded_outputs import poisoned_buffer, run_guarded, values_in
from gscheck.backends.protocol import Backend
from gscheck.backends.stopwatch import Stopwatch, host_stopwatch
from gscheck.backends.user_modules import load_function
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call


@dataclass(frozen=True)
class FunctionBackend:
    function: Callable[..., Any]
    info: Info

    @property
    def setup(self) -> dict[str, object]:
        return {"requires_out": self._requires_out}

    def run(self, call: Call) -> Sequence[Array]:
        if self._requires_out:
            return run_guarded(partial(self._write_into, call), call.outputs)
        returned = self.function(*call.inputs, **call.keywords)
        return returned if isinstance(returned, tuple) else [returned]

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        run = partial(self.function, *call.inputs, **call.keywords)
        if self._requires_out:
            run = partial(run, out=_as_out([poisoned_buffer(output) for output in call.outputs], call))
        yield host_stopwatch(run, "the function, with any copying that it does")

    @cached_property
    def _requires_out(self) -> bool:
        """Whether the function asks for a buffer, by having a keyword-only parameter `out` with no default.

        A function that can be called without a buffer gets none: it may have NumPy's `out=None`, or a decorator that
        supplies the buffer.
        """
        try:
            out = inspect.signature(self.function, follow_wrapped=False).parameters.get("out")
        except ValueError:  # A function that is written in C need not have a signature.
            return False
        return out is not None and out.kind is out.KEYWORD_ONLY and out.default is out.empty

    def _write_into(self, call: Call, buffers: Sequence[Array]) -> None:
        self.function(*call.inputs, **call.keywords, out=_as_out(buffers, call))


def _as_out(buffers: Sequence[Array], call: Call) -> Array | tuple[Array, ...]:
    arrays = tuple(values_in(buffer, output) for buffer, output in zip(buffers, call.outputs, strict=True))
    return arrays[0] if len(arrays) == 1 else arrays


def start(argument: str, options: Options) -> Backend:
    return FunctionBackend(*load_function(argument))
