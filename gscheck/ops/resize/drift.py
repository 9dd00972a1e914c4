"""How far rounding can move the positions of a correct Resize kernel. docs/rounding.md derives the formula."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import PRECISION, Array
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.resize.scaling import is_power_of_two
from gscheck.ops.sampling.taps import Axis

#: A kernel may divide twice, for the scale and by it, and a GPU's division counts as three roundings. The other two
#: are for the half pixels that are added and taken away.
_POSITION_ROUNDINGS = 8


def drifts(resizer: Resizer, axis: Axis) -> Array:
    """For every output pixel along an axis, how far a correct kernel's position can be from the exact one."""
    unit = PRECISION[resizer.precision.positions].unit
    # Each rounding enlarges the next, which counts only in a narrow type.
    relative_error = _POSITION_ROUNDINGS * unit * (1 + unit) ** _POSITION_ROUNDINGS
    return np.where(_is_exact(resizer, axis), 0.0, relative_error * _magnitudes(resizer, axis))


def may_overflow(resizer: Resizer, axis: Axis) -> Array:
    """Whether a step may be too large for the positions' type. A kernel may multiply by a size before it divides."""
    scaling = resizer.scaling(axis)
    largest_step = _magnitudes(resizer, axis) * scaling.output_size
    return np.asarray(np.maximum(largest_step, scaling.size) > PRECISION[resizer.precision.positions].largest / 2)


def _magnitudes(resizer: Resizer, axis: Axis) -> Array:
    """A limit, in pixels, on the size of everything that a kernel rounds on the way to a position."""
    scaling = resizer.scaling(axis)
    indices = np.arange(scaling.output_size)
    if resizer.transformation == CROP:
        start, end = abs(float(scaling.start)), abs(float(scaling.end))
        length = float(resizer.length(axis))
        share_of_region = indices / (length - 1) if length > 1 else np.ones(len(indices))
        return np.asarray((start + (start + end) * share_of_region) * (scaling.size - 1) + 1)
    lead, step, _ = resizer.line(axis)
    magnitudes = (indices + float(lead)) * float(step) + 1
    if resizer.transformation == "half_pixel_symmetric":
        magnitudes += scaling.size / 2  # The offset is a difference of two lengths of this size.
    return np.asarray(magnitudes)


def _is_exact(resizer: Resizer, axis: Axis) -> Array:
    """Whether every usual formula gives a position with no rounding at all.

    One formula divides by the scale and another multiplies by its reciprocal. Both are exact only for a power of two,
    or where the index is 0.
    """
    scaling, line = resizer.scaling(axis), resizer.line(axis)
    position = resizer.axis_positions[axis.number]
    length = float(resizer.length(axis))
    is_whole_length = scaling.size * scaling.scale == scaling.output_size
    is_recentred = resizer.transformation == "half_pixel_symmetric" and not is_whole_length
    if is_recentred or Fraction(position[0]) != line.exact(0):
        return np.zeros(len(position), bool)

    # The steps are computed here in float64, which can vouch only for values that are far shorter than its own.
    unit = max(PRECISION[resizer.precision.positions].unit, PRECISION["float32"].unit)
    index = np.arange(len(position)) + float(line.lead)
    is_exact: Array = (index == 0) & _all_fit([position, position + 0.5], unit)
    if resizer.transformation == CROP and length <= 1:
        is_exact[:] = False  # The one pixel lies halfway through the region, so it depends on the region's end too.
    if line.step != 0 and not is_power_of_two(line.step):
        return is_exact

    offset = index * float(line.step)
    steps: list[Array | float] = [index, offset, position, position + 0.5, position - 0.5, scaling.size, length]
    if resizer.transformation in ("align_corners", CROP):
        last = scaling.size - 1
        steps += [offset * (length - 1), float(scaling.start) * last, float(scaling.end) * last]
    else:
        steps += [offset * length, (position + 0.5) * length]
    return is_exact | _all_fit(steps, unit)


def _all_fit(steps: Sequence[Array | float], unit: float) -> Array:
    """Where a type with this unit roundoff holds every step exactly."""
    mantissas, _ = np.frexp(np.broadcast_arrays(*steps))
    return np.asarray((np.fmod(mantissas, unit) == 0).all(axis=0))
