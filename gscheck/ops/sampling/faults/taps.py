"""Faults in the attributes, the positions, the filter and the padding: all that decides a point's taps."""

import math
from collections.abc import Callable

import numpy as np

from gscheck.core.dtypes import FLOATS, Array
from gscheck.core.node import Attrs
from gscheck.ops.fault import EVERY_PATH, Fault, PathTest, fault, on
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps
from gscheck.ops.sampling.faults.simulator import Change, Site
from gscheck.ops.sampling.filters import normalised

#: The modes that take a weighted sum.
INTERPOLATING = ("linear", "cubic")
#: The ranks of inputs that have more than one spatial axis.
MULTI_AXIS = range(4, 11)


def using(attributes: Attrs) -> Change:
    """The kernel uses these values, whatever the case says."""
    return Change(attributes=lambda stated: attributes)


def substitution(name: str, description: str, fix: str, *forms: Attrs, applies: PathTest = EVERY_PATH) -> Fault:
    return Fault(name, description, fix, list(map(using, forms)), applies)


def moving(position_of: Callable[[AxisMap, Site], Array]) -> Change:
    """The kernel takes these positions along every axis that it resamples."""
    return Change(axis=lambda axis, site: axis if axis.is_copied else axis.at(position_of(axis, site)))


def padding_by(pad: Callable[[Array, AxisMap], Array]) -> Change:
    """The kernel reads the pixel at this index for each tap's index. -1 stands for none."""

    def taps(right: Taps, axis: AxisMap) -> Taps:
        index = pad(right.indices, axis)
        return right._replace(offsets=np.where(index < 0, NOWHERE, index * axis.stride))

    return Change(taps=taps)


def padding_at_size(size_of: Callable[[AxisMap], int]) -> Change:
    """The kernel pads each axis as if it had this size."""
    return Change(taps=lambda right, axis: axis._replace(size=size_of(axis)).padded(right.indices, right.weights))


def sum_of_all_products(weights: Array, pixels: Array) -> Array:
    """Even a tap with no weight takes part, so an Inf or NaN pixel there gives NaN."""
    return np.asarray((weights * pixels).sum(axis=0))


# Positions


@fault(
    "Every position is off by half a pixel.",
    "Pixel centres lie on whole numbers, so an image's edge is at position -0.5.",
    [0.5, -0.5],
)
def half_pixel_shift(shift: float) -> Change:
    return moving(lambda axis, site: axis.position + shift)


@fault(
    "A negative position is truncated towards zero where it should be rounded down.",
    "Take floor(position) before the cast to an integer.",
    ["taps only", "taps and fraction"],
    applies=on(mode=INTERPOLATING),
)
def truncation_for_floor(affected: str) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        if axis.filter.stretch != 1:
            return right
        t = axis.near() % 1
        is_shifted = (axis.position < 0) & (t > 0)
        weights = right.weights
        if affected == "taps and fraction":
            weights = np.where(is_shifted, axis.filter.weights_past(t - 1), weights)
        return axis.padded(right.indices + is_shifted, weights)

    return Change(taps=taps)


@fault(
    "Cubic moves a position outside the image to the edge before it takes its taps.",
    "Leave the position alone, and clamp each tap's index.",
    ["always", "at 0", "off this axis", "off any axis"],
)
def cubic_position_clamped(when: str) -> Change:
    def is_off(axis: AxisMap) -> Array:
        edge = 0 if axis.aligned else 0.5
        return (axis.position < -edge) | (axis.position > axis.size - 1 + edge)

    def position(axis: AxisMap, site: Site) -> Array:
        masks: dict[str, Array | bool] = {"always": True, "at 0": axis.position < 0, "off this axis": is_off(axis)}
        is_moved = masks[when] if when in masks else np.any(list(map(is_off, site.axes)), axis=0)
        return np.where(is_moved, axis.fold(axis.near()), axis.position)

    return moving(position)


# Weights


@fault(
    "Each tap gets the weight that is meant for the tap opposite.",
    "With t = position - floor(position), the lower pixel weighs 1 - t and the upper one t.",
    ["every axis", 0, 1],
    applies=on(mode=INTERPOLATING),
)
def weights_swapped(where: str | int) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        is_swapped = where in ("every axis", axis.number) and not axis.is_copied
        return right._replace(weights=right.weights[::-1]) if is_swapped else right

    return Change(taps=taps)


@fault(
    "The widened filter's weights are multiplied by the scale, and so do not quite sum to 1.",
    "Divide the weights by their sum.",
    applies=on(antialias=[1], exclude_outside=[0]),
)
def wide_filter_not_normalised() -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        stretch = axis.filter.stretch
        return right._replace(weights=axis.filter.weight(abs(right.indices - axis.near()) / stretch) / stretch)

    return Change(taps=taps)


@fault(
    "The widened filter has too few taps, so its ends are cut off.",
    "Read every pixel within support / scale of the position, where the support is 1 for linear and 2 for cubic.",
    ["rounded down", "not widened", 4, 8, 16],
    applies=on(antialias=[1]),
)
def wide_filter_cut_off(reach: str | int) -> Change:
    """`reach` says how the number of taps on each side is found, or is a limit on it."""

    def taps(right: Taps, axis: AxisMap) -> Taps:
        support = axis.filter.support
        reaches = {"rounded down": math.floor(support * axis.filter.stretch), "not widened": support}
        lost = len(right.indices) // 2 - (reaches[reach] if isinstance(reach, str) else reach)
        if lost <= 0 or axis.filter.stretch == 1:
            return right
        return axis.padded(right.indices[lost:-lost], normalised(right.weights[lost:-lost]))

    return Change(taps=taps)


@fault(
    "Every axis gets the filter width of one of them.",
    "Stretch the filter along each axis by that axis's own scale.",
    ["the widest", "the innermost"],
    applies=on(antialias=[1], ranks=MULTI_AXIS),
)
def one_filter_width(whose: str) -> Change:
    def axis(right: AxisMap, site: Site) -> AxisMap:
        stretches = [each.filter.stretch for each in site.axes]
        stretch = max(stretches) if whose == "the widest" else stretches[0]
        return right if right.is_copied else right.with_filter(stretch=stretch)

    return Change(axis=axis)


@fault(
    "A window has a spare tap of weight 0, through which a NaN or an infinite pixel spoils the result.",
    "Skip the taps that lie beyond the filter's reach. Zero times NaN or an infinity is NaN.",
    [(0, 1), (1, 0), (1, 1), (0, 2)],
    applies=on(mode=INTERPOLATING, dtypes=FLOATS),
    per_path=False,
)
def spare_tap_leaks(before_and_after: tuple[int, int]) -> Change:
    def taps(right: Taps, axis: AxisMap) -> Taps:
        before, after = (0, 0) if axis.is_copied else before_and_after
        indices = right.indices[0] + np.arange(-before, len(right.indices) + after)[:, None]
        return axis.padded(indices, np.pad(right.weights, [(before, after), (0, 0)]))

    return Change(taps=taps, summing=sum_of_all_products)


# Padding


@fault(
    "A tap outside the image adds nothing, and the other weights are not normalised, so the edges are dark.",
    "Let such a tap read the nearer edge. Under exclude_outside, divide by the sum of the weights that remain.",
    per_path=False,
)
def outside_taps_zero() -> Change:
    zeros = padding_by(lambda index, axis: np.where(axis.is_inside(index), index, -1))
    return zeros._replace(axis=lambda axis, site: axis.with_filter(excludes_outside=False))


@fault(
    "A tap outside the image reads a pixel from further inside, or from the other side.",
    "Clamp each tap's index to the range from 0 to size - 1.",
    ["reflected", "mirrored at the edge", "wrapped"],
    per_path=False,
)
def outside_taps_misplaced(how: str) -> Change:
    def pad(index: Array, axis: AxisMap) -> Array:
        if how == "wrapped":
            return index % axis.size
        return axis._replace(padding="reflection", aligned=how == "reflected", stride=1).pad(index)

    return padding_by(pad)
