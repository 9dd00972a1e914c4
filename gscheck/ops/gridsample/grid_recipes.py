"""Grids of a wanted kind and reach, as a few numbers from which a fixture's generators can build them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gscheck.core.dtypes import Array
from gscheck.core.tensor import Shape
from gscheck.ops.gridsample.grid_kinds import GridKind
from gscheck.ops.gridsample.reach import LARGEST_REALISTIC_COORDINATE, Reach
from gscheck.ops.ladders import Chance, pick
from gscheck.ops.sampling.pixel_recipes import Replacement, short
from gscheck.ops.sampling.taps import span
from gscheck.ops.sampling.warp import Start, Warp

_FARTHEST = LARGEST_REALISTIC_COORDINATE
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
FAR_IN_FLOAT16 = (65504, -40000, -65504, 40000, 5000, -5000, 300.5)
#: These share no factor with a number of axes or a vector's width, so the special points fall everywhere.
_LANDMARK_SPACING = 5
_SNAP_SPACING = 3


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
