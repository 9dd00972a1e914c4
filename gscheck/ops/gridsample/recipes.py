"""Turn a row of classes into a GridSample case. The suites, the fuzzer and diagnosis all make their cases this way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Attrs, Node, Opset
from gscheck.core.tensor import Output, Shape, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import dimensions
from gscheck.ops.gridsample.dimensions import Relation
from gscheck.ops.gridsample.grids import GridKind, GridRecipe, Reach, grid_recipe
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, INPUT_SIZES, MAGNITUDE, OUTPUT_SIZES, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind, PixelRecipe, examples_of, pixel_recipe
from gscheck.ops.space import Chance, Row, SizeDimension, pick, pick_early

#: Along one axis, the absolute values of cubic's weights sum to at most this.
_CUBIC_GAIN = 1.375
#: One pixel in this many is special. The more taps a mode has, the rarer they must be for most results to stay finite.
_SPECIAL_PIXEL_SPACING = {"nearest": 7, "linear": 23, "cubic": 61}
_SEEDS = range(10_000)


def node_of(x: Array, grid: Array, attrs: Attrs) -> Node:
    """The node is at opset 20, unless a type needs a later one."""
    y = Output("y", name_of(x.dtype), (*x.shape[:2], *grid.shape[1:-1]))
    opset = Opset(22 if "bfloat16" in (y.dtype, name_of(grid.dtype)) else 20)
    return Node(opset, attrs, (Tensor.of("x", x), Tensor.of("grid", grid)), (y,))


class Shapes(NamedTuple):
    """The sizes from which the shapes of the image, the grid and the output follow. The outermost axis is first."""

    image: Shape  # The image's spatial sizes.
    points: Shape  # The spatial sizes of the grid and the output.
    batch: int = 1
    channels: int = 1

    @property
    def x(self) -> Shape:
        return (self.batch, self.channels, *self.image)

    @property
    def grid(self) -> Shape:
        return (self.batch, *self.points, len(self.points))

    @property
    def y(self) -> Shape:
        return (self.batch, self.channels, *self.points)


@dataclass(frozen=True)
class GridSampleRecipe:
    traits: Traits
    shapes: Shapes
    pixels: PixelRecipe
    grid: GridRecipe

    def build(self) -> Node:
        x = self.pixels.build(self.shapes.x, self.traits.dtype)
        grid = self.grid.build(self.shapes.grid, grid_type_of(self.traits))
        return node_of(x, grid, attrs_of(self.traits))


def attrs_of(traits: Traits) -> Attrs:
    return {"mode": traits.mode, "padding_mode": traits.padding_mode, "align_corners": int(bool(traits.align_corners))}


def grid_type_of(traits: Traits) -> str:
    return dict(traits.other_dtypes).get("grid", traits.dtype)


def shapes_of(row: Row, choose: Callable[[Shape], int]) -> Shapes:
    """`choose` takes one size from the examples of a class. A size that the row leaves open is 1."""

    def size_on(dimension: SizeDimension) -> int:
        return choose(dimension.examples[row[dimension]]) if dimension in row else 1

    axes = int(row[dimensions.RANK]) - 2
    batch, channels = size_on(BATCH), size_on(CHANNELS)
    # These lists have the innermost axis first, as the dimensions do. The axes that have no dimension are short.
    extra_axes = axes - len(INPUT_SIZES)
    image = [size_on(dimension) for dimension in INPUT_SIZES[:axes]] + [choose((2, 1, 3))] * extra_axes
    points = [size_on(dimension) for dimension in OUTPUT_SIZES[:axes]] + [choose((1, 2))] * extra_axes
    match row.get(dimensions.RELATION):
        case Relation.SAME_SIZE:
            points = image
        case Relation.DOUBLE_SIZE:
            points = [2 * size for size in image]
        case Relation.HALF_SIZE:
            image = [2 * size for size in points]
        case Relation.CUBE:
            channels = image[1] = image[0]
        case Relation.SQUARE:
            image[1] = image[0]
            points[1] = points[0]
    return Shapes(tuple(reversed(image)), tuple(reversed(points)), batch, channels)


def recipe_for(row: Row, traits: Traits, shapes: Shapes, chance: Chance) -> GridSampleRecipe:
    """Choose data for a row that has a class on each of the data's dimensions."""
    grid = grid_recipe(
        GridKind(str(row[dimensions.GRID_KIND])),
        Reach(str(row[dimensions.REACH])),
        image=shapes.image,
        points=shapes.points,
        aligned=bool(traits.align_corners),
        dtype=grid_type_of(traits),
        chance=chance,
        seed=pick(chance, _SEEDS),
    )
    gain = math.prod([_CUBIC_GAIN] * len(shapes.image)) if traits.mode == "cubic" else 1.0
    kind, magnitude = PixelKind(str(row[PIXEL_KIND])), Magnitude(str(row[MAGNITUDE]))
    has_one_sign = kind in (PixelKind.POSITIVE, PixelKind.NEGATIVE)
    largest = pick_early(chance, examples_of(magnitude, traits.dtype, gain=gain, has_one_sign=has_one_sign))
    # In a small image each channel gets about one special pixel, and each in another place.
    spacing = min(_SPECIAL_PIXEL_SPACING[str(traits.mode)], max(math.prod(shapes.image) + 1, 5))
    pixels = pixel_recipe(kind, largest, spacing=spacing, seed=pick(chance, _SEEDS))
    return GridSampleRecipe(traits, shapes, pixels, grid)
