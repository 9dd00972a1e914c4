"""A failure in a few kilobytes, whatever the size of the case: heat maps, and its sample points."""

import numpy as np

from gscheck.judge.compare import Comparison, Criterion, distance, spread
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.result import HeatMap, Picture, Scatter
from gscheck.ops import operator_of

MOST_CELLS = 40  # along each side
MOST_POINTS = 100  # of the wrong ones, and of the others


def picture(call: Call, actual: Array, criterion: Criterion, comparison: Comparison) -> Picture:
    """The plane of the output's last two axes that holds the worst element."""
    shape = (1, 1, *actual.shape)[-max(actual.ndim, 2) :]
    height, width = shape[-2:]
    start = comparison.worst // (height * width) * height * width
    plane = slice(start, start + height * width)
    expected, got, wrong = criterion.expected[plane], actual.reshape(-1)[plane], comparison.wrong[plane]
    error = distance(got, expected)
    cells = _telling_cells(np.where(wrong, error, -1.0).reshape(height, width))
    low, high = _finite_range(np.concatenate([expected[cells].ravel(), got[cells].ravel()]))
    outer = np.unravel_index(comparison.worst, shape)[:-2]
    caption = f"{criterion.output.name}[{','.join([*map(str, outer), *':' * min(actual.ndim, 2)])}]"
    if cells.shape != (height, width):
        caption += f", {height} by {width}; each cell shows the worst element of its block"
    return Picture(
        caption,
        _heat_map(expected[cells], low, high),
        _heat_map(got[cells], low, high),
        _heat_map(error[cells], 0.0, _finite_range(error[cells])[1]),
        _scatter(call, criterion, wrong, start, comparison.worst),
    )


def _telling_cells(score: Array) -> Array:
    """For each block of a plane, the flat index of its highest score, so that no error is averaged away."""
    rows, columns = (np.array_split(np.arange(size), min(size, MOST_CELLS)) for size in score.shape)
    best_rows = np.stack([row[score[row[0] : row[-1] + 1].argmax(axis=0)] for row in rows])
    best = np.take_along_axis(score, best_rows, axis=0)
    best_columns = np.stack([column[best[:, column].argmax(axis=1)] for column in columns], axis=1)
    return np.asarray(np.take_along_axis(best_rows, best_columns, axis=1) * score.shape[1] + best_columns)


def _finite_range(values: Array) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        finite = values[np.isfinite(values)].astype(np.float64)
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _heat_map(values: Array, low: float, high: float) -> HeatMap:
    with np.errstate(all="ignore"):
        share = (values.astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2 or 1)
        levels = np.where(np.isfinite(values), np.rint(share.clip(0, 1) * (HeatMap.NOT_FINITE - 1)), HeatMap.NOT_FINITE)
        return HeatMap(values.shape[1], levels.astype(np.uint8).tobytes().hex(), low, high)


def _scatter(call: Call, criterion: Criterion, wrong: Array, start: int, worst: int) -> Scatter | None:
    chosen = np.concatenate([spread(~wrong, MOST_POINTS), spread(wrong, MOST_POINTS), [worst - start]])
    explainer = operator_of(call).explainer
    if explainer is None or (sampling := explainer.sample_points(call, start + chosen)) is None:
        return None
    image, positions = sampling.image, sampling.positions
    height, width = image.shape
    # In units of the image's own size. Whatever lies further out is drawn on the frame.
    where = np.nan_to_num((positions + 0.5) / [width, height], nan=-1).clip(-1, 2).round(3)
    points = tuple(dict.fromkeys(zip(*where.T.tolist(), wrong[chosen].tolist(), strict=True)))
    coarse = image[:: -(-height // MOST_CELLS), :: -(-width // MOST_CELLS)]
    return Scatter(_heat_map(coarse, *_finite_range(coarse)), width, height, points)
