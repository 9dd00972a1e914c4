"""Random GridSample cases from the ladders that the default suites cover, in combinations that the suites lack."""

import functools
import math

from numpy.random import Generator

from gscheck.core.node import Node
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import ladders
from gscheck.ops.gridsample.exclusions import is_feasible
from gscheck.ops.gridsample.recipes import Shapes, recipe_for, shapes_of
from gscheck.ops.ladders import Class, Ladder, Row, pick, pick_early
from gscheck.ops.sampling.size_classes import LIMITS

#: Unless a case is about a limit, no tensor has more elements than this, so that it is quick on a slow backend.
_MAX_ELEMENTS = 1 << 15
_LIMIT_CHANCE = 0.08


def draw_from_ladders(rng: Generator, path: Traits) -> Node:
    row: dict[Ladder, Class] = {
        ladders.RANK: path.rank,
        ladders.TYPE: path.dtype,
        ladders.ALIGNMENT: int(bool(path.align_corners)),
    }
    # A ladder that comes late has little room left for a large size, so the order is random.
    for ladder in [ladders.RELATION, *sorted(ladders.SIZE_LADDERS, key=lambda _: rng.random())]:
        if classes := [value for value in ladder.classes if _fits({**row, ladder: value})]:
            row[ladder] = pick(rng, classes)
    for ladder in ladders.DATA_LADDERS:
        row[ladder] = pick_early(rng, [value for value in ladder.classes if is_feasible({**row, ladder: value})])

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
