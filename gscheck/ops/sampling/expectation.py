"""The accepted ranges and open questions that all sampling operators have."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import PRECISION, Array, integer_range, is_float, name_of, round_to
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion, largest_finite_sizes
from gscheck.ops.inexact import narrowed_range, overflow_question, overflows, swamped_question, underflows
from gscheck.ops.sampling.rounding import RoundingModel, cast_interval

FINAL_CAST = "the cast to an integer"


class SamplerExpectation(Expectation):
    """An operator adds open questions of its own in `position_questions`, and their answers in `block_range`."""

    #: Whether a value that overshoots an integer type must become the type's limit. Otherwise it may become anything.
    must_saturate = False

    def __init__(self, rounding: RoundingModel, values: Array) -> None:
        super().__init__(values)
        self.rounding = rounding
        self.sampler = rounding.sampler
        self.interpolates = self.sampler.mode != "nearest"
        if self.sampler.precision.is_narrow:
            self.narrow_precision = self.sampler.precision
        if self.interpolates and is_float(values.dtype):
            # The sum of absolute terms is at least |value|, and the reference has itself been rounded.
            least = rounding.roundings * rounding.precision.unit
            self.sure_relative_error = max(least - 2 * PRECISION[name_of(values.dtype)].unit, 0.0)

    @cached_property
    def scale(self) -> float:
        """The largest finite pixel of the faintest image, so that a bright channel hides no error in a faint one.

        An image of zeros does not count. The output would be a poor measure, as it is small wherever pixels cancel.
        """
        sampler = self.sampler
        sizes = largest_finite_sizes(sampler.x.reshape(sampler.batch * sampler.channels, sampler.plane))
        nonzero = sizes[sizes > 0]
        return float(nonzero.min()) if nonzero.size else 0.0

    # Open questions

    def find_questions(self) -> Iterator[OpenQuestion]:
        if self.values.size == 0 or self.sampler.x.size == 0:
            return
        yield from self.position_questions()
        if self.interpolates and not self.sampler.table.finite:
            # One of the answers is not finite, and a kernel that assumes finite values may give anything for that one.
            any_value = self.sampler.precision.arithmetic.assumes_finite
            yield OpenQuestion("an Inf or NaN pixel with no weight", self.maybe_nonfinite(), any_value)
        if self.interpolates and not is_float(self.values.dtype):
            yield from self._integer_cast_questions()
        if self.narrow_precision:
            yield from narrow_questions(self.rounding, self.values)

    def position_questions(self) -> Iterator[OpenQuestion]:
        """What the operator's specification leaves open about where a point samples the image."""
        return iter(())

    def maybe_nonfinite(self) -> Array:
        """A mask of the elements that reach an Inf or NaN pixel which may have no weight."""
        sampler = self.sampler

        def block_mask(block: slice) -> Array:
            return self.rounding.maybe_nonfinite(np.arange(block.start, block.stop))

        sampler.table.build()  # Otherwise each thread might build its own.
        masks = map_blocks(block_mask, self.rounding.blocks(sampler.batch * sampler.points_per_item, sampler.channels))
        by_point = np.concatenate(masks).reshape(sampler.batch, sampler.points_per_item, sampler.channels)
        return by_point.transpose(0, 2, 1).reshape(self.values.shape)

    def _integer_cast_questions(self) -> Iterator[OpenQuestion]:
        exact, too_large = self.unrounded, "a value that its integer type cannot hold"
        if self.values.dtype == bool:
            yield OpenQuestion(too_large, (exact != 0) & (exact != 1), any_value=True)
        elif not self.must_saturate:
            low, high = integer_range(name_of(self.values.dtype))
            yield OpenQuestion(too_large, (np.rint(exact) < low) | (np.rint(exact) > high), any_value=True)
        yield OpenQuestion(FINAL_CAST, abs(exact - np.trunc(exact)) >= 0.5)

    @cached_property
    def unrounded(self) -> Array:
        """The output in float64, before its final cast."""
        return self.sampler.run_without_cast().reshape(self.values.shape)

    # Accepted ranges

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        if self.sampler.x.size == 0 or elements.size == 0:
            return super().accepted_range(elements, open_answers=open_answers)
        return self._range_in_blocks(partial(self.block_range, open_answers=open_answers), elements)

    def _range_in_blocks(self, range_of: Callable[[Array], AcceptedRange], elements: Array) -> AcceptedRange:
        parts = map_blocks(lambda block: range_of(elements[block]), self.rounding.blocks(len(elements)))
        low = np.hstack([part.low for part in parts])
        high = np.hstack([part.high for part in parts])
        return AcceptedRange(low, high, is_range=self.interpolates)

    def block_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        """The accepted range of few enough elements that their windows fit in the processor's cache."""
        if not self.interpolates:
            pixels = AcceptedRange.among(self.rounding.nearest_pixels(elements, open_answers=open_answers))
            precision = self.sampler.precision
            return narrowed_range(pixels, precision) if precision.has_narrow_values else pixels
        reference = self.values.flat[elements]
        bound = self.rounding.bound(elements)
        low, high = cast_interval(bound.value, bound.total, reference.dtype, may_truncate=open_answers)
        accepted = interval_where(~bound.surely_nonfinite, low, high, otherwise=reference)
        if is_float(reference.dtype):
            any_nonfinite = ~np.isfinite(bound.total) | bound.may_overflow | (bound.maybe_nonfinite & open_answers)
            accepted |= nonfinite_range(any_nonfinite, bound.surely_nonfinite, reference)
        return accepted

    def flushed_range(self, elements: Array) -> AcceptedRange:
        if not self.interpolates or self.sampler.x.size == 0 or elements.size == 0:
            return super().flushed_range(elements)  # Under nearest, a flushed pixel is a flushed result.
        return self._range_in_blocks(self._flushed_block_range, elements)

    def _flushed_block_range(self, elements: Array) -> AcceptedRange:
        reference = self.values.flat[elements]
        bound = self.rounding.bound(elements)
        low = round_to(bound.value - bound.flushing, reference.dtype)
        high = round_to(bound.value + bound.flushing, reference.dtype)
        return interval_where((bound.flushing > 0) & ~bound.surely_nonfinite, low, high, otherwise=reference)

    def widest_error(self) -> float:
        if not (self.interpolates and is_float(self.values.dtype)):
            return np.inf
        if self.sampler.x.size == 0 or not self.sampler.table.finite:
            return np.inf
        largest = float(largest_finite_sizes(self.sampler.x.reshape(1, -1))[0]) * self.rounding.computed_gain
        output = PRECISION[name_of(self.values.dtype)]
        if not largest <= output.largest:
            return np.inf  # The final cast may overflow.
        final_cast = 4 * (output.unit * largest + output.tiny)
        return self.rounding.max_bound(largest) + final_cast


def interval_where(mask: Array, low: Array | float, high: Array | float, *, otherwise: Array) -> AcceptedRange:
    """One interval for each element: from `low` to `high` under the mask, and elsewhere the one value `otherwise`."""
    lows = np.where(mask, np.asarray(low).astype(otherwise.dtype), otherwise)
    highs = np.where(mask, np.asarray(high).astype(otherwise.dtype), otherwise)
    return AcceptedRange(lows[None], highs[None])


def nonfinite_range(any_nonfinite: Array, surely_nonfinite: Array, reference: Array) -> AcceptedRange:
    """NaN and both infinities under the first mask, and NaN alone under the second."""
    # If a is infinite, `a + t * (b - a)` is NaN where the weighted sum is infinite.
    accepted = interval_where(any_nonfinite | surely_nonfinite, np.nan, np.nan, otherwise=reference)
    for infinity in (np.inf, -np.inf):
        accepted |= interval_where(any_nonfinite, infinity, infinity, otherwise=reference)
    return accepted


def narrow_questions(rounding: RoundingModel, values: Array) -> Iterator[OpenQuestion]:
    """`values` is the reference's whole output."""
    precision = rounding.sampler.precision
    find_masks = _nearest_masks if rounding.sampler.mode == "nearest" else _interpolation_masks
    with np.errstate(all="ignore"):
        may_overflow, swamped = find_masks(rounding, values.reshape(-1))
    yield overflow_question(may_overflow.reshape(values.shape), precision)
    yield swamped_question((swamped & ~may_overflow).reshape(values.shape), precision)


def _nearest_masks(rounding: RoundingModel, values: Array) -> tuple[Array, Array]:
    precision = rounding.sampler.precision
    may_overflow = np.zeros(values.size, bool)
    if not precision.has_narrow_values:
        return may_overflow, may_overflow

    def test(block: slice) -> None:
        pixels = rounding.nearest_pixels(np.arange(block.start, block.stop), open_answers=True)
        may_overflow[block] = overflows(np.stack(pixels), precision).any(axis=0)

    x = rounding.sampler.x.reshape(-1)
    if any(overflows(x[block], precision).any() for block in slices(x.size)):
        map_blocks(test, rounding.blocks(values.size))
    return may_overflow, np.concatenate([underflows(values[block], precision) for block in slices(values.size)])


def _interpolation_masks(rounding: RoundingModel, values: Array) -> tuple[Array, Array]:
    may_overflow = np.zeros(values.size, bool)
    swamped = np.zeros(values.size, bool)
    doubtful = _doubtful_elements(rounding, values)

    def test(block: slice) -> None:
        elements = doubtful[block]
        bound = rounding.bound(elements)
        largest_pixel = rounding.largest_pixel_in_reach(elements)
        swamped[elements] = (largest_pixel > 0) & (bound.total >= largest_pixel) & ~bound.surely_nonfinite
        if rounding.sampler.precision.has_narrow_values:
            may_overflow[elements] = bound.may_overflow
        if not is_float(values.dtype):
            # A cast of a value that the integer type cannot hold may saturate or wrap round.
            low, high = integer_range(name_of(values.dtype))
            leaves_type = (bound.value - bound.total < low - 0.5) | (bound.value + bound.total >= high + 0.5)
            may_overflow[elements] |= leaves_type

    map_blocks(test, rounding.blocks(len(doubtful)))
    return may_overflow, swamped


def _doubtful_elements(rounding: RoundingModel, values: Array) -> Array:
    """The bound is slow to compute, and in an ordinary image only an element near 0 can be swamped by rounding."""
    if not is_float(values.dtype):
        return np.arange(values.size)
    largest_pixel = largest_finite_sizes(rounding.sampler.x.reshape(1, -1))
    share, floor = rounding.ceiling()
    if share >= 1 or rounding.spans_too_much(-largest_pixel, largest_pixel).any():
        return np.arange(values.size)
    # The bound reaches the largest pixel m only if share * m + floor >= m, and no value is above the gain times m.
    # The factor 2 leaves room for the reference's final cast.
    limit = 2 * rounding.computed_gain * floor / (1 - share)
    is_large = [abs(values[block].astype(np.float64)) > limit for block in slices(values.size)]
    return np.flatnonzero(~np.concatenate(is_large) | ~np.isfinite(values))
