"""How far rounding can move the positions of a correct GridSample kernel.

sampling/rounding.md derives the formulas. The letters here are the same: g is a grid coordinate, S an axis's size and
p a position in pixels.
"""

import math

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import PRECISION, Array, name_of
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.filters import INNER_WEIGHT_ERROR, LINEAR_WEIGHT_ERROR, OUTER_WEIGHT_ERROR
from gscheck.ops.sampling.rounding import LOST_DRIFT, RoundingModel, WindowSums, fraction_error

#: Beyond this coordinate no tap lies inside any image, and the formula for the drift may overflow.
_NO_TAP_INSIDE_BEYOND = 8
#: A drift that reaches the pixels on both sides of a tie, and no others.
_ACROSS_A_TIE = 0.25
#: No drift is above this many times u(|g| + 1)S. The intermediates sum to at most 7(|g| + 1)S, and the reference's own
#: rounding at most doubles that.
_DRIFT_CEILING_FACTOR = 16
#: Where the rough limit on the drift is below this, a closer one would gain less time than it takes to compute.
_SLIGHT_DRIFT = 1e-3
#: No position is rounded more often than this: converting g and S, the formula's three steps, and folding's three.
_POSITION_ROUNDINGS = 8
#: `max_bound` has a short formula up to this drift, for pixels that are this many times too small to overflow.
_CEILING_DRIFT = 0.01
_CEILING_HEADROOM = 2**12
#: `window_sums` holds below this drift, at which no tap's shift is more than so many times the drift.
_WINDOW_SUMS_DRIFT = 0.25
_STEEPEST_SHIFT = 2


class GridRounding(RoundingModel):
    sampler: GridSampler

    def __init__(self, sampler: GridSampler) -> None:
        super().__init__(sampler)
        #: The limits of the type that holds positions. Its unit roundoff is the u of this module.
        self.position_precision = PRECISION[sampler.precision.positions]

    def drift(self, points: Array, axis: AxisMap) -> Array:
        """It is 0 where it changes no value."""
        sampler = self.sampler
        g = sampler.coordinates[points, axis.number].astype(np.float64)
        if axis.size == 1 and (sampler.align_corners or sampler.padding_mode != "zeros"):
            return np.zeros(len(g))  # Every position reads the same pixel.
        p = sampler.exact_position(points, axis)
        drift = self._intermediates(g, p, axis) * self.position_precision.unit
        if sampler.precision.has_narrow_positions:
            drift *= (1 + self.position_precision.unit) ** _POSITION_ROUNDINGS  # Each rounding enlarges the next.
        # The reference rounds its position too. In float64, p is no more exact than the reference's position.
        if sampler.precision.positions == "float64":
            drift *= 2
        else:
            drift += abs(sampler.position(points, axis) - p)
        matters = np.isfinite(g)
        # Under `border`, a kernel that rounds the size clamps to another pixel, however far outside the point is.
        clamps_inexactly = sampler.padding_mode == "border" and self.rounds_size(axis)
        if sampler.padding_mode != "reflection" and not clamps_inexactly:
            centre = (axis.size - 1) / 2
            matters &= abs(g) < _NO_TAP_INSIDE_BEYOND
            matters &= abs(p - centre) - drift < centre + axis.filter.support
        return np.where(matters, np.fmin(drift, np.inf), 0.0)  # A drift of NaN counts as infinite.

    def _intermediates(self, g: Array, p: Array, axis: AxisMap) -> Array:
        """The sum of the sizes, in pixels, of all that a kernel may round on the way to a position."""
        total: Array = (abs(g + 1) + np.maximum(abs(g + 1), abs(g))) * (axis.size / 2) + abs(p) + 1
        if PRECISION[name_of(self.sampler.grid.dtype)].unit < self.position_precision.unit:
            total += abs(g) * (axis.size / 2)  # The kernel may narrow the grid first.
        if self.rounds_size(axis):
            total += (abs(g) + 1) * (axis.size / 2)
        if self.sampler.padding_mode == "reflection":
            total += 2 * (abs(p) + axis.size)
        return total

    def rounds_size(self, axis: AxisMap) -> bool:
        """Whether the axis is so long that a narrow type for positions cannot hold every pixel's index."""
        return self.sampler.precision.has_narrow_positions and axis.size * self.position_precision.unit > 1

    def position_may_overflow(self, points: Array) -> Array:
        """Whether a finite coordinate, or a step from it to its position, may be too large for the positions' type.

        No step is above (|g| + 1) S, except that reflection's period is 2 S.
        """
        g = abs(self.sampler.coordinates[points].astype(np.float64))
        sizes = np.array([axis.size for axis in self.sampler.axes])
        limit = self.position_precision.largest / (1 + self.position_precision.unit) ** _POSITION_ROUNDINGS
        return np.asarray((np.isfinite(g) & (np.maximum(g + 1, 2) > limit / sizes)).any(axis=1))

    def has_no_place(self, points: Array) -> Array:
        may_overflow = self.sampler.precision.has_narrow_positions and self.position_may_overflow(points)
        return np.asarray(super().has_no_place(points) | may_overflow)

    @property
    def collapsed_axes(self) -> list[int]:
        """On an aligned axis of size 1, every coordinate has position 0.

        Yet a kernel may take one beyond ±1 as outside the image, which makes a difference under `zeros`.
        """
        return [
            axis.number for axis in self.sampler.axes if axis.size == 1 and axis.aligned and axis.padding == "zeros"
        ]

    def is_outside_collapsed_axis(self, points: Array) -> Array:
        return np.asarray((abs(self.sampler.coordinates[points][:, self.collapsed_axes]) > 1).any(axis=1))

    def extrapolation(self, points: Array) -> tuple[Array, Array]:
        return np.zeros(len(points), bool), self.is_outside_collapsed_axis(points)

    def max_bound(self, largest_pixel: float) -> float:
        if self.sampler.precision.is_narrow:
            return super().max_bound(largest_pixel)
        drift = self.largest_drift()
        if drift > _CEILING_DRIFT or largest_pixel > self.precision.largest / _CEILING_HEADROOM:
            return math.inf
        # With so small a drift, an axis's absolute weights sum to under 1.5, and their slopes to under 4.
        gain = math.pow(1.5, len(self.sampler.axes))
        underflow = 2 * self.roundings * self.precision.tiny
        return gain * largest_pixel * (8 * drift + 4 * self.relative_error) + underflow + gain * self._largest_flush

    def window_sums(self) -> list[WindowSums]:
        drift = self.largest_drift()
        taps = 2 * self.sampler.axes[0].filter.support + 1
        if self.sampler.mode == "cubic":
            errors = 4 * OUTER_WEIGHT_ERROR + INNER_WEIGHT_ERROR  # At worst, only the middle tap is an inner one.
        else:
            errors = taps * LINEAR_WEIGHT_ERROR
        errors += taps * fraction_error(self.sampler.precision)
        shifts = taps * _STEEPEST_SHIFT * drift if drift < _WINDOW_SUMS_DRIFT else math.inf
        return [WindowSums(shifts, errors * self.precision.unit)] * len(self.sampler.axes)

    def largest_drift(self) -> float:
        """A limit on the sum of the axes' drifts that holds for every point."""
        coordinates = self.sampler.coordinates

        def largest_in(block: slice) -> float:
            rough = self._drift_ceiling(coordinates[block]) * len(self.sampler.axes)
            if rough < _SLIGHT_DRIFT:
                return rough
            points = np.arange(block.start, block.stop)
            return float(sum(self.drift(points, axis).max() for axis in self.sampler.axes))

        return max(map_blocks(largest_in, slices(len(coordinates))))

    def is_lost(self, points: Array) -> Array:
        """Whether each point's position is lost on any axis."""
        coordinates = self.sampler.coordinates.take(points, axis=0)
        if self._drift_ceiling(coordinates) < LOST_DRIFT:  # This spares the rest for nearly every grid.
            return np.zeros(len(points), bool)
        drifts = [self.drift(points, axis) for axis in self.sampler.axes]
        return np.asarray(np.max(drifts, axis=0) >= LOST_DRIFT)

    def _drift_ceiling(self, coordinates: Array) -> float:
        """A rough limit on the drift of any of these coordinates. It is not finite if one of them is not."""
        largest_coordinate = float(abs(coordinates.astype(np.float64)).max(initial=0))
        largest_size = max(axis.size for axis in self.sampler.axes)
        return _DRIFT_CEILING_FACTOR * self.position_precision.unit * (largest_coordinate + 1) * largest_size

    def nearest_indices(self, points: Array, axis: AxisMap, *, open_answers: bool) -> list[Array]:
        axis, drift = self.placement(points, axis)
        drift[self.is_exact(self.sampler.coordinates[points, axis.number], axis)] = 0
        if open_answers and axis.padding == "reflection":
            drift[tie_depends_on_order(axis)] = _ACROSS_A_TIE
        position = axis.near()
        return [np.rint(end).astype(np.int64) for end in (position - drift, position + drift)]

    def is_exact(self, coordinate: Array, axis: AxisMap) -> Array:
        """Whether every usual formula gives the position with no rounding at all.

        None of their intermediates is above 4(|g| + 1)S, so they all do if g is a multiple of that number's last place.
        """
        g = coordinate.astype(np.float64)
        _, exponent = np.frexp(4 * (abs(g) + 1) * axis.size)
        last_place = np.ldexp(self.position_precision.unit, exponent)
        return np.asarray((np.fmod(g, last_place) == 0) & (last_place <= 1))


def tie_depends_on_order(axis: AxisMap) -> Array:
    """Under `reflection`, whether folding first and rounding first pick different pixels."""
    position = axis.near()
    return np.asarray(np.rint(axis.fold(position)) * axis.stride != axis.pad(np.rint(position).astype(np.int64)))
