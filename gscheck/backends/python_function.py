"""`py:FILE.py:FUNCTION` and `py:MODULE:FUNCTION`: a kernel that is a Python function."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from gscheck.backends.guards import (
    Guard,
    GuardedInput,
    GuardedInputs,
    checked_for_stray_reads,
    poisoned_buffer,
    require_no_changes,
    run_guarded,
    values_in,
)
from gscheck.backends.protocol import Backend, Stopwatch, host_stopwatch, wanted_outputs
from gscheck.backends.user_modules import load_function
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call


@dataclass(frozen=True)
class FunctionBackend:
    function: Callable[..., Any]
    info: Info
    _inputs: GuardedInputs = field(default_factory=GuardedInputs)

    @property
    def setup(self) -> dict[str, object]:
        return {"requires_out": self._requires_out}

    def run(self, call: Call) -> Sequence[Array]:
        run = partial(self._run_once, call)
        return checked_for_stray_reads(run, call, run(()))

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        run = self._bound(call, self._held_inputs(call))
        method = "the function, with any copying that it does"
        if not self._requires_out:
            yield host_stopwatch(run, method)
            return
        timed_buffers = [poisoned_buffer(output) for output in call.outputs]
        run = partial(run, out=_as_out(timed_buffers, call))

        def write_through_timed_buffers(buffers: Sequence[Array]) -> None:
            _copy(buffers, timed_buffers)
            run()
            _copy(timed_buffers, buffers)

        yield host_stopwatch(run, method, partial(run_guarded, write_through_timed_buffers, call.outputs))

    def _run_once(self, call: Call, altered: Collection[Guard]) -> Sequence[Array]:
        held = self._held_inputs(call, altered)
        run = self._bound(call, held)
        if self._requires_out:
            outputs = run_guarded(lambda buffers: run(out=_as_out(buffers, call)), call.outputs)
        else:
            returned = run()
            wanted = wanted_outputs(returned if isinstance(returned, tuple) else [returned], call)
            outputs = [_apart_from(held, each) for each in wanted]
        require_no_changes([name for name, array in call.feeds.items() if not held[name].still_holds(array)], outputs)
        return outputs

    def _held_inputs(self, call: Call, altered: Collection[Guard] = ()) -> dict[str, GuardedInput]:
        feeds = enumerate(call.feeds.items())
        return {name: self._inputs.hold(position, name, array, altered) for position, (name, array) in feeds}

    def _bound(self, call: Call, held: Mapping[str, GuardedInput]) -> Callable[..., Any]:
        inputs = [held[name].values if name in held else None for name in call.input_names]
        return partial(self.function, *inputs, **call.keywords)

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


def _copy(sources: Sequence[Array], targets: Sequence[Array]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[...] = source


def _apart_from(held: Mapping[str, GuardedInput], output: Any) -> Any:
    """An output may be a view of an input, whose buffer the next call fills again."""
    is_view = isinstance(output, np.ndarray) and any(np.may_share_memory(output, each.buffer) for each in held.values())
    return output.copy() if is_view else output


def _as_out(buffers: Sequence[Array], call: Call) -> Array | tuple[Array | None, ...] | None:
    arrays = call.in_all_positions([values_in(*pair) for pair in zip(buffers, call.outputs, strict=True)])
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def start(argument: str, options: Options) -> Backend:
    return FunctionBackend(*load_function(argument))
