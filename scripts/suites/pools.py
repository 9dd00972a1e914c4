"""The suites `roialign` and `deformconv`: a covering array over each operator's case space, and a few large cases."""

import random
from dataclasses import replace

from gscheck.core.traits import Traits
from gscheck.ops import find_operator
from gscheck.ops.deformconv.space import FILTERS, KERNEL, STRIDES
from gscheck.ops.operator import Operator
from gscheck.ops.roialign.space import BOXES, WIDTH
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, INPUT_SIZES
from gscheck.ops.sampling.pools.space import Recipe, TensorRecipe
from gscheck.ops.space import Point, Row, SizeDimension
from scripts.suites.builders import SHORT_TYPES, Suite, tensor
from scripts.suites.covering import Design, classes_of, covering_array
from scripts.suites.recipe_data import numbers, pixel_data

#: So many pixels read weigh as much as one target that is covered.
PIXELS_PER_TARGET = 30_000
#: Unless a target asks for another class, a size has one that shows a wrong stride and a tail, and costs little.
REVEALING = {BATCH: 2, CHANNELS: 5, INPUT_SIZES[0]: 7, INPUT_SIZES[1]: 6, INPUT_SIZES[2]: 3}
#: By the rank, an image of more than 65,536 pixels.
LARGE_IMAGES = {3: (70_001,), 4: (233, 307), 5: (47, 41, 37)}


class PoolDesign(Design[tuple[Traits, Recipe]]):
    rows_tried = 1

    def __init__(self, operator: Operator) -> None:
        self.operator, self.space = operator, operator.space
        self.paths = {str(path): path for path in self.space.paths()}
        self.dimensions = (self.space.path, *self.space.free_dimensions)

    def is_feasible(self, row: Row) -> bool:
        return self.space.is_feasible(row)

    def is_worth_building(self, row: Row) -> bool:
        """A case has at most one unusual size, since two large ones would be costly."""
        return sum(isinstance(each, SizeDimension) and each not in self.space.own_dimensions for each in row) <= 1

    def penalty(self, row: Row) -> float:
        usual = {each: each.class_of(size) for each, size in REVEALING.items()}
        plain = [each for each in row if each not in (self.space.path, *self.space.own_dimensions)]
        return 3 * sum(row[each] != usual.get(each, each.classes[0]) for each in plain)

    def build(self, row: Row, chance: random.Random) -> tuple[tuple[Traits, Recipe], Row, float]:
        point = dict(self.space.point_in(row, chance))
        point |= {each: size for each, size in REVEALING.items() if each.class_of(size) == row.get(each)}
        path = self.paths[row[self.space.path]]
        recipe = self.space.recipe(path, point, chance)
        return (path, recipe), classes_of(self.operator, recipe.node()), self.space.cost(recipe) / PIXELS_PER_TARGET

    def usual_case(self, path: Traits, changes: Point) -> Recipe:
        chance = random.Random(0)
        usual = self.space.point_in({each: each.classes[0] for each in self.space.free_dimensions}, chance)
        return self.space.recipe(path, {**usual, **REVEALING, **changes}, chance)


def tensor_of(recipe: TensorRecipe) -> dict:
    cycled = recipe.values.replacement
    if cycled and cycled.every == 1:
        values = numbers(cycled.values)
        return tensor(recipe.dtype, recipe.shape, {"kind": "cycle", "values": values})
    data = pixel_data(recipe.values)
    if (data.get("low"), data.get("high")) == (-1, 1):
        del data["low"], data["high"]  # That is the generator's own range.
    return tensor(recipe.dtype, recipe.shape, data)


def add(suite: Suite, path: Traits, purpose: str, note: str, recipe: Recipe, **case_keys: object) -> None:
    """Few kernels give the last bits of so long a sum, so no case states a tolerance, and the bound decides."""
    words = [f"rank{path.rank}", SHORT_TYPES[path.dtype], *map(str, path.attributes().values()), purpose]
    inputs = {name: tensor_of(each) for name, each in recipe.inputs.items() if each}
    output = tensor(path.dtype, recipe.output_shape)
    suite.add("_".join(words), note, attrs=dict(recipe.attrs), inputs=inputs, output=output, **case_keys)
    suite.without_tolerance.add(suite.cases[-1]["name"])


def covering_suite(op: str, notes: str, on_large_images: Point) -> tuple[Suite, PoolDesign]:
    suite, design = Suite(op, notes), PoolDesign(find_operator(op))
    suite.revision = 3
    suite.add_reported(design.operator.name.lower())
    targets = [target for rows in design.space.goals().values() for target in rows]
    cases = sorted(covering_array(design, targets), key=lambda case: design.space.paths().index(case[0]))
    for number, (path, recipe) in enumerate(cases):
        add(suite, path, f"mix{number}", "Covers classes of the operator's case space.", recipe)
    for path in design.space.paths():
        sizes = dict(zip(INPUT_SIZES, LARGE_IMAGES[path.rank][::-1], strict=False))
        recipe = design.usual_case(path, {**sizes, BATCH: 1, CHANNELS: 1, **on_large_images})
        add(suite, path, "large_image", "An image of more pixels than 16 bits can count.", recipe)
        if path.dtype == "float32":
            narrow = replace(path, dtype="bfloat16")
            add(suite, narrow, "usual", "bfloat16, which needs opset 22.", design.usual_case(narrow, {}))
    return suite, design


def build_roialign() -> Suite:
    suite, design = covering_suite("ai.onnx.RoiAlign", "Every kind of box, with every mode and way of sampling.", {})
    for path in design.space.paths():
        if path.dtype == "float32" and "output_half_pixel" in path.attributes().values():
            recipe = design.usual_case(path, {})
            attrs = {name: value for name, value in recipe.attrs.items() if value != "output_half_pixel"}
            add(suite, path, "opset10", "At opset 10 no box is moved.", recipe._replace(attrs=attrs), opset=10)
    path = design.space.paths()[0]
    wide = {INPUT_SIZES[0]: 64, INPUT_SIZES[1]: 48}
    add(suite, path, "large_bins", "A whole box in one bin.", design.usual_case(path, wide | {WIDTH: 1}))
    add(suite, path, "no_boxes", "A detector may find nothing.", design.usual_case(path, {BOXES: 0}))
    add(
        suite,
        path,
        "66049_boxes",
        "More boxes than a launch axis holds.",
        design.usual_case(path, {BOXES: 66_049, CHANNELS: 1}),
    )
    return suite


def build_deformconv() -> Suite:
    notes = "Groups, offset groups, strides, dilations, pads, a mask and a bias, on 1 to 3 axes."
    suite, design = covering_suite("ai.onnx.DeformConv", notes, {KERNEL: "1", STRIDES: STRIDES.classes[1], FILTERS: 1})
    path = design.space.paths()[0]
    add(suite, path, "empty_batch", "A batch of 0.", design.usual_case(path, {BATCH: 0}))
    return suite
