"""How far a grid reaches and how regular it is, and how to make one of a wanted kind.

An optimised kernel may test both, and then take a fast path or leave out its bounds checks.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, name_of
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.axis_map import span
from gscheck.ops.sampling.images import Extremes, Replacement, extremes, short
from gscheck.ops.sampling.warp import Start, Warp, identity_coordinates
from gscheck.ops.space import Chance, pick

#: Beyond this, reflection has to fold a coordinate more than once.
_ONE_REFLECTION = 3
_FAR = 100
#: Real models give coordinates up to this size: a sentinel for "no point", or a projection from near the horizon.
LARGEST_REALISTIC_COORDINATE = 1e10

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
_FARTHEST = LARGEST_REALISTIC_COORDINATE
FAR_IN_FLOAT16 = (65504, -40000, -65504, 40000, 5000, -5000, 300.5)
#: These share no factor with a number of axes or a vector's width, so the special points fall everywhere.
_LANDMARK_SPACING = 5
_SNAP_SPACING = 3


class Reach(StrEnum):
    """Each value completes the sentence "the grid is ..."."""

    OUTSIDE = "just outside the image on both sides"
    INTERIOR = "clear of the image's edges"  # Even cubic's taps all lie inside the image.
    INSIDE = "inside the image but near its edges"
    EDGE = "inside the image and on an edge"
    LOW_SIDE = "outside the image only below -1"
    HIGH_SIDE = "outside the image only above 1"
    PERIODS = "several reflections outside the image"
    FAR = "far outside the image (100 to 1e10)"
    ABSURD = "absurdly far outside the image (beyond 1e10)"
    NONFINITE = "partly not finite"


def reach_of(grid: Array, ends: Extremes, image: Shape, align_corners: int) -> Reach:
    """`ends` are the grid's extremes, and `image` holds the input's spatial sizes."""
    if ends.has_nan or ends.has_infinity:
        return Reach.NONFINITE
    if ends.magnitude > LARGEST_REALISTIC_COORDINATE:
        return Reach.ABSURD
    if ends.magnitude > _FAR:
        return Reach.FAR
    if ends.magnitude > _ONE_REFLECTION:
        return Reach.PERIODS
    if ends.low < -1:
        return Reach.OUTSIDE if ends.high > 1 else Reach.LOW_SIDE
    if ends.high > 1:
        return Reach.HIGH_SIDE
    if ends.magnitude == 1:
        return Reach.EDGE
    for number, size in enumerate(reversed(image)):
        second_last_pixel = (size - 3) / max(span(size, align_corners), 1)
        if ends.magnitude >= second_last_pixel and extremes(grid[..., number]).magnitude >= second_last_pixel:
            return Reach.INSIDE
    return Reach.INTERIOR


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


#: The coordinates that are mixed into a scattered grid. A small grid gets only the first few, so the most telling
#: come first. Each list has an odd length, so that in a larger grid every value meets both axes. The position of 2^33
#: wraps into the image when it is cut to 32 bits.
LANDMARKS: dict[Reach, tuple[float, ...]] = {
    Reach.INSIDE: (0.999, -0.999, -0.97, 0.97, 0, 0.5, -0.5),
    Reach.EDGE: (1, -1, -1, 1, 0, 0.99, -0.99),
    Reach.OUTSIDE: (1.02, -1.02, -1, 1, 0, -0.99, 0.99),
    Reach.PERIODS: (5.3, -3.4, -7.7, 3.6, -13.2, 9.1, 1, -1, 5),
    Reach.FAR: (_FARTHEST, -70000.3, -_FARTHEST, 70000.3, 2.0**33, -3e9, 1e7, -1e7, 300.7),
    Reach.ABSURD: (3e38, -1e20, -3e38, 1e20, 1e17, -1e17, 1e12),
    Reach.NONFINITE: (math.nan, math.inf, -math.inf),
}


@dataclass(frozen=True)
class GridRecipe:
    warp: Warp
    replacement: Replacement | None = None

    def build(self, shape: Shape, dtype: str) -> Array:
        grid = self.warp.build(shape, dtype)
        if self.replacement:
            self.replacement.apply_to(grid)
        return grid


class _Range(NamedTuple):
    """The values that one coordinate takes."""

    centre: float
    radius: float


def grid_recipe(
    kind: GridKind, reach: Reach, *, image: Shape, points: Shape, aligned: bool, dtype: str, chance: Chance, seed: int
) -> GridRecipe:
    """A grid with very few points may turn out to have another kind or reach."""
    if kind is GridKind.IDENTITY:
        return GridRecipe(Warp(align_corners=aligned))
    if kind is GridKind.NEAR_IDENTITY:
        # Unaligned, the identity ends half a pixel inside the image.
        pixels = 0.45 if reach is Reach.INSIDE else 1.5
        shift = min(2 * pixels / max(points), 0.19)
        return GridRecipe(Warp(seed, align_corners=aligned, noise=short(shift)))

    ranges = _ranges(reach, image, aligned, chance)
    if kind is not GridKind.SCATTERED:
        if reach is Reach.PERIODS:
            ranges[0] = _Range(0.3, 4.1)
        return GridRecipe(_regular_warp(kind, ranges, chance, seed))

    # Snapping to half pixels puts points on ties and on pixel centres. It could move one onto an edge, though.
    half_pixels = () if reach is Reach.INSIDE else tuple(max(span(size, aligned), 1) for size in reversed(image))
    matrix = _matrix(ranges)
    warp = Warp(seed, Start.RANDOM_POINTS, matrix=matrix, snap=half_pixels, snap_every=_SNAP_SPACING)
    landmarks = FAR_IN_FLOAT16 if (reach, dtype) == (Reach.FAR, "float16") else LANDMARKS.get(reach)
    if landmarks is None:
        return GridRecipe(warp)
    first = pick(chance, range(len(image)))
    return GridRecipe(warp, Replacement(landmarks, _LANDMARK_SPACING, first))


def _ranges(reach: Reach, image: Shape, aligned: bool, chance: Chance) -> list[_Range]:
    """The range of each coordinate, x first."""
    # A grid that leaves the image on one side does so along one axis, as a kernel may test only the other.
    leaving_axis = pick(chance, range(len(image)))
    ranges = []
    for axis, size in enumerate(reversed(image)):
        pixel = 2 / max(span(size, aligned), 1)
        margin = min(max(1.5 * pixel, 0.25), 0.6)
        match reach:
            case Reach.INTERIOR:
                ranges.append(_Range(0, max(size / 2 - 1.8, 0.1) * pixel))
            case Reach.EDGE:
                ranges.append(_Range(0, 1))
            case Reach.LOW_SIDE if axis == leaving_axis:
                ranges.append(_Range(-margin, 0.97))
            case Reach.HIGH_SIDE if axis == leaving_axis:
                ranges.append(_Range(margin, 0.97))
            case Reach.INSIDE | Reach.LOW_SIDE | Reach.HIGH_SIDE:
                ranges.append(_Range(0, 0.99))
            case _:
                ranges.append(_Range(0, 1 + margin))
    return ranges


def _regular_warp(kind: GridKind, ranges: list[_Range], chance: Chance, seed: int) -> Warp:
    """The aligned identity spans exactly -1 to 1, so a matrix can map it onto the ranges."""
    sign = pick(chance, (1, -1))
    if kind is GridKind.SMOOTH:
        flow = 0.15
        shrunk = [_Range(centre, radius / (1 + flow)) for centre, radius in ranges]
        return Warp(seed, align_corners=True, flow=flow, flow_points=3, matrix=_matrix(shrunk, sign))
    shear = 0.25 if kind is GridKind.AFFINE else 0.0
    # Every second batch item is turned half round, so that the first item's grid will not do for all.
    return Warp(align_corners=True, matrix=_matrix(ranges, sign, shear) + _matrix(ranges, -sign, shear))


def _matrix(ranges: list[_Range], sign: int = 1, shear: float = 0.0) -> tuple[float, ...]:
    """Map -1 to 1 onto each range. `shear` is the share of a coordinate's range that comes from the next one."""
    axes = len(ranges)
    entries = []
    for axis, (centre, radius) in enumerate(ranges):
        row = [0.0] * axes + [centre]
        row[axis] += sign * radius * (1 - shear)
        row[(axis + 1) % axes] += sign * radius * (shear if axis % 2 else -shear)
        entries += row
    return tuple(map(short, entries))
