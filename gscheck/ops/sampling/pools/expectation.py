"""The rounding bound and the open questions of an operator that pools. sampling/rounding.md derives the bound."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, round_to
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion, largest_finite_sizes
from gscheck.ops.inexact import overflow_question, swamped_question, underflow_error
from gscheck.ops.parts import RoundingBound
from gscheck.ops.sampling.axis_map import EXTRAPOLATION
from gscheck.ops.sampling.expectation import interval_where, nonfinite_range
from gscheck.ops.sampling.pools.pool import Pool, PoolRounding, PoolSampler
from gscheck.ops.sampling.rounding import LOST_DRIFT, cast_interval

PoolFor = Callable[[Call, Policy], Pool]

#: Besides the additions: two factors are converted and applied, and a sum may be divided or have a bias added.
_OTHER_ROUNDINGS = 8
#: No sum overflows if the pixels are this many times too small to, and the factors are ordinary.
_HEADROOM = 2.0**72
#: A sample that weighs less than this in an element has a factor of 0.
_NO_WEIGHT = 1e-50


class PooledBounds(NamedTuple):
    value: Array  # Before the final cast, with Inf and NaN pixels taken as 0.
    magnitude: Array  # The most that the absolute values of its terms can sum to.
    radius: Array  # It is infinite where nothing is known.
    flushing: Array  # The part of the radius that comes from flushed subnormals.
    surely_nonfinite: Array  # An Inf or NaN pixel has weight.
    maybe_nonfinite: Array  # One is read whose weight may be 0.
    is_lost: Array  # The position of one of its samples is.
    is_in_doubt: Array  # Rounding decides whether one of its samples is extrapolated.


def bounds_of(pool: Pool, elements: Array) -> PooledBounds:
    window_size = 3 ** len(pool.axes)
    fields = pool.for_elements(partial(_bounds_at, pool), elements, window_size).T
    return PooledBounds(*fields[:4], *(fields[4:] > 0))


def _bounds_at(pool: Pool, places: Array) -> Array:
    """The fields of `PooledBounds`, as (places, channels, fields)."""
    sampler = PoolSampler(pool, places)
    rounding, shape = PoolRounding(sampler), (len(sampler.points), sampler.channels)
    if not sampler.elements.size:
        value = pool.combine(np.zeros(shape), places)
        return np.stack([value, *[np.zeros_like(value)] * (len(PooledBounds._fields) - 1)], axis=-1)
    each = pool.bounds(rounding)
    is_outside, is_in_doubt = _extrapolation(sampler)

    def weighed(sizes: Array) -> Array:
        return pool.weigh(np.where(is_outside & ~is_in_doubt, 0.0, sizes.reshape(shape)), places)

    in_doubt = np.broadcast_to(is_in_doubt, shape).reshape(-1)
    is_lost = np.any([~(drift < LOST_DRIFT) for drift in sampler.samples.drifts], axis=0).repeat(sampler.channels)
    unbounded = each.may_overflow | ~np.isfinite(each.total)
    # A sample that is in doubt is either 0 or its value, and so lies within half of that value from the middle.
    errors = np.where(unbounded, 0, each.position + each.arithmetic + in_doubt * abs(each.value) / 2)
    counted = each.value.reshape(shape) * np.where(is_in_doubt, 0.5, ~is_outside)
    value = pool.combine(counted, places) + 0  # Adding 0 turns -0 into 0.
    constant = abs(pool.combine(np.zeros(shape), places))
    magnitude = weighed(each.magnitude) + constant

    # A kernel may add all the taps of all the samples into one sum, in any order.
    limits = rounding.precision
    roundings = (pool.term_counts(places) * 2 ** len(pool.axes) + _OTHER_ROUNDINGS)[:, None]
    sums = roundings * (limits.unit * magnitude + np.where(magnitude > 0, limits.tiny, 0))
    sums *= (1 + limits.unit) ** _OTHER_ROUNDINGS * (2 if rounding.in_float64 else 1)
    flushing = np.zeros_like(value)
    if rounding.flushes_subnormals:
        flushing = weighed(each.flushing) + underflow_error(magnitude, roundings, limits)
    radius = weighed(errors) + sums + flushing + pool.error_of_factors(each.magnitude.reshape(shape), places)

    # A mean may be summed before it is divided.
    largest_sum = magnitude * np.maximum(pool.term_counts(places)[:, None] if pool.averages else 1, 1)
    radius[(weighed(unbounded | is_lost) > 0) | ~(largest_sum < limits.largest / 2)] = np.inf
    surely = weighed(each.surely_nonfinite & ~in_doubt) > _NO_WEIGHT
    maybe = weighed(each.maybe_nonfinite | (each.surely_nonfinite & in_doubt)) > 0
    maybe |= ~surely & (weighed(each.surely_nonfinite) > 0)
    return np.stack(
        [value, magnitude, radius, flushing, surely, maybe, weighed(is_lost) > 0, weighed(in_doubt) > 0], axis=-1
    )


def _extrapolation(sampler: PoolSampler) -> tuple[Array, Array]:
    """Which samples are extrapolated, and of which rounding can change that. Each mask is (samples, 1)."""
    is_outside, surely, maybe = np.zeros((3, len(sampler.points)), bool)
    for axis, drift in zip(sampler.axis_maps(sampler.points), sampler.samples.drifts, strict=True):
        if axis.padding == EXTRAPOLATION:
            ends = np.array([axis.at(axis.position + step).is_outside() for step in (-drift, drift)])
            is_outside |= axis.is_outside()
            surely |= ends.all(axis=0)
            maybe |= ends.any(axis=0)
    return is_outside[:, None], (maybe & ~surely)[:, None]


class PoolExpectation(Expectation):
    def __init__(self, pool: Pool, values: Array) -> None:
        super().__init__(values)
        self.pool = pool
        if pool.precision.is_narrow:
            self.narrow_precision = pool.precision

    @cached_property
    def scale(self) -> float:
        """That of the faintest channel of the output, so that a bright one hides no error there."""
        sizes = largest_finite_sizes(self.values.reshape(-1, max(self.pool.points_per_item, 1)))
        return float(sizes[sizes > 0].min()) if sizes.any() else 0.0

    @cached_property
    def _readings(self) -> list[tuple[str, Pool]]:
        return list(self.pool.other_readings())

    def find_questions(self) -> Iterator[OpenQuestion]:
        pool = self.pool
        if not self.values.size:
            return
        for question, reading in self._readings:
            yield OpenQuestion(question, self.differs_from(round_to(reading.run(), self.values.dtype)))
        if self._is_ordinary():
            return
        bounds = bounds_of(pool, np.arange(self.values.size))._asdict()
        each = PooledBounds(**{name: field.reshape(self.values.shape) for name, field in bounds.items()})
        if pool.compares:
            yield OpenQuestion("the largest of values that are not finite", _undefined(pool, each), any_value=True)
        any_value = pool.precision.arithmetic.assumes_finite
        yield OpenQuestion("an Inf or NaN pixel with no weight", each.maybe_nonfinite, any_value)
        yield OpenQuestion("a sample within rounding of where samples become 0", each.is_in_doubt)
        is_unbounded = ~np.isfinite(each.radius) & ~each.is_lost
        if self.narrow_precision:
            text = f"positions that {pool.precision.positions} may put half a pixel off"
            yield OpenQuestion(text, each.is_lost, any_value=True, from_precision=True)
            yield overflow_question(is_unbounded, pool.precision)
            is_swamped = (each.radius >= each.magnitude) & (each.magnitude > 0) & ~each.surely_nonfinite
            yield swamped_question(is_swamped, pool.precision)
        else:
            yield OpenQuestion("a position that is not finite, or that rounding loses", each.is_lost, any_value=True)
            yield OpenQuestion("a sum that may overflow, or a factor that is not finite", is_unbounded, any_value=True)

    def _is_ordinary(self) -> bool:
        """Whether it is plain, without the bound of every element, that none is open."""
        pool = self.pool
        if self.narrow_precision or not pool.table.finite or not pool.has_ordinary_factors:
            return False

        def has_doubtful_sample(places: Array) -> Array:
            sampler = PoolSampler(pool, places)
            _, is_in_doubt = _extrapolation(sampler)
            return np.array([is_in_doubt.any() or np.max(sampler.samples.drifts, initial=0) >= LOST_DRIFT])

        largest_pixel = largest_finite_sizes(pool.x.reshape(1, -1))[0]
        is_small = largest_pixel < PRECISION[pool.precision.kernel].largest / _HEADROOM
        return bool(is_small and not pool.in_blocks(has_doubtful_sample, pool.all_places).any())

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        if not elements.size:
            return super().accepted_range(elements, open_answers=open_answers)
        pools = [self.pool, *(reading for _, reading in self._readings if open_answers)]
        accepted = reduce(or_, (self._range_of(pool, elements, open_answers=open_answers) for pool in pools))
        return AcceptedRange(accepted.low, accepted.high, is_range=True)

    @np.errstate(all="ignore")
    def _range_of(self, pool: Pool, elements: Array, *, open_answers: bool) -> AcceptedRange:
        reference, bound = self.values.flat[elements], bounds_of(pool, elements)
        radius = np.where(_undefined(pool, bound), np.inf, bound.radius)
        low, high = cast_interval(bound.value, radius, reference.dtype, may_truncate=False)
        accepted = interval_where(~bound.surely_nonfinite | np.isinf(radius), low, high, otherwise=reference)
        any_nonfinite = ~np.isfinite(radius) | (bound.maybe_nonfinite & open_answers)
        return accepted | nonfinite_range(any_nonfinite, bound.surely_nonfinite, reference)

    @np.errstate(all="ignore")
    def flushed_range(self, elements: Array) -> AcceptedRange:
        if not elements.size:
            return super().flushed_range(elements)
        reference, bound = self.values.flat[elements], bounds_of(self.pool, elements)
        low, high = (round_to(bound.value + step, reference.dtype) for step in (-bound.flushing, bound.flushing))
        return interval_where((bound.flushing > 0) & ~bound.surely_nonfinite, low, high, otherwise=reference)


def _undefined(pool: Pool, bound: PooledBounds) -> Array:
    return np.asarray((bound.surely_nonfinite | bound.maybe_nonfinite) & pool.compares)


class PoolBound(RoundingBound):
    def __init__(self, pool_for: PoolFor) -> None:
        self._pool_for = pool_for

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (PoolExpectation(self._pool_for(call, policy), outputs[0]),)
