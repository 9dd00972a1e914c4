"""How far rounding can move the positions and the weights of a correct Resize kernel.

Every point in a row or a column has the same window along that axis, so each axis's windows are worked out once.
sampling/rounding.md derives the formulas.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.resize.scaling import is_power_of_two
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.filters import WeightBounds
from gscheck.ops.sampling.rounding import LOST_DRIFT, FilterLimits, RoundingModel, Window, WindowSums, weight_bounds

#: Normalising rounds a reciprocal and a product.
_NORMALISING_ROUNDINGS = 4

#: A kernel may divide twice, for the scale and by it, and a GPU's division counts as three roundings. The other two
#: are for the half pixels that are added and taken away.
_POSITION_ROUNDINGS = 8
#: These add an offset that is itself rounded, in more ways than can be listed.
_WITH_ROUNDED_OFFSET = (CROP, "half_pixel_symmetric")
#: The type of a formula's constants, and that of its arithmetic. In C, a literal 0.5 widens the arithmetic alone.
_TYPES: dict[str, list[tuple[type, type]]] = {
    "float32": [(np.float32, np.float32), (np.float32, np.float64), (np.float64, np.float64)],
    "float64": [(np.float64, np.float64)],
}


class AxisRounding(NamedTuple):
    """Each array has one column for every output pixel along the axis."""

    drift: Array
    is_lost: Array  # The position may be half a pixel off, or may overflow.
    is_weightless: Array  # exclude_outside may leave no weight to normalise.
    pixels: Array  # The pixels of the window, before padding.
    bounds: WeightBounds  # Their weights. Here the errors are absolute, and not in units of u.


class ResizeRounding(RoundingModel):
    sampler: Resizer

    def __init__(self, resizer: Resizer) -> None:
        """The output must not be empty."""
        with np.errstate(all="ignore"):
            self.by_axis = [_round_axis(resizer, axis) for axis in resizer.whole_axes]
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

    def drift(self, points: Array, axis: AxisMap) -> Array:
        return np.asarray(self.by_axis[axis.number].drift[self.sampler.output_index(points, axis)])

    def has_no_place(self, points: Array) -> Array:
        is_weightless = [
            self.by_axis[each.number].is_weightless[self.sampler.output_index(points, each)]
            for each in self.sampler.axes
        ]
        return np.asarray(super().has_no_place(points) | np.any(is_weightless, axis=0))

    @cached_property
    def nearest_choices(self) -> list[Array]:
        drifts = (np.where(each.is_lost, 0.0, each.drift) for each in self.by_axis)
        return [_nearest_choices(self.sampler, *pair) for pair in zip(self.sampler.whole_axes, drifts, strict=True)]

    def nearest_indices(self, points: Array, axis: AxisMap, *, open_answers: bool) -> list[Array]:
        """A pin settles a tie, unless it is a narrow type that tips it."""
        resizer = self.sampler
        if open_answers or resizer.precision.has_narrow_positions:
            return list(self.nearest_choices[axis.number][:, resizer.output_index(points, axis)])
        return list(axis.at(resizer.position(points, axis)).taps().indices)

    def window(self, points: Array, axis: AxisMap) -> Window:
        rounding = self.by_axis[axis.number]
        column = self.sampler.output_index(points, axis)
        weight, shift, error = (table[:, column] for table in rounding.bounds)
        return Window(axis.pad(rounding.pixels[:, column]), weight, shift, error, self.least_weight)

    def window_sums(self) -> list[WindowSums]:
        return [WindowSums(_largest_sum(axis.bounds.shift), _largest_sum(axis.bounds.error)) for axis in self.by_axis]


def _largest_sum(table: Array) -> float:
    return float(table.sum(axis=0).max())


def _round_axis(resizer: Resizer, axis: AxisMap) -> AxisRounding:
    precision = resizer.precision
    drift = np.zeros(len(axis.position)) if axis.holds_channels else _drifts(resizer, axis)
    is_lost = ~(drift < LOST_DRIFT)
    kept_drift = np.where(is_lost, 0.0, drift)
    index, bounds = weight_bounds(axis, kept_drift, precision, rounds_distance=precision.has_narrow_positions)
    is_weightless = np.zeros(len(drift), bool)
    if resizer.mode != "nearest" and (axis.filter.excludes_outside or resizer.antialias):
        if axis.filter.excludes_outside:
            bounds = WeightBounds(*(table * axis.is_inside(index) for table in bounds))
        bounds, is_weightless = _normalised(bounds, PRECISION[precision.kernel].unit)
    return AxisRounding(drift, is_lost, is_weightless, index, bounds)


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


# The drift


def _drifts(resizer: Resizer, axis: AxisMap) -> Array:
    """For every output pixel along an axis, how far a correct kernel's position can be from the exact one."""
    unit = PRECISION[resizer.precision.positions].unit
    # Each rounding enlarges the next, which counts only in a narrow type.
    relative_error = _POSITION_ROUNDINGS * unit * (1 + unit) ** _POSITION_ROUNDINGS
    magnitudes, scaling = _magnitudes(resizer, axis), resizer.scaling(axis)
    drifts = np.where(_is_exact(resizer, axis), 0.0, relative_error * magnitudes)
    # A step may be too large for the positions' type, as a kernel may multiply by a size before it divides.
    largest_step = np.maximum(magnitudes * scaling.output_size, scaling.size)
    return np.where(largest_step > PRECISION[resizer.precision.positions].largest / 2, np.inf, drifts)


def _magnitudes(resizer: Resizer, axis: AxisMap) -> Array:
    """A limit, in pixels, on the size of everything that a kernel rounds on the way to a position."""
    scaling = resizer.scaling(axis)
    indices = np.arange(scaling.output_size)
    if resizer.transformation == CROP:
        start, end = abs(float(scaling.start)), abs(float(scaling.end))
        length = float(resizer.length(scaling))
        share_of_region = indices / (length - 1) if length > 1 else np.ones(len(indices))
        return np.asarray((start + (start + end) * share_of_region) * (scaling.size - 1) + 1)
    lead, step, _ = resizer.line(resizer.scaling(axis))
    magnitudes = (indices + float(lead)) * float(step) + 1
    if resizer.transformation == "half_pixel_symmetric":
        magnitudes += scaling.size / 2  # The offset is a difference of two lengths of this size.
    return np.asarray(magnitudes)


def _is_exact(resizer: Resizer, axis: AxisMap) -> Array:
    """Whether every usual formula gives a position with no rounding at all.

    One formula divides by the scale and another multiplies by its reciprocal. Both are exact only for a power of two,
    or where the index is 0.
    """
    scaling, line = resizer.scaling(axis), resizer.line(resizer.scaling(axis))
    position = axis.position
    length = float(resizer.length(scaling))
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
    table = np.empty((len(steps), max(map(np.size, steps))))
    for row, step in zip(table, steps, strict=True):
        row[:] = step
    in_units = np.frexp(table)[0] / unit
    return np.asarray((in_units - np.floor(in_units) == 0).all(axis=0))


# Ties under nearest


def _nearest_choices(resizer: Resizer, axis: AxisMap, drift: Array) -> Array:
    """The lowest and the highest index for each output pixel along an axis, as (2, pixels), before padding.

    The drift says where rounding might tip a tie. It really does so only where one of the usual formulas lands there.
    """
    position = axis.position
    ends = np.array([position - drift, position + drift])
    choices = axis.filter.nearest(axis.at(ends).near())
    ties = np.flatnonzero(choices[0] != choices[1])
    if ties.size and _has_known_formulas(resizer):
        landings = np.array([position[ties], *_usual_positions(resizer, axis, ties)]).clip(*ends[:, ties])
        choices[:, ties] = axis.filter.nearest(np.array([landings.min(axis=0), landings.max(axis=0)]))
    return choices.astype(np.int64)


def _has_known_formulas(resizer: Resizer) -> bool:
    """A GPU's division is not rounded correctly, and a kernel with narrow positions may mix types in any way."""
    precision = resizer.precision
    is_usual_arithmetic = not (precision.arithmetic.is_of_a_gpu or precision.has_narrow_positions)
    return is_usual_arithmetic and resizer.transformation not in _WITH_ROUNDED_OFFSET


def _usual_positions(resizer: Resizer, axis: AxisMap, pixels: Array) -> Iterator[Array]:
    """What each formula gives for the positions of these output pixels."""
    line = resizer.line(resizer.scaling(axis))
    lead, base, exact_step, exact_positions = float(line.lead), float(line.base), line.step, axis.position[pixels]
    for constant, arithmetic in _TYPES[resizer.precision.positions]:
        input_length, output_length = (constant(float(length)) for length in _lengths(resizer, axis))
        scale = output_length / input_length
        index: Array = pixels.astype(arithmetic)
        centre = index + lead
        yield centre / scale + base
        yield centre * input_length / output_length + base
        yield centre / output_length * input_length + base
        for step in {input_length / output_length, 1 / scale}:
            first = lead * step + base
            yield centre * step + base
            yield index * step + first
            # A fused multiply-add rounds only once, so it keeps the error of the step.
            step_error = float(Fraction(float(step)) - exact_step)
            yield (exact_positions + centre * step_error).astype(arithmetic)
            if constant is np.float64:  # Pillow adds the step to the position before, pixel after pixel.
                yield np.cumsum([lead * step, *[step] * pixels[-1]])[pixels] + base


def _lengths(resizer: Resizer, axis: AxisMap) -> tuple[Fraction, Fraction]:
    """The length in the input and that in the output from which a kernel works out its step."""
    scaling = resizer.scaling(axis)
    if resizer.transformation == "align_corners":
        return Fraction(scaling.size - 1), resizer.length(scaling) - 1
    if scaling.scale == scaling.with_own_ratio().scale:
        return Fraction(scaling.size), Fraction(scaling.output_size)
    return Fraction(scaling.scale.denominator), Fraction(scaling.scale.numerator)
