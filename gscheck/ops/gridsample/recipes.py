"""Turn a row of classes into a GridSample case. The suites and the fuzzer both draw their cases this way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gscheck.core.node import Attrs, Node
from gscheck.core.tensor import Shape
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import ladders
from gscheck.ops.gridsample.grid_kinds import GridKind
from gscheck.ops.gridsample.grid_recipes import GridRecipe, grid_recipe
from gscheck.ops.gridsample.ladders import Relation
from gscheck.ops.gridsample.node import node_of
from gscheck.ops.gridsample.reach import Reach
from gscheck.ops.ladders import Chance, Row, pick, pick_early
from gscheck.ops.sampling.magnitudes import Magnitude, examples_of
from gscheck.ops.sampling.pixel_kinds import PixelKind
from gscheck.ops.sampling.pixel_recipes import PixelRecipe, pixel_recipe
from gscheck.ops.sampling.size_classes import SizeLadder

#: Along one axis, the absolute values of cubic's weights sum to at most this.
_CUBIC_GAIN = 1.375
#: One pixel in this many is special. The more taps a mode has, the rarer they must be for most results to stay finite.
_SPECIAL_PIXEL_SPACING = {"nearest": 7, "linear": 23, "cubic": 61}
_SEEDS = range(10_000)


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

    def size_on(ladder: SizeLadder) -> int:
        return choose(ladder.examples[row[ladder]]) if ladder in row else 1

    axes = int(row[ladders.RANK]) - 2
    batch, channels = size_on(ladders.BATCH), size_on(ladders.CHANNELS)
    # These lists have the innermost axis first, as the ladders do. The axes that have no ladder are short.
    extra_axes = axes - len(ladders.INPUT_SIZES)
    image = [size_on(ladder) for ladder in ladders.INPUT_SIZES[:axes]] + [choose((2, 1, 3))] * extra_axes
    points = [size_on(ladder) for ladder in ladders.OUTPUT_SIZES[:axes]] + [choose((1, 2))] * extra_axes
    match row.get(ladders.RELATION):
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
    """Choose data for a row that has a class on each of the data's ladders."""
    grid = grid_recipe(
        GridKind(str(row[ladders.GRID_KIND])),
        Reach(str(row[ladders.REACH])),
        image=shapes.image,
        points=shapes.points,
        aligned=bool(traits.align_corners),
        dtype=grid_type_of(traits),
        chance=chance,
        seed=pick(chance, _SEEDS),
    )
    gain = math.prod([_CUBIC_GAIN] * len(shapes.image)) if traits.mode == "cubic" else 1.0
    kind, magnitude = PixelKind(str(row[ladders.PIXEL_KIND])), Magnitude(str(row[ladders.MAGNITUDE]))
    has_one_sign = kind in (PixelKind.POSITIVE, PixelKind.NEGATIVE)
    largest = pick_early(chance, examples_of(magnitude, traits.dtype, gain=gain, has_one_sign=has_one_sign))
    # In a small image each channel gets about one special pixel, and each in another place.
    spacing = min(_SPECIAL_PIXEL_SPACING[str(traits.mode)], max(math.prod(shapes.image) + 1, 5))
    pixels = pixel_recipe(kind, largest, spacing=spacing, seed=pick(chance, _SEEDS))
    return GridSampleRecipe(traits, shapes, pixels, grid)
