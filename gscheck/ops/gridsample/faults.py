"""The known wrong GridSample kernels. To add one, write its function and list it in `FAULTS`."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from gscheck.core.dtypes import FLOATS, Array
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import KernelPrecision
from gscheck.ops.fault import Fault, fault, on
from gscheck.ops.gridsample.reference import PADDINGS, sampler_for, unnormalise
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps, combine_axes, span
from gscheck.ops.sampling.faults import arithmetic, memory
from gscheck.ops.sampling.faults import taps as shared
from gscheck.ops.sampling.faults.arithmetic import sum_in_float16, through
from gscheck.ops.sampling.faults.simulator import Change, SamplingSimulator, Site, terms_of
from gscheck.ops.sampling.faults.taps import (
    INTERPOLATING,
    MULTI_AXIS,
    moving,
    padding_at_size,
    padding_by,
    substitution,
    using,
)

#: The types that can hold a far coordinate. float16 ends at 65504, which overflows nothing.
_WIDE = ("bfloat16", "float32", "float64")
_CLAMP = "Clamp the position to a few pixels outside the image while it is still a float."
_BOUNDS = "An index is inside if 0 <= index < size, and the largest is size - 1."


def simulator(call: Call) -> SamplingSimulator:
    return SamplingSimulator(sampler_for(call), call.attrs)


def _coordinate(axis: AxisMap, site: Site) -> Array:
    return np.asarray(site.sampler.coordinate(site.points, axis.number))


def _reading(coordinate_of: Callable[[AxisMap, Site], Array]) -> Change:
    """The kernel takes these coordinates along each axis."""
    return moving(lambda axis, site: unnormalise(coordinate_of(axis, site), axis.size, aligned=axis.aligned))


# Far coordinates


@fault(
    "Far outside, floor(p) + 1 is no longer exact, so the two linear weights no longer sum to 1.",
    "Take the weights as t and 1 - t, or clamp the position first.",
    ["as an integer", "as a float"],
    applies=on(mode=["linear"], padding_mode=["border", "reflection"], dtypes=_WIDE),
)
def far_weights_lost(adds_one: str) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        position = np.nan_to_num(axis.position)
        low = np.floor(position)
        high = low + 1
        if adds_one == "as an integer":
            fits = abs(low) < 2**62  # What becomes of larger positions is another fault.
            position, low = np.where(fits, position, 0), np.where(fits, low, 0)
            high = (low.astype(np.int64) + 1).astype(low.dtype)
        return right._replace(weights=np.array([high - position, position - low], np.float64))

    return Change(taps=taps)


@fault(
    "A position too large for an integer is replaced by the image's first edge, whichever side it is on.",
    _CLAMP,
    [2.0**62, 2.0**31],
    ["edge", "pixel"],
    applies=on(padding_mode=["zeros", "border"], dtypes=_WIDE),
)
def far_replaced_by_edge(limit: float, first: str) -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        return np.where(abs(axis.position) <= limit, axis.position, -0.5 if first == "edge" and not axis.aligned else 0)

    return moving(position)


@fault(
    "A far position overflows the cast to an integer, and lands inside the image or on its other side.",
    _CLAMP,
    [None, 32, 64],
    applies=on(padding_mode=["zeros", "border"], dtypes=_WIDE),
)
def far_cast_overflows(bits: int | None) -> Change:
    """The cast gives the lowest integer of so many bits, as x86 does. With no number, it wraps at 32 bits."""

    def position(axis: AxisMap, site: Site) -> Array:
        right = axis.position.astype(np.float64)
        limit = 2.0 ** ((bits or 32) - 1)
        wrapped = (np.fmod(right, 2 * limit) + limit) % (2 * limit) - limit
        return np.where(abs(right) < limit, right, -limit if bits else wrapped)

    return moving(position)


@fault(
    "Far outside, the number of reflections overflows a 32-bit integer, and the fold misses the image.",
    "Reduce the position with fmod by the period before any cast.",
    applies=on(padding_mode=["reflection"], dtypes=_WIDE),
)
def fold_count_overflows() -> Change:
    def overflows(axis: AxisMap, site: Site) -> Array:
        limit = 2**30 * axis.period  # A period holds two reflections.
        return np.asarray(np.isfinite(_coordinate(axis, site)) & (abs(axis.position) >= limit))

    return Change(unwritten=lambda site: np.any([overflows(axis, site) for axis in site.axes], axis=0))


@fault(
    "For a coordinate near the type's limit, the position overflows to infinity and the weights become NaN.",
    "Clamp the coordinate before un-normalising it.",
    ["(g + 1) * size / 2", "(g + 1) / 2 * size"],
    applies=on(mode=INTERPOLATING, dtypes=["bfloat16", "float32"]),
)
def position_overflows(formula: str) -> Change:
    def result(total: Array, site: Site) -> Array:
        for axis in site.axes:
            g = _coordinate(axis, site)
            scaled = (g if formula == "(g + 1) * size / 2" else g / 2) * span(axis.size, axis.aligned)
            total = np.where(np.isinf(scaled) & np.isfinite(g), np.nan, total)
        return total

    return Change(result=result)


# Nearest and cubic


def _rounding(name: str, description: str, *rules: Callable[[Array], Array]) -> Fault:
    """Nearest follows one of these rules, either before or after it folds a position into the image."""

    def change(rule: Callable[[Array], Array], folds_first: bool) -> Change:
        def position(axis: AxisMap, site: Site) -> Array:
            folds = folds_first and axis.padding != "zeros"
            return rule(axis.fold(axis.near()) if folds else axis.position.astype(np.float64))

        return moving(position)

    changes = list(itertools.starmap(change, itertools.product(rules, [False, True])))
    return Fault(
        name, description, "Round half to even, as nearbyint and WGSL's round do.", changes, on(mode=["nearest"])
    )


def _away_from_zero(position: Array) -> Array:
    return np.asarray(np.sign(position) * np.floor(abs(position) + 0.5))


_ROUNDINGS = (
    _rounding("ties_up", "Nearest rounds a tie up, as floor(position + 0.5) does.", lambda p: np.floor(p + 0.5)),
    _rounding("ties_away_from_zero", "Nearest rounds a tie away from zero, as C's round does.", _away_from_zero),
    _rounding("ties_down", "Nearest rounds a tie down.", lambda p: np.ceil(p - 0.5)),
    _rounding(
        "nearest_low_edge",
        "Nearest adds 0.5 and truncates, so that the pixel before the first reads the first, and ties go up.",
        lambda p: np.trunc(p + 0.5),
    ),
    _rounding("nearest_floors", "Nearest drops the fraction of the position instead of rounding.", np.floor, np.trunc),
)
ties_differ_by_rank = _rounding(
    "ties_differ_by_rank", "Nearest rounds ties to even in an image, but away from zero in a volume.", _away_from_zero
).but(
    fix="Use one rounding function, half to even, for every rank.", applies=on(mode=["nearest"], ranks=MULTI_AXIS[1:])
)


@fault(
    "Cubic uses another coefficient than -0.75, such as Catmull-Rom's -0.5.",
    "Use Keys' kernel with a = -0.75.",
    [-0.5, -1.0],
    applies=on(mode=["cubic"]),
)
def cubic_coefficient(a: float) -> Change:
    return Change(axis=lambda axis, site: axis.with_filter(coefficient=a))


@fault(
    "Cubic with reflection folds the position and clamps it, which loses the fraction in the outer half pixel.",
    "Leave the position alone, and mirror each of the four taps.",
    applies=on(mode=["cubic"], padding_mode=["reflection"], align_corners=[0]),
)
def cubic_position_folded() -> Change:
    return moving(lambda axis, site: axis.fold(axis.near()))


@fault(
    "Cubic's result is clipped to the range of the pixels.",
    "Do not clip: cubic overshoots at a step, and that is right.",
    ["its channel", "the tensor"],
    applies=on(mode=["cubic"]),
)
def cubic_result_clipped(range_of: str) -> Change:
    def result(total: Array, site: Site) -> Array:
        rows = site.sampler.x.reshape(-1, site.sampler.plane if range_of == "its channel" else site.sampler.x.size)
        low, high = (end.reduce(rows, axis=1).astype(np.float64) for end in (np.fmin, np.fmax))
        return total.clip(low[site.images % len(rows)], high[site.images % len(rows)])

    return Change(result=result)


# Attributes


@fault(
    "An attribute that is left out gets the wrong default.",
    "Default to mode linear, padding_mode zeros and align_corners 0.",
    [{"align_corners": 1}, {"padding_mode": "border"}, {"mode": "nearest"}],
    per_path=False,
)
def wrong_default(defaults: Attrs) -> Change:
    return Change(attributes=lambda stated: {name: value for name, value in defaults.items() if name not in stated})


@fault(
    'The mode names before opset 20 are not recognised, so "bicubic" runs as the default, linear.',
    'Accept "bilinear" and "bicubic" as well as "linear" and "cubic".',
    applies=on(mode=["cubic"]),
    per_path=False,
)
def old_spelling_unknown() -> Change:
    return Change(attributes=lambda stated: {"mode": "linear"} if stated.get("mode") == "bicubic" else {})


@fault(
    'The mode names of opset 20 are not recognised, so "linear" and "cubic" fall through to nearest.',
    'Accept "linear" and "cubic" as well as "bilinear" and "bicubic".',
    applies=on(mode=INTERPOLATING),
    per_path=False,
)
def new_spelling_unknown() -> Change:
    return Change(attributes=lambda stated: {"mode": "nearest"} if stated.get("mode") in INTERPOLATING else {})


def _mode_as(asked: str, used: str) -> Fault:
    fix = f"Implement {asked}, or refuse it; never fall through to another mode."
    return substitution(
        f"{asked}_as_{used}", f"The mode {asked} runs as {used}.", fix, {"mode": used}, applies=on(mode=[asked])
    )


def _padding_as(asked: str, used: str, fix: str) -> Fault:
    description = f"The padding {asked} runs as {used}."
    return substitution(
        f"{asked}_as_{used}", description, fix, {"padding_mode": used}, applies=on(padding_mode=[asked])
    )


_SUBSTITUTIONS = (
    _mode_as("linear", "nearest"),
    _mode_as("nearest", "linear"),
    _mode_as("cubic", "linear"),
    _mode_as("linear", "cubic"),
    _padding_as("zeros", "border", "Leave out each tap that lies outside, instead of clamping it."),
    _padding_as("border", "zeros", "Clamp each tap's index to the image."),
    _padding_as("border", "reflection", "Clamp each tap's index to the image, instead of mirroring it."),
    _padding_as("reflection", "border", "Mirror each tap's index into the image, instead of clamping it."),
    _padding_as("reflection", "zeros", "Mirror each tap's index into the image."),
    substitution(
        "always_aligned",
        "align_corners is taken as 1 whatever it says.",
        "With align_corners 0, the position is ((g + 1) * size - 1) / 2.",
        {"align_corners": 1},
        applies=on(align_corners=[0]),
    ),
    substitution(
        "never_aligned",
        "align_corners is taken as 0 whatever it says.",
        "With align_corners 1, the position is (g + 1) / 2 * (size - 1).",
        {"align_corners": 0},
        applies=on(align_corners=[1]),
    ),
)


_IGNORED = (
    substitution(
        "mode_ignored",
        "Every mode runs as the same one.",
        "Read the attribute mode, and refuse a mode that is not implemented.",
        {"mode": "linear"},
        {"mode": "nearest"},
    ).but(per_path=False),
    substitution(
        "padding_ignored",
        "Every padding runs as the same one.",
        "Read the attribute padding_mode, and refuse a padding that is not implemented.",
        *({"padding_mode": padding} for padding in PADDINGS),
    ).but(per_path=False),
)


@fault(
    "align_corners 1 is applied to some axes and not to the others.",
    "Un-normalise every axis with the same formula.",
    [{0}, {1}, {0, 1}, {1, 2}],
    applies=on(align_corners=[1], ranks=MULTI_AXIS),
)
def aligned_on_some_axes(numbers: set[int]) -> Change:
    return moving(lambda axis, site: unnormalise(_coordinate(axis, site), axis.size, aligned=axis.number in numbers))


# Padding


@fault(
    "A point that lies partly outside gives 0, where it should fade towards 0.",
    "Test each tap against the image, not the point as a whole.",
    ["a tap", "the position", "the coordinate"],
    applies=on(mode=INTERPOLATING, padding_mode=["zeros"]),
)
def whole_sample_masked(tested: str) -> Change:
    def result(total: Array, site: Site) -> Array:
        for axis, taps in zip(site.axes, site.taps, strict=True):
            is_outside = {
                "a tap": (taps.offsets >= NOWHERE).any(axis=0),
                "the position": axis.is_outside(),
                "the coordinate": abs(_coordinate(axis, site)) > 1,
            }
            total = np.where(is_outside[tested], 0.0, total)
        return total

    return Change(result=result)


@fault(
    "The weights of the taps inside the image are scaled to sum to 1.",
    "A tap outside counts as a pixel of value 0, and keeps its weight.",
    applies=on(mode=INTERPOLATING, padding_mode=["zeros"]),
)
def weights_renormalised() -> Change:
    return Change(axis=lambda axis, site: axis.with_filter(excludes_outside=True))


@fault(
    "A tap outside reads a stand-in pixel and multiplies it by zero, which gives NaN if that pixel is Inf or NaN.",
    "Select 0 for the tap, or skip it; do not multiply by a mask.",
    ["the nearest edge pixel", "the first pixel", "index 0 on that axis"],
    applies=on(padding_mode=["zeros"], dtypes=FLOATS),
)
def stand_in_times_zero(stand_in: str) -> Change:
    def offsets(taps: Taps, axis: AxisMap) -> Array:
        if stand_in == "the nearest edge pixel":
            return axis._replace(padding="border").pad(taps.indices)
        return np.where((taps.offsets < NOWHERE) & (stand_in != "the first pixel"), taps.offsets, 0)

    def result(total: Array, site: Site) -> Array:
        is_outside = combine_axes([taps.offsets for taps in site.taps]) >= NOWHERE
        addresses = site.images * site.sampler.plane + combine_axes(list(map(offsets, site.taps, site.axes)))
        gives_nan = (is_outside & ~np.isfinite(site.sampler.x.reshape(-1)[addresses])).any(axis=0)
        return np.where(gives_nan, np.nan, total.astype(np.float64)) if gives_nan.any() else total

    return Change(result=result)


@fault(
    "The last pixel of an axis is treated as outside the image.", _BOUNDS, applies=on(padding_mode=["zeros", "border"])
)
def last_pixel_excluded() -> Change:
    # Clamping needs a pixel to clamp to.
    return padding_at_size(lambda axis: max(axis.size - 1, 0 if axis.padding == "zeros" else 1))


@fault(
    "An index equal to the size counts as inside, and reads the start of the next row or channel.",
    _BOUNDS,
    applies=on(padding_mode=["zeros", "border"]),
)
def one_past_the_end() -> Change:
    return padding_at_size(lambda axis: axis.size + 1)


_CLAMPED_GRID = _reading(lambda axis, site: _coordinate(axis, site).clip(-1, 1))


@fault(
    "Border is imitated by clamping the grid to [-1, 1] and padding with zeros, so the edges fade towards 0.",
    "Clamp each tap's index to the image. Without align_corners, -1 and 1 lie half a pixel outside it.",
    applies=on(padding_mode=["border"], mode=INTERPOLATING, align_corners=[0]),
)
def border_by_clamped_grid() -> Change:
    return using({"padding_mode": "zeros"})._replace(axis=_CLAMPED_GRID.axis)


@fault(
    "The grid is clamped to [-1, 1] before it is used, so no point lies outside the image.",
    "Leave the coordinates as they are, and apply the padding to each tap.",
    applies=on(padding_mode=["zeros", "reflection"]),
)
def grid_clamped() -> Change:
    return _CLAMPED_GRID


@fault(
    "Reflection mirrors once, so it is wrong more than one image's width outside.",
    "Reduce the index modulo the period, twice the size, before mirroring it.",
    ["either side", "low side, then high"],
    applies=on(padding_mode=["reflection"]),
)
def one_fold_only(order: str) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        limit = 1 << 30  # Far enough outside any image, and small enough for an integer.
        index, weights = axis.filter.around(np.nan_to_num(axis.position.astype(np.float64)).clip(-limit, limit))
        edge = 0 if axis.aligned else 1
        mirrored = np.where(index < 0, -index - edge, index)
        is_high = (index if order == "either side" else mirrored) >= axis.size
        mirrored = np.where(is_high, axis.period - edge - mirrored, mirrored)
        return axis._replace(padding="border").padded(mirrored, weights)

    return Change(taps=taps)


@fault(
    "Reflection uses the mirror of the other alignment.",
    "Mirror about the end pixels' centres with align_corners 1, and about their outer edges with 0.",
    applies=on(padding_mode=["reflection"]),
)
def other_mirror() -> Change:
    return Change(axis=lambda axis, site: axis._replace(aligned=not axis.aligned))


@fault(
    "Reflection repeats the image without mirroring it.",
    "Run every second copy of the image backwards.",
    applies=on(padding_mode=["reflection"]),
)
def reflection_wraps() -> Change:
    wrapping = padding_by(lambda index, axis: index % axis.size)
    return wrapping._replace(axis=lambda axis, site: axis._replace(aligned=False))  # Its period is twice the size.


@fault(
    "On an aligned axis of size 1, reflection divides by a fold interval of length zero.",
    "Return index 0 at once where the size is 1.",
    applies=on(padding_mode=["reflection"], align_corners=[1]),
)
def zero_length_fold() -> Change:
    return Change(unwritten=lambda site: any(axis.size == 1 for axis in site.axes))


# From the grid to positions


@fault(
    "With align_corners 1, the grid is scaled by the axis's size and not by its size less one.",
    "Multiply (g + 1) / 2 by size - 1.",
    applies=on(align_corners=[1]),
)
def aligned_scale_too_large() -> Change:
    return moving(lambda axis, site: unnormalise(_coordinate(axis, site), axis.size + 1, aligned=True))


@fault(
    "The grid's coordinates are applied to the wrong axes.",
    "The grid lists the innermost axis first: x, then y, then z.",
    ["all reversed", "x and y", "y and z"],
    applies=on(ranks=MULTI_AXIS),
)
def axes_swapped(which: str) -> Change:
    def coordinate(axis: AxisMap, site: Site) -> Array:
        axes = list(site.axes)
        swapped = {"all reversed": slice(None), "x and y": slice(0, 2), "y and z": slice(1, 3)}[which]
        axes[swapped] = axes[swapped][::-1]
        return _coordinate(axes[axis.number], site)

    return _reading(coordinate)


@fault(
    "A coordinate is scaled by the size of another axis.",
    "Scale x by the width, y by the height and z by the depth.",
    [(0, 0, 0), (1, 0, 2), (2, 1, 0), (1, 1, 2), (0, 0, 2), (0, 1, 1), (1, 2, 0), (2, 0, 1)],
    applies=on(ranks=MULTI_AXIS),
)
def size_of_another_axis(numbers: Sequence[int]) -> Change:
    """For each of x, y and z, `numbers` has the axis whose size it takes."""

    def position(axis: AxisMap, site: Site) -> Array:
        other = numbers[axis.number] if axis.number < len(numbers) else axis.number
        return unnormalise(_coordinate(axis, site), site.axes[other % len(site.axes)].size, aligned=axis.aligned)

    return moving(position)


@fault("Every batch item uses the first item's grid.", "Add the batch stride to the offset into the grid.")
def first_grid_reused() -> Change:
    return _reading(lambda axis, site: site.sampler.coordinate(site.points % site.sampler.points_per_item, axis.number))


@fault(
    "The grid is read as one plane for each axis, with all the x before all the y.",
    "A point's coordinates lie side by side, along the grid's last axis.",
    applies=on(ranks=MULTI_AXIS),
)
def grid_planar() -> Change:
    def coordinate(axis: AxisMap, site: Site) -> Array:
        sampler = site.sampler
        item, point = np.divmod(site.points, sampler.points_per_item)
        planes = sampler.grid.reshape(sampler.batch, -1, sampler.points_per_item)
        return np.asarray(planes[item, axis.number, point], sampler.precision.reference_positions)

    return _reading(coordinate)


def _narrow_positions(dtype: str, formula: str) -> Change:
    def position(axis: AxisMap, site: Site) -> Array:
        if formula == "rounded once":
            return through(dtype)(axis.position)
        g, scale = _coordinate(axis, site).astype(dtype), span(axis.size, axis.aligned) / 2
        if formula == "from the centre":
            return np.asarray(g * scale + (axis.size - 1) / 2)
        return np.asarray((g + 1) * scale - (0 if axis.aligned else 0.5))

    return moving(position)


@fault(
    "Positions, weights and sums are all worked out in float16.",
    "Convert both inputs to float32, and round only the result.",
    applies=on(mode=INTERPOLATING, dtypes=["float16"]),
    is_noisy=True,
    narrows_to=KernelPrecision(values="float16", positions="float16"),
)
def float16_throughout() -> Change:
    def summing(weights: Array, pixels: Array) -> Array:
        return sum_in_float16(terms_of(through("float16")(weights), pixels))

    return _narrow_positions("float16", "from the edge")._replace(summing=summing)


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    far_weights_lost,
    far_cast_overflows,
    far_replaced_by_edge,
    fold_count_overflows,
    position_overflows,
    ties_differ_by_rank,
    *_ROUNDINGS,
    cubic_coefficient,
    shared.cubic_position_clamped.but(applies=on(mode=["cubic"], padding_mode=["border"])),
    cubic_position_folded,
    cubic_result_clipped,
    wrong_default,
    old_spelling_unknown,
    *_SUBSTITUTIONS,
    aligned_on_some_axes,
    whole_sample_masked,
    weights_renormalised,
    stand_in_times_zero,
    last_pixel_excluded,
    one_past_the_end,
    border_by_clamped_grid,
    grid_clamped,
    one_fold_only,
    other_mirror,
    reflection_wraps,
    zero_length_fold,
    shared.half_pixel_shift,
    aligned_scale_too_large,
    axes_swapped,
    size_of_another_axis,
    shared.truncation_for_floor,
    shared.weights_swapped,
    *arithmetic.narrow_positions(_narrow_positions, ["from the edge", "rounded once", "from the centre"]),
    *arithmetic.FAULTS,
    float16_throughout,
    *memory.OFFSETS,
    *memory.LAYOUTS,
    first_grid_reused,
    grid_planar,
    memory.input_copied,
    *memory.UNWRITTEN,
    new_spelling_unknown,
    *_IGNORED,
)
