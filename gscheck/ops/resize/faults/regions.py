"""Faults in the region of interest of tf_crop_and_resize, and in what lies outside the image."""

from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.faults.base import ResizeFaulty, under
from gscheck.ops.resize.scaling import Scaling
from gscheck.ops.resize.transformations import Line
from gscheck.ops.sampling.faults.registry import MULTI_AXIS, FaultRegistry
from gscheck.ops.sampling.taps import Axis

faults = FaultRegistry()
KIND = "roi"
CROPPING = under([CROP])


@faults.add(
    "roi_ignored",
    KIND,
    "The whole image is resized, whatever roi says.",
    "Read the starts from the first half of roi and the ends from the second.",
    when=CROPPING,
)
class RoiIgnored(ResizeFaulty):
    def scaling(self, axis: Axis) -> Scaling:
        return super().scaling(axis)._replace(start=Fraction(0), end=Fraction(1))


@faults.add(
    "roi_of_another_axis",
    KIND,
    "The two innermost axes get each other's roi.",
    "roi lists the axes in the order of the attribute axes, or else outermost first.",
    when=under([CROP], ranks=MULTI_AXIS),
)
class RoiOfAnotherAxis(ResizeFaulty):
    def scaling(self, axis: Axis) -> Scaling:
        scaling = super().scaling(axis)
        if axis.number > 1 or len(self.axes) < 2:
            return scaling
        other = self.scalings[1 - axis.number]
        return scaling._replace(start=other.start, end=other.end)


@faults.add(
    "roi_scaled_by_size",
    KIND,
    "roi is multiplied by the axis's size, and not by its size less one.",
    "A roi of 1 is the centre of the last pixel.",
    when=CROPPING,
)
class RoiScaledBySize(ResizeFaulty):
    def line(self, axis: Axis) -> Line:
        line = super().line(axis)
        if axis.size == 1 or self.scaling(axis).is_identity:
            return line
        factor = Fraction(axis.size, axis.size - 1)
        return Line(line.lead, line.step * factor, line.base * factor)


@faults.add(
    "single_pixel_at_roi_start",
    KIND,
    "An output of one pixel samples the start of the region.",
    "It samples the middle of the region.",
    when=CROPPING,
)
class SinglePixelAtRoiStart(ResizeFaulty):
    def line(self, axis: Axis) -> Line:
        line, scaling = super().line(axis), self.scaling(axis)
        return line._replace(base=scaling.start * (axis.size - 1)) if scaling.output_size == 1 else line


@faults.add(
    "extrapolation_missing",
    KIND,
    "Some points outside the image take its edge in place of extrapolation_value.",
    "Extrapolate wherever the position is below 0 or above size - 1, on any axis.",
    variants=["everywhere", "within half a pixel", "past the end", "except on the innermost axis"],
    when=CROPPING,
)
class ExtrapolationMissing(ResizeFaulty):
    """The variant says where the kernel fails to extrapolate."""

    def is_outside(self, position: Array, axis: Axis) -> Array:
        if self.variant == "within half a pixel":
            return (position < -0.5) | (position > axis.size - 0.5)
        if self.variant == "past the end":
            return position < 0
        if self.variant == "except on the innermost axis" and axis.number == 0:
            return super().is_outside(position, axis)
        return np.zeros(position.shape, bool)


@faults.add(
    "last_pixel_extrapolated",
    KIND,
    "A position exactly on the last pixel counts as outside the image.",
    "Extrapolate only where the position is above size - 1.",
    when=CROPPING,
)
class LastPixelExtrapolated(ResizeFaulty):
    def is_outside(self, position: Array, axis: Axis) -> Array:
        is_on_last = (position == axis.size - 1) & (not self.scaling(axis).is_identity)
        return np.asarray(super().is_outside(position, axis) | is_on_last)
