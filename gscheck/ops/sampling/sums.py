"""The accepted ranges and open questions of an output whose elements are long sums, as in pools and gradients."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array, round_to
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion, largest_finite_sizes
from gscheck.ops.inexact import overflow_question, swamped_question
from gscheck.ops.sampling.expectation import interval_where, nonfinite_range
from gscheck.ops.sampling.rounding import cast_interval

#: Besides the additions: two factors are converted and applied, and a sum may be divided or have a bias added.
OTHER_ROUNDINGS = 8
#: No sum overflows if its terms are this many times too small to, and the factors are ordinary.
HEADROOM = 2.0**72


class SumBounds(NamedTuple):
    value: Array  # Before the final cast, with Inf and NaN taken as 0.
    magnitude: Array  # The most that the absolute values of its terms can sum to.
    radius: Array  # It is infinite where nothing is known.
    flushing: Array  # The part of the radius that comes from flushed subnormals.
    surely_nonfinite: Array  # An Inf or NaN has weight.
    maybe_nonfinite: Array  # One is read whose weight may be 0.
    is_lost: Array  # The position of one of its samples is.
    is_in_doubt: Array  # A correct kernel may have or lack one of its terms.


class Sums(ABC):
    """One output, under one reading of the specification."""

    #: The open question at an element that is in doubt.
    doubt = "a sample within rounding of where samples become 0"
    #: Whether it takes the largest term in place of the sum. It then has no defined result for NaN.
    compares = False

    @property
    @abstractmethod
    def precision(self) -> WorkingPrecision: ...

    @abstractmethod
    def run(self) -> Array:
        """The whole output, in any shape, before its final cast."""

    @abstractmethod
    def bounds(self, elements: Array) -> SumBounds: ...

    def other_readings(self) -> Iterator[tuple[str, "Sums"]]:
        """Those that are as right as this one, each with the question that it answers otherwise."""
        return iter(())

    def is_ordinary(self) -> bool:
        """Whether it is plain, without the bound of every element, that none is open."""
        return False


class SumExpectation(Expectation):
    def __init__(self, sums: Sums, values: Array) -> None:
        super().__init__(values)
        self.sums = sums
        if sums.precision.is_narrow:
            self.narrow_precision = sums.precision

    @cached_property
    def scale(self) -> float:
        """That of the faintest channel of the output, so that a bright one hides no error there."""
        sizes = largest_finite_sizes(self.values.reshape(-1, max(math.prod(self.values.shape[2:]), 1)))
        return float(sizes[sizes > 0].min()) if sizes.any() else 0.0

    @cached_property
    def _readings(self) -> list[tuple[str, Sums]]:
        return list(self.sums.other_readings())

    def find_questions(self) -> Iterator[OpenQuestion]:
        sums = self.sums
        if not self.values.size:
            return
        for question, reading in self._readings:
            answer = round_to(reading.run(), self.values.dtype).reshape(self.values.shape)
            yield OpenQuestion(question, self.differs_from(answer))
        if not self.narrow_precision and sums.is_ordinary():
            return
        each = SumBounds(*(field.reshape(self.values.shape) for field in sums.bounds(np.arange(self.values.size))))
        if sums.compares:
            yield OpenQuestion("the largest of values that are not finite", _undefined(sums, each), any_value=True)
        any_value = sums.precision.arithmetic.assumes_finite
        yield OpenQuestion("an Inf or NaN with no weight", each.maybe_nonfinite, any_value)
        yield OpenQuestion(sums.doubt, each.is_in_doubt)
        is_unbounded = ~np.isfinite(each.radius) & ~each.is_lost
        if self.narrow_precision:
            text = f"positions that {sums.precision.positions} may put half a pixel off"
            yield OpenQuestion(text, each.is_lost, any_value=True, from_precision=True)
            yield overflow_question(is_unbounded, sums.precision)
            is_swamped = (each.radius >= each.magnitude) & (each.magnitude > 0) & ~each.surely_nonfinite
            yield swamped_question(is_swamped, sums.precision)
        else:
            yield OpenQuestion("a position that is not finite, or that rounding loses", each.is_lost, any_value=True)
            yield OpenQuestion("a sum that may overflow, or a factor that is not finite", is_unbounded, any_value=True)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        if not elements.size:
            return super().accepted_range(elements, open_answers=open_answers)
        readings = [self.sums, *(reading for _, reading in self._readings if open_answers)]
        accepted = reduce(or_, (self._range_of(sums, elements, open_answers=open_answers) for sums in readings))
        return AcceptedRange(accepted.low, accepted.high, is_range=True)

    @np.errstate(all="ignore")
    def _range_of(self, sums: Sums, elements: Array, *, open_answers: bool) -> AcceptedRange:
        reference, bound = self.values.flat[elements], sums.bounds(elements)
        radius = np.where(_undefined(sums, bound), np.inf, bound.radius)
        low, high = cast_interval(bound.value, radius, reference.dtype, may_truncate=False)
        accepted = interval_where(~bound.surely_nonfinite | np.isinf(radius), low, high, otherwise=reference)
        any_nonfinite = ~np.isfinite(radius) | (bound.maybe_nonfinite & open_answers)
        return accepted | nonfinite_range(any_nonfinite, bound.surely_nonfinite, reference)

    @np.errstate(all="ignore")
    def flushed_range(self, elements: Array) -> AcceptedRange:
        if not elements.size:
            return super().flushed_range(elements)
        reference, bound = self.values.flat[elements], self.sums.bounds(elements)
        low, high = (round_to(bound.value + step, reference.dtype) for step in (-bound.flushing, bound.flushing))
        return interval_where((bound.flushing > 0) & ~bound.surely_nonfinite, low, high, otherwise=reference)


def _undefined(sums: Sums, bound: SumBounds) -> Array:
    return np.asarray((bound.surely_nonfinite | bound.maybe_nonfinite) & sums.compares)
