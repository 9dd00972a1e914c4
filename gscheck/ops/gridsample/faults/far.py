"""Faults in which a finite coordinate far outside the image overflows something."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.gridsample.faults.base import GridCondition, GridFaulty
from gscheck.ops.sampling.faults.base import CorrectExceptGarbage
from gscheck.ops.sampling.faults.registry import INTERPOLATING, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import Axis, Taps, span

faults = FaultRegistry()
KIND = "far coordinates"
#: The types that can hold a far coordinate. float16 ends at 65504, which overflows nothing.
WIDE = ("bfloat16", "float32", "float64")
_CLAMP = "Clamp the position to a few pixels outside the image while it is still a float."


@faults.add(
    "far_weights_lost",
    KIND,
    "Far outside, floor(p) + 1 is no longer exact, so the two linear weights no longer sum to 1.",
    "Take the weights as t and 1 - t, or clamp the position first.",
    variants=["from integers", "in floats"],
    when=GridCondition(modes=["linear"], paddings=["border", "reflection"], dtypes=WIDE),
)
class FarWeightsLost(GridFaulty):
    """The variant says where the kernel adds 1 to the floor."""

    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        position = np.nan_to_num(self.position(coordinate, axis))
        low = np.floor(position)
        high = low + 1
        if self.variant == "from integers":
            fits = abs(low) < 2**62  # What becomes of larger positions is another fault.
            position = np.where(fits, position, 0)
            low = np.where(fits, low, 0)
            high = (low.astype(np.int64) + 1).astype(low.dtype)
        return Taps(super().padded_taps(coordinate, axis).indices, [high - position, position - low])


@faults.add(
    "far_replaced_by_edge",
    KIND,
    "A position too large for an integer is replaced by the image's first edge, whichever side it is on.",
    _CLAMP,
    variants=combinations([2.0**62, 2.0**31], ["edge", "pixel"]),
    when=GridCondition(paddings=["zeros", "border"], dtypes=WIDE),
)
class FarReplacedByEdge(GridFaulty):
    """The variant is the largest position that is kept, and whether others become the first edge or pixel."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        limit, target = self.variant
        position = super().position(coordinate, axis)
        replacement = -0.5 if target == "edge" and not self.align_corners else 0
        return np.where(abs(position) <= limit, position, replacement)


@faults.add(
    "far_cast_overflows",
    KIND,
    "A far position overflows the cast to an integer, and lands inside the image or on its other side.",
    _CLAMP,
    variants=["wraps at 32 bits", 32, 64],
    when=GridCondition(paddings=["zeros", "border"], dtypes=WIDE),
)
class FarCastOverflows(GridFaulty):
    """The cast either wraps, or gives the lowest integer of the variant's number of bits, as x86 does."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        position = super().position(coordinate, axis).astype(np.float64)
        if self.variant == "wraps at 32 bits":
            low_bits = np.fmod(position, 2.0**32)
            wrapped = (low_bits + 2**31) % 2**32 - 2**31
            return np.where(abs(position) < 2**31, position, wrapped)
        limit = 2.0 ** (self.variant - 1)
        return np.where(abs(position) < limit, position, -limit)


@faults.add(
    "fold_count_overflows",
    KIND,
    "Far outside, the number of reflections overflows a 32-bit integer, and the fold misses the image.",
    "Reduce the position with fmod by the period before any cast.",
    when=GridCondition(paddings=["reflection"], dtypes=WIDE),
)
class FoldCountOverflows(CorrectExceptGarbage, GridFaulty):
    def garbage(self, points: Array) -> Array:
        overflows = np.zeros(len(points), bool)
        for axis in self.axes:
            coordinate = self.coordinates[points, axis.number]
            limit = 2**30 * self.period(axis)  # A period holds two reflections.
            overflows |= np.isfinite(coordinate) & (abs(self.position(coordinate, axis)) >= limit)
        return overflows[:, None]


@faults.add(
    "position_overflows",
    KIND,
    "For a coordinate near the type's limit, the position overflows to infinity and the weights become NaN.",
    "Clamp the coordinate before un-normalising it.",
    variants=["(g + 1) * size / 2", "(g + 1) / 2 * size"],
    when=Condition(modes=INTERPOLATING, dtypes=["bfloat16", "float32"]),
)
class PositionOverflows(GridFaulty):
    def sample(self, points: Array) -> Array:
        g = self.coordinates[points].astype(self.position_type)
        scales = np.array([span(axis.size, self.align_corners) for axis in self.axes], g.dtype)
        scaled = g * scales if self.variant == "(g + 1) * size / 2" else g / 2 * scales
        values = super().sample(points)
        overflows = (np.isinf(scaled) & np.isfinite(g)).any(axis=1)
        values[overflows] = self.cast(np.array([np.nan]))
        return values
