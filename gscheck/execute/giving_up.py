"""Stop sending cases to a backend that only crashes or hangs. Each can take a minute, and says nothing new."""

from collections.abc import Callable, Iterable

from gscheck.execute.executor import Executor, Reply
from gscheck.model.backend import BackendRecord
from gscheck.model.node import Call
from gscheck.model.observation import Crashed, GivenUp, Misbehaved, Outcome, Returned, TimedOut

#: After this many crashes and time-outs in a row, the backend must show that it can still run something.
_MAX_DEATHS_IN_A_ROW = 5
#: It has failed to show that after this many more time-outs. Crashes are quicker, so it may have more of those.
_MAX_TIMEOUTS_IN_TRIAL = 3
_MAX_DEATHS_IN_TRIAL = 10
#: A call that has succeeded is kept for that purpose only if it is this small.
_MAX_KEPT_ELEMENTS = 1 << 20


class GivingUpExecutor(Executor):
    """It passes calls on to another executor until it gives up, and then answers `GivenUp` at once.

    Cases of one kind stand together in a suite, so a kernel that crashes on one kind dies many times in a row. It is
    not given up as long as it runs a call that it has run before or, if there is none, one of `other_calls`.
    """

    def __init__(self, executor: Executor, other_calls: Callable[[BackendRecord], Iterable[Call]]) -> None:
        self._executor = executor
        self._other_calls = other_calls
        self._deaths_in_a_row = 0
        self._successful_call: Call | None = None
        self._has_succeeded = False
        self.has_given_up = False

    @property
    def backend(self) -> BackendRecord:
        return self._executor.backend

    def prefetch(self, call: Call) -> None:
        if not self.has_given_up:
            self._executor.prefetch(call)

    def reset(self) -> None:
        self._executor.reset()

    def ask(self, call: Call) -> Reply:
        if self._deaths_in_a_row >= _MAX_DEATHS_IN_A_ROW and not self.has_given_up and not self._still_runs_a_call():
            self.has_given_up = True
            self._executor.reset()  # It may be hanging in a prefetched call.
        if self.has_given_up:
            return Reply(GivenUp(f"not run, as the backend crashed or hung on {_MAX_DEATHS_IN_A_ROW} cases in a row"))
        return self._ask_and_count(call)

    def _ask_and_count(self, call: Call) -> Reply:
        reply = self._executor.ask(call)
        if _is_death(reply.outcome):
            self._deaths_in_a_row += 1
        elif isinstance(reply.outcome, Returned | Misbehaved) and _size(call):  # An empty output takes no work.
            self._deaths_in_a_row = 0
            self._has_succeeded = True
            if _size(call) + sum(array.size for array in call.present_inputs) <= _MAX_KEPT_ELEMENTS:
                self._successful_call = call
        return reply

    def _still_runs_a_call(self) -> bool:
        """The answers to these calls are not judged."""
        calls = self._other_calls(self.backend)
        if self._successful_call:
            # It is offered several times, because a kernel with a race crashes only some of the time.
            calls = [self._successful_call] * _MAX_DEATHS_IN_TRIAL
        outcomes = []
        for call in calls:
            outcomes.append(self._ask_and_count(call).outcome)
            if self._deaths_in_a_row == 0:
                return True
            timeouts = sum(isinstance(outcome, TimedOut) for outcome in outcomes)
            if timeouts == _MAX_TIMEOUTS_IN_TRIAL or sum(map(_is_death, outcomes)) == _MAX_DEATHS_IN_TRIAL:
                break
        # In a run of only large cases there is nothing to try. A backend that has run one of them is then trusted.
        return not outcomes and self._has_succeeded


def _is_death(outcome: Outcome) -> bool:
    return isinstance(outcome, Crashed | TimedOut)


def _size(call: Call) -> int:
    return sum(output.size for output in call.outputs)
