"""One call that shows a finding, with all that is needed to write a reproducer of it."""

from dataclasses import dataclass

from gscheck.core.node import Call
from gscheck.core.observation import Observation
from gscheck.core.result import Result
from gscheck.judge.compare import Criterion


@dataclass(frozen=True)
class FailingCall:
    observation: Observation
    #: One for each of the call's outputs. It is empty if no values are expected, as of a model that does not load.
    criteria: tuple[Criterion, ...]
    result: Result  # The verdict on this very call, with the finding's diagnosis.
    must_refuse: bool = False  # The inputs are invalid on purpose, so the right answer is an error.

    @property
    def call(self) -> Call:
        assert self.observation.call is not None, "a case that was not sent to the backend has no failing call"
        return self.observation.call
