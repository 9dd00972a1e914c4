"""How long to bear with a backend: skip the cases that it is too slow for, and give up if it only crashes or hangs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from gscheck.core.backend import BackendRecord
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, VariantCall
from gscheck.core.observation import Crashed, Declined, GivenUp, Misbehaved, Outcome, Returned, TimedOut
from gscheck.core.tensor import Shape
from gscheck.ops import built_in_reference, operator_of
from gscheck.workers.executor import Executor, Reply

#: The copies have each size capped at the case's longest one divided by these, but never at less than `_LEAST_CAP`.
_DIVISORS = (256, 64, 16, 4)
_LEAST_CAP = 16
#: A time is extrapolated only from a copy that took this share of the budget, so that noise is not taken for a trend.
_LEAST_SHARE = 1 / 32
#: A call is slow because of its size only if the backend has answered another this many times faster.
_SLOW_FACTOR = 10

#: After this many crashes and time-outs in a row, the backend must show that it can still run something.
_MAX_DEATHS_IN_A_ROW = 5
#: It has failed to show that after this many more time-outs. Crashes are quicker, so it may have more of those.
_MAX_TIMEOUTS_IN_TRIAL = 3
_MAX_DEATHS_IN_TRIAL = 10
#: A call that has succeeded is kept for that purpose only if it is this small.
_MAX_KEPT_ELEMENTS = 1 << 20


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
        if call.graph or math.isinf(limit) or operator_of(call).space is None:  # Only those take any sizes at all.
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


@dataclass
class _Record:
    """How one kernel has fared. Each variant of a kernel package has its own, as one may hang while others answer."""

    deaths_in_a_row: int = 0
    successful_call: Call | None = None
    has_succeeded: bool = False
    is_given_up: bool = False


class GivingUpExecutor(Executor):
    """It passes calls on to another executor until it gives up, and then answers `GivenUp` at once.

    Cases of one kind stand together in a suite, so a kernel that crashes on one kind dies many times in a row. It is
    not given up as long as it runs a call that it has run before or, if there is none, one of `other_calls`.
    """

    def __init__(self, executor: Executor, other_calls: Callable[[BackendRecord], Iterable[Call]]) -> None:
        self._executor = executor
        self._other_calls = other_calls
        self._records: dict[str, _Record] = defaultdict(_Record)

    @property
    def backend(self) -> BackendRecord:
        return self._executor.backend

    @property
    def has_given_up(self) -> bool:
        return any(record.is_given_up for record in self._records.values())

    def _record_of(self, call: Call) -> _Record:
        return self._records[call.variant if isinstance(call, VariantCall) else ""]

    def prefetch(self, call: Call) -> None:
        if not self._record_of(call).is_given_up:
            self._executor.prefetch(call)

    def reset(self) -> None:
        self._executor.reset()

    def ask(self, call: Call) -> Reply:
        record = self._record_of(call)
        if record.deaths_in_a_row >= _MAX_DEATHS_IN_A_ROW and not record.is_given_up and not self._still_runs(record):
            record.is_given_up = True
            self._executor.reset()  # It may be hanging in a prefetched call.
        if record.is_given_up:
            return Reply(GivenUp(f"not run, as the backend crashed or hung on {_MAX_DEATHS_IN_A_ROW} cases in a row"))
        return self._ask_and_count(call)

    def _ask_and_count(self, call: Call) -> Reply:
        record, reply = self._record_of(call), self._executor.ask(call)
        if _is_death(reply.outcome):
            record.deaths_in_a_row += 1
        elif isinstance(reply.outcome, Returned | Misbehaved) and _element_count(
            call
        ):  # An empty output takes no work.
            record.deaths_in_a_row = 0
            record.has_succeeded = True
            if _element_count(call) + sum(array.size for array in call.present_inputs) <= _MAX_KEPT_ELEMENTS:
                record.successful_call = call
        return reply

    def _still_runs(self, record: _Record) -> bool:
        """The answers to these calls are not judged."""
        calls: Iterable[Call] = (call for call in self._other_calls(self.backend) if self._record_of(call) is record)
        if record.successful_call:
            # It is offered several times, because a kernel with a race crashes only some of the time.
            calls = [record.successful_call] * _MAX_DEATHS_IN_TRIAL
        outcomes = []
        for call in calls:
            outcomes.append(self._ask_and_count(call).outcome)
            if record.deaths_in_a_row == 0:
                return True
            timeouts = sum(isinstance(outcome, TimedOut) for outcome in outcomes)
            if timeouts == _MAX_TIMEOUTS_IN_TRIAL or sum(map(_is_death, outcomes)) == _MAX_DEATHS_IN_TRIAL:
                break
        # In a run of only large cases there is nothing to try. A backend that has run one of them is then trusted.
        return not outcomes and record.has_succeeded


def _is_death(outcome: Outcome) -> bool:
    return isinstance(outcome, Crashed | TimedOut)


def _element_count(call: Call) -> int:
    return sum(output.size for output in call.outputs)
