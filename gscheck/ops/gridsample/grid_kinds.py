"""Tell how regular a grid is. An optimised kernel may test that too, and then take a fast path."""

from enum import StrEnum

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, name_of
from gscheck.ops.sampling.warp import identity_coordinates

#: With fewer points than this along every axis, any grid is regular.
_MIN_POINTS_IN_A_LINE = 3
#: Only this many points along each axis are looked at, which keeps the test quick.
_MAX_POINTS_IN_A_LINE = 24
#: A smooth grid's step from one point to the next changes by less than this share of its longest step.
_SMOOTH_CHANGE = 0.5
#: A grid is near the identity if no point is moved by more than this many output pixels, or by this share of the image.
_NEAR_PIXELS = 2
_NEAR_SHARE = 0.1
#: A regular grid may be off by this many roundings of its largest coordinate, in float32 or its own narrower type.
_ROUNDINGS = 8


class GridKind(StrEnum):
    """The first kind that fits a grid is its kind. Each value completes the sentence "the grid is ..."."""

    TOO_SMALL = "too small to have a pattern"
    CONSTANT = "one point repeated"
    IDENTITY = "the identity (at any size)"
    NEAR_IDENTITY = "near the identity"
    AXIS_ALIGNED = "a shift, crop or flip"
    AFFINE = "a rotation or shear"
    SMOOTH = "a smooth warp"
    SCATTERED = "scattered"


def grid_kind(grid: Array, align_corners: int) -> GridKind:
    """Judge by evenly spaced points of the first batch item."""
    sizes = grid.shape[1:-1]
    if grid.size == 0 or max(sizes) < _MIN_POINTS_IN_A_LINE:
        return GridKind.TOO_SMALL
    steps = [-(-size // _MAX_POINTS_IN_A_LINE) for size in sizes]
    points = grid[0][tuple(slice(None, None, step) for step in steps)].astype(np.float64)
    largest = float(abs(points).max())
    if not largest < PRECISION["float32"].largest:
        return GridKind.SCATTERED
    noise = _ROUNDINGS * max(PRECISION[name_of(grid.dtype)].unit, PRECISION["float32"].unit) * largest

    if (points == points[(0,) * len(sizes)]).all():
        return GridKind.CONSTANT
    if largest <= 1 + 2 * _NEAR_SHARE and (kind := _kind_near_identity(points, sizes, steps, align_corners, noise)):
        return kind
    return _kind_by_steps(points, noise)


def _kind_near_identity(
    points: Array, sizes: tuple[int, ...], steps: list[int], align_corners: int, noise: float
) -> GridKind | None:
    furthest = 0.0
    for axis, (size, step) in enumerate(zip(sizes, steps, strict=True)):
        identity = identity_coordinates(np.arange(0, size, step), size, align_corners)
        coordinates = points[..., -1 - axis].swapaxes(axis, -1)  # The grid lists the innermost axis first.
        distance = float(abs(coordinates - identity).max())
        if distance > max(2 * min(_NEAR_PIXELS / size, _NEAR_SHARE), noise):
            return None
        furthest = max(furthest, distance)
    return GridKind.IDENTITY if furthest <= noise else GridKind.NEAR_IDENTITY


def _kind_by_steps(points: Array, noise: float) -> GridKind:
    """An affine grid takes the same step from each point to the next, and a smooth one nearly the same."""
    kind = GridKind.AXIS_ALIGNED
    is_affine = True
    for axis in range(points.ndim - 1):
        if points.shape[axis] == 1:
            continue
        lines = points.swapaxes(axis, 0)
        steps = lines[1:] - lines[:-1]
        if len(steps) > 1 and abs(steps[1:] - steps[:-1]).max() > _SMOOTH_CHANGE * abs(steps).max() + noise:
            return GridKind.SCATTERED
        first_step = steps[(0,) * (points.ndim - 1)]
        is_affine = is_affine and bool(abs(steps - first_step).max() <= noise)
        if (abs(np.delete(first_step, -1 - axis)) > noise).any():
            kind = GridKind.AFFINE
    return kind if is_affine else GridKind.SMOOTH
