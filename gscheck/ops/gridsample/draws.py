"""Small random GridSample cases, in which each coordinate and each pixel is drawn from a mix of awkward kinds.

A seed must keep giving the same case, so the order of the calls to the random generator must not change.
"""

import functools
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from gscheck.core.dtypes import PRECISION, Array, numpy_dtype, round_to
from gscheck.core.node import Node
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import dimensions
from gscheck.ops.gridsample.dimensions import is_feasible
from gscheck.ops.gridsample.recipes import Shapes, attrs_of, grid_type_of, node_of, recipe_for, shapes_of
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.sampling.axis_map import span
from gscheck.ops.sampling.dimensions import LIMITS
from gscheck.ops.space import Class, Dimension, Row, pick, pick_early

Option = TypeVar("Option")

# An option that is listed several times is picked that much more often.
AXIS_COUNTS = (1, 2, 2, 2, 2, 2, 3, 3, 3, 4)
_FEW = (1, 1, 2, 3)
_ROW_POINTS = (1, 2, 3, 5, 8)
#: Powers of two, and those plus one, are the sizes on which ties are exact.
_SIZES = (1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 9, 16, 17)
_LARGE_SIZES = (100, 255, 256, 257, 1000, 2049, 4096)
_AROUND_TILES = (4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 129, 257)
#: At most one thing is large, so that a case stays quick on the slowest backend.
_LARGE_PARTS = ("nothing",) * 5 + ("image", "image", "channels", "points")
TYPES = ("float32",) * 12 + ("float16",) * 4 + ("float64",) * 3 + ("bfloat16",)
_PIXEL_MEANS = (0, 0, 0, 10, 1000)

SAME_TYPES_CHANCE = 0.95
_NONFINITE_IMAGE_CHANCE = 0.1
_NONFINITE_PIXEL_SHARE = 0.2
_LARGEST_PIXEL = 1e6
_LARGEST_ORDINARY_COORDINATE = 4

#: Unless a case is about a limit, no tensor has more elements than this, so that it is quick on a slow backend.
_MAX_ELEMENTS = 1 << 15
_LIMIT_CHANCE = 0.08


def draw_small(rng: Generator, path: Traits | None = None, *, ordinary: bool = False) -> Node:
    """With no path, one is drawn too. `ordinary` keeps the pixels finite and the coordinates within [-4, 4]."""
    if path:
        attrs = attrs_of(path)
        shapes = _draw_shapes(rng, path.rank - 2)
        x_type, grid_type = path.dtype, grid_type_of(path)
    else:
        attrs = {"mode": _pick(rng, MODES), "padding_mode": _pick(rng, PADDINGS), "align_corners": _pick(rng, (0, 1))}
        shapes = _draw_shapes(rng, _pick(rng, AXIS_COUNTS))
        x_type = _pick(rng, TYPES)
        grid_type = x_type if rng.random() < SAME_TYPES_CHANCE else _pick(rng, TYPES)

    x = _draw_pixels(rng, shapes.x, x_type)
    if not ordinary and rng.random() < _NONFINITE_IMAGE_CHANCE:
        # How an infinite pixel with weight comes out depends on the order of operations, so only nearest gets one.
        x[rng.random(x.shape) < _NONFINITE_PIXEL_SHARE] = np.inf if attrs["mode"] == "nearest" else np.nan

    extreme = not ordinary and _pick(rng, (False, False, True))
    align_corners = 1 if attrs["align_corners"] else 0
    columns = [
        _draw_coordinates(rng, (shapes.batch, *shapes.points), size, align_corners, extreme=extreme)
        for size in reversed(shapes.image)
    ]
    grid = np.stack(columns, axis=-1)
    if ordinary:
        grid = grid.clip(-_LARGEST_ORDINARY_COORDINATE, _LARGEST_ORDINARY_COORDINATE)
    return node_of(round_to(x, numpy_dtype(x_type)), round_to(grid, numpy_dtype(grid_type)), attrs)


def _pick(rng: Generator, options: Sequence[Option]) -> Option:
    return options[int(rng.integers(len(options)))]


def _draw_shapes(rng: Generator, axes: int) -> Shapes:
    image = [_pick(rng, _SIZES) for _ in range(axes)]
    points = [_pick(rng, _FEW) for _ in range(axes - 1)]
    points.append(_pick(rng, _ROW_POINTS))
    batch = _pick(rng, _FEW)
    channels = _pick(rng, _FEW)
    match _pick(rng, _LARGE_PARTS):
        case "image":
            image = [min(size, 4) for size in image]
            large_size = _pick(rng, _LARGE_SIZES)
            image[rng.integers(axes)] = large_size
        case "channels":
            channels = _pick(rng, _AROUND_TILES)
            image = [min(size, 5) for size in image]
            points = [1] * axes
        case "points":
            channels = 1
            points = [1] * axes
            points[-1] = _pick(rng, _AROUND_TILES)
    return Shapes(tuple(image), tuple(points), batch, channels)


def _draw_pixels(rng: Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Normal noise. Half of the images are scaled by a random power of ten, as a whole or pixel by pixel."""
    x = rng.normal(size=shape)
    x += _pick(rng, _PIXEL_MEANS)
    per_pixel = _pick(rng, (False, False, True))
    exponents = rng.uniform(-6, 6, shape if per_pixel else None)
    if _pick(rng, (False, True)):
        x *= 10.0**exponents
    largest = min(PRECISION[dtype].largest, _LARGEST_PIXEL)
    return x.clip(-largest, largest)


def _draw_coordinates(rng: Generator, shape: tuple[int, ...], size: int, align_corners: int, *, extreme: bool) -> Array:
    """The coordinates along one axis, as a mix of several kinds. `extreme` adds far and non-finite ones."""

    def coordinate_of(position: Array) -> Array:
        return np.asarray((2 * position + 1 - size) / max(span(size, align_corners), 1))

    sign = rng.choice([-1.0, 1.0], shape)
    on_a_tie = coordinate_of(rng.integers(-2, size + 1, shape) + 0.5)
    beside_a_tie = on_a_tie * (1 + sign * 2.0**-23)
    inside = rng.uniform(-1, 1, shape)
    around_an_edge = coordinate_of(np.where(sign > 0, size - 1, 0) + rng.uniform(-2, 2, shape))
    on_a_pixel = coordinate_of(rng.integers(-1, size + 1, shape))
    outside = rng.uniform(-9, 9, shape)
    largest_exponent = rng.choice([12, 38])
    far = sign * 10.0 ** rng.uniform(1, largest_exponent, shape)
    nonfinite = rng.choice([np.nan, np.inf, -np.inf], shape)
    weighted_kinds = [
        (8, inside),
        (3, around_an_edge),
        (2, on_a_pixel),
        (2, on_a_tie),
        (1, beside_a_tie),
        (1, sign),
        (2, outside),
        (4 if extreme else 0, far),
        (0.2 if extreme else 0, nonfinite),
    ]
    weights = np.array([weight for weight, _ in weighted_kinds], float)
    chosen = rng.choice(len(weights), shape, p=weights / weights.sum())
    return np.asarray(np.choose(chosen, [coordinates for _, coordinates in weighted_kinds]))


def draw_from_dimensions(rng: Generator, path: Traits) -> Node:
    row: dict[Dimension, Class] = {
        dimensions.RANK: path.rank,
        dimensions.TYPE: path.dtype,
        dimensions.ALIGNMENT: int(bool(path.align_corners)),
    }
    # A dimension that comes late has little room left for a large size, so the order is random.
    for dimension in [dimensions.RELATION, *sorted(dimensions.SIZE_DIMENSIONS, key=lambda _: rng.random())]:
        if classes := [value for value in dimension.classes if _fits({**row, dimension: value})]:
            row[dimension] = pick(rng, classes)
    for dimension in dimensions.DATA_DIMENSIONS:
        row[dimension] = pick_early(
            rng, [value for value in dimension.classes if is_feasible({**row, dimension: value})]
        )

    if rng.random() < _LIMIT_CHANCE:
        shapes = _shapes_at_a_limit(rng, path.rank - 2)
    else:
        shapes = shapes_of(row, choose=functools.partial(pick, rng))
        if _elements(shapes) > _MAX_ELEMENTS:
            shapes = shapes_of(row, choose=min)
    return recipe_for(row, path, shapes, rng).build()


def _fits(row: Row) -> bool:
    return is_feasible(row) and _elements(shapes_of(row, choose=min)) <= _MAX_ELEMENTS


def _elements(shapes: Shapes) -> int:
    return max(math.prod(shapes.x), math.prod(shapes.y))


def _shapes_at_a_limit(rng: Generator, axes: int) -> Shapes:
    """One size is on a usual limit or next to it, and the others are as small as is of any use."""
    sizes = [1, 1, *[2] * axes, *[1] * axes]
    sizes[pick(rng, range(len(sizes)))] = pick_early(rng, LIMITS).examples[0] + pick(rng, (-1, 0, 1))
    batch, channels, *spatial = sizes
    return Shapes(tuple(spatial[:axes]), tuple(spatial[axes:]), batch, channels)
