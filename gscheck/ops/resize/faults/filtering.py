"""Faults in which a position gets the wrong taps or weights."""

import math

import numpy as np

from gscheck.core.dtypes import FLOATS, Array
from gscheck.ops.resize.faults.base import BY_SCALE, CENTRED, ResizeFaulty, under
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.sampling.faults.registry import INTERPOLATING, MULTI_AXIS, Condition, FaultRegistry
from gscheck.ops.sampling.faults.taps import Truncates
from gscheck.ops.sampling.taps import NOWHERE, Axis, Taps

faults = FaultRegistry()
NEAREST = "nearest"
EDGES = "edges"
WEIGHTS = "weights"
ANTIALIASING = "antialiasing"


@faults.add(
    "ties_to_even",
    NEAREST,
    "A position halfway between two pixels goes to the even one.",
    "Do not use round or rint. Take ceil(position - 0.5) or floor(position + 0.5), as nearest_mode says.",
    when=under(nearest_mode=["round_prefer_floor", "round_prefer_ceil"]),
)
class TiesToEven(ResizeFaulty):
    def nearest_index(self, position: Array) -> Array:
        return np.rint(position)


@faults.add(
    "ceil_is_floor_plus_one",
    NEAREST,
    "Under ceil, a position exactly on a pixel goes to the next one.",
    "Take ceil(position), and not floor(position) + 1.",
    when=under(nearest_mode=["ceil"]),
    per_path=False,
)
class CeilIsFloorPlusOne(ResizeFaulty):
    def axis_taps(self, position: Array, axis: Axis) -> Taps:
        if self.scaling(axis).is_identity:
            return super().axis_taps(position, axis)
        return super().axis_taps(np.floor(position) + 1, axis)


@faults.add(
    "cubic_position_clamped",
    EDGES,
    "Cubic moves a position outside the image to the edge before it takes its taps.",
    "Clamp each tap's index, and not the position.",
    variants=["at both ends", "at 0"],
    when=under(BY_SCALE, modes=["cubic"]),
)
class CubicPositionClamped(ResizeFaulty):
    def bring_near(self, position: Array, axis: Axis) -> Array:
        highest = axis.size - 1 if self.variant == "at both ends" else None
        return super().bring_near(position, axis).clip(0, highest)


@faults.add(
    "truncation_for_floor",
    EDGES,
    "A negative position is truncated towards zero where it should be rounded down.",
    "Take floor(position) before the cast to an integer.",
    variants=["taps and fraction", "taps only"],
    when=under(CENTRED, modes=INTERPOLATING),
)
class TruncationForFloor(Truncates, ResizeFaulty):
    pass


@faults.add(
    "outside_taps_zero",
    EDGES,
    "A tap outside the image adds nothing, and the other weights are not normalised, so the edges are dark.",
    "Let such a tap read the nearer edge. Under exclude_outside, divide by the sum of the weights that remain.",
    per_path=False,
)
class OutsideTapsZero(ResizeFaulty):
    def without_outside(self, taps: Taps, axis: Axis) -> Taps:
        return taps

    def pad(self, index: Array, axis: Axis) -> Array:
        return np.where((index >= 0) & (index < axis.size), index * axis.stride, NOWHERE)


@faults.add(
    "outside_taps_misplaced",
    EDGES,
    "A tap outside the image reads a pixel from further inside, or from the other side.",
    "Clamp each tap's index to the range from 0 to size - 1.",
    variants=["reflected", "mirrored at the edge", "wrapped"],
    per_path=False,
)
class OutsideTapsMisplaced(ResizeFaulty):
    def pad(self, index: Array, axis: Axis) -> Array:
        if self.variant == "wrapped":
            return super().pad(index % axis.size, axis)
        edge = 0 if self.variant == "reflected" else 1
        last = axis.size - 1
        index = np.where(index < 0, -index - edge, np.where(index > last, 2 * last - index + edge, index))
        return super().pad(index, axis)


@faults.add(
    "weights_swapped",
    WEIGHTS,
    "Each tap gets the weight that is meant for the tap opposite.",
    "With t = position - floor(position), the lower pixel weighs 1 - t and the upper one t.",
    variants=["every axis", 0, 1],
    when=under(modes=INTERPOLATING),
)
class WeightsSwapped(ResizeFaulty):
    """The weights are swapped on every resized axis, or on the one whose number is the variant."""

    def axis_taps(self, position: Array, axis: Axis) -> Taps:
        indices, weights = super().axis_taps(position, axis)
        if self.variant in ("every axis", axis.number) and not self.scaling(axis).is_identity:
            weights = weights[::-1]
        return Taps(indices, weights)


@faults.add(
    "wide_filter_not_normalised",
    ANTIALIASING,
    "The widened filter's weights are multiplied by the scale, and so do not quite sum to 1.",
    "Divide the weights by their sum.",
    when=under(antialias=[1], exclude_outside=[0]),
)
class WideFilterNotNormalised(ResizeFaulty):
    def stretched_taps(self, position: Array, stretch: float) -> Taps:
        indices, _ = super().stretched_taps(position, stretch)
        return Taps(indices, [self.filter.weight(abs(index - position) / stretch) / stretch for index in indices])


@faults.add(
    "wide_filter_cut_off",
    ANTIALIASING,
    "The widened filter has too few taps, so its ends are cut off.",
    "Read every pixel within support / scale of the position, where the support is 1 for linear and 2 for cubic.",
    variants=["rounded down", "not widened", 4, 8, 16],
    when=under(antialias=[1]),
)
class WideFilterCutOff(ResizeFaulty):
    """The variant says how the number of taps on each side is found, or is a limit on it."""

    def stretched_taps(self, position: Array, stretch: float) -> Taps:
        indices, weights = super().stretched_taps(position, stretch)
        limits = {"rounded down": math.floor(self.filter.support * stretch), "not widened": self.filter.support}
        reach = len(indices) // 2
        lost = max(reach - limits.get(self.variant, self.variant), 0)
        kept = slice(lost, len(indices) - lost)
        return Taps(indices[kept], self.normalised(np.array(weights[kept])))


@faults.add(
    "filter_narrowed_when_enlarging",
    ANTIALIASING,
    "Under antialias, the filter is scaled on an axis that grows too.",
    "Stretch the filter by max(1, 1 / scale).",
    when=under(antialias=[1]),
)
class FilterNarrowedWhenEnlarging(ResizeFaulty):
    def stretch(self, axis: Axis) -> float:
        return float(1 / self.scaling(axis).scale)


@faults.add(
    "one_filter_width",
    ANTIALIASING,
    "Every axis gets the filter width of one of them.",
    "Stretch the filter along each axis by that axis's own scale.",
    variants=["the widest", "the innermost"],
    when=under(antialias=[1], ranks=MULTI_AXIS),
)
class OneFilterWidth(ResizeFaulty):
    def stretch(self, axis: Axis) -> float:
        if self.scaling(axis).is_identity:
            return 1.0
        stretches = [Resizer.stretch(self, other) for other in self.axes]
        return max(stretches) if self.variant == "the widest" else stretches[0]


@faults.add(
    "spare_tap_leaks",
    WEIGHTS,
    "A window has a spare tap of weight 0, through which a NaN or an infinite pixel spoils the result.",
    "Skip the taps that lie beyond the filter's reach. Zero times NaN or an infinity is NaN.",
    variants=[(0, 1), (1, 0), (1, 1), (0, 2)],
    per_path=False,
    when=Condition(modes=INTERPOLATING, dtypes=FLOATS),
)
class SpareTapLeaks(ResizeFaulty):
    """The variant is the number of spare taps before the window, and the number after it."""

    skips_weightless_taps = False

    def axis_taps(self, position: Array, axis: Axis) -> Taps:
        indices, weights = super().axis_taps(position, axis)
        before, after = (0, 0) if self.scaling(axis).is_identity else self.variant
        spare = [indices[0] + step for step in range(-before, 0)] + [indices[-1] + 1 + step for step in range(after)]
        return Taps([*indices, *spare], [*weights, *(np.zeros_like(position) for _ in spare)])
