"""Reduce a failure of any size to a few kilobytes: heat maps of one plane of the output, and its sample points."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.failure_data import HeatMap, Picture, Plane, Scatter, spaced_indices
from gscheck.core.node import Call
from gscheck.core.result import Result
from gscheck.judge.compare import Comparison, Criterion, distance
from gscheck.ops import find_operator, operator_of
from gscheck.ops.parts import Explainer

#: A heat map has at most this many cells along each side.
_MAX_CELLS = 40
#: At most this many wrong points are drawn, and as many right ones.
_MAX_POINTS = 100
#: A larger plane is drawn at once, because keeping it to the end of the run would take too much memory.
_MAX_KEPT_ELEMENTS = 1 << 14
#: Besides the clearest and the smallest failure of each cause, this many others are drawn.
_MAX_OTHER_PICTURES = 20


def keep_for_drawing(
    result: Result, call: Call | None, actual: Array, criterion: Criterion, comparison: Comparison
) -> Result:
    """Add the plane that holds the worst element. `with_pictures` later draws a few of those.

    A tensor of a model has no call to look up later, so it is drawn at once.
    """
    height, width = (1, 1, *actual.shape)[-2:]  # A scalar or a vector is a plane of one row.
    worst = comparison.worst % (height * width)
    start = comparison.worst - worst
    expected, got, wrong = (
        values.reshape(-1)[start : start + height * width].reshape(height, width).copy()
        for values in (criterion.expected, actual, comparison.wrong)
    )
    name = _plane_name(criterion.output.name, actual.shape, comparison.worst)
    result = result.changed(plane=Plane(name, start, worst, expected, got, wrong))
    return _drawn(result, call) if call is None or got.size > _MAX_KEPT_ELEMENTS else result


def with_pictures(
    results: Sequence[Result], case_of: Callable[[Result], Case], is_known: Callable[[Result], bool]
) -> list[Result]:
    """Draw the failures that reports show first, and drop every plane. Drawing them all would take too long."""
    planes = {number: result.errors.plane for number, result in enumerate(results) if result.errors.plane}
    by_cause = defaultdict(list)
    for number in planes:
        result = results[number]
        by_cause[result.backend, result.op, result.cause, result.evidence.suspects, is_known(result)].append(number)
    chosen = set(list(planes)[:_MAX_OTHER_PICTURES])
    for numbers in by_cause.values():
        chosen.add(max(numbers, key=lambda number: _clarity(planes[number])))
        chosen.add(min(numbers, key=lambda number: results[number].facts.size))

    finished = list(results)
    for number in planes:
        if number in chosen:
            case = case_of(results[number])
            assert case.node is not None, "a case that cannot be built has no output to draw"
            call = find_operator(case.op).call(case.node).for_output(results[number].errors.worst_output)
            finished[number] = _drawn(results[number], call)
        else:
            finished[number] = results[number].changed(plane=None)
    return finished


def _clarity(plane: Plane) -> float:
    """A plane shows a fault well if it is neither a row nor a column, and its errors form patches or lines."""
    extent = min(*plane.wrong.shape, _MAX_CELLS) / _MAX_CELLS
    share = np.count_nonzero(plane.wrong) / plane.wrong.size
    changes = np.count_nonzero(plane.wrong[1:] != plane.wrong[:-1])
    changes += np.count_nonzero(plane.wrong[:, 1:] != plane.wrong[:, :-1])
    # Errors that lie at random would give about this many changes between neighbours.
    by_chance = 4 * share * (1 - share) * plane.wrong.size
    coherence = max(1 - changes / by_chance, 0) if by_chance else 0
    return round(float(extent * (1 + coherence) / 2), 3)


def _drawn(result: Result, call: Call | None) -> Result:
    plane = result.errors.plane
    assert plane is not None
    expected, got, wrong = plane.expected.ravel(), plane.actual.ravel(), plane.wrong.ravel()
    error = distance(got, expected)
    cells = _worst_of_each_block(np.where(wrong, error, -1.0).reshape(plane.wrong.shape))
    low, high = _finite_range(np.concatenate([expected[cells].ravel(), got[cells].ravel()]))
    _, largest_error = _finite_range(error[cells])
    caption = plane.name
    if cells.shape != plane.wrong.shape:
        height, width = plane.wrong.shape
        caption += f", {height} by {width}; each cell shows the worst element of its block"

    points = np.concatenate([spaced_indices(~wrong, _MAX_POINTS), spaced_indices(wrong, _MAX_POINTS), [plane.worst]])
    explainer = operator_of(call).explainer if call else None
    picture = Picture(
        caption=caption,
        expected=_heat_map(expected[cells], low, high),
        actual=_heat_map(got[cells], low, high),
        error=_heat_map(error[cells], 0.0, largest_error),
        scatter=_scatter(call, explainer, plane.start + points, wrong[points]) if call and explainer else None,
        clarity=_clarity(plane),
    )
    return result.changed(plane=None, picture=picture)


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


def _scatter(call: Call, explainer: Explainer, elements: Array, wrong: Array) -> Scatter | None:
    sampled = explainer.sample_points(call, elements)
    if sampled is None:
        return None
    height, width = sampled.image.shape
    # The image spans 0 to 1. A point that is more than one image away is drawn at that distance.
    relative = np.nan_to_num((sampled.positions + 0.5) / [width, height], nan=-1).clip(-1, 2).round(3)
    xs, ys = relative.T.tolist()
    distinct_points = tuple(dict.fromkeys(zip(xs, ys, wrong.tolist(), strict=True)))
    coarse = sampled.image[:: math.ceil(height / _MAX_CELLS), :: math.ceil(width / _MAX_CELLS)]
    return Scatter(_heat_map(coarse, *_finite_range(coarse)), width, height, distinct_points)
