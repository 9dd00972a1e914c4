"""The rounding bound of operators that only copy elements, and so never round."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gscheck.model.dtypes import Array, is_float, name_of
from gscheck.model.node import Call
from gscheck.model.policy import Policy, WorkingPrecision
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.narrowing import copy_questions, narrowed_range
from gscheck.ops.optional_parts import RoundingBound


class NarrowedCopy(Expectation):
    """The kernel may store each element in a narrow type on the way."""

    narrow_precision: WorkingPrecision

    def __init__(self, values: Array, answers: Sequence[Array], question: str, precision: WorkingPrecision) -> None:
        super().__init__(values, answers, question)
        self.narrow_precision = precision

    def _with_answers(self, values: Array, answers: Sequence[Array]) -> Expectation:
        return NarrowedCopy(values, answers, self._question, self.narrow_precision)

    def find_questions(self) -> Iterator[OpenQuestion]:
        yield from super().find_questions()
        alike = [answer for answer in self._answers if answer.shape == self.values.shape]
        yield from copy_questions([self.values, *alike], self.narrow_precision)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        return narrowed_range(super().accepted_range(elements, open_answers=open_answers), self.narrow_precision)


@dataclass(frozen=True)
class ExactCopy(RoundingBound):
    """The bound is zero, but the specification may leave one question open, which gives other right outputs."""

    question: str = ""
    #: Takes the call and the reference's output, and returns the other outputs that are as right.
    other_answers: Callable[[Call, Array], Sequence[Array]] | None = None

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        (output,) = outputs
        others = self.other_answers(call, output) if self.other_answers else ()
        precision = policy.working_precision(name_of(output.dtype))
        # Integers are often sizes or indices, which no runtime turns into floats just to copy them.
        if precision.has_narrow_values and is_float(output.dtype):
            return (NarrowedCopy(output, others, self.question, precision),)
        return (Expectation(output, others, self.question),)
