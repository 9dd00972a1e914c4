"""Measure the weights of a function along each axis of an image, and find the axis map that has them.

A resize treats one axis at a time, so its output is one matrix for each axis, applied to the input. With all but one
known, that one is the solution of a least-squares problem with an equation for each line of the image. Solving for each
in turn finds them all from one image of noise, however wide the filter is.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.diagnose.measured.axes import Guess, Line, MeasuredTaps, fit_axis
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.filters import Filter
from gscheck.tools.identify.pair import Pair, spread_points, thinned

#: So many output pixels of each axis are measured, and the map is fitted to so many of those.
_MEASURED, _FITTED = 160, 48
#: Taps are looked for so many output pixels to either side, which the widest Lanczos filter needs, and at least so many
#: input pixels, which splines and blurs need.
_LOBES, _LEAST_REACH = 5, 12
#: The problem for one output pixel has at least so many equations for each unknown weight.
_EQUATIONS_FOR_A_WEIGHT = 6
#: The axes are solved in turn until a sweep leaves this share of the remainder, or more.
_SETTLED, _MOST_SWEEPS = 0.95, 30
#: A weight is told from 0, and from another weight, at so many standard errors. No finer difference is of interest.
_STANDARD_ERRORS, _FINEST = 5, 2e-4
#: A pixel's weights are known if they are certain to this share of the largest.
_COARSEST = 0.2


class AxisWeights(NamedTuple):
    size: int
    output_size: int
    varying_count: int  # How many output pixels are no padding.
    points: Array  # The output pixels whose weights are known.
    taps: MeasuredTaps

    @property
    def is_clear(self) -> bool:
        """Whether most of the pixels could be measured. A saved image may be too smooth for that."""
        return 2 * len(self.points) >= min(self.varying_count, _MEASURED)

    @property
    def line(self) -> Line | None:
        """Through the centres of weight, apart from those that the edges pull aside."""
        (indices,), weights, tolerance = self.taps
        weights = np.where(abs(weights) > tolerance, weights, 0)  # A little noise far away would move a centre much.
        is_inner = ~(((indices == 0) | (indices == self.size - 1)) & (weights != 0)).any(axis=0)
        is_inner &= abs(weights.sum(axis=0)) > 0.5
        centres = (indices * weights).sum(axis=0)[is_inner] / weights.sum(axis=0)[is_inner]
        return Line.through(self.points[is_inner], centres) if len(centres) > 2 else None

    def fitted(self, usual: Sequence[AxisMap], slack: float) -> AxisMap | None:
        """The map that has these weights, with a position for every output pixel. `usual` are maps to try first."""
        chosen = spread_points(len(self.points), _FITTED)
        points, taps = self.points[chosen], self.taps.of_points(chosen)
        first, *others = (axis.at(axis.position[points]) for axis in usual)
        steps, line = [self.size / self.output_size], self.line
        positions = [each.position for each in others] + ([line.at(points)] if line else [])
        if line and abs(abs(line.slope) / steps[0] - 1) > _FINEST:
            # A crop, or aligned corners, give the output pixels another distance than the sizes do.
            steps.insert(
                abs(abs(line.slope) / steps[0] - 1) < 0.05,
                float(np.clip(abs(line.slope), _FINEST, len(taps.weights) + steps[0])),
            )
        for step in steps:
            if axis := fit_axis(taps, Guess(first, step, positions, [points]), slack):
                named = (each.position for each in usual if np.array_equal(each.position[points], axis.position))
                position = next(named, None)
                if position is None:
                    position = Line.through(points, axis.position).at(np.arange(self.output_size))
                return axis.at(position)
        return None


class Weights(NamedTuple):
    axes: list[AxisWeights]
    #: The root of the mean square of what the weights leave unexplained.
    remainder: float


def _window(size: int, output_size: int) -> int:
    return min(2 * max(math.ceil(_LOBES * size / output_size), _LEAST_REACH) + 2, size)


def images_needed(pair: Pair) -> int:
    """How many images like this one give enough equations."""
    counts = [min(size, _MEASURED) for size in pair.y.shape[2:]]
    lines = [math.prod(pair.y.shape[:2]) * math.prod(counts) // count for count in counts]
    needed = (_EQUATIONS_FOR_A_WEIGHT * _window(*sizes) / each for sizes, each in zip(pair.sizes, lines, strict=True))
    return math.ceil(max(needed))


def measure_weights(pair: Pair, centres: Sequence[Array]) -> Weights:
    """`centres` say roughly where each output pixel samples each axis."""
    varying = pair.varying_pixels()
    points = thinned(varying, _MEASURED)
    actual = pair.output_at(points)
    windows, matrices = [], []
    for (size, output_size), centre, chosen in zip(pair.sizes, centres, points, strict=True):
        width = _window(size, output_size)
        windows.append((centre[chosen].round().astype(int) - width // 2).clip(0, size - width)[:, None] + range(width))
        distances = abs(np.arange(size) - centre[chosen, None].clip(0, size - 1))
        matrix = Filter("linear").weight(distances / max(size / output_size, 1))  # The first guess.
        matrices.append(matrix / matrix.sum(axis=1, keepdims=True))

    errors = [np.zeros(0)] * len(points)
    remainder = math.inf
    for _ in range(_MOST_SWEEPS):
        before = remainder
        for axis, window in enumerate(windows):
            lines = _lines_along(axis, _with_other_axes_resized(pair.x, matrices, axis))
            matrices[axis], errors[axis], remainder = _solve(lines, _lines_along(axis, actual), window)
            if axis + 1 < len(windows):  # Only the product of the axes' sums is known, so the last axis gets all of it.
                matrices[axis] /= float(np.median(matrices[axis].sum(axis=1))) or 1
        if remainder > _SETTLED * before or remainder < _FINEST * actual.std() / _STANDARD_ERRORS:
            break

    axes = []
    for axis, sizes in enumerate(pair.sizes):
        taps = _significant(windows[axis], matrices[axis], errors[axis], pair.slack)
        is_known = taps.tolerance < _COARSEST * abs(taps.weights).max(axis=0)
        axes.append(AxisWeights(*sizes, len(varying[axis]), points[axis][is_known], taps.of_points(is_known)))
    return Weights(axes, remainder)


def _with_other_axes_resized(images: Array, matrices: Sequence[Array], kept: int) -> Array:
    for axis, matrix in enumerate(matrices):
        if axis != kept:
            images = np.moveaxis(np.tensordot(images, matrix, (2 + axis, 1)), -1, 2 + axis)
    return images


def _lines_along(axis: int, images: Array) -> Array:
    """As (pixels along the axis, lines)."""
    return np.moveaxis(images, 2 + axis, 0).reshape(images.shape[2 + axis], -1)


def _solve(lines: Array, outputs: Array, window: Array) -> tuple[Array, Array, float]:
    """The matrix that turns the lines into the outputs, the standard error of each row, and what it leaves."""
    products = (lines @ lines.T)[window[:, :, None], window[:, None, :]]
    # A saved image may be too smooth to settle every weight. This keeps the problem solvable, with a large error.
    inverses = np.linalg.inv(products + np.eye(window.shape[1]) * (1e-13 * products.max() or 1))
    weights = np.einsum("nij,nj->ni", inverses, np.take_along_axis(outputs @ lines.T, window, axis=1))
    matrix = np.zeros((len(window), len(lines)))
    np.put_along_axis(matrix, window, weights, axis=1)
    variances = ((matrix @ lines - outputs) ** 2).sum(axis=1) / max(lines.shape[1] - window.shape[1], 1)
    errors = np.sqrt(variances * abs(inverses.diagonal(axis1=1, axis2=2)).max(axis=1))
    return matrix, errors, float(np.sqrt(variances.mean()))


def _significant(window: Array, matrix: Array, error: Array, slack: float) -> MeasuredTaps:
    """With no more taps than the widest point needs."""
    tolerance = _STANDARD_ERRORS * error + _FINEST + slack
    weights = np.take_along_axis(matrix, window, axis=1).T
    weights = np.where(abs(weights) > tolerance / 2, weights, 0)
    kept = np.argsort(weights == 0, axis=0, kind="stable")[: max(np.count_nonzero(weights, axis=0).max(), 1)]
    indices, weights = (np.take_along_axis(each, kept, axis=0) for each in (window.T, weights))
    return MeasuredTaps([indices], weights, tolerance)
