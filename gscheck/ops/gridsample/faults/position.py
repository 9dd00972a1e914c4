"""A coordinate becomes the wrong position."""

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.ops.gridsample.faults.base import MULTI_AXIS, SMOOTH, FaultRegistry, Faulty
from gscheck.ops.gridsample.reference import Axis, Taps

faults = FaultRegistry()
KIND = "position"


@faults.add(
    "half_pixel_shift",
    KIND,
    "Every position is off by half a pixel.",
    "Pixel centres lie on whole numbers: with align_corners 0, g = -1 is position -0.5.",
    forms=[0.5, -0.5],
)
class HalfPixelShift(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return np.asarray(super().position(coordinate, axis) + self.variant)


@faults.add(
    "aligned_scale_too_large",
    KIND,
    "With align_corners 1, the grid is scaled by the axis's size and not by its size less one.",
    "Multiply (g + 1) / 2 by size - 1.",
    alignment="aligned",
)
class AlignedScaleTooLarge(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return super().position(coordinate, axis._replace(size=axis.size + 1))


@faults.add(
    "axes_swapped",
    KIND,
    "The grid's coordinates are applied to the wrong axes.",
    "The grid lists the innermost axis first: x, then y, then z.",
    forms=["reversed", (0, 1), (1, 2)],
    rank=MULTI_AXIS,
)
class AxesSwapped(Faulty):
    def all_taps(self, points: Array) -> list[Taps]:
        order = list(range(len(self.axes)))
        if self.variant == "reversed":
            order.reverse()
        elif max(self.variant) < len(order):
            order[self.variant[0]], order[self.variant[1]] = self.variant[::-1]
        return [self.padded_taps(self.coordinates[points, order[axis.number]], axis) for axis in self.axes]


@faults.add(
    "size_of_another_axis",
    KIND,
    "A coordinate is scaled by the size of another axis.",
    "Scale x by the width, y by the height and z by the depth.",
    # For each of x, y and z, the axis whose size it takes.
    forms=[(0, 0, 0), (1, 0, 2), (2, 1, 0), (1, 1, 2), (0, 0, 2), (0, 1, 1)],
    rank=MULTI_AXIS,
)
class SizeOfAnotherAxis(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        other = self.variant[axis.number] if axis.number < len(self.variant) else axis.number
        return super().position(coordinate, self.axes[min(other, len(self.axes) - 1)])


@faults.add(
    "truncation_for_floor",
    KIND,
    "A negative position is truncated towards zero where it should be rounded down.",
    "Take floor(position) before the cast to an integer.",
    forms=["taps only", "taps and fraction"],
    mode=SMOOTH,
)
class TruncationForFloor(Faulty):
    def bring_near(self, position: Array, axis: Axis) -> Array:
        # Moving a position by whole periods could change its sign, on which this fault turns.
        return np.where(abs(position) < 1 << 24, position.astype(np.float64), super().bring_near(position, axis))

    def taps(self, position: Array) -> Taps:
        indices, weights = super().taps(position)
        moved = (np.trunc(position) - np.floor(position)).astype(np.int64)
        if self.variant == "taps and fraction":
            weights = self.weights(position - np.trunc(position))
        return Taps([index + moved for index in indices], weights)


@faults.add(
    "weights_swapped",
    KIND,
    "Each tap gets the weight that is meant for the tap opposite.",
    "With t = position - floor(position), the lower pixel weighs 1 - t and the upper one t.",
    forms=[None, 0, 1],
    mode=SMOOTH,
)
class WeightsSwapped(Faulty):
    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        return Taps(offsets, weights[::-1] if self.variant in (None, axis.number) else weights)
