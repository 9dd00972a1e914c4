"""Reduce a failure of any size to a few kilobytes: heat maps of one plane of the output, and its sample points."""

import math

import numpy as np

from gscheck.judge.compare import Comparison, Criterion, distance, spaced_indices
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.picture import HeatMap, Picture, Scatter
from gscheck.ops.optional_parts import Explainer

#: A heat map has at most this many cells along each side.
_MAX_CELLS = 40
#: At most this many wrong points are drawn, and as many right ones.
_MAX_POINTS = 100


def draw_failure(
    call: Call, actual: Array, criterion: Criterion, comparison: Comparison, explainer: Explainer | None
) -> Picture:
    """Draw the plane of the output's last two axes that holds the worst element."""
    height, width = (1, 1, *actual.shape)[-2:]
    plane_start = comparison.worst - comparison.worst % (height * width)
    plane = slice(plane_start, plane_start + height * width)
    expected = criterion.expected[plane]
    got = actual.reshape(-1)[plane]
    wrong = comparison.wrong[plane]
    error = distance(got, expected)

    cells = _worst_of_each_block(np.where(wrong, error, -1.0).reshape(height, width))
    low, high = _finite_range(np.concatenate([expected[cells].ravel(), got[cells].ravel()]))
    _, largest_error = _finite_range(error[cells])
    caption = _plane_name(criterion.output.name, actual.shape, comparison.worst)
    if cells.shape != (height, width):
        caption += f", {height} by {width}; each cell shows the worst element of its block"

    drawn = np.concatenate(
        [spaced_indices(~wrong, _MAX_POINTS), spaced_indices(wrong, _MAX_POINTS), [comparison.worst - plane_start]]
    )
    return Picture(
        caption=caption,
        expected=_heat_map(expected[cells], low, high),
        actual=_heat_map(got[cells], low, high),
        error=_heat_map(error[cells], 0.0, largest_error),
        scatter=_scatter(call, explainer, plane_start + drawn, wrong[drawn]),
    )


def _plane_name(name: str, shape: tuple[int, ...], element: int) -> str:
    """Such as "y[0,3,:,:]"."""
    index = [str(number) for number in np.unravel_index(element, shape)] if shape else []
    whole_axes = [":" for _ in index[-2:]]
    return f"{name}[{','.join(index[:-2] + whole_axes)}]"


def _worst_of_each_block(score: Array) -> Array:
    """Divide a plane into blocks, and give the flat index of each one's highest score, so that no error is lost."""
    height, width = score.shape
    row_groups = np.array_split(np.arange(height), min(height, _MAX_CELLS))
    column_groups = np.array_split(np.arange(width), min(width, _MAX_CELLS))
    # First find each column's best row within each group of rows, then the best column within each group of columns.
    best_rows = np.stack([rows[score[rows[0] : rows[-1] + 1].argmax(axis=0)] for rows in row_groups])
    best_scores = np.take_along_axis(score, best_rows, axis=0)
    best_columns = np.stack([columns[best_scores[:, columns].argmax(axis=1)] for columns in column_groups], axis=1)
    return np.asarray(np.take_along_axis(best_rows, best_columns, axis=1) * width + best_columns)


def _finite_range(values: Array) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        finite = values[np.isfinite(values)].astype(np.float64)
    if not finite.size:
        return 0.0, 0.0
    return float(finite.min()), float(finite.max())


def _heat_map(values: Array, low: float, high: float) -> HeatMap:
    with np.errstate(all="ignore"):
        # Everything is halved, so that the differences cannot overflow.
        span = (high / 2 - low / 2) or 1
        share = (values.astype(np.float64) / 2 - low / 2) / span
        levels = np.rint(share.clip(0, 1) * (HeatMap.NOT_FINITE - 1))
        levels = np.where(np.isfinite(values), levels, HeatMap.NOT_FINITE)
        return HeatMap(values.shape[1], levels.astype(np.uint8).tobytes().hex(), low, high)


def _scatter(call: Call, explainer: Explainer | None, elements: Array, wrong: Array) -> Scatter | None:
    sampled = explainer.sample_points(call, elements) if explainer else None
    if sampled is None:
        return None
    height, width = sampled.image.shape
    # The image spans 0 to 1. A point that is more than one image away is drawn at that distance.
    relative = np.nan_to_num((sampled.positions + 0.5) / [width, height], nan=-1).clip(-1, 2).round(3)
    xs, ys = relative.T.tolist()
    distinct_points = tuple(dict.fromkeys(zip(xs, ys, wrong.tolist(), strict=True)))
    coarse = sampled.image[:: math.ceil(height / _MAX_CELLS), :: math.ceil(width / _MAX_CELLS)]
    return Scatter(_heat_map(coarse, *_finite_range(coarse)), width, height, distinct_points)
