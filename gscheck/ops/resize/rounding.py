"""The windows of a correct Resize kernel: every tap that it may use, and how far each weight may be off.

Every point in a row or column has the same window along that axis, so each axis's windows are worked out once.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array
from gscheck.ops.resize.drift import drifts, may_overflow
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.resize.ties import nearest_choices
from gscheck.ops.sampling.filters import WeightBounds
from gscheck.ops.sampling.rounding import LOST_DRIFT, FilterLimits, RoundingModel, Window, WindowSums, fraction_error
from gscheck.ops.sampling.taps import Axis

#: Rounding the filter's argument changes a weight by up to this many u. That counts where the distance to a tap is
#: multiplied by the scale, or is computed in a narrow type for positions.
_ARGUMENT_ERROR = 8
#: Normalising rounds a reciprocal and a product.
_NORMALISING_ROUNDINGS = 4
#: The error that marks a tap as one that a kernel may read, although its weight is surely 0.
_READ_WITHOUT_WEIGHT = 1e-300


class AxisRounding(NamedTuple):
    """Each array has one column for every output pixel along the axis."""

    position: Array
    drift: Array  # It is 0 where the position is lost.
    drift_even_if_lost: Array
    is_lost: Array  # The position may be half a pixel off, or may overflow.
    is_weightless: Array  # exclude_outside may leave no weight to normalise.
    pixels: Array  # The pixels of the window, before padding.
    bounds: WeightBounds  # Their weights. Here the errors are absolute, and not in units of u.


class ResizeRounding(RoundingModel):
    sampler: Resizer

    def __init__(self, resizer: Resizer) -> None:
        """The output must not be empty."""
        with np.errstate(all="ignore"):
            self.by_axis = [_round_axis(resizer, axis) for axis in resizer.axes]
        unit = PRECISION[resizer.precision.kernel].unit
        filters = [
            FilterLimits(
                taps=max(len(axis.pixels) - 1, 1),
                gain=max(_largest_sum(abs(axis.bounds.weight) + axis.bounds.shift), 1),
                weight_errors=_largest_sum(axis.bounds.error) / unit,
            )
            for axis in self.by_axis
        ]
        super().__init__(resizer, filters)

    @cached_property
    def nearest_choices(self) -> list[Array]:
        return [nearest_choices(self.sampler, axis, self.by_axis[axis.number].drift) for axis in self.sampler.axes]

    def nearest_indices(self, points: Array, axis: Axis, *, open_answers: bool) -> list[Array]:
        """A pin settles a tie, unless it is a narrow type that tips it."""
        resizer = self.sampler
        if open_answers or resizer.precision.has_narrow_positions:
            return list(self.nearest_choices[axis.number][:, resizer.output_index(points, axis)])
        return list(resizer.axis_taps(resizer.position_of(points, axis), axis).indices)

    def window(self, points: Array, axis: Axis) -> Window:
        rounding = self.by_axis[axis.number]
        column = self.sampler.output_index(points, axis)
        weight, shift, error = (table[:, column] for table in rounding.bounds)
        return Window(self.sampler.pad(rounding.pixels[:, column], axis), weight, shift, error, self.least_weight)

    def window_sums(self) -> list[WindowSums]:
        return [WindowSums(_largest_sum(axis.bounds.shift), _largest_sum(axis.bounds.error)) for axis in self.by_axis]


def _largest_sum(table: Array) -> float:
    return float(table.sum(axis=0).max())


def _round_axis(resizer: Resizer, axis: Axis) -> AxisRounding:
    position = resizer.axis_positions[axis.number]
    full_drift = np.where(may_overflow(resizer, axis), np.inf, drifts(resizer, axis))
    if resizer.holds_channels(axis):
        full_drift[:] = 0
    is_lost = ~(full_drift < LOST_DRIFT)
    drift = np.where(is_lost, 0.0, full_drift)
    index, bounds = _window(resizer, resizer.bring_near(position, axis), drift, axis)

    is_weightless = np.zeros(len(position), bool)
    if resizer.mode != "nearest" and (resizer.exclude_outside or resizer.antialias):
        if resizer.exclude_outside:
            is_inside = (index >= 0) & (index < axis.size)
            bounds = WeightBounds(*(table * is_inside for table in bounds))
        bounds, is_weightless = _normalised(bounds, PRECISION[resizer.precision.kernel].unit)
    return AxisRounding(position, drift, full_drift, is_lost, is_weightless, index, bounds)


def _window(resizer: Resizer, position: Array, drift: Array, axis: Axis) -> tuple[Array, WeightBounds]:
    """The weights before any normalising. A drift may cross into the next cell, so there is one tap to spare."""
    precision = resizer.precision
    unit = PRECISION[precision.kernel].unit
    stretch = resizer.stretch(axis)
    reach = resizer.filter.support
    if resizer.holds_channels(axis):
        reach = 0  # No kernel reads a neighbouring channel.
    elif stretch != 1:
        reach = math.ceil(reach * stretch) + 1
    elif resizer.mode == "linear":
        # The value is the same, but kernels that clamp the position first touch another pixel with zero weight.
        position = position.clip(0, axis.size - 1)
    index = np.ceil(position - drift) + np.arange(-reach, reach + 1)[:, None]

    weight, shift, error_in_units = resizer.filter.bounds(abs(index - position) / stretch, drift / stretch)
    in_reach = error_in_units > 0
    error = (error_in_units + fraction_error(precision)) * unit
    if stretch != 1 or precision.has_narrow_positions:
        error = error + _ARGUMENT_ERROR * max(unit, PRECISION[precision.positions].unit)
    if resizer.scaling(axis).is_identity and resizer.filter.is_exact_on_a_pixel:
        error = np.where((drift == 0) & (weight == 0), _READ_WITHOUT_WEIGHT, error)
    # With a stretched filter, a kernel may give every window the same length, and fill it up with weights of 0.
    error = np.where(in_reach, error, 0 if stretch == 1 else _READ_WITHOUT_WEIGHT)
    return index.astype(np.int64), WeightBounds(weight, shift, error)


def _normalised(bounds: WeightBounds, unit: float) -> tuple[WeightBounds, Array]:
    """Divide the weights by their sum, which is itself in doubt. Also return a mask of where it may be near 0."""
    weight, shift, error = bounds
    total, total_shift = weight.sum(axis=0), shift.sum(axis=0)
    total_error = error.sum(axis=0) + len(weight) * unit * (abs(weight) + shift + error).sum(axis=0)
    is_weightless = ~(total_shift + total_error < abs(total) / 2)
    least_total = np.where(is_weightless, np.inf, abs(total) - total_shift - total_error)

    weight = np.where(is_weightless, 0, weight / total)
    shift = (shift + abs(weight) * total_shift) / least_total
    largest_weight = abs(weight) + shift
    error = (error + largest_weight * total_error) / least_total + _NORMALISING_ROUNDINGS * unit * largest_weight
    return WeightBounds(weight, shift, error), is_weightless
