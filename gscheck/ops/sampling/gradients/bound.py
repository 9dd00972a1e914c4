"""The rounding bound of dX. sampling/rounding.md derives it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.inexact import underflow_error, underflow_limit
from gscheck.ops.sampling.axis_map import combine_axes
from gscheck.ops.sampling.gradients.targets import Block, Targets
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sums import HEADROOM, OTHER_ROUNDINGS, SumBounds


@np.errstate(all="ignore")
def bounds_of_all(
    blocks: Iterable[tuple[Block, RoundingModel]], x: Array, precision: WorkingPrecision, terms_of_a_value: int
) -> SumBounds:
    """Any point may add to any pixel, so the bound of one element takes as long as that of all."""
    sums = _Tallies(*np.zeros((len(_Tallies._fields), x.size)))
    is_lost = np.zeros(x.shape, bool)
    for block, rounding in blocks:
        _tally(sums, block, rounding)
        # Nothing is known of where such a point adds its dY, except in which batch item.
        unplaced = block.points[rounding.has_no_place(block.points)]
        is_lost[block.sampler.image_start(unplaced) // block.sampler.plane] = True

    limits = PRECISION[precision.kernel]
    # Atomic additions have no order. In any order, a sum of n terms errs by at most n u times its magnitude.
    roundings = sums.terms + terms_of_a_value + x.ndim + OTHER_ROUNDINGS
    flushing = sums.underflow + underflow_error(sums.magnitude, roundings, limits)
    flushing *= precision.arithmetic.flushes_subnormals
    arithmetic = roundings * (limits.unit * sums.magnitude + np.where(sums.magnitude > 0, limits.tiny, 0))
    radius = (sums.spread + arithmetic) * (1 + limits.unit) ** OTHER_ROUNDINGS
    radius += np.maximum(sums.underflow, flushing)
    radius *= 2 if precision.kernel == "float64" else 1  # The reference then rounds as much as the kernel.
    radius[~(sums.magnitude < limits.largest / 2) | is_lost.reshape(-1)] = np.inf
    masks = (sums.surely_nonfinite > 0, sums.maybe_nonfinite > 0, is_lost.reshape(-1), sums.in_doubt > 0)
    return SumBounds(sums.value, sums.magnitude, radius, flushing, *masks)


@np.errstate(all="ignore")
def leaves_nothing_open(block: Block, rounding: RoundingModel) -> bool:
    is_small = block.sizes.max() < rounding.precision.largest / HEADROOM  # This is false for NaN too.
    return is_small and not (rounding.has_no_place(block.points) | _doubtful_points(rounding, block.points)).any()


class _Tallies(NamedTuple):
    """For each element of dX, sums over all the taps that may add to it."""

    value: Array
    magnitude: Array
    spread: Array  # What the weights' drifts and errors can change.
    underflow: Array
    terms: Array
    in_doubt: Array
    surely_nonfinite: Array
    maybe_nonfinite: Array


class _WeightRanges(NamedTuple):
    """Every tap that a correct kernel may use, as (taps, points). Its weight lies within `spread` of `weight`."""

    offsets: Array
    in_reach: Array
    has_weight: Array
    weight: Array
    spread: Array
    is_in_doubt: Array  # One for each point.


def _nearest_offsets(rounding: RoundingModel, points: Array) -> list[Array]:
    """For each axis, the lowest and the highest that each point may read."""
    return [
        axis.pad(np.array(rounding.nearest_indices(points, axis, open_answers=True))) for axis in rounding.sampler.axes
    ]


def _doubtful_points(rounding: RoundingModel, points: Array) -> Array:
    """A mask of the points of which a correct kernel may leave out any tap."""
    _, is_in_doubt = rounding.extrapolation(points)
    ends = _nearest_offsets(rounding, points) if rounding.sampler.mode == "nearest" else []
    return np.asarray(np.any([is_in_doubt, *(low != high for low, high in ends)], axis=0))


def _weight_ranges(rounding: RoundingModel, points: Array) -> _WeightRanges:
    axes = rounding.sampler.axes
    (is_outside, _), is_in_doubt = rounding.extrapolation(points), _doubtful_points(rounding, points)
    if rounding.sampler.mode == "nearest":
        offsets = _nearest_offsets(rounding, points)
        in_reach = [np.array([np.ones(len(points), bool), low != high]) for low, high in offsets]
        has_weight = combine_axes(in_reach, np.logical_and)
        weight, spread = np.ones(has_weight.shape), np.zeros(has_weight.shape)
    else:
        windows = [rounding.window(points, axis) for axis in axes]
        offsets, in_reach = [each.offset for each in windows], [each.in_reach for each in windows]
        has_weight = combine_axes([each.has_weight for each in windows], np.logical_and)
        weight, spread = np.ones((1, len(points))), np.zeros((1, len(points)))
        for window in windows:
            change = window.shift + window.error
            spread = _product(spread, abs(window.weight) + change) + _product(abs(weight), change)
            weight = _product(weight, window.weight)
        spread += len(axes) * underflow_limit(rounding.sampler.precision)
    # A weight that may be left out lies within half of itself from the middle.
    weight = np.where(is_in_doubt, weight / 2, weight)
    spread += abs(weight) * is_in_doubt
    is_read = combine_axes(in_reach, np.logical_and) & (is_in_doubt | ~is_outside)
    return _WeightRanges(combine_axes(offsets), is_read, has_weight & ~is_in_doubt, weight, spread, is_in_doubt)


def _product(first: Array, second: Array) -> Array:
    return combine_axes([first, second], np.multiply)


def _tally(sums: _Tallies, block: Block, rounding: RoundingModel) -> None:
    taps = _weight_ranges(rounding, block.points)
    targets = Targets.of(block, taps.offsets, taps.in_reach)
    is_finite = np.isfinite(block.values) & np.isfinite(block.sizes)
    values, sizes, underflow = (np.where(is_finite, each, 0) for each in (block.values, block.sizes, block.underflow))
    largest = abs(taps.weight) + taps.spread
    targets.add(sums.value, taps.weight, values)
    # A value that the kernel's type cannot hold spoils every pixel that it reaches, however small its weight.
    targets.add(sums.magnitude, largest, np.where(sizes <= rounding.precision.largest, sizes, np.inf))
    targets.add(sums.spread, taps.spread, sizes)
    targets.add(sums.underflow, largest, underflow)
    targets.add(sums.terms, taps.in_reach, sizes > 0)
    if taps.is_in_doubt.any():
        targets.add(sums.in_doubt, taps.in_reach & taps.is_in_doubt, values != 0)
    if not is_finite.all():
        targets.add(sums.surely_nonfinite, taps.has_weight, ~is_finite)
        targets.add(sums.maybe_nonfinite, ~taps.has_weight, ~is_finite)
        if block.sampler.mode == "cubic":
            # Taps that meet on one pixel may have both signs. Adding their weights first avoids NaN.
            targets.add(sums.maybe_nonfinite, taps.has_weight, np.isinf(block.values))
