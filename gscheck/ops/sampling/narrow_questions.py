"""Find the elements of which a narrow working precision leaves nothing to check."""

from collections.abc import Iterator

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import Array, integer_range, is_float, name_of
from gscheck.ops.expectation import OpenQuestion, largest_finite_sizes
from gscheck.ops.inexact import overflow_question, overflows, swamped_question, underflows
from gscheck.ops.sampling.rounding import RoundingModel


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
