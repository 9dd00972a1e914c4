"""How the errors of an integer output lean, taken over all its elements.

A kernel with fixed-point weights may be off by a unit or two in any one element, so a bug of that size shows only in
their mean.
"""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import Array, integer_range, name_of, round_to
from gscheck.ops.expectation import AcceptedRange, Expectation, Lean, OpenQuestion
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.sampling.expectation import SamplerExpectation

#: Weights in fixed point may move all values the same way before a cast. This covers those of 10 bits and more.
_SHARED_ERROR = 1 / 8
#: The mean of n rounding errors lies within this many units, divided by the square root of n, of where it should.
_CHANCE = 2
#: Rounding leaves a mean error of 0, and truncation one of a half. This lies between them.
_LEAST_TRUNCATION = 1 / 4
_TRUNCATED = "it truncates integer results, which the specification permits; rounding would be half a unit more exact"


def lean_of(actual: Array, expectation: SamplerExpectation, counted: Array) -> Lean | None:
    """Only the elements of the mask `counted` enter the mean."""
    errors = _Errors(actual, expectation, counted)
    if not errors.is_biased:
        return Lean(_TRUNCATED) if errors.is_truncated else None
    low, high = (np.where(counted, end, far) for end, far in zip(errors.plain_range, (-np.inf, np.inf), strict=True))
    side = "high" if errors.mean > 0 else "low"
    text = f"the values are {abs(errors.mean):.2f} too {side} on average, which no rounding or truncation explains"
    return Lean(text, _Within(expectation, round_to(low, actual.dtype), round_to(high, actual.dtype)))


class _Within(Expectation):
    """Another expectation, whose ranges are cut down to some limits."""

    def __init__(self, wider: Expectation, low: Array, high: Array) -> None:
        super().__init__(wider.values)
        self._wider = wider
        self._limits = low, high

    def find_questions(self) -> Iterable[OpenQuestion]:
        return self._wider.questions

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        wider = self._wider.accepted_range(elements, open_answers=open_answers)
        low, high = (limit.flat[elements] for limit in self._limits)
        return AcceptedRange(wider.low.clip(low, high), wider.high.clip(low, high), wider.is_range)


class _Errors:
    """The arrays here have the output's shape."""

    def __init__(self, actual: Array, expectation: SamplerExpectation, counted: Array) -> None:
        assert isinstance(expectation.sampler, Resizer)
        self._resizer = expectation.sampler
        lowest, highest = integer_range(name_of(actual.dtype))
        self._limits = float(lowest), float(highest)
        self._actual = actual.astype(np.float64)
        self._exact = expectation.unrounded.clip(*self._limits)
        self._counted = counted
        self._chance = _CHANCE / math.sqrt(np.count_nonzero(counted))
        largest_pixel = max(-float(self._resizer.x.min()), float(self._resizer.x.max()))
        self._slack = _SHARED_ERROR + expectation.rounding.relative_error * largest_pixel

    def _mean(self, values: Array) -> float:
        return float(values.mean(where=self._counted))

    @cached_property
    def mean(self) -> float:
        return self._mean(self._actual - self._exact)

    @property
    def is_biased(self) -> bool:
        """Whether the values lie, on average, beyond those of every plain way to cast them."""
        if abs(self.mean) <= self._chance:
            return False  # This spares nearly every output the runs below.
        low, high = self.plain_range
        return max(self._mean(self._actual - high), self._mean(low - self._actual)) > self._chance

    @property
    def is_truncated(self) -> bool:
        """A cast in C takes a negative value up, and a shift takes it down."""
        towards_zero = self._mean((self._exact - self._actual) * np.sign(self._exact))
        return max(towards_zero, -self.mean) > _LEAST_TRUNCATION + self._chance

    @cached_property
    def plain_range(self) -> tuple[Array, Array]:
        """For each element, the lowest and the highest value from rounding after each axis, or one cast at the end."""
        exact, shape = self._exact, self._exact.shape
        lows, highs = [np.floor(exact - self._slack)], [self._rounded_up(exact), np.trunc(exact + self._slack)]
        lows += [values.reshape(shape) for values in self._resizer.runs_with_casts(self._rounded_down)]
        highs += [values.reshape(shape) for values in self._resizer.runs_with_casts(self._rounded_up)]
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def _rounded_up(self, values: Array) -> Array:
        return np.asarray(np.floor(values + 0.5 + self._slack).clip(*self._limits))

    def _rounded_down(self, values: Array) -> Array:
        return np.asarray(np.ceil(values - 0.5 - self._slack).clip(*self._limits))
