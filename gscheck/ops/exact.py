"""The rounding bound of operators that only copy elements, and so never round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.policy import Policy
from gscheck.ops.expectation import Expectation
from gscheck.ops.optional_parts import RoundingBound


@dataclass(frozen=True)
class ExactCopy(RoundingBound):
    """The bound is zero, but the specification may leave one question open, which gives other right outputs."""

    question: str = ""
    #: Takes the call and the reference's output, and returns the other outputs that are as right.
    other_answers: Callable[[Call, Array], Sequence[Array]] | None = None

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        (output,) = outputs
        others = self.other_answers(call, output) if self.other_answers else ()
        return (Expectation(output, others, self.question),)
