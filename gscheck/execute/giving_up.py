"""Stop sending cases to a backend that only crashes or hangs. Each can take a minute, and says nothing new."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gscheck.execute.executor import Executor, Reply
from gscheck.model.backend import BackendRecord
from gscheck.model.node import Call, VariantCall
from gscheck.model.observation import Crashed, GivenUp, Misbehaved, Outcome, Returned, TimedOut

#: After this many crashes and time-outs in a row, the backend must show that it can still run something.
_MAX_DEATHS_IN_A_ROW = 5
#: It has failed to show that after this many more time-outs. Crashes are quicker, so it may have more of those.
_MAX_TIMEOUTS_IN_TRIAL = 3
_MAX_DEATHS_IN_TRIAL = 10
#: A call that has succeeded is kept for that purpose only if it is this small.
_MAX_KEPT_ELEMENTS = 1 << 20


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
        elif isinstance(reply.outcome, Returned | Misbehaved) and _size(call):  # An empty output takes no work.
            record.deaths_in_a_row = 0
            record.has_succeeded = True
            if _size(call) + sum(array.size for array in call.present_inputs) <= _MAX_KEPT_ELEMENTS:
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


def _size(call: Call) -> int:
    return sum(output.size for output in call.outputs)
