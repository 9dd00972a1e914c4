"""The gradient of GridSample's grid. Along one axis, the taps weigh their slopes in place of their weights.

sampling/rounding.md derives the bound. Linear has a *kink* on every pixel's centre, and so at every edge and fold too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, slices
from gscheck.core.dtypes import Array
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.expectation import largest_finite_sizes
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.inexact import lost_to_underflow, underflow_limit
from gscheck.ops.sampling.axis_map import AxisMap, Taps, span
from gscheck.ops.sampling.filters import WeightBounds
from gscheck.ops.sampling.gradients.targets import by_point
from gscheck.ops.sampling.rounding import Window
from gscheck.ops.sampling.sums import HEADROOM, OTHER_ROUNDINGS, SumBounds, Sums

_KINK = "which side of a kink gives the slope"


class Side(Enum):
    """Which slope a kernel takes for a position that lies within rounding of a kink."""

    OWN = auto()  # That of the cell in which the reference has the position.
    LOW = auto()
    HIGH = auto()
    #: As OWN, but 0 at a fold. PyTorch clamps a position after folding it, and a clamp has no slope at its end.
    ZERO_AT_A_FOLD = auto()


def pixels_per_coordinate(axis: AxisMap) -> float:
    """How far a position moves as its coordinate grows by 1."""
    return span(axis.size, axis.aligned) / 2


def slopes(axis: AxisMap, drift: Array, side: Side = Side.OWN) -> tuple[Array, WeightBounds]:
    """The indices of the taps, and how fast their weights change with the position. Errors are in units of u."""
    position = axis.near()
    if axis.filter.mode == "cubic":
        indices = np.ceil(position - drift) + np.arange(-2, 3)[:, None]
        return indices.astype(np.int64), axis.filter.cubic_slopes(position - indices, drift)
    low, high = np.ceil(position - drift) - 1, np.floor(position + drift)
    cell = {Side.LOW: low, Side.HIGH: high}.get(side, np.floor(position))
    slope = np.array([[-1.0], [1.0]]).repeat(len(position), axis=1)
    if side is Side.ZERO_AT_A_FOLD:
        slope *= (low == high) | ~np.isin(axis.fold(high), (0, axis.size - 1))
    return cell.astype(np.int64) + np.arange(2)[:, None], WeightBounds(slope, np.zeros_like(slope), np.ones_like(slope))


def slope_taps(axis: AxisMap, drift: Array, side: Side = Side.OWN) -> Taps:
    """Their weights are slopes by the coordinate. Where all taps read one pixel they are 0, whatever that holds."""
    indices, bounds = slopes(axis, drift, side)
    offsets = axis.pad(indices)
    return Taps(indices, offsets, bounds.weight * pixels_per_coordinate(axis) * (offsets != offsets[0]).any(axis=0))


class _SlopeRounding(GridRounding):
    """The bound of the image's slope along one axis, by the position."""

    def __init__(self, sampler: GridSampler, number: int, side: Side) -> None:
        super().__init__(sampler)
        self._number = number
        self._side = side

    def window(self, points: Array, axis: AxisMap) -> Window:
        if axis.number != self._number:
            return super().window(points, axis)
        indices, (slope, shift, error) = slopes(*self.placement(points, axis), self._side)
        return Window(axis.pad(indices), slope, shift, error * self.precision.unit, self.least_weight)


@dataclass(frozen=True, eq=False)
class GridGradient(Sums):
    sampler: GridSampler
    dy: Array
    side: Side = Side.OWN
    doubt = "a coordinate outside an aligned axis of size 1"

    @property
    def precision(self) -> WorkingPrecision:
        return self.sampler.precision

    @cached_property
    def rounding(self) -> GridRounding:
        return GridRounding(self.sampler)

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Some points and their dY, as (points, channels). There are none if every slope is 0."""
        sampler = self.sampler
        if self.dy.size and sampler.x.size and sampler.mode != "nearest":
            rows = by_point(self.dy, sampler.batch, sampler.channels)
            for block in slices(len(rows), 4 * BLOCK_ELEMENTS // (sampler.tap_count * sampler.channels)):
                yield np.arange(block.start, block.stop), rows[block].astype(np.float64)

    @np.errstate(all="ignore")
    def image_slopes(self, points: Array, axis: AxisMap) -> Array:
        """How fast each point's samples change with one of its coordinates, as (points, channels)."""
        taps = [each.taps() for each in self.sampler.axis_maps(points)]
        taps[axis.number] = slope_taps(*self.rounding.placement(points, axis), self.side)
        return self.sampler.blend(self.sampler.image_start(points), taps)

    @np.errstate(all="ignore")
    def run(self) -> Array:
        total = np.zeros(self.sampler.coordinates.shape)
        for points, dy in self.blocks():
            for axis in self.sampler.axes:
                slope = self.image_slopes(points, axis)
                total[points, axis.number] = np.where((slope == 0) | (dy == 0), 0, slope * dy).sum(axis=1)
        return total

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        if self.sampler.mode == "linear" and self._has_a_kink():
            folds = [Side.ZERO_AT_A_FOLD] if self.sampler.padding_mode == "reflection" else []
            yield from ((_KINK, replace(self, side=side)) for side in (Side.LOW, Side.HIGH, *folds))
        if flushed := self.sampler.with_flushed_grid():
            reading = replace(self, sampler=flushed)
            yield "a subnormal coordinate", reading
            yield from reading.other_readings()

    @np.errstate(all="ignore")
    def _has_a_kink(self) -> bool:
        placed = (self.rounding.placement(points, axis) for points, _ in self.blocks() for axis in self.sampler.axes)
        return any(((abs(axis.near() - np.rint(axis.near())) <= drift) & (drift > 0)).any() for axis, drift in placed)

    @np.errstate(all="ignore")
    def is_ordinary(self) -> bool:
        sampler, points = self.sampler, np.arange(len(self.sampler.coordinates))
        largest = math.prod(float(abs(each.astype(np.float64)).max(initial=1)) for each in (sampler.x, self.dy))
        is_open = self.rounding.has_no_place(points) | self.rounding.is_outside_collapsed_axis(points)
        return largest < self.rounding.precision.largest / HEADROOM and not is_open.any()

    def bounds(self, elements: Array) -> SumBounds:
        return SumBounds(*(field.reshape(-1)[elements] for field in self._all_bounds))

    @cached_property
    @np.errstate(all="ignore")
    def _all_bounds(self) -> SumBounds:
        shape = self.sampler.coordinates.shape
        whole = SumBounds(*np.zeros((4, *shape)), *np.zeros((4, *shape), bool))
        for points, dy in self.blocks():
            for axis in self.sampler.axes:
                for field, part in zip(whole, self._bounds_along(axis, points, dy), strict=True):
                    field[points, axis.number] = part
        if self.sampler.x.size:
            whole.is_lost[self.rounding.has_no_place(np.arange(shape[0]))] = True
            whole.radius[whole.is_lost] = np.inf
        return whole

    @cached_property
    def _largest_pixels(self) -> Array:
        """Of each batch item."""
        return largest_finite_sizes(self.sampler.x.reshape(self.sampler.batch, -1))

    def _bounds_along(self, axis: AxisMap, points: Array, dy: Array) -> SumBounds:
        sampler, limits, factor = self.sampler, self.rounding.precision, pixels_per_coordinate(axis)
        elements = sampler.elements_of(points).reshape(-1)
        slope = _SlopeRounding(sampler, axis.number, self.side).bound(elements)
        finite_dy = np.where(np.isfinite(dy), dy, 0)
        sizes = abs(finite_dy)

        def summed(by_element: Array, by: Array) -> Array:
            return np.asarray(factor * (by_element.reshape(dy.shape) * by).sum(axis=1))

        value, magnitude = summed(slope.value, finite_dy), summed(slope.magnitude, sizes)
        # A kernel may add all the taps of all the channels into one sum, and apply the three factors in any order.
        roundings = sampler.channels * sampler.tap_count + OTHER_ROUNDINGS
        largest_pixel = self._largest_pixels[points // sampler.points_per_item]
        underflow = summed(slope.magnitude, lost_to_underflow(sizes, self.dy.dtype, self.precision))
        underflow += (
            (magnitude > 0) * roundings * underflow_limit(self.precision) * (1 + largest_pixel) * max(factor, 1)
        )
        flushing = (summed(slope.flushing, sizes) + underflow) * self.rounding.flushes_subnormals
        sums = roundings * limits.unit * magnitude * (2 if self.rounding.in_float64 else 1)
        radius = (summed(slope.total, sizes) + sums) * (1 + limits.unit) ** OTHER_ROUNDINGS + underflow
        # Even where the slope is 0, a kernel may work one out from the pixels nearby and multiply that by 0.
        largest_step = np.maximum(largest_pixel, 1) * np.maximum(sizes.sum(axis=1), 1) * max(factor, 1)
        radius[~(largest_step * 2 * self.rounding.computed_gain < limits.largest / 2)] = np.inf

        is_in_doubt = self.rounding.is_outside_collapsed_axis(points)
        value, radius = np.where(is_in_doubt, value / 2, value), radius + is_in_doubt * abs(value) / 2
        surely = maybe = np.zeros(len(points), bool)
        if not (sampler.table.finite and np.isfinite(dy).all()):
            forward = self.rounding.bound(elements)
            is_read = (
                forward.surely_nonfinite | forward.maybe_nonfinite | slope.surely_nonfinite | slope.maybe_nonfinite
            )
            maybe = np.asarray((is_read.reshape(dy.shape) | ~np.isfinite(dy)).any(axis=1))
            has_slope = slope_taps(*self.rounding.placement(points, axis), self.side).weights.any(axis=0)
            from_pixels = slope.surely_nonfinite.reshape(dy.shape) & (dy != 0)
            from_dy = (abs(slope.value) > slope.total).reshape(dy.shape) & ~np.isfinite(dy)
            surely = (from_pixels | from_dy).any(axis=1) & has_slope & ~is_in_doubt
        return SumBounds(value, magnitude, radius, flushing, surely, maybe, np.zeros_like(surely), is_in_doubt)
