"""The gradient of the image: each point sends its dY back along its taps. sampling/rounding.md derives the bound."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, slices
from gscheck.core.dtypes import PRECISION, Array
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.inexact import lost_to_underflow, underflow_error, underflow_limit, vanishing_limit
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps, combine_axes
from gscheck.ops.sampling.pools.pool import Pool, PoolRounding, PoolSampler
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.sums import HEADROOM, OTHER_ROUNDINGS, SumBounds, Sums


class Block(NamedTuple):
    """Some points, and the gradient of what each of them sampled. Those three arrays are (points, channels)."""

    sampler: Sampler
    points: Array
    values: Array
    sizes: Array  # The most that the absolute values of a value's own terms can sum to.
    underflow: Array  # How much of a value can be lost because something on its way is too small for its type.


class Targets(NamedTuple):
    """Some taps of a block, and the elements of dX that they add to."""

    taps: Array
    rows: Array  # The number of each tap's point in the block.
    addresses: Array  # (chosen taps, channels)

    @staticmethod
    def of(block: Block, offsets: Array, is_chosen: Array) -> "Targets":
        """`offsets` and `is_chosen` are (taps, points). The points stay in their order, as in a plain loop."""
        sampler = block.sampler
        rows, taps = np.nonzero((is_chosen & (offsets < NOWHERE // 2)).T)
        first_channel = sampler.image_start(block.points[rows]) * sampler.channels + offsets[taps, rows]
        return Targets(taps, rows, first_channel[:, None] + np.arange(sampler.channels) * sampler.plane)

    def terms(self, weights: Array, values: Array) -> Array:
        """From (taps, points) and (points, channels) to the shape of `addresses`."""
        return np.asarray(weights[self.taps, self.rows, None] * values[self.rows], np.float64)

    def add(self, total: Array, weights: Array, values: Array) -> None:
        np.add.at(total, self.addresses.reshape(-1), self.terms(weights, values).reshape(-1))


def weighted_targets(block: Block, axes: Sequence[AxisMap], taps: Sequence[Taps]) -> tuple[Targets, Array]:
    """The taps that have weight, and the weights of all taps. A point that is extrapolated has none."""
    weights = combine_axes([each.weights for each in taps], np.multiply)
    is_extrapolated = np.any([axis.is_extrapolated() for axis in axes], axis=0)
    return Targets.of(block, combine_axes([each.offsets for each in taps]), (weights != 0) & ~is_extrapolated), weights


def right_targets(block: Block) -> tuple[Targets, Array]:
    axes = block.sampler.axis_maps(block.points)
    return weighted_targets(block, axes, [axis.taps() for axis in axes])


class ImageGradient(Sums):
    x: Array  # (batch, channels, spatial axes...)
    doubt = "a point that rounding can move to another pixel, or out of the image"
    #: How many terms a value of a block is itself the sum of.
    terms_of_a_value = 0

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """All the points, a few at a time. There are none if dY or the image is empty."""

    @abstractmethod
    def rounding(self, block: Block) -> RoundingModel: ...

    @np.errstate(all="ignore")
    def run(self) -> Array:
        total = np.zeros(self.x.size)
        for block in self.blocks():
            targets, weights = right_targets(block)
            targets.add(total, weights, block.values)
        return total

    @np.errstate(all="ignore")
    def is_ordinary(self) -> bool:
        for block in self.blocks():
            rounding = self.rounding(block)
            is_small = block.sizes.max() < rounding.precision.largest / HEADROOM  # This is false for NaN too.
            if not is_small or (rounding.has_no_place(block.points) | _doubtful_points(rounding, block.points)).any():
                return False
        return True

    def bounds(self, elements: Array) -> SumBounds:
        return SumBounds(*(field[elements] for field in self._all_bounds))

    @cached_property
    @np.errstate(all="ignore")
    def _all_bounds(self) -> SumBounds:
        """Any point may add to any pixel, so the bound of one element takes as long as that of all."""
        sums = _Tallies(*np.zeros((len(_Tallies._fields), self.x.size)))
        is_lost = np.zeros(self.x.shape, bool)
        for block in self.blocks():
            rounding = self.rounding(block)
            _tally(sums, block, rounding)
            # Nothing is known of where such a point adds its dY, except in which batch item.
            is_lost[
                block.sampler.image_start(block.points[rounding.has_no_place(block.points)]) // block.sampler.plane
            ] = True

        limits = PRECISION[self.precision.kernel]
        # Atomic additions have no order. In any order, a sum of n terms errs by at most n u times its magnitude.
        roundings = sums.count + self.terms_of_a_value + self.x.ndim + OTHER_ROUNDINGS
        flushing = sums.underflow + underflow_error(sums.magnitude, roundings, limits)
        flushing *= self.precision.arithmetic.flushes_subnormals
        arithmetic = roundings * (limits.unit * sums.magnitude + np.where(sums.magnitude > 0, limits.tiny, 0))
        radius = (sums.spread + arithmetic) * (1 + limits.unit) ** OTHER_ROUNDINGS + np.maximum(
            sums.underflow, flushing
        )
        radius *= 2 if self.precision.kernel == "float64" else 1  # The reference then rounds as much as the kernel.
        radius[~(sums.magnitude < limits.largest / 2) | is_lost.reshape(-1)] = np.inf
        masks = (sums.surely_nonfinite > 0, sums.maybe_nonfinite > 0, is_lost.reshape(-1), sums.in_doubt > 0)
        return SumBounds(sums.value, sums.magnitude, radius, flushing, *masks)


class _Tallies(NamedTuple):
    """For each element of dX, sums over all the taps that may add to it."""

    value: Array
    magnitude: Array
    spread: Array  # What the weights' drifts and errors can change.
    underflow: Array
    count: Array  # type: ignore[assignment]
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
    targets.add(sums.count, taps.in_reach, sizes > 0)
    if taps.is_in_doubt.any():
        targets.add(sums.in_doubt, taps.in_reach & taps.is_in_doubt, values != 0)
    if not is_finite.all():
        targets.add(sums.surely_nonfinite, taps.has_weight, ~is_finite)
        targets.add(sums.maybe_nonfinite, ~taps.has_weight, ~is_finite)
        if block.sampler.mode == "cubic":
            # Taps that meet on one pixel may have both signs. Adding their weights first avoids NaN.
            targets.add(sums.maybe_nonfinite, taps.has_weight, np.isinf(block.values))


def by_point(dy: Array, batch: int, channels: int) -> Array:
    """dY, which is not empty, as (points of all batch items, channels)."""
    return dy.reshape(batch, channels, -1).transpose(0, 2, 1).reshape(-1, channels)


@dataclass(frozen=True, eq=False)
class SamplerGradient(ImageGradient):
    """Of an operator whose output elements are single samples."""

    sampler: Sampler
    dy: Array
    rounding_of: Callable[..., RoundingModel]
    #: The samplers that are as right as this one, each with the question that it answers otherwise.
    others: Callable[[], Iterator[tuple[str, Sampler]]]

    @property
    def x(self) -> Array:  # type: ignore[override]
        return self.sampler.x

    @property
    def precision(self) -> WorkingPrecision:  # type: ignore[override]
        return self.sampler.precision

    def blocks(self) -> Iterator[Block]:
        sampler = self.sampler
        if self.dy.size and self.x.size:
            rows = by_point(self.dy, sampler.batch, sampler.channels)
            for span in slices(len(rows), 16 * BLOCK_ELEMENTS // (sampler.tap_count * sampler.channels)):
                values = rows[span].astype(np.float64)
                underflow = lost_to_underflow(abs(values), self.dy.dtype, self.precision)
                yield Block(sampler, np.arange(span.start, span.stop), values, abs(values), underflow)

    @cached_property
    def _rounding(self) -> RoundingModel:
        return self.rounding_of(self.sampler)

    def rounding(self, block: Block) -> RoundingModel:
        return self._rounding

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        for question, sampler in self.others() if self.dy.size else ():
            yield question, SamplerGradient(sampler, self.dy, self.rounding_of, self.others)


@dataclass(frozen=True, eq=False)
class PoolGradient(ImageGradient):
    """Of an operator that pools. Its points are the samples."""

    pool: Pool
    dy: Array

    @property
    def x(self) -> Array:  # type: ignore[override]
        return self.pool.x

    @property
    def precision(self) -> WorkingPrecision:  # type: ignore[override]
        return self.pool.precision

    @property
    def terms_of_a_value(self) -> int:  # type: ignore[override]
        return self.pool.readers_of_a_sample

    def blocks(self) -> Iterator[Block]:
        pool = self.pool
        if not (self.dy.size and self.x.size):
            return
        rows = by_point(self.dy, *pool.output_shape[:2])
        least = vanishing_limit(self.dy.dtype, self.precision)
        for places in pool.blocks(pool.all_places):
            sampler, dy = PoolSampler(pool, places), rows[places].astype(np.float64)
            if len(sampler.points):
                sizes = pool.with_absolute_factors(0).spread(abs(dy), places)
                # Any factor or product may underflow, and the factors that follow enlarge what is lost.
                underflow = least * (pool.with_absolute_factors(1).spread(abs(dy) + 1, places) + 1) * (sizes > 0)
                yield Block(sampler, sampler.points, pool.spread(dy, places), sizes, underflow)

    def rounding(self, block: Block) -> RoundingModel:
        return PoolRounding(block.sampler)

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        return ((question, PoolGradient(pool, self.dy)) for question, pool in self.pool.other_readings())
