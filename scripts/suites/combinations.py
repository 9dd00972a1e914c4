"""The small GridSample cases that between them cover the combinations of classes in gscheck/ops/gridsample/space.py."""

import functools
import itertools
import math
import operator
import random
from collections.abc import Iterable
from typing import NamedTuple

from gscheck.ops import find_operator
from gscheck.ops.gridsample import dimensions
from gscheck.ops.gridsample.dimensions import SHORT_AXES, is_feasible
from gscheck.ops.gridsample.grids import GridKind, Reach
from gscheck.ops.gridsample.recipes import GridSampleRecipe, Shapes, recipe_for, shapes_of
from gscheck.ops.gridsample.space import combination_goals
from gscheck.ops.sampling.dimensions import BATCH, INPUT_SIZES, MAGNITUDE, OUTPUT_SIZES, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind
from gscheck.ops.space import Checklist, Row, pick_early
from scripts.suites.builders import Suite
from scripts.suites.covering import Design, classes_of, covering_array
from scripts.suites.gridsample_builders import OP, KernelPath, add_case, size_name
from scripts.suites.recipe_data import grid_data, pixel_data

GRID_SAMPLE = find_operator(OP)
#: A case with one of these classes belongs in `edge`. Each has a word for the case's name.
EXTREME_CLASSES = {
    Magnitude.TINY: "tiny",
    Magnitude.HUGE: "huge",
    Magnitude.NEAR_LIMIT: "near_limit",
    Magnitude.SUBNORMAL: "subnormal",
    PixelKind.WITH_NAN: "nan",
    PixelKind.WITH_INFINITY: "inf",
    PixelKind.WITH_OUTLIERS: "outliers",
    Reach.FAR: "far",
    Reach.ABSURD: "absurd",
    Reach.NONFINITE: "nonfinite_grid",
}
#: With one of these, a few elements may err far more than the rest. One tolerance for all would hide the rest's errors.
UNEVEN_REACHES = {Reach.FAR, Reach.ABSURD}
#: A row must cover one more target for every so many elements of its tensors.
ELEMENTS_PER_TARGET = 1800
#: No target is merged into a row that would then cost more than this many targets.
MAX_COST = 3
#: Interpolating these needs the rounding bound of every element, which takes this many times as long as its value.
NONFINITE_PIXELS = {PixelKind.WITH_NAN, PixelKind.WITH_INFINITY}
BOUND_COST = 6
#: With this many points, a grid has all its special coordinates, and some points beyond each side of the image.
ENOUGH_POINTS = 48
#: The penalty for a row with next to no points, and for each class that can hide a fault.
WEAK = 6
#: The penalty for a row whose case would be too small to count, or to have its kind of grid.
TOO_SMALL = 1000


class Combination(NamedTuple):
    recipe: GridSampleRecipe
    classes: Row

    @property
    def data_classes(self) -> list:
        return [self.classes[dimension] for dimension in dimensions.DATA_DIMENSIONS]

    @property
    def extreme_words(self) -> list[str]:
        return [word for value, word in EXTREME_CLASSES.items() if value in self.data_classes]


class GridSampleDesign(Design[Combination]):
    dimensions = (dimensions.FLAT_AXES, dimensions.LEAVES_IMAGE, *dimensions.DIMENSIONS)

    def is_feasible(self, row: Row) -> bool:
        return is_feasible(row)

    def is_worth_building(self, row: Row) -> bool:
        shapes = smallest_shapes(row)
        return cost(shapes, row) <= MAX_COST and lack_of_points(shapes, row) <= WEAK / 2

    def penalty(self, row: Row) -> float:
        shapes = smallest_shapes(row)
        penalty = cost(shapes, row) + lack_of_points(shapes, row)
        penalty += WEAK * (int(row.get(dimensions.FLAT_AXES, 0)) + (row.get(dimensions.LEAVES_IMAGE) == "no"))
        penalty += WEAK / 4 * shapes.image.count(2)  # An axis of two pixels has no interior.
        # Ordinary data tests more of a kernel, so an extreme class must earn its place.
        penalty += sum(row.get(dimension) in EXTREME_CLASSES for dimension in dimensions.DATA_DIMENSIONS)
        if row.get(MAGNITUDE) == Magnitude.SUBNORMAL:
            penalty += WEAK / 4  # A GPU may flush the whole image, and then the case tests little else.
        return penalty

    def build(self, row: Row, chance: random.Random) -> tuple[Combination, Row, float]:
        traits = dimensions.traits_of(row)
        shapes = shapes_of(row, choose=functools.partial(pick_early, chance))
        recipe = recipe_for(row, traits, shapes, chance)
        measured = classes_of(GRID_SAMPLE, recipe.build())
        return Combination(recipe, measured), measured, cost(shapes, row) + lack_of_points(shapes, row)


def cost(shapes: Shapes, row: Row) -> float:
    outputs = math.prod(shapes.y)
    if row.get(dimensions.MODE) != "nearest" and row.get(PIXEL_KIND) in NONFINITE_PIXELS:
        outputs *= BOUND_COST
    # An input element is only generated, which is several times quicker than computing an output element.
    return (math.prod(shapes.x) / 4 + math.prod(shapes.grid) + outputs) / ELEMENTS_PER_TARGET


def smallest_shapes(row: Row) -> Shapes:
    return shapes_of({dimensions.RANK: 4, **row}, choose=operator.itemgetter(0))


def lack_of_points(shapes: Shapes, row: Row) -> float:
    """The penalty for too few points. It is 0 while a size is open that could still add some."""
    derived = dimensions.DERIVED_SIZES[row.get(dimensions.RELATION, dimensions.Relation.NONE)]
    sizes = INPUT_SIZES if OUTPUT_SIZES[0] in derived else OUTPUT_SIZES
    if any(dimension not in row and dimension not in derived for dimension in sizes[: len(shapes.points)]):
        return 0
    if (
        str(max(shapes.points)) in SHORT_AXES
        and row.get(dimensions.GRID_KIND, GridKind.SCATTERED) != GridKind.SCATTERED
    ):
        return TOO_SMALL  # The grid could not show its pattern.
    if BATCH not in row:
        return 0
    points = shapes.batch * math.prod(shapes.points)
    return TOO_SMALL if points < dimensions.MIN_POINTS else WEAK * max(1 - points / ENOUGH_POINTS, 0)


def combinations_beside(covered: Iterable[Row]) -> list[Combination]:
    """Cases for the targets that cases with these classes leave uncovered."""
    checklist = Checklist(target for rows in combination_goals().values() for target in rows)
    for row in covered:
        checklist.tick(row)
    found = covering_array(GridSampleDesign(), checklist.missing())
    return sorted(found, key=lambda each: (KernelPath.of(each.recipe.traits), math.prod(each.recipe.shapes.y)))


def unused_purpose(suite: Suite, path: KernelPath, purpose: str) -> str:
    """Two cases may differ only in their data. The later one then gets a number."""
    names = {case["name"] for case in suite.cases}
    candidates = itertools.chain([purpose], (f"{purpose}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if f"{path.name}_{candidate}" not in names)


def add_combination(suite: Suite, combination: Combination) -> None:
    recipe = combination.recipe
    reach, _, _, pixel_kind = combination.data_classes
    path = KernelPath.of(recipe.traits)
    # A kernel that expands the interpolation into a polynomial carries an outlier's rounding into results where that
    # pixel has next to no weight. One tolerance for the whole case allows that; an element's own bound does not.
    states_tolerance = reach not in UNEVEN_REACHES or pixel_kind == PixelKind.WITH_OUTLIERS
    add_case(
        suite,
        path,
        unused_purpose(suite, path, "_".join([size_name(recipe.shapes), *combination.extreme_words])),
        note="",
        shapes=recipe.shapes,
        pixels=pixel_data(recipe.pixels),
        grid=grid_data(suite, recipe.grid),
        states_tolerance=states_tolerance,
    )
