"""Finite coordinates far outside the image overflow something."""

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.ops.gridsample.faults.base import SMOOTH, FaultRegistry, Faulty, Unwritten, each
from gscheck.ops.gridsample.reference import Axis, Taps

faults = FaultRegistry()
KIND = "far coordinates"
#: float16 ends at 65504, which overflows nothing.
WIDE = ("bfloat16", "float32", "float64")
_CLAMP = "Clamp the position to a few pixels outside the image while it is still a float."


@faults.add(
    "far_weights_lost",
    KIND,
    "Far outside, floor(p) + 1 is no longer exact, so the two linear weights no longer sum to 1.",
    "Take the weights as t and 1 - t, or clamp the position first.",
    forms=["from integers", "in floats"],
    mode="linear",
    padding=("border", "reflection"),
    type=WIDE,
)
class FarWeightsLost(Faulty):
    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        position = np.nan_to_num(self.position(coordinate, axis))
        low = np.floor(position)
        high = low + 1
        if self.variant == "from integers":
            fits = abs(low) < 2**62  # what becomes of the others is another fault
            position, low = np.where(fits, position, 0), np.where(fits, low, 0)
            high = (low.astype(np.int64) + 1).astype(low.dtype)
        return Taps(super().padded_taps(coordinate, axis).indices, [high - position, position - low])


@faults.add(
    "far_replaced_by_edge",
    KIND,
    "A position too large for an integer is replaced by the image's first edge, whichever side it is on.",
    _CLAMP,
    forms=each([2.0**62, 2.0**31], ["edge", "pixel"]),
    padding=("zeros", "border"),
    type=WIDE,
)
class FarReplacedByEdge(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        limit, target = self.variant
        position = super().position(coordinate, axis)
        return np.where(abs(position) <= limit, position, -0.5 if target == "edge" and not self.align_corners else 0)


@faults.add(
    "far_cast_overflows",
    KIND,
    "A far position overflows the cast to an integer, and lands inside the image or on its other side.",
    _CLAMP,
    forms=["wraps at 32 bits", 32, 64],
    padding=("zeros", "border"),
    type=WIDE,
)
class FarCastOverflows(Faulty):
    def position(self, coordinate: Array, axis: Axis) -> Array:
        position = super().position(coordinate, axis).astype(np.float64)
        if self.variant == "wraps at 32 bits":
            low_bits = np.fmod(position, 2.0**32)
            return np.where(abs(position) < 2**31, position, (low_bits + 2**31) % 2**32 - 2**31)
        limit = 2.0 ** (self.variant - 1)
        return np.where(abs(position) < limit, position, -limit)  # what x86 gives


@faults.add(
    "fold_count_overflows",
    KIND,
    "Far outside, the number of reflections overflows a 32-bit integer, and the fold misses the image.",
    "Reduce the position with fmod by the period before any cast.",
    padding="reflection",
    type=WIDE,
)
class FoldCountOverflows(Unwritten):
    def _overflows(self, coordinate: Array, axis: Axis) -> Array:
        return np.asarray(np.isfinite(coordinate) & (abs(self.position(coordinate, axis)) >= 2**30 * self.period(axis)))

    def garbage(self, points: Array) -> Array:
        return np.asarray(np.any([self._overflows(self.coordinates[points, a.number], a) for a in self.axes], axis=0))[
            :, None
        ]


@faults.add(
    "position_overflows",
    KIND,
    "For a coordinate near the type's limit, the position overflows to infinity and the weights become NaN.",
    "Clamp the coordinate before un-normalising it.",
    forms=["(g + 1) * size / 2", "(g + 1) / 2 * size"],
    mode=SMOOTH,
    type=("bfloat16", "float32"),
)
class PositionOverflows(Faulty):
    def sample(self, points: Array) -> Array:
        g = self.coordinates[points].astype(self.position_type)
        scales = np.array([axis.size - self.align_corners for axis in self.axes], g.dtype)
        scaled = g * scales if self.variant == "(g + 1) * size / 2" else g / 2 * scales
        values = super().sample(points)
        values[(np.isinf(scaled) & np.isfinite(g)).any(axis=1)] = self.cast(np.array([np.nan]))
        return values
