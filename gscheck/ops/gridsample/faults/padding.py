"""Taps at or beyond the edge of the image are mishandled."""

import math

import numpy as np

from gscheck.model.dtypes import FLOATS, Array
from gscheck.ops.gridsample.faults.base import SMOOTH, FaultRegistry, Faulty, Unwritten
from gscheck.ops.gridsample.reference import NOWHERE, Axis, Sampler, Taps

faults = FaultRegistry()


@faults.add(
    "whole_sample_masked",
    "zeros",
    "A point that lies partly outside gives 0, where it should fade towards 0.",
    "Test each tap against the image, not the point as a whole.",
    forms=["any tap outside", "position outside", "coordinate outside"],
    mode=SMOOTH,
    padding="zeros",
)
class WholeSampleMasked(Faulty):
    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        position = self.position(coordinate, axis)
        masked = {
            "any tap outside": np.max(offsets, axis=0) >= NOWHERE,
            "position outside": (position < 0) | (position > axis.size - 1),
            "coordinate outside": abs(coordinate) > 1,
        }[self.variant]
        return Taps([np.where(masked, NOWHERE, offset) for offset in offsets], weights)


@faults.add(
    "weights_renormalised",
    "zeros",
    "The weights of the taps inside the image are scaled to sum to 1.",
    "A tap outside counts as a pixel of value 0, and keeps its weight.",
    mode=SMOOTH,
    padding="zeros",
)
class WeightsRenormalised(Faulty):
    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        offsets, weights = super().padded_taps(coordinate, axis)
        inside = np.sum(np.where(np.array(offsets) < NOWHERE, weights, 0), axis=0)
        return Taps(offsets, [weight / np.where(inside == 0, 1, inside) for weight in weights])


@faults.add(
    "stand_in_times_zero",
    "zeros",
    "A tap outside reads a stand-in pixel and multiplies it by zero, which gives NaN if that pixel is Inf or NaN.",
    "Select 0 for the tap, or skip it; do not multiply by a mask.",
    forms=["the nearest edge pixel", "the first pixel", "index 0 on that axis"],
    padding="zeros",
    type=FLOATS,
)
class StandInTimesZero(Faulty):
    def sample(self, points: Array) -> Array:
        values = super().sample(points)
        if self.finite:
            return values
        offsets, outside = np.zeros((1, len(points)), np.int64), np.zeros((1, len(points)), bool)
        for axis in self.axes:
            position = self.bring_near(self.position(self.coordinates[points, axis.number], axis), axis)
            index = np.array(self.taps(position).indices)
            off = (index < 0) | (index >= axis.size)
            index = (
                index.clip(0, axis.size - 1) if self.variant == "the nearest edge pixel" else np.where(off, 0, index)
            )
            offsets = (offsets[:, None] + index * axis.stride).reshape(-1, len(points))
            outside = (outside[:, None] | off).reshape(-1, len(points))
        if self.variant == "the first pixel":
            offsets = np.zeros_like(offsets)
        spoilt = ~np.isfinite(self.pixels[self.image_start(points) + offsets]) & outside[..., None]
        values[spoilt.any(axis=0)] = math.nan
        return values


@faults.add(
    "last_pixel_excluded",
    "edges",
    "The last pixel of an axis is treated as outside the image.",
    "An index is inside if 0 <= index < size, and the largest is size - 1.",
    padding=("zeros", "border"),
)
class LastPixelExcluded(Faulty):
    def pad(self, index: Array, axis: Axis) -> Array:
        return super().pad(index, axis._replace(size=max(axis.size - 1, self.padding_mode != "zeros")))


@faults.add(
    "one_past_the_end",
    "edges",
    "An index equal to the size counts as inside, and reads the start of the next row or channel.",
    "An index is inside if 0 <= index < size, and the largest is size - 1.",
    padding=("zeros", "border"),
)
class OnePastTheEnd(Faulty):
    def pad(self, index: Array, axis: Axis) -> Array:
        return super().pad(index, axis._replace(size=axis.size + 1))

    def _offsets(self, points: Array) -> Array:
        """The furthest pixel inside that each point reads."""
        rows = (np.array(offsets) for offsets, _ in self.all_taps(points))
        return np.asarray(sum(np.where(row < NOWHERE, row, -NOWHERE).max(axis=0) for row in rows))

    def garbage(self, points: Array) -> Array:
        return self._offsets(points)[:, None] >= self.plane


@faults.add(
    "one_fold_only",
    "reflection",
    "Reflection mirrors once, so it is wrong more than one image's width outside.",
    "Reduce the index modulo the period, twice the size, before mirroring it.",
    forms=["either side", "low side, then high"],
    padding="reflection",
)
class OneFoldOnly(Faulty):
    def bring_near(self, position: Array, axis: Axis) -> Array:
        return np.nan_to_num(position.astype(np.float64)).clip(-(1 << 30), 1 << 30)

    def pad(self, index: Array, axis: Axis) -> Array:
        edge = 1 - self.align_corners
        low = np.where(index < 0, -index - edge, index)
        high = (index if self.variant == "either side" else low) >= axis.size
        return np.asarray(np.where(high, self.period(axis) - edge - low, low).clip(0, axis.size - 1) * axis.stride)


@faults.add(
    "other_mirror",
    "reflection",
    "Reflection uses the mirror of the other alignment.",
    "Mirror about the end pixels' centres with align_corners 1, and about their outer edges with 0.",
    padding="reflection",
)
class OtherMirror(Faulty):
    def misread(self) -> None:
        self.other = Sampler(self.x, self.grid, self.mode, self.padding_mode, 1 - self.align_corners)

    def period(self, axis: Axis) -> int:
        return self.other.period(axis)

    def pad(self, index: Array, axis: Axis) -> Array:
        return self.other.pad(index, axis)


@faults.add(
    "reflection_wraps",
    "reflection",
    "Reflection repeats the image without mirroring it.",
    "Run every second copy of the image backwards.",
    padding="reflection",
)
class ReflectionWraps(Faulty):
    def period(self, axis: Axis) -> int:
        return 2 * axis.size

    def pad(self, index: Array, axis: Axis) -> Array:
        return np.asarray(index % axis.size * axis.stride)


@faults.add(
    "zero_length_fold",
    "reflection",
    "On an aligned axis of size 1, reflection divides by a fold interval of length zero.",
    "Return index 0 at once where the size is 1.",
    padding="reflection",
    alignment="aligned",
)
class ZeroLengthFold(Unwritten):
    def garbage(self, points: Array) -> bool:
        return any(axis.size == 1 for axis in self.axes)
