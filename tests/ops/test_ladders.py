"""Cases are sorted into the right classes, and a case that is built for some classes has them."""

import random

import numpy as np
import pytest

from gscheck.ops.gridsample import dimensions
from gscheck.ops.gridsample.dimensions import is_feasible
from gscheck.ops.gridsample.grids import GridKind, Reach
from gscheck.ops.gridsample.recipes import Shapes, node_of, recipe_for
from gscheck.ops.sampling.dimensions import MAGNITUDE, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind
from gscheck.ops.space import Checklist, Dimension, combinations, pairs
from scripts.suites.covering import Design, covering_array
from tests.support.cases import classes_of

ORDINARY = {
    dimensions.RANK: 4,
    dimensions.TYPE: "float32",
    dimensions.MODE: "cubic",
    dimensions.PADDING: "zeros",
    dimensions.ALIGNMENT: 0,
    dimensions.GRID_KIND: GridKind.SCATTERED,
    dimensions.REACH: Reach.OUTSIDE,
    MAGNITUDE: Magnitude.UNIT,
    PIXEL_KIND: PixelKind.SIGNED,
}
COLOUR, SIZE, SHAPE = Dimension("colour", "rgb"), Dimension("size", (1, 2, 3)), Dimension("shape", "xyz")


def measured(x_shape, points, *, pixel=1.0, coordinate=0.0):
    """The classes of a case whose grid stays near the centre, except for its last coordinate."""
    rng = np.random.default_rng(0)
    x = pixel * rng.uniform(-1, 1, x_shape)
    grid = rng.uniform(-0.2, 0.2, (x_shape[0], *points, len(points)))
    grid.flat[-1] = coordinate
    row = classes_of(node_of(x.astype(np.float32), grid.astype(np.float32), {}))
    return {dimension.name: value for dimension, value in row.items()}


@pytest.mark.parametrize(
    ("x_shape", "points", "expected"),
    [
        ((2, 24, 1, 17), (7, 128), {"channels": "odd multiple of 8", "input height": "1", "relation": "none"}),
        ((1, 3, 9, 12), (9, 12), {"relation": "same size", "output width": "other multiple of 4"}),
        ((1, 3, 9, 12), (18, 24), {"relation": "twice the size", "input height": "power of two plus 1"}),
        ((1, 6, 6, 6), (5, 4), {"relation": "C = H = W", "input axes of size 1": 0}),
        ((1, 2, 1, 1, 8), (2, 3, 4), {"rank": 5, "input depth": "1", "input axes of size 1": 2}),
        ((257, 256, 1, 2), (1, 1), {"images at a limit": "over 65,536", "channels at a limit": "129 to 256"}),
    ],
)
def test_shapes_are_classified(x_shape, points, expected):
    assert expected.items() <= measured(x_shape, points).items()


@pytest.mark.parametrize(
    ("coordinate", "reach"),
    [
        (0.1, Reach.INTERIOR),
        (0.9, Reach.INSIDE),
        (-1, Reach.EDGE),
        (-1.1, Reach.LOW_SIDE),
        (2.5, Reach.HIGH_SIDE),
        (3.5, Reach.PERIODS),
        (1e10, Reach.FAR),
        (2e10, Reach.ABSURD),
        (np.nan, Reach.NONFINITE),
    ],
)
def test_one_coordinate_decides_the_reach(coordinate, reach):
    assert measured((1, 1, 8, 8), (4, 4), coordinate=coordinate)["reach"] == reach


@pytest.mark.parametrize(
    ("pixel", "magnitude"), [(1e-39, "subnormal"), (1e-6, "small"), (255, "large"), (3e38, "near the limit")]
)
def test_the_largest_pixel_decides_the_magnitude(pixel, magnitude):
    assert measured((1, 1, 8, 8), (4, 4), pixel=pixel)["pixel size"] == magnitude


def test_a_case_that_may_be_right_by_luck_covers_little():
    assert measured((1, 1, 2, 2), (8, 8)) == {}
    few_points = measured((1, 300, 4, 4), (1, 1))
    assert "channels at a limit" in few_points
    assert few_points.keys().isdisjoint(["channels", "reach"])


def test_every_example_of_a_size_is_in_its_own_class():
    for dimension in [*dimensions.SIZE_DIMENSIONS, *dimensions.LIMITS.values()]:
        for name, sizes in dimension.examples.items():
            assert {dimension.class_of(size) for size in sizes} == {name}


@pytest.mark.parametrize("dtype", dimensions.TYPE.classes)
def test_a_recipe_gives_the_data_that_it_is_asked_for(dtype):
    wanted = [*combinations(dimensions.GRID_KIND, dimensions.REACH), *combinations(MAGNITUDE, PIXEL_KIND)]
    rows = [row for classes in wanted if is_feasible(row := {**ORDINARY, dimensions.TYPE: dtype, **classes})]
    assert len(rows) > 50
    for row in rows:
        shapes, traits = Shapes((16, 20), (24, 18), batch=2, channels=2), dimensions.traits_of(row)
        # A random warp may stop short of its reach, so a few seeds are allowed.
        nodes = (recipe_for(row, traits, shapes, random.Random(seed)).build() for seed in range(8))
        assert any(row.items() <= classes_of(node).items() for node in nodes), list(row.values())


def test_a_checklist_strikes_off_only_what_a_row_has():
    checklist = Checklist(pairs([COLOUR, SIZE, SHAPE]))
    checklist.tick({COLOUR: "r", SIZE: 1})
    checklist.tick({COLOUR: "r", SIZE: 2, SHAPE: "x"})
    assert (checklist.total, len(checklist.missing())) == (27, 23)
    assert checklist.lacks({SHAPE: "x", SIZE: 1})
    assert not checklist.lacks({SHAPE: "x", SIZE: 2})


class NothingRedIsLarge(Design):
    dimensions = (COLOUR, SIZE, SHAPE)

    def is_feasible(self, row):
        return (row.get(COLOUR), row.get(SIZE)) != ("r", 3)

    def is_worth_building(self, row):
        return True

    def penalty(self, row):
        return 0

    def build(self, row, chance):
        return (row[COLOUR], row[SIZE], row[SHAPE]), row, 0


def test_a_covering_array_has_every_feasible_pair_in_few_rows():
    design = NothingRedIsLarge()
    rows = covering_array(design, filter(design.is_feasible, pairs(design.dimensions)))
    assert [len({(row[a], row[b]) for row in rows}) for a, b in [(0, 1), (0, 2), (1, 2)]] == [8, 9, 9]
    assert len(rows) <= 12
