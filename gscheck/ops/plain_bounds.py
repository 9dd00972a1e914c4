"""What is expected of the operators at either extreme: those that only copy elements, and those that have no bound."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gscheck.core.dtypes import Array, is_float, name_of, round_to
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy, WorkingPrecision
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.inexact import copy_questions, narrowed_range, overflow_question, overflows
from gscheck.ops.parts import RoundingBound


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


class UnboundedExpectation(Expectation):
    """A default tolerance stands in for the bound: that of the output's type, or of a narrower working precision."""

    bounds_rounding = False

    def __init__(
        self, values: Array, policy: Policy = DEFAULT_POLICY, answers: Sequence[Array] = (), question: str = ""
    ) -> None:
        super().__init__(values, answers, question)
        precision = policy.working_precision(name_of(values.dtype))
        if precision.has_narrow_values and is_float(values.dtype):
            self.narrow_precision = precision

    def allowing(self, estimated_error: Array) -> Self:
        """The same expectation, with room for this much rounding error in each element."""
        wider = copy.copy(self)
        wider.estimated_error = estimated_error
        return wider

    def find_questions(self) -> Iterator[OpenQuestion]:
        yield from super().find_questions()
        if self.narrow_precision:
            yield overflow_question(overflows(self.values, self.narrow_precision), self.narrow_precision)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        exact = super().accepted_range(elements, open_answers=open_answers)
        if self.estimated_error is None:
            return exact
        centres = exact.low.astype(np.float64)
        error = self.estimated_error.flat[elements]
        dtype = self.values.dtype
        return AcceptedRange(round_to(centres - error, dtype), round_to(centres + error, dtype), is_range=True)
