"""What is expected of an operator that has no rounding bound."""

from collections.abc import Iterator

from gscheck.model.dtypes import Array, is_float, name_of
from gscheck.model.policy import DEFAULT_POLICY, Policy
from gscheck.ops.expectation import Expectation, OpenQuestion
from gscheck.ops.narrowing import overflow_question, overflows


class UnboundedExpectation(Expectation):
    """A default tolerance stands in for the bound: that of the output's type, or of a narrower working precision."""

    bounds_rounding = False

    def __init__(self, values: Array, policy: Policy = DEFAULT_POLICY) -> None:
        super().__init__(values)
        precision = policy.working_precision(name_of(values.dtype))
        if precision.has_narrow_values and is_float(values.dtype):
            self.narrow_precision = precision

    def find_questions(self) -> Iterator[OpenQuestion]:
        if self.narrow_precision:
            yield overflow_question(overflows(self.values, self.narrow_precision), self.narrow_precision)
