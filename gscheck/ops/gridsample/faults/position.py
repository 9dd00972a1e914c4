"""Faults in which a coordinate becomes the wrong position."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.gridsample.faults.base import GridCondition, GridFaulty, KeepsSign
from gscheck.ops.sampling.faults.registry import INTERPOLATING, MULTI_AXIS, Condition, FaultRegistry
from gscheck.ops.sampling.faults.taps import Truncates
from gscheck.ops.sampling.taps import Axis, Taps

faults = FaultRegistry()
KIND = "position"


@faults.add(
    "half_pixel_shift",
    KIND,
    "Every position is off by half a pixel.",
    "Pixel centres lie on whole numbers: with align_corners 0, g = -1 is position -0.5.",
    variants=[0.5, -0.5],
)
class HalfPixelShift(GridFaulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return np.asarray(super().position(coordinate, axis) + self.variant)


@faults.add(
    "aligned_scale_too_large",
    KIND,
    "With align_corners 1, the grid is scaled by the axis's size and not by its size less one.",
    "Multiply (g + 1) / 2 by size - 1.",
    when=GridCondition(aligned=True),
)
class AlignedScaleTooLarge(GridFaulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return super().position(coordinate, axis._replace(size=axis.size + 1))


@faults.add(
    "axes_swapped",
    KIND,
    "The grid's coordinates are applied to the wrong axes.",
    "The grid lists the innermost axis first: x, then y, then z.",
    variants=["reversed", (0, 1), (1, 2)],
    when=Condition(ranks=MULTI_AXIS),
)
class AxesSwapped(GridFaulty):
    """Either all axes are reversed, or the variant holds the numbers of the two that are swapped."""

    def all_taps(self, points: Array) -> list[Taps]:
        columns = list(range(len(self.axes)))
        if self.variant == "reversed":
            columns.reverse()
        elif max(self.variant) < len(columns):
            first, second = self.variant
            columns[first], columns[second] = second, first
        return [self.padded_taps(self.coordinates[points, columns[axis.number]], axis) for axis in self.axes]


@faults.add(
    "size_of_another_axis",
    KIND,
    "A coordinate is scaled by the size of another axis.",
    "Scale x by the width, y by the height and z by the depth.",
    variants=[(0, 0, 0), (1, 0, 2), (2, 1, 0), (1, 1, 2), (0, 0, 2), (0, 1, 1), (1, 2, 0), (2, 0, 1)],
    when=Condition(ranks=MULTI_AXIS),
)
class SizeOfAnotherAxis(GridFaulty):
    """The variant gives, for each of x, y and z, the number of the axis whose size it takes."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        other = self.variant[axis.number] if axis.number < len(self.variant) else axis.number
        return super().position(coordinate, self.axes[other % len(self.axes)])


@faults.add(
    "truncation_for_floor",
    KIND,
    "A negative position is truncated towards zero where it should be rounded down.",
    "Take floor(position) before the cast to an integer.",
    variants=["taps only", "taps and fraction"],
    when=Condition(modes=INTERPOLATING),
)
class TruncationForFloor(Truncates, KeepsSign):
    pass


@faults.add(
    "weights_swapped",
    KIND,
    "Each tap gets the weight that is meant for the tap opposite.",
    "With t = position - floor(position), the lower pixel weighs 1 - t and the upper one t.",
    variants=["every axis", 0, 1],
    when=Condition(modes=INTERPOLATING),
)
class WeightsSwapped(GridFaulty):
    """The weights are swapped on every axis, or on the one whose number is the variant."""

    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        if self.variant in ("every axis", axis.number):
            weights = weights[::-1]
        return Taps(offsets, weights)
