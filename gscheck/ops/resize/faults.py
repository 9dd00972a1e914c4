"""The known wrong Resize kernels. To add one, write its function and list it in `FAULTS`."""

from collections.abc import Callable, Collection
from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.ops.fault import Fault, PathTest, fault, on
from gscheck.ops.resize.attributes import CROP, NEAREST_MODES, SHIFTED, TRANSFORMATION, TRANSFORMATIONS
from gscheck.ops.resize.reference import Resizer, resizer_for
from gscheck.ops.resize.scaling import Line, Scaling
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.faults import arithmetic, memory
from gscheck.ops.sampling.faults import taps as shared
from gscheck.ops.sampling.faults.simulator import Change, SamplingSimulator, Site
from gscheck.ops.sampling.faults.taps import INTERPOLATING, MULTI_AXIS, moving, substitution

#: The transformations that put positions before the first pixel.
_CENTRED = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
#: The transformations whose positions depend on the scale, and not just on the two sizes.
_BY_SCALE = (*_CENTRED, "asymmetric", SHIFTED)

_WHEN_TO_COPY = "Leave an axis alone only if its scale is 1 and its roi is 0 to 1."
_OTHER_READING = (
    "On one reading of the specification's text, the scale is the ratio of the two sizes, whatever scales says. "
    "Only ONNX's own tests exclude that."
)


def simulator(call: Call) -> SamplingSimulator:
    return SamplingSimulator(resizer_for(call), call.attrs)


def _under(transformations: Collection[str], ranks: Collection[int] = (), **attributes: Collection[object]) -> PathTest:
    return on(ranks=ranks, dtypes=(), **attributes, **{TRANSFORMATION: transformations})


def _all_except(excluded: str) -> list[str]:
    return [name for name in (*TRANSFORMATIONS, SHIFTED) if name != excluded]


_CROPPING = _under([CROP])
_SCALED = _under(_BY_SCALE)


def _along(line: Line, axis: AxisMap, site: Site) -> Array:
    return np.asarray(
        line.positions(site.sampler.scaling(axis).output_size)[site.sampler.output_index(site.points, axis)]
    )


def _with_scaling(scaling_of: Callable[[Scaling, AxisMap, Site], Scaling]) -> Change:
    """The kernel takes each axis to be scaled in another way."""

    def axis(right: AxisMap, site: Site) -> AxisMap:
        resizer: Resizer = site.sampler
        scaling = scaling_of(resizer.scaling(right), right, site)
        if scaling == resizer.scaling(right):
            return right
        return resizer.scaled(right.at(_along(resizer.line(scaling), right, site)), scaling)

    return Change(axis=axis)


def _with_line(line_of: Callable[[Line, Scaling], Line]) -> Change:
    """The kernel puts the positions of each resampled axis on another line."""

    def position(axis: AxisMap, site: Site) -> Array:
        scaling = site.sampler.scaling(axis)
        return _along(line_of(site.sampler.line(scaling), scaling), axis, site)

    return moving(position)


# Short cuts that are taken where they do not hold


def _copied_if(test: Callable[[Scaling], bool]) -> Change:
    return _with_scaling(lambda right, *_: Scaling(right.size, right.size, Fraction(1)) if test(right) else right)


@fault(
    "An axis whose scale is 1 is copied, although roi crops it.",
    "Leave an axis alone only if its roi is 0 to 1 too.",
    applies=_CROPPING,
)
def roi_ignored_at_scale_1() -> Change:
    return _copied_if(lambda scaling: scaling.scale == 1 and scaling.output_size == scaling.size)


@fault(
    "An axis that keeps its size is copied, although its positions move.",
    f"{_WHEN_TO_COPY} {_OTHER_READING}",
    applies=_under(_all_except("align_corners")),
)
def axis_copied() -> Change:
    return _copied_if(lambda scaling: scaling.output_size == scaling.size)


@fault(
    "Where an axis doubles in size, or grows by another whole factor, each pixel is simply repeated.",
    "That holds only for a scale that is exactly whole, and only for some transformations and nearest modes.",
    ["a factor of 2", "any whole scale"],
    applies=on(mode=["nearest"]),
    per_path=False,
)
def pixels_doubled(when: str) -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        scaling = site.sampler.scaling(axis)
        factor = max(scaling.output_size // axis.size, 1)
        repeats = scaling.output_size == 2 * axis.size if when == "a factor of 2" else scaling.scale == factor
        return np.where(repeats, site.sampler.output_index(site.points, axis) // factor, axis.position)

    return moving(position)


@fault(
    "The scale is worked out again from the rounded output size.",
    f"Use the value in scales for the positions, and round only the size. {_OTHER_READING}",
    applies=lambda path: _SCALED(path) or bool(path.attributes().get("antialias")),  # The scale sets a filter's width.
)
def scale_recomputed() -> Change:
    return _with_scaling(lambda right, *_: right.with_own_ratio())


# The region of interest


@fault(
    "The whole image is resized, whatever roi says.",
    "Read the starts from the first half of roi and the ends from the second.",
    applies=_CROPPING,
)
def roi_ignored() -> Change:
    return _with_scaling(lambda right, *_: right._replace(start=Fraction(0), end=Fraction(1)))


@fault(
    "The two innermost axes get each other's roi.",
    "roi lists the axes in the order of the attribute axes, or else outermost first.",
    applies=_under([CROP], ranks=MULTI_AXIS),
)
def roi_of_another_axis() -> Change:
    def scaling(right: Scaling, axis: AxisMap, site: Site) -> Scaling:
        other = site.sampler.scalings[1 - axis.number] if axis.number < 2 else right
        return right._replace(start=other.start, end=other.end)

    return _with_scaling(scaling)


@fault(
    "roi is multiplied by the axis's size, and not by its size less one.",
    "A roi of 1 is the centre of the last pixel.",
    applies=_CROPPING,
)
def roi_scaled_by_size() -> Change:
    return moving(lambda axis, site: axis.position * axis.size / max(axis.size - 1, 1))


@fault(
    "An output of one pixel samples the start of the region.", "It samples the middle of the region.", applies=_CROPPING
)
def single_pixel_at_roi_start() -> Change:
    return _with_line(
        lambda line, scaling: (
            line._replace(base=scaling.start * (scaling.size - 1)) if scaling.output_size == 1 else line
        )
    )


@fault(
    "Some points outside the image take its edge in place of extrapolation_value.",
    "Extrapolate wherever the position is below 0 or above size - 1, on any axis.",
    ["everywhere", "within half a pixel", "past the end", "except on the innermost axis"],
    applies=_CROPPING,
)
def extrapolation_missing(where: str) -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        is_missing: dict[str, Array | bool] = {
            "everywhere": True,
            "within half a pixel": abs(axis.position - axis.near()) <= 0.5,
            "past the end": axis.position > 0,
            "except on the innermost axis": axis.number > 0,
        }
        return np.where(is_missing[where], axis.near(), axis.position)

    return moving(position)


@fault(
    "A position exactly on the last pixel counts as outside the image.",
    "Extrapolate only where the position is above size - 1.",
    applies=_CROPPING,
)
def last_pixel_extrapolated() -> Change:
    return moving(lambda axis, site: axis.position + (axis.position == axis.size - 1))


# Attributes

_FOLLOW_RULE = "Round the position as nearest_mode says. Its default is round_prefer_floor."
_FOLLOW_MODE = "Follow mode, whose default is nearest, or refuse a value that the kernel lacks."


def _always_rounds(rule: str, direction: str) -> Fault:
    description = f"Nearest always rounds the position {direction}."
    applies = on(nearest_mode=[other for other in NEAREST_MODES if other != rule])
    return substitution(f"nearest_{rule}s", description, _FOLLOW_RULE, {"nearest_mode": rule}, applies=applies)


def _always_runs(transformation: str) -> Fault:
    return substitution(
        f"runs_{transformation}",
        f"Positions are those of {transformation}, whatever the transformation.",
        f"Follow {TRANSFORMATION}, whose default is half_pixel, or refuse a value that the kernel lacks.",
        {TRANSFORMATION: transformation},
        applies=_under(_all_except(transformation)),
    )


_SUBSTITUTIONS = (
    substitution(
        "ties_up",
        "A position halfway between two pixels goes to the higher one.",
        "Under round_prefer_floor, take ceil(position - 0.5).",
        {"nearest_mode": "round_prefer_ceil"},
        applies=on(nearest_mode=["round_prefer_floor"]),
    ),
    substitution(
        "ties_down",
        "A position halfway between two pixels goes to the lower one.",
        "Under round_prefer_ceil, take floor(position + 0.5).",
        {"nearest_mode": "round_prefer_floor"},
        applies=on(nearest_mode=["round_prefer_ceil"]),
    ),
    substitution(
        "nearest_rounds",
        "Nearest takes the nearest pixel even where nearest_mode is floor or ceil.",
        _FOLLOW_RULE,
        {"nearest_mode": "round_prefer_floor"},
        {"nearest_mode": "round_prefer_ceil"},
        applies=on(nearest_mode=["floor", "ceil"]),
    ),
    _always_rounds("floor", "down"),
    _always_rounds("ceil", "up"),
    *map(_always_runs, ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")),
    substitution(
        "runs_linear",
        "Linear is run in place of another mode.",
        _FOLLOW_MODE,
        {"mode": "linear"},
        applies=on(mode=["nearest", "cubic"]),
    ),
    substitution(
        "runs_nearest",
        "Nearest is run in place of another mode.",
        _FOLLOW_MODE,
        {"mode": "nearest"},
        applies=on(mode=INTERPOLATING),
    ),
    substitution(
        "cubic_coefficient_fixed",
        "Cubic uses a fixed coefficient.",
        "Use cubic_coeff_a, whose default is -0.75.",
        {"cubic_coeff_a": -0.75},
        {"cubic_coeff_a": -0.5},
        applies=on(mode=["cubic"]),
    ),
    substitution(
        "antialias_ignored",
        "The filter is not widened, although antialias is 1.",
        "On an axis that shrinks, stretch the filter by 1 / scale and normalise its weights.",
        {"antialias": 0},
        applies=on(antialias=[1]),
    ),
    substitution(
        "antialias_always",
        "The filter is widened on an axis that shrinks, although antialias is 0.",
        "Without antialias, linear reads two pixels along an axis and cubic four, whatever the scale.",
        {"antialias": 1},
        applies=on(antialias=[0]),
    ),
    substitution(
        "exclude_outside_ignored",
        "Taps outside the image read its edge, although exclude_outside is 1.",
        "Give such taps no weight, and normalise the others.",
        {"exclude_outside": 0},
        applies=on(mode=INTERPOLATING, exclude_outside=[1]),
    ),
    substitution(
        "exclude_outside_always",
        "Taps outside the image are left out, as in Pillow, although exclude_outside is 0.",
        "Let such taps read the nearer edge.",
        {"exclude_outside": 1},
        applies=on(mode=INTERPOLATING, exclude_outside=[0]),
    ),
    substitution(
        "extrapolation_value_ignored",
        "A point outside the image gives 0.",
        "Write extrapolation_value there.",
        {"extrapolation_value": 0.0},
        applies=_CROPPING,
    ),
)


# The filter


@fault(
    "A position halfway between two pixels goes to the even one.",
    "Do not use round or rint. Take ceil(position - 0.5) or floor(position + 0.5), as nearest_mode says.",
    applies=on(nearest_mode=["round_prefer_floor", "round_prefer_ceil"]),
)
def ties_to_even() -> Change:
    return Change(axis=lambda axis, site: axis.with_filter(nearest_rule="round_prefer_even"))


@fault(
    "Under ceil, a position exactly on a pixel goes to the next one.",
    "Take ceil(position), and not floor(position) + 1.",
    applies=on(nearest_mode=["ceil"]),
    per_path=False,
)
def ceil_is_floor_plus_one() -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        return np.where(axis.is_outside(), axis.position, np.minimum(np.floor(axis.position) + 1, axis.size - 1))

    return moving(position)


@fault(
    "Under antialias, the filter is scaled on an axis that grows too.",
    "Stretch the filter by max(1, 1 / scale).",
    applies=on(antialias=[1]),
)
def filter_narrowed_when_enlarging() -> Change:
    return Change(axis=lambda axis, site: axis.with_filter(stretch=float(1 / site.sampler.scaling(axis).scale)))


# Positions


@fault(
    "Half a pixel is taken from the position, but none is added to the output's index first.",
    "half_pixel is (x + 0.5) / scale - 0.5.",
    applies=_under(_CENTRED),
)
def output_centre_missing() -> Change:
    return _with_line(lambda line, scaling: line._replace(lead=Fraction(0)))


@fault(
    "Positions along one of the two innermost axes use the other's scale.",
    "scales and sizes list the axes in the order of the attribute axes, or else outermost first.",
    [(1, 0), (0, 0), (1, 1)],
    applies=_under(_BY_SCALE, ranks=MULTI_AXIS),
)
def scale_of_another_axis(numbers: tuple[int, int]) -> Change:
    """For x and for y, `numbers` has the axis whose scale it takes."""

    def scaling(right: Scaling, axis: AxisMap, site: Site) -> Scaling:
        return right._replace(scale=site.sampler.scalings[numbers[axis.number]].scale) if axis.number < 2 else right

    return _with_scaling(scaling)


@fault(
    "The distance between two positions has only a few fractional bits, so the error grows along the axis.",
    "Compute each position in float32.",
    [2**10, 2**8, 2**16],
    [round, int],
    per_path=False,
)
def step_in_fixed_point(steps: int, to_whole: Callable[[Fraction], int]) -> Change:
    return _with_line(lambda line, scaling: line._replace(step=Fraction(to_whole(line.step * steps), steps)))


def _narrow_positions(dtype: str, formula: str) -> Change:
    def axis(right: AxisMap, site: Site) -> AxisMap:
        resizer = site.sampler
        scaling = resizer.scaling(right)
        lead, step, base, scale = (np.array(float(term), dtype) for term in (*resizer.line(scaling), scaling.scale))
        index = resizer.output_index(site.points, right).astype(dtype) + lead
        if formula == "rounded once":
            return right.at(right.position.astype(dtype))
        divides = formula == "divided by the scale" and resizer.transformation in _BY_SCALE and step
        return right.at((index / scale if divides else index * step) + base)

    return Change(axis=axis)


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    memory.input_copied.but(fix=f"{_WHEN_TO_COPY} {_OTHER_READING}"),
    roi_ignored_at_scale_1,
    axis_copied,
    pixels_doubled,
    scale_recomputed,
    roi_ignored,
    roi_of_another_axis,
    roi_scaled_by_size,
    single_pixel_at_roi_start,
    extrapolation_missing,
    last_pixel_extrapolated,
    *_SUBSTITUTIONS,
    ties_to_even,
    ceil_is_floor_plus_one,
    shared.cubic_position_clamped.but(
        applies=_under(_BY_SCALE, mode=["cubic"]), changes=shared.cubic_position_clamped.changes[:2]
    ),
    shared.truncation_for_floor.but(applies=_under(_CENTRED, mode=INTERPOLATING)),
    shared.outside_taps_zero,
    shared.outside_taps_misplaced,
    shared.weights_swapped,
    shared.wide_filter_not_normalised,
    shared.wide_filter_cut_off,
    filter_narrowed_when_enlarging,
    shared.one_filter_width,
    shared.spare_tap_leaks,
    shared.half_pixel_shift,
    output_centre_missing,
    scale_of_another_axis,
    step_in_fixed_point,
    *arithmetic.narrow_positions(_narrow_positions, ["divided by the scale", "times the step", "rounded once"]),
    arithmetic.overshoot_wraps,
    arithmetic.integer_result_biased,
    *arithmetic.FAULTS,
    *memory.OFFSETS,
    # Below rank 4 the reference takes the whole tensor as one image, so it has no batch or channels to get wrong.
    *(each.but(applies=on(ranks=MULTI_AXIS)) for each in memory.LAYOUTS),
    *memory.UNWRITTEN,
)
