"""A case space whose free dimensions can take any classes together, so that one recipe serves suite and fuzzer."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gscheck.core.dtypes import FLOATS, Array, round_to
from gscheck.core.node import Attrs, Node, Opset
from gscheck.core.tensor import Output, Shape, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.sampling import dimensions as shared
from gscheck.ops.sampling.dimensions import MAGNITUDE, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind, PixelRecipe, Replacement, examples_of, pixel_recipe
from gscheck.ops.space import (
    CaseSpace,
    Chance,
    Class,
    Dimension,
    Point,
    Row,
    SizeDimension,
    combinations,
    pairs,
    pick,
    pick_early,
)

#: How often each type is drawn, relative to the others.
_TYPE_WEIGHTS = {"float32": 12, "float16": 3, "float64": 2, "bfloat16": 1}
#: A random case reads at most about this many pixels.
_MAX_DRAWN_COST = 200_000
#: A sum of so large pixels overflows in some orders of operations, and so tests nothing.
_MAGNITUDES = [each for each in Magnitude if each not in (Magnitude.HUGE, Magnitude.NEAR_LIMIT)]
#: float16 cannot hold these, or their sums.
_NOT_IN_FLOAT16 = (Magnitude.TINY, Magnitude.BEYOND_FLOAT16)
_TWINS: dict[Dimension, Dimension] = {one: other for one, other in shared.TWINS.items() if one in shared.INPUT_SIZES}
_SIZES = (shared.BATCH, shared.CHANNELS, *shared.INPUT_SIZES, shared.PIXELS, shared.INPUT_ELEMENTS, shared.SQUARE_INPUT)


class TensorRecipe(NamedTuple):
    dtype: str
    shape: Shape
    values: PixelRecipe


class Recipe(NamedTuple):
    """A case that can be built, or be written as a fixture of a few generators."""

    attrs: Attrs
    inputs: Mapping[str, TensorRecipe | None]
    output_shape: Shape

    def node(self) -> Node:
        inputs = [
            each and Tensor.of(name, each.values.build(each.shape, each.dtype)) for name, each in self.inputs.items()
        ]
        while not inputs[-1]:
            inputs.pop()
        assert inputs[0] is not None
        opset = Opset(22 if inputs[0].dtype == "bfloat16" else 20)
        return Node(opset, self.attrs, tuple(inputs), (Output("y", inputs[0].dtype, self.output_shape),))


def cycle(values: Sequence[float]) -> PixelRecipe:
    return PixelRecipe(0, 0, 0, Replacement(tuple(values), every=1))


def uniform(chance: Chance, low: float, high: float) -> PixelRecipe:
    return PixelRecipe(int(chance.random() * 1000), low, high)


def image_at(point: Point, dtype: str, shape: Shape, chance: Chance) -> TensorRecipe:
    kind, magnitude = PixelKind(str(point[PIXEL_KIND])), Magnitude(str(point.get(MAGNITUDE, Magnitude.UNIT)))
    largest = examples_of(magnitude, dtype, gain=1, has_one_sign=False)[0]
    # An element has many taps, and one special pixel among them decides it. So those must be rare.
    spacing = max(math.prod(shape) // 3, 7) | 1
    return TensorRecipe(dtype, shape, pixel_recipe(kind, largest, spacing=spacing, seed=uniform(chance, 0, 1).seed))


def measure_input(x: Array) -> dict[Dimension, Class]:
    sizes = shared.measure_sizes(x.shape, x.shape[2:])
    return shared.measure_image(x) | {each: sizes[each] for each in _SIZES if each in sizes}


class PoolSpace(CaseSpace):
    twins = _TWINS
    #: Its classes are the names of the paths.
    path: Dimension
    #: The operator's own dimensions. A thorough suite has every pair of their classes.
    own_dimensions: Sequence[Dimension]

    @abstractmethod
    def recipe(self, path: Traits, point: Point, chance: Chance) -> Recipe: ...

    @abstractmethod
    def cost(self, recipe: Recipe) -> float:
        """About how many pixels a kernel reads."""

    @abstractmethod
    def parts(self, node: Node, index: Sequence[int]) -> Iterator[tuple[Sequence[Array | None], Shape]]:
        """Smaller inputs that still give the output's element at an index, each with its output's shape."""

    def applies(self, dimension: Dimension, path: Traits) -> bool:
        return dimension not in shared.INPUT_SIZES[path.rank - 2 :]

    def is_feasible(self, row: Row) -> bool:
        paths = [path for path in self.paths() if row.get(self.path, str(path)) == str(path)]
        if row.get(MAGNITUDE) in _NOT_IN_FLOAT16:
            paths = [path for path in paths if path.dtype != "float16"]
        if row.get(MAGNITUDE) == Magnitude.SUBNORMAL and row.get(PIXEL_KIND) == PixelKind.WITH_OUTLIERS:
            return False  # The other pixels would round to 0.
        is_possible = row.get(MAGNITUDE, Magnitude.UNIT) in _MAGNITUDES
        return is_possible and any(all(self.applies(each, path) for each in row) for path in paths)

    def goals(self) -> dict[str, list[Row]]:
        usual = {self.path: [str(self.paths()[0])]}
        on_every_path = (*self.own_dimensions, MAGNITUDE, PIXEL_KIND)
        sizes = [each for each in self.free_dimensions if each not in on_every_path]
        # Special pixels and subnormals hide most faults, so a class counts only beside ordinary ones.
        plain: Row = {MAGNITUDE: Magnitude.UNIT, PIXEL_KIND: PixelKind.SIGNED}
        goals: dict[str, list[Row]] = {
            "pairs of classes on the usual path": [
                {self.path: usual[self.path][0], **row} for row in pairs(self.own_dimensions)
            ],
            "each class on each path": [row for each in on_every_path for row in combinations(self.path, each)],
            "each size on the usual path": [row for each in sizes for row in combinations(each, only=usual)],
        }
        return {title: [{**plain, **row} for row in rows if self.is_feasible(row)] for title, rows in goals.items()}

    def point_in(self, row: Row, chance: Chance) -> Point:
        return {
            each: pick_early(chance, each.examples[value]) if isinstance(each, SizeDimension) else value
            for each, value in row.items()
        }

    def build(self, path: Traits, point: Point, rng: Generator) -> Node:
        return self.recipe(path, point, rng).node()

    def drawn_paths(self) -> dict[Traits, float]:
        return {replace(path, dtype=dtype): weight for path in self.paths() for dtype, weight in _TYPE_WEIGHTS.items()}

    def draw(self, rng: Generator, path: Traits | None = None) -> Node:
        path = path or pick(rng, list(self.drawn_paths()))
        while True:
            row = {each: pick_early(rng, each.classes) for each in self.free_dimensions}
            row |= {each: pick(rng, each.classes) for each in self.own_dimensions}
            row |= {each: each.classes[0] for each in (MAGNITUDE, PIXEL_KIND) if rng.random() < 2 / 3}
            recipe = self.recipe(path, self.point_in(row, rng), rng)
            if row[MAGNITUDE] in _MAGNITUDES and self.cost(recipe) <= _MAX_DRAWN_COST:
                return recipe.node()

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        (y,) = node.outputs
        if not y.size:
            return
        # A crash has no wrong element.
        for element in (0, y.size - 1) if wrong_element is None else (wrong_element,):
            for arrays, shape in self.parts(node, list(map(int, np.unravel_index(element, y.shape)))):
                yield _with_inputs(node, arrays, shape)
        inputs = node.build_inputs()
        for position, array in enumerate(inputs):
            if array is not None and array.dtype.name in FLOATS:
                for values in _rounder(array.astype(np.float64)):
                    changed = [*inputs[:position], round_to(values, array.dtype), *inputs[position + 1 :]]
                    yield _with_inputs(node, changed, y.shape)


def _with_inputs(node: Node, arrays: Sequence[Array | None], output_shape: Shape) -> Node:
    pairs = zip(node.inputs, arrays, strict=False)
    inputs = tuple(Tensor.of(old.name, new.copy()) if old and new is not None else None for old, new in pairs)
    return replace(node, inputs=inputs, outputs=(Output("y", node.outputs[0].dtype, output_shape),))


@np.errstate(all="ignore")
def _rounder(values: Array) -> list[Array]:
    counting = np.arange(values.size).reshape(values.shape) % 9 + 1.0
    return [np.ones_like(values), counting, *(np.rint(values / step) * step + 0 for step in (1, 0.5, 0.125))]
