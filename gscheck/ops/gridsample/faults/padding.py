"""Faults in the handling of taps at or beyond the edge of the image."""

import math
from functools import cached_property

import numpy as np

from gscheck.core.dtypes import FLOATS, Array
from gscheck.core.node import Attrs
from gscheck.ops.gridsample.faults.base import GridCondition, GridFaulty
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.sampling.faults.base import CorrectExceptGarbage
from gscheck.ops.sampling.faults.registry import INTERPOLATING, FaultRegistry
from gscheck.ops.sampling.taps import NOWHERE, Axis, Taps, combine_axes

faults = FaultRegistry()


@faults.add(
    "whole_sample_masked",
    "zeros",
    "A point that lies partly outside gives 0, where it should fade towards 0.",
    "Test each tap against the image, not the point as a whole.",
    variants=["any tap outside", "position outside", "coordinate outside"],
    when=GridCondition(modes=INTERPOLATING, paddings=["zeros"]),
)
class WholeSampleMasked(GridFaulty):
    """The variant is the test by which the kernel takes a point to be outside."""

    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        if self.variant == "any tap outside":
            masked = np.max(offsets, axis=0) >= NOWHERE
        elif self.variant == "position outside":
            position = self.position(coordinate, axis)
            masked = (position < 0) | (position > axis.size - 1)
        else:
            masked = abs(coordinate) > 1
        return Taps([np.where(masked, NOWHERE, offset) for offset in offsets], weights)


@faults.add(
    "weights_renormalised",
    "zeros",
    "The weights of the taps inside the image are scaled to sum to 1.",
    "A tap outside counts as a pixel of value 0, and keeps its weight.",
    when=GridCondition(modes=INTERPOLATING, paddings=["zeros"]),
)
class WeightsRenormalised(GridFaulty):
    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        inside = np.sum(np.where(np.array(offsets) < NOWHERE, weights, 0), axis=0)
        return Taps(offsets, [weight / np.where(inside == 0, 1, inside) for weight in weights])


@faults.add(
    "stand_in_times_zero",
    "zeros",
    "A tap outside reads a stand-in pixel and multiplies it by zero, which gives NaN if that pixel is Inf or NaN.",
    "Select 0 for the tap, or skip it; do not multiply by a mask.",
    variants=["the nearest edge pixel", "the first pixel", "index 0 on that axis"],
    when=GridCondition(paddings=["zeros"], dtypes=FLOATS),
)
class StandInTimesZero(GridFaulty):
    """The variant is the pixel that a tap outside reads."""

    def sample(self, points: Array) -> Array:
        values = super().sample(points)
        if self.table.finite:
            return values
        offsets, outside = self._stand_ins(points)
        pixels = self.read((self.image_start(points) + offsets).ravel()).reshape(*offsets.shape, self.channels)
        gives_nan = ~np.isfinite(pixels) & outside[..., None]
        values[gives_nan.any(axis=0)] = math.nan
        return values

    def _stand_ins(self, points: Array) -> tuple[Array, Array]:
        """For every combination of the axes' taps, the offset that the kernel reads, and whether it is outside."""
        axis_offsets, axis_outside = [], []
        for axis in self.axes:
            position = self.near_position(self.coordinates[points, axis.number], axis)
            index = np.array(self.taps(position).indices)
            outside = (index < 0) | (index >= axis.size)
            if self.variant == "the nearest edge pixel":
                index = index.clip(0, axis.size - 1)
            elif self.variant == "the first pixel":
                index = np.zeros_like(index)
            else:
                index = np.where(outside, 0, index)
            axis_offsets.append(index * axis.stride)
            axis_outside.append(outside)
        return combine_axes(axis_offsets), combine_axes(axis_outside, np.logical_or)


@faults.add(
    "last_pixel_excluded",
    "edges",
    "The last pixel of an axis is treated as outside the image.",
    "An index is inside if 0 <= index < size, and the largest is size - 1.",
    when=GridCondition(paddings=["zeros", "border"]),
)
class LastPixelExcluded(GridFaulty):
    def pad(self, index: Array, axis: Axis) -> Array:
        smallest_size = 0 if self.padding_mode == "zeros" else 1  # Clamping needs a pixel to clamp to.
        return super().pad(index, axis._replace(size=max(axis.size - 1, smallest_size)))


@faults.add(
    "one_past_the_end",
    "edges",
    "An index equal to the size counts as inside, and reads the start of the next row or channel.",
    "An index is inside if 0 <= index < size, and the largest is size - 1.",
    when=GridCondition(paddings=["zeros", "border"]),
)
class OnePastTheEnd(GridFaulty):
    def pad(self, index: Array, axis: Axis) -> Array:
        return super().pad(index, axis._replace(size=axis.size + 1))

    def garbage(self, points: Array) -> Array:
        """The points that read past the end of their image."""
        furthest_offset = np.zeros(len(points), np.int64)
        for taps in self.all_taps(points):
            offsets = np.array(taps.indices)
            furthest_offset += np.where(offsets < NOWHERE, offsets, -NOWHERE).max(axis=0)
        return furthest_offset[:, None] >= self.plane


@faults.add(
    "border_by_clamped_grid",
    "edges",
    "Border is imitated by clamping the grid to [-1, 1] and padding with zeros, so the edges fade towards 0.",
    "Clamp each tap's index to the image. Without align_corners, -1 and 1 lie half a pixel outside it.",
    when=GridCondition(paddings=["border"], modes=INTERPOLATING, aligned=False),
)
class BorderByClampedGrid(GridFaulty):
    @staticmethod
    def wrong_attributes(variant: None, stated: Attrs) -> Attrs:
        return {"padding_mode": "zeros"}

    def position(self, coordinate: Array, axis: Axis) -> Array:
        return super().position(coordinate.clip(-1, 1), axis)


@faults.add(
    "grid_clamped",
    "edges",
    "The grid is clamped to [-1, 1] before it is used, so no point lies outside the image.",
    "Leave the coordinates as they are, and apply the padding to each tap.",
    when=GridCondition(paddings=["zeros", "reflection"]),
)
class GridClamped(GridFaulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        return super().position(coordinate.clip(-1, 1), axis)


@faults.add(
    "one_fold_only",
    "reflection",
    "Reflection mirrors once, so it is wrong more than one image's width outside.",
    "Reduce the index modulo the period, twice the size, before mirroring it.",
    variants=["either side", "low side, then high"],
    when=GridCondition(paddings=["reflection"]),
)
class OneFoldOnly(GridFaulty):
    """The variant says whether an index that was mirrored at the low end can be mirrored at the high end too."""

    def bring_near(self, position: Array, axis: Axis) -> Array:
        limit = 1 << 30  # Far enough outside any image, and small enough for an integer.
        return np.nan_to_num(position.astype(np.float64)).clip(-limit, limit)

    def pad(self, index: Array, axis: Axis) -> Array:
        edge = 0 if self.align_corners else 1
        mirrored = np.where(index < 0, -index - edge, index)
        tested = index if self.variant == "either side" else mirrored
        mirrored = np.where(tested >= axis.size, self.period(axis) - edge - mirrored, mirrored)
        return np.asarray(mirrored.clip(0, axis.size - 1) * axis.stride)


@faults.add(
    "other_mirror",
    "reflection",
    "Reflection uses the mirror of the other alignment.",
    "Mirror about the end pixels' centres with align_corners 1, and about their outer edges with 0.",
    when=GridCondition(paddings=["reflection"]),
)
class OtherMirror(GridFaulty):
    @cached_property
    def _other_alignment(self) -> GridSampler:
        return GridSampler(self.x, self.grid, padding_mode=self.padding_mode, align_corners=1 - self.align_corners)

    def period(self, axis: Axis) -> int:
        return self._other_alignment.period(axis)

    def pad(self, index: Array, axis: Axis) -> Array:
        return self._other_alignment.pad(index, axis)


@faults.add(
    "reflection_wraps",
    "reflection",
    "Reflection repeats the image without mirroring it.",
    "Run every second copy of the image backwards.",
    when=GridCondition(paddings=["reflection"]),
)
class ReflectionWraps(GridFaulty):
    def period(self, axis: Axis) -> int:
        return 2 * axis.size

    def pad(self, index: Array, axis: Axis) -> Array:
        return np.asarray(index % axis.size * axis.stride)


@faults.add(
    "zero_length_fold",
    "reflection",
    "On an aligned axis of size 1, reflection divides by a fold interval of length zero.",
    "Return index 0 at once where the size is 1.",
    when=GridCondition(paddings=["reflection"], aligned=True),
)
class ZeroLengthFold(CorrectExceptGarbage, GridFaulty):
    def garbage(self, points: Array) -> bool:
        return any(axis.size == 1 for axis in self.axes)
