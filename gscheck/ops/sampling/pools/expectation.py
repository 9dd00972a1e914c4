"""The rounding bound of an operator that pools. sampling/rounding.md derives it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from gscheck.core.dtypes import PRECISION, Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy, WorkingPrecision
from gscheck.ops.expectation import Expectation, largest_finite_sizes
from gscheck.ops.inexact import underflow_error
from gscheck.ops.parts import RoundingBound
from gscheck.ops.sampling.pools.pool import Pool, PoolRounding, PoolSampler
from gscheck.ops.sampling.rounding import LOST_DRIFT
from gscheck.ops.sampling.sums import HEADROOM, OTHER_ROUNDINGS, SumBounds, SumExpectation, Sums

PoolFor = Callable[[Call, Policy], Pool]

#: A sample that weighs less than this in an element has a factor of 0.
_NO_WEIGHT = 1e-50


class PoolSums(Sums):
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.compares = pool.compares

    @property
    def precision(self) -> WorkingPrecision:
        return self.pool.precision

    def run(self) -> Array:
        return self.pool.run()

    def bounds(self, elements: Array) -> SumBounds:
        window_size = 3 ** len(self.pool.axes)
        fields = self.pool.for_elements(partial(_bounds_at, self.pool), elements, window_size).T
        return SumBounds(*fields[:4], *(fields[4:] > 0))

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        return ((question, PoolSums(pool)) for question, pool in self.pool.other_readings())

    def is_ordinary(self) -> bool:
        pool = self.pool
        if not pool.table.finite or not pool.has_ordinary_factors:
            return False

        def has_doubtful_sample(places: Array) -> Array:
            sampler = PoolSampler(pool, places)
            _, is_in_doubt = PoolRounding(sampler).extrapolation(sampler.points)
            return np.array([is_in_doubt.any() or np.max(sampler.samples.drifts, initial=0) >= LOST_DRIFT])

        largest_pixel = largest_finite_sizes(pool.x.reshape(1, -1))[0]
        is_small = largest_pixel < PRECISION[pool.precision.kernel].largest / HEADROOM
        return bool(is_small and not pool.in_blocks(has_doubtful_sample, pool.all_places).any())


def _bounds_at(pool: Pool, places: Array) -> Array:
    """The fields of `SumBounds`, as (places, channels, fields)."""
    sampler = PoolSampler(pool, places)
    rounding, shape = PoolRounding(sampler), (len(sampler.points), sampler.channels)
    if not sampler.elements.size:
        value = pool.combine(np.zeros(shape), places)
        return np.stack([value, *[np.zeros_like(value)] * (len(SumBounds._fields) - 1)], axis=-1)
    each = pool.bounds(rounding)
    is_outside, is_in_doubt = (mask[:, None] for mask in rounding.extrapolation(sampler.points))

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
    roundings = (pool.term_counts(places) * 2 ** len(pool.axes) + OTHER_ROUNDINGS)[:, None]
    sums = roundings * (limits.unit * magnitude + np.where(magnitude > 0, limits.tiny, 0))
    sums *= (1 + limits.unit) ** OTHER_ROUNDINGS * (2 if rounding.in_float64 else 1)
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


class PoolBound(RoundingBound):
    def __init__(self, pool_for: PoolFor) -> None:
        self._pool_for = pool_for

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (SumExpectation(PoolSums(self._pool_for(call, policy)), outputs[0]),)
