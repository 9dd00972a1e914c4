"""An input with its output, and how far that output is from what some axis maps make of the input."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, DType, integer_range, is_float, name_of
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap
from gscheck.tools.identify.layout import Layout

#: A kernel for whole numbers may be off by so many. It may round after each axis, and have weights of a few bits.
_LEVELS = 1.5
#: A position or a sum is rounded up to so many times.
_ROUNDINGS = 4
_LINES = 8

#: For each image axis, the indices of some output pixels. Together they span a grid.
Points = Sequence[Array]


def spread_points(size: int, count: int) -> Array:
    """At most `count` indices. A fourth lie at the two ends, and the rest are irregular, so as to match no period."""
    if size <= count:
        return np.arange(size)
    ends = np.arange(count // 8)
    others = np.random.default_rng(0).choice(np.arange(len(ends), size - len(ends)), count - 2 * len(ends), False)
    return np.sort(np.concatenate([ends, others, size - 1 - ends]))


def thinned(points: Points, count: int) -> Points:
    return [each[spread_points(len(each), count)] for each in points]


def some_lines(points: Points) -> list[Points]:
    """Along each axis, some whole lines. They are few pixels, and yet show every row's and every column's taps."""
    few = thinned(points, _LINES)
    return [[*few[:axis], whole, *few[axis + 1 :]] for axis, whole in enumerate(points)]


class Pair(NamedTuple):
    """Both are float64, and (batch, channels, image axes...)."""

    x: Array
    y: Array
    #: How far rounding can take an output value.
    tolerance: float
    #: The range to which a kernel would clamp a value that overshoots.
    limits: tuple[float, float]
    #: Whether the input or the output has whole numbers, to which a kernel may round.
    is_whole: bool

    @staticmethod
    def of(x: Array, y: Array, layout: Layout, gain: float = 1.0) -> "Pair":
        """The output's values are `gain` times as far apart as the input's."""
        images, outputs = layout.input_as_images(x).astype(np.float64), layout.output_as_images(y).astype(np.float64)
        low, high = float(images.min()), float(images.max())
        tolerance = max(rounding_error(x.dtype, images), rounding_error(y.dtype, outputs) / gain)
        tolerance += _slack(images) * (high - low)
        if not is_float(x.dtype):
            tolerance = min(tolerance, 0.5 + (high - low) / 8)  # Otherwise any output would do for a mask of 0 and 1.
        whole_types = [name_of(each.dtype) for each in (x, y) if not is_float(each.dtype)]
        limits = integer_range(whole_types[0]) if whole_types else (low, high)
        return Pair(images, outputs, tolerance, limits, bool(whole_types))

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """For each image axis, its size in the input and in the output."""
        return list(zip(self.x.shape[2:], self.y.shape[2:], strict=True))

    @property
    def slack(self) -> float:
        return _slack(self.x)

    @property
    def everywhere(self) -> Points:
        return [np.arange(size) for size in self.y.shape[2:]]

    def varying_pixels(self) -> Points:
        """Those whose rows or columns are not of one value. The others may be padding."""
        found = []
        for axis in range(2, self.y.ndim):
            others = tuple(each for each in (0, *range(2, self.y.ndim)) if each != axis)
            varies = np.ptp(self.y, axis=others).any(axis=0)
            found.append(np.flatnonzero(varies) if varies.any() else np.arange(len(varies)))
        return found

    def output_at(self, points: Points) -> Array:
        values = self.y
        for axis in sorted(range(len(points)), key=lambda axis: len(points[axis])):
            if len(points[axis]) < values.shape[2 + axis]:
                values = values.take(points[axis], 2 + axis)
        return values

    def resampled(
        self,
        axes: Sequence[AxisMap],
        points: Points,
        order: Sequence[int] = (),
        between: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        """What the maps make of the input at some points. `between` is applied between one axis and the next."""
        values = self.x
        cheapest = sorted(range(len(axes)), key=lambda axis: len(points[axis]) / axes[axis].size)
        for step, axis in enumerate(order or cheapest):
            at_points = axes[axis].at(axes[axis].position[points[axis]])
            values = _along(between(values) if step else values, at_points, 2 + axis)
        return values

    def differs_only_on_ties(self, axes: Sequence[AxisMap], points: Points) -> bool:
        """Whether nearest gives the output, if rounding may tip a row or a column that lies between two pixels."""
        actual, both = self.output_at(points), (-self.slack, self.slack)

        def fits(shifts: Sequence[Array | float]) -> Array:
            shifted = [axis.at(axis.position + shift) for axis, shift in zip(axes, shifts, strict=True)]
            return np.asarray(abs(self.resampled(shifted, points) - actual) <= self.tolerance)

        by_shifts = {shifts: fits(shifts) for shifts in itertools.product(both, repeat=len(axes))}
        chosen = []
        for number, axis in enumerate(axes):
            # A whole row takes the same side, whichever sides the columns take.
            below = np.any([each for shifts, each in by_shifts.items() if shifts[number] < 0], axis=0)
            chosen.append(np.full(len(axis.position), self.slack))
            chosen[-1][points[number][np.moveaxis(below, 2 + number, 0).reshape(len(points[number]), -1).all(1)]] *= -1
        return bool(fits(chosen).all())


def _along(values: Array, axis: AxisMap, along: int) -> Array:
    _, pixels, weights = axis.taps()
    total = np.zeros((*values.shape[:along], pixels.shape[1], *values.shape[along + 1 :]))
    for pixel, weight in zip(pixels, np.where(pixels < NOWHERE, weights, 0), strict=True):
        if weight.any():
            term = values.take(pixel, along, mode="clip")
            term *= weight.reshape(-1, *[1] * (values.ndim - 1 - along))
            total += term
    return total


def _slack(images: Array) -> float:
    """How far rounding can move a position. Most libraries compute that in float32, even for a float64 image."""
    return _ROUNDINGS * PRECISION["float32"].unit * sum(images.shape[2:])


def rounding_error(dtype: DType, values: Array) -> float:
    """How far a kernel that works in a type can be off, for values as large as these."""
    unit = max(PRECISION[name_of(dtype)].unit if is_float(dtype) else 0, PRECISION["float32"].unit)
    return max(_ROUNDINGS * unit * float(max(values.max(), -values.min())), 0 if is_float(dtype) else _LEVELS)
