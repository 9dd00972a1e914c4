"""What a case's outputs should be, as the judge takes it."""

from dataclasses import dataclass

from gscheck.core.node import Call
from gscheck.judge.compare import Criterion


@dataclass(frozen=True)
class Expected:
    call: Call  # The case's inputs and attributes, which diagnosis needs.
    criteria: tuple[Criterion, ...]  # One for each output.
    doubt: str = ""  # Why the oracle's values cannot be trusted, if they cannot. Only pins count then.


@dataclass(frozen=True)
class NothingExpected:
    """The case's outputs cannot be judged."""

    reason: str
