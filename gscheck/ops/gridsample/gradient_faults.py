"""The known wrong backward passes of GridSample. To add one, write its function and list it in `FAULTS`."""

from collections.abc import Callable, Sequence

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.ops.fault import fault, on
from gscheck.ops.gridsample import faults as forward
from gscheck.ops.gridsample.gradient import GridSampleGrad
from gscheck.ops.gridsample.slopes import GridGradient, pixels_per_coordinate
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps, combine_axes
from gscheck.ops.sampling.faults.simulator import Site, through_stage, wrong_taps
from gscheck.ops.sampling.faults.taps import INTERPOLATING, MULTI_AXIS, moving, using
from gscheck.ops.sampling.gradients import faults as shared
from gscheck.ops.sampling.gradients.image import SamplerGradient
from gscheck.ops.sampling.gradients.simulator import BackwardChange, GradientSimulator, in_backward, scattered, site_of

_OPERATOR = GridSampleGrad()
_HAS_SLOPES = on(mode=INTERPOLATING)
_FACTOR = "Multiply the slope by size / 2 of the coordinate's own axis, or by (size - 1) / 2 with align_corners 1."


def simulator(call: Call) -> GradientSimulator:
    return GradientSimulator(_OPERATOR, call, scattered if call.output_positions == [0] else _grid_gradient)


def _grid_gradient(gradient: GridGradient, changes: Sequence[BackwardChange]) -> Array:
    sampler = gradient.sampler
    total = np.zeros(sampler.coordinates.shape)
    for points, dy in gradient.blocks():
        site = site_of(sampler, points)
        axes, taps = wrong_taps(site, [each.forward for each in changes])
        for axis, own in zip(axes, taps, strict=True):
            slopes = through_stage(changes, "slopes", _with_slopes(own, axis), axis, site)
            slope = sampler.blend(sampler.image_start(points), [slopes if each is own else each for each in taps])
            total[points, axis.number] = np.where((slope == 0) | (dy == 0), 0, slope * dy).sum(axis=1)
    return total


def _with_slopes(taps: Taps, axis: AxisMap) -> Taps:
    """The pixels that a kernel reads, rightly or not, with the slopes of their weights."""
    position = axis.near()
    offsets = position - axis.filter.around(position)[0]
    slopes = axis.filter.cubic_slopes(offsets).weight if axis.filter.mode == "cubic" else np.where(offsets < 0, 1, -1)
    return taps._replace(weights=slopes * pixels_per_coordinate(axis) * (taps.offsets != taps.offsets[0]).any(axis=0))


def _scaled(by: Callable[[AxisMap, Site], Array | float]) -> BackwardChange:
    """The kernel's dGrid is the right one times this."""
    return BackwardChange(
        only=1, slopes=lambda right, axis, site: right._replace(weights=right.weights * by(axis, site))
    )


def _with_factor(factor: Callable[[AxisMap, Site], float]) -> BackwardChange:
    return _scaled(lambda axis, site: factor(axis, site) / (pixels_per_coordinate(axis) or 1))


def _is_mirrored(axis: AxisMap) -> Array:
    return np.asarray((axis.near() + (0 if axis.aligned else 0.5)) % axis.period >= axis.period / 2)


# The factor from positions to coordinates


@fault(
    "dGrid lacks the factor of size / 2, or a part of it.",
    _FACTOR,
    [lambda factor: 1, lambda factor: 2 * factor, lambda factor: 0.5],
    applies=_HAS_SLOPES,
)
def grid_factor_missing(wrong: Callable[[float], float]) -> BackwardChange:
    return _with_factor(lambda axis, site: wrong(pixels_per_coordinate(axis)))


@fault("dGrid has the factor of size / 2 twice.", _FACTOR, applies=_HAS_SLOPES)
def grid_factor_squared() -> BackwardChange:
    return _scaled(lambda axis, site: pixels_per_coordinate(axis))


@fault("dGrid has the factor of the other align_corners.", _FACTOR, applies=_HAS_SLOPES)
def grid_factor_misaligned() -> BackwardChange:
    return _with_factor(lambda axis, site: pixels_per_coordinate(axis._replace(aligned=not axis.aligned)))


@fault(
    "dGrid has the factor of another axis.",
    _FACTOR,
    [lambda number: -1 - number, lambda number: 0, lambda number: -1],
    applies=on(mode=INTERPOLATING, ranks=MULTI_AXIS),
)
def grid_factor_of_another_axis(whose: Callable[[int], int]) -> BackwardChange:
    return _with_factor(lambda axis, site: pixels_per_coordinate(site.axes[whose(axis.number)]))


# Padding and kinks


@fault(
    "dGrid keeps its sign in a mirrored copy of the image.",
    "Negate the slope after an odd number of reflections, and count one for a position before the image.",
    ["always", "before the image", "by the count"],
    applies=on(mode=INTERPOLATING, padding_mode=["reflection"]),
)
def reflection_sign_lost(when: str) -> BackwardChange:
    def sign(axis: AxisMap, site: Site) -> Array:
        is_before = axis.position < (0 if axis.aligned else -0.5)
        masks = {
            "always": _is_mirrored(axis),
            "before the image": is_before,
            "by the count": _is_mirrored(axis) ^ is_before,
        }
        return np.where(masks[when], -1, 1)

    return _scaled(sign)


def _slopes_at(folded: Array, axis: AxisMap, padding: str) -> Taps:
    """Those of a kernel that moves each position into the image first, and then pads its taps like this."""
    inner = axis._replace(padding=padding, position=folded)
    slopes = _with_slopes(inner.taps(), inner)
    return slopes._replace(
        weights=slopes.weights * np.where(_is_mirrored(axis) & (axis.padding == "reflection"), -1, 1)
    )


def _where(mask: Array, wrong: Taps, right: Taps) -> Taps:
    return Taps(*(np.where(mask, *pair) for pair in zip(wrong, right, strict=True)))


@fault(
    "A position that is clamped to the edge still gets the slope of the pixels there.",
    "Multiply dGrid by the derivative of the padding: 0 where the position is clamped, and -1 where it is mirrored.",
    [("zeros", 1), ("border", 1), ("border", 1.5)],
    [False, True],
    applies=on(mode=["linear"], padding_mode=["border", "reflection"]),
)
def gradient_through_clamp(last_cell: tuple[str, float], loses_sign: bool) -> BackwardChange:
    """The last pixel's slope may be that towards a 0 past the end, or towards itself, or towards the pixel before."""

    def slopes(right: Taps, axis: AxisMap, site: Site) -> Taps:
        padding, short_by = last_cell
        folded = np.minimum(axis.fold(axis.near()), axis.size - short_by)
        wrong = _slopes_at(folded, axis._replace(padding="border") if loses_sign else axis, padding)
        return wrong if loses_sign else _where(np.asarray(~right.weights.any(axis=0)), wrong, right)

    return BackwardChange(only=1, slopes=slopes)


@fault(
    "A point right on the last pixel gets the slope down to a 0 past the end.",
    "Give it the slope of either side, or 0, as for a point that is clamped.",
    ["on it", "clamped to it"],
    applies=on(mode=["linear"], padding_mode=["border", "reflection"]),
    per_path=False,
)
def slope_past_the_end(which: str) -> BackwardChange:
    def slopes(right: Taps, axis: AxisMap, site: Site) -> Taps:
        folded = axis.fold(axis.near())
        is_on_it = (folded == axis.size - 1) & ((axis.near() % 1 == 0) | (which != "on it"))
        if which == "on it" and axis.padding == "border":
            is_on_it &= axis.position == folded
        return _where(is_on_it, _slopes_at(folded, axis, "zeros"), right)

    return BackwardChange(only=1, slopes=slopes)


@fault(
    "dGrid is 0 for a point outside the image, although its samples still change there.",
    "Apply the padding to each tap, and take the slope from the pixels that those read.",
    ["on that axis", "on any axis"],
    [0.0, 0.5],
    applies=lambda path: path.mode == "cubic" or (path.mode == "linear" and path.padding_mode != "border"),
)
def no_slope_outside(which: str, margin: float) -> BackwardChange:
    def is_inside(axis: AxisMap, site: Site) -> Array:
        axes = [axis] if which == "on that axis" else site.axes
        return np.asarray(~np.any([each._replace(margin=margin).is_outside() for each in axes], axis=0))

    return _scaled(is_inside)


@fault(
    "A point that lies partly outside gives no gradient, although some of its taps are inside.",
    "Test each tap against the image, not the point as a whole.",
    [0.0, 0.5],
    applies=on(mode=INTERPOLATING, padding_mode=["zeros"]),
)
def whole_sample_masked(margin: float) -> BackwardChange:
    nowhere = moving(lambda axis, site: np.where(axis._replace(margin=margin).is_outside(), -4, axis.position))
    return BackwardChange(forward=nowhere)


@fault(
    "On a pixel's centre, dGrid is 0 or the mean of the slopes on both sides. An identity grid gets just that.",
    "Take the slope of one side. Weights that are written with abs, max or ceil have no usable derivative there.",
    ["0", "the mean"],
    applies=on(mode=["linear"]),
    per_path=False,
)
def kink_has_another_slope(slope: str) -> BackwardChange:
    def slopes(right: Taps, axis: AxisMap, site: Site) -> Taps:
        is_kink = axis.near() % 1 == 0
        across = _with_slopes(axis.padded(right.indices - np.array([[1], [0]]), right.weights), axis)
        wrong = across._replace(weights=across.weights / 2 * (slope == "the mean"))
        return _where(is_kink, wrong, right)

    return BackwardChange(only=1, slopes=slopes)


@fault(
    "A tap outside uses a stand-in pixel and multiplies by zero, which gives NaN if that pixel or dY is Inf or NaN.",
    "Skip the tap, or select 0; do not multiply by a mask.",
    ["the nearest edge pixel", "the first pixel"],
    [None, 0, 1],
    applies=on(padding_mode=["zeros"]),
    per_path=False,
)
def stand_in_times_zero(stand_in: str, only: int | None) -> BackwardChange:
    """Each gradient may have code of its own, and so may have the fault by itself."""

    def stand_ins(site: Site) -> tuple[Array, Array]:
        """The offset that each tap uses, and a mask of those that lie outside."""
        is_outside = combine_axes([each.offsets for each in site.taps]) >= NOWHERE
        clamped = [
            axis._replace(padding="border").pad(each.indices) for axis, each in zip(site.axes, site.taps, strict=True)
        ]
        return combine_axes(clamped) * (stand_in != "the first pixel"), is_outside

    def result(total: Array, gradient: GridGradient | SamplerGradient) -> Array:
        sampler, is_of_grid = gradient.sampler, isinstance(gradient, GridGradient)
        if not (gradient.dy.size and sampler.x.size) or (is_of_grid and sampler.mode == "nearest"):
            return total
        site = Site(sampler, np.arange(gradient.dy.size))
        offsets, is_outside = stand_ins(site)
        addresses = site.images * sampler.plane + offsets
        if is_of_grid:
            total[site.points[(is_outside & ~np.isfinite(sampler.x.reshape(-1)[addresses])).any(axis=0)]] = np.nan
        else:
            total[addresses[is_outside & ~np.isfinite(gradient.dy.reshape(-1))]] = np.nan
        return total

    return BackwardChange(only=only, result=result)


@fault(
    "For a coordinate near the type's limit, the position overflows to infinity and dGrid becomes NaN.",
    "Clamp the coordinate before un-normalising it.",
    [2, 1],
    applies=on(mode=INTERPOLATING, dtypes=["bfloat16", "float32"]),
    per_path=False,
)
def position_overflows(factor: int) -> BackwardChange:
    """The factor is 2 for a kernel that multiplies by the size before it halves."""

    def result(total: Array, gradient: GridGradient) -> Array:
        sampler, points = gradient.sampler, np.arange(len(total))
        steps = [
            sampler.coordinate(points, each.number) * (factor * pixels_per_coordinate(each)) for each in sampler.axes
        ]
        overflows = np.isinf(steps).T
        # It is the weights along the other axes that are NaN.
        return np.where((overflows.sum(axis=1, keepdims=True) > overflows), np.nan, total)

    return BackwardChange(only=1, result=result)


# The rest of dGrid


@fault(
    "dGrid is 0 along every axis, or along all but the first few.",
    "For each axis, sum each channel's slope times its dY.",
    [0, 1, 2],
    applies=_HAS_SLOPES,
)
def dgrid_missing(first: int) -> BackwardChange:
    return _scaled(lambda axis, site: axis.number < first)


@fault(
    "dGrid is added to without being cleared first, or is never written.", "Write every element, and 0 under nearest."
)
def dgrid_not_cleared() -> BackwardChange:
    return BackwardChange(only=1, is_unwritten=True)


@fault(
    "dGrid has the wrong sign.",
    "The slope is the upper pixel less the lower one.",
    [(0, 1, 2), (0,), (1,)],
    applies=_HAS_SLOPES,
)
def dgrid_negated(numbers: Sequence[int]) -> BackwardChange:
    return _scaled(lambda axis, site: -1 if axis.number in numbers else 1)


@fault(
    "The elements of each point's dGrid are in reverse order.",
    "dGrid lists the innermost axis first, as the grid does.",
    applies=on(mode=INTERPOLATING, ranks=MULTI_AXIS),
)
def dgrid_axes_swapped() -> BackwardChange:
    return BackwardChange(only=1, result=lambda total, gradient: total[:, ::-1])


@fault(
    "dGrid comes from one channel alone, or is the mean over the channels.",
    "Sum over all channels.",
    ["the last", "the first", "the mean"],
    applies=_HAS_SLOPES,
)
def dgrid_channels_not_summed(which: str) -> BackwardChange:
    def dy(right: Array) -> Array:
        count = right.shape[1]
        channels = np.arange(count).reshape(-1, *[1] * (right.ndim - 2))
        shares = {
            "the last": channels == count - 1,
            "the first": channels == 0,
            "the mean": np.array(1 / max(count, 1)),
        }
        return np.where(shares[which], right.astype(np.float64) * shares[which], 0)

    return BackwardChange(only=1, dy=dy)


@fault(
    "Under nearest, dGrid is that of linear.",
    "A nearest sample does not change with the coordinate, so dGrid is 0.",
    applies=on(mode=["nearest"]),
)
def nearest_has_slope() -> BackwardChange:
    return BackwardChange(only=1, forward=using({"mode": "linear"}))


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    grid_factor_missing,
    grid_factor_squared,
    grid_factor_misaligned,
    grid_factor_of_another_axis,
    reflection_sign_lost,
    slope_past_the_end,
    gradient_through_clamp,
    whole_sample_masked,
    no_slope_outside,
    kink_has_another_slope,
    stand_in_times_zero,
    position_overflows,
    dgrid_missing,
    dgrid_not_cleared,
    dgrid_negated,
    dgrid_axes_swapped,
    dgrid_channels_not_summed,
    nearest_has_slope,
    *shared.FAULTS,
    *in_backward(forward.FAULTS, without=["old_spelling_unknown", "integer_weights"]),
)
