"""Tell a backend that is too slow for a large case from one that hangs, by timing it on smaller copies of the case."""

import math
from dataclasses import replace

import numpy as np

from gscheck.execute.executor import Executor, Reply
from gscheck.judge.expected import built_in_reference
from gscheck.model.backend import BackendRecord
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.observation import Declined, Returned, TimedOut
from gscheck.model.tensor import Shape
from gscheck.ops import operator_of

#: The copies have each size capped at the case's longest one divided by these, but never at less than `_LEAST_CAP`.
_DIVISORS = (256, 64, 16, 4)
_LEAST_CAP = 16
#: A time is extrapolated only from a copy that took this share of the budget, so that noise is not taken for a trend.
_LEAST_SHARE = 1 / 32
#: A call is slow because of its size only if the backend has answered another this many times faster.
_SLOW_FACTOR = 10


class PacedExecutor(Executor):
    """It declines a call that would take longer than the `budget`.

    It measures nothing until a call has been slow, so a quick backend gets no call but those of its cases.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        #: In seconds. If it is infinite, every call is made.
        self.budget = math.inf
        self._quickest = math.inf
        self._is_slow = False

    @property
    def backend(self) -> BackendRecord:
        return self._executor.backend

    def prefetch(self, call: Call) -> None:
        if not self._is_slow:
            self._executor.prefetch(call)

    def reset(self) -> None:
        self._executor.reset()

    def ask(self, call: Call) -> Reply:
        if self._is_slow and (refusal := self._refusal(call, self.budget)):
            return refusal
        reply = self._executor.ask(call)
        if isinstance(reply.outcome, TimedOut):
            # The call has shown that it is slow, so the estimate need only come near.
            if refusal := self._refusal(call, self.budget / 2):
                self._expect_slow_calls()
                return refusal
        elif isinstance(reply.outcome, Returned):
            self._quickest = min(self._quickest, reply.seconds)
            if reply.seconds > max(self.budget, _SLOW_FACTOR * self._quickest):
                self._expect_slow_calls()
        return reply

    def _expect_slow_calls(self) -> None:
        if not self._is_slow:
            self._is_slow = True
            self._executor.reset()  # It may have begun a prefetched call that is slower still.

    def _refusal(self, call: Call, limit: float) -> Reply | None:
        if self._takes_longer(call, limit):
            message = f"at the backend's pace on smaller copies, it takes over {self.budget:.2g} s; see --timeout"
            return Reply(Declined(message, is_too_slow=True))
        return None

    def _takes_longer(self, call: Call, limit: float) -> bool:
        if call.graph or math.isinf(limit) or operator_of(call).fuzzer is None:  # Only those take any sizes at all.
            return False
        longest = max(size for shape in _shapes(call) for size in shape)
        before = math.inf
        for cap in (longest // divisor for divisor in _DIVISORS if longest // divisor >= _LEAST_CAP):
            try:
                copy = _capped(call, cap)
            except Exception:  # The case is invalid on purpose, and the reference may raise anything for such inputs.
                return False
            reply = self._executor.ask(copy)
            if not isinstance(reply.outcome, Returned):
                return False
            # A fixed cost, such as compiling, does not grow from one copy to the next.
            if reply.seconds > max(2 * before, _LEAST_SHARE * limit):
                return reply.seconds * _size(call) > limit * _size(copy)
            before = reply.seconds
        return False


def _capped(call: Call, cap: int) -> Call:
    """The same call with no size above the cap, whether it is the length of an axis or stands in a list of sizes."""
    first, *others = (None if array is None else _cut(array, cap) for array in call.inputs)
    others = [each.clip(max=cap) if each is not None and each.dtype == np.int64 else each for each in others]
    copy = replace(call, inputs=(first, *others))
    outputs = zip(call.outputs, built_in_reference(copy), strict=True)
    return replace(copy, outputs=tuple(replace(output, shape=values.shape) for output, values in outputs))


def _cut(array: Array, cap: int) -> Array:
    return np.ascontiguousarray(array[(slice(cap),) * array.ndim])


def _size(call: Call) -> int:
    return sum(map(math.prod, _shapes(call)))


def _shapes(call: Call) -> list[Shape]:
    return [*(array.shape for array in call.present_inputs), *(output.shape for output in call.outputs)]
