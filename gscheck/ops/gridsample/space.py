"""GridSample's case space: its paths, what a thorough suite covers, and the random cases of the fuzzer."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from numpy.random import Generator

from gscheck.core.node import Call, Node
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import shrinking
from gscheck.ops.gridsample.dimensions import (
    ALIGNMENT,
    DATA_DIMENSIONS,
    DIMENSIONS,
    FLAT_AXES,
    GRID_KIND,
    LEAVES_IMAGE,
    LIMITS,
    MILLIONS,
    MODE,
    PADDING,
    PATH_DIMENSIONS,
    RANK,
    REACH,
    RELATION,
    TYPE,
    counts_for,
    is_feasible,
    measure,
    traits_of,
)
from gscheck.ops.gridsample.draws import AXIS_COUNTS, SAME_TYPES_CHANCE, TYPES, draw_from_dimensions, draw_small
from gscheck.ops.gridsample.grids import GridKind, Reach
from gscheck.ops.gridsample.recipes import Shapes, node_of, recipe_for
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.sampling.dimensions import (
    BATCH,
    CHANNELS,
    FREE_DIMENSIONS,
    INPUT_SIZES,
    MAGNITUDE,
    OUTPUT_SIZES,
    PAST_ALL_LIMITS,
    PAST_SMALL_LIMITS,
    PIXEL_KIND,
    TWINS,
    sizes_at,
)
from gscheck.ops.sampling.images import Magnitude, PixelKind
from gscheck.ops.space import CaseSpace, Class, Dimension, Point, Row, combinations, pairs

#: This share of the random cases takes a class in every dimension. The others are small, with more kinds of coordinate.
_DIMENSION_SHARE = 0.5

Classes = Mapping[Dimension, Sequence[Class]]

# Nearly all optimised code is written for these ranks and types.
_FLOAT32_IMAGE: Classes = {RANK: [4], TYPE: ["float32"]}
_FLOAT16_IMAGE: Classes = {RANK: [4], TYPE: ["float16"]}
_FLOAT32_VOLUME: Classes = {RANK: [5], TYPE: ["float32"]}
_LINEAR: Classes = {MODE: ["linear"]}

#: The dimensions by which a kernel may choose vectorised or specialised code for an image.
_SHAPES = (CHANNELS, BATCH, RELATION, *INPUT_SIZES[:2], *OUTPUT_SIZES[:2])
#: The values for which each such piece of code needs its own handling.
_SPECIAL_VALUES: Sequence[Classes] = (
    # Under zeros, a kernel may read a stand-in for a tap outside the image, and multiply that NaN by 0.
    {PIXEL_KIND: [PixelKind.WITH_NAN], PADDING: ["zeros"]},
    {PIXEL_KIND: [PixelKind.WITH_INFINITY]},
    {REACH: [Reach.FAR, Reach.NONFINITE]},
    {MAGNITUDE: [Magnitude.NEAR_LIMIT]},
)
#: A tie is exact only on such a width, and only a scattered grid has many.
_EXACT_TIES: Classes = {MODE: ["nearest"], ALIGNMENT: [0], INPUT_SIZES[0]: ["4 or 8"], GRID_KIND: [GridKind.SCATTERED]}


class GridSampleSpace(CaseSpace):
    free_dimensions = (*FREE_DIMENSIONS, REACH, GRID_KIND)
    twins = TWINS

    def paths(self) -> list[Traits]:
        return list(map(traits_of, combinations(*PATH_DIMENSIONS)))

    def measure(self, path: Traits, call: Call) -> Point:
        return measure(path, call)

    def classes_at(self, point: Point) -> Row:
        return {key: value for key, value in super().classes_at(point).items() if counts_for(point, key)}

    def goals(self) -> dict[str, list[Row]]:
        return {**combination_goals(), "either side of each limit": list(_limits())}

    def build(self, path: Traits, point: Point, rng: Generator) -> Node:
        image, points = (sizes_at(point, sides, path.rank - 2) for sides in (INPUT_SIZES, OUTPUT_SIZES))
        row = {each: point[each] if point.get(each) in each.classes else each.classes[0] for each in DATA_DIMENSIONS}
        return recipe_for(row, path, Shapes(image, points, int(point[BATCH]), int(point[CHANNELS])), rng).build()

    def drawn_paths(self) -> dict[Traits, float]:
        types = dict.fromkeys(TYPES)
        weights = {}
        for axes, x_type, grid_type in itertools.product(dict.fromkeys(AXIS_COUNTS), types, types):
            is_mixed = grid_type != x_type
            grid_share = (
                (1 - SAME_TYPES_CHANCE) * TYPES.count(grid_type) / len(TYPES) if is_mixed else SAME_TYPES_CHANCE
            )
            weight = AXIS_COUNTS.count(axes) * TYPES.count(x_type) * grid_share
            other_dtypes = (("grid", grid_type),) if is_mixed else ()
            for attributes in itertools.product(MODES, PADDINGS, (False, True)):
                weights[Traits(axes + 2, x_type, other_dtypes, *attributes)] = weight
        return weights

    def draw(self, rng: Generator, path: Traits | None = None) -> Node:
        # The dimensions describe cases of one type.
        if path and not path.other_dtypes and rng.random() < _DIMENSION_SHARE:
            return draw_from_dimensions(rng, path)
        return draw_small(rng, path)

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        x, grid = (tensor.array() for tensor in node.tensors[:2])
        for inputs in shrinking.smaller_outputs(x, grid, node.outputs[0].shape, wrong_element):
            yield node_of(*inputs, node.attrs)
        for dropped in node.attrs:
            yield node_of(x, grid, {name: value for name, value in node.attrs.items() if name != dropped})
        for inputs in shrinking.smaller_images(x, grid, int(node.attrs.get("align_corners", 0))):
            yield node_of(*inputs, node.attrs)
        for inputs in shrinking.rounder_values(x, grid):
            yield node_of(*inputs, node.attrs)


def combination_goals() -> dict[str, list[Row]]:
    """The goals that small cases can meet."""
    return {
        "pairs of classes": list(filter(is_feasible, pairs(DIMENSIONS))),
        "each class on the common paths": [_revealing(row) for row in _classes_on_paths() if is_feasible(row)],
        "special values on each shape": [_revealing(row) for row in _special_values() if is_feasible(row)],
    }


def _revealing(target: Row) -> Row:
    """Ask for a case that hides no fault: it has no needless axis of size 1, and its grid leaves the image."""
    target = {**target, FLAT_AXES: sum(target.get(dimension) == "1" for dimension in INPUT_SIZES)}
    if target[FLAT_AXES]:
        target = {ALIGNMENT: 0, **target}  # On an aligned axis of size 1, every coordinate has the same position.
    leaving: Row = {**target, LEAVES_IMAGE: "yes"}
    return leaving if is_feasible(leaving) else target


def _classes_on_paths() -> Iterator[Row]:
    for dimension in DIMENSIONS:
        if dimension not in PATH_DIMENSIONS:
            yield from combinations(MODE, PADDING, ALIGNMENT, dimension, only=_FLOAT32_IMAGE)
            yield from combinations(MODE, PADDING, dimension, only=_FLOAT16_IMAGE)
            yield from combinations(PADDING, dimension, only={**_FLOAT32_VOLUME, **_LINEAR})
            yield from combinations(dimension, only={**_FLOAT32_VOLUME, MODE: ["nearest"]})


def _special_values() -> Iterator[Row]:
    for shape in _SHAPES:
        for special in _SPECIAL_VALUES:
            yield from combinations(MODE, shape, only={**_FLOAT32_IMAGE, **special})
            yield from combinations(shape, only={**_FLOAT16_IMAGE, **_LINEAR, **special})
        yield from combinations(MODE, PADDING, shape, only={**_FLOAT32_IMAGE, REACH: [Reach.FAR]})
        for image in (_FLOAT32_IMAGE, _FLOAT16_IMAGE):
            yield from combinations(shape, only={**image, **_LINEAR, MAGNITUDE: [Magnitude.SUBNORMAL]})
        if shape is not INPUT_SIZES[0]:
            yield from combinations(shape, only={**_FLOAT32_IMAGE, **_EXACT_TIES})
    # A sum of pixels overflows soonest if they have one sign, and a difference if they have both.
    signs: Classes = {MAGNITUDE: [Magnitude.NEAR_LIMIT], PIXEL_KIND: [PixelKind.POSITIVE, PixelKind.SIGNED]}
    for image in (_FLOAT32_IMAGE, _FLOAT16_IMAGE):
        yield from combinations(MODE, only={**image, **signs})


def _limits() -> Iterator[Row]:
    """A case past one limit is past all the lower ones too, so such cases are wanted on more paths."""
    for size, dimension in LIMITS.items():
        past_small: Classes = {dimension: [PAST_SMALL_LIMITS.name]}
        past_all: Classes = {dimension: [PAST_ALL_LIMITS.name]}
        yield from combinations(dimension)
        yield from combinations(only={**_FLOAT32_VOLUME, **past_all})
        if size not in (INPUT_SIZES[2], OUTPUT_SIZES[2]):
            yield from combinations(MODE, PADDING, only={**_FLOAT32_IMAGE, **past_small})
            yield from combinations(MODE, only={**_FLOAT16_IMAGE, **past_small})
            yield from combinations(MODE, only={**_FLOAT32_IMAGE, **past_all})
            yield from combinations(PADDING, only={**_FLOAT32_IMAGE, **past_all})
            yield from combinations(only={**_FLOAT16_IMAGE, **past_all})
    for dimension in MILLIONS.values():
        yield from combinations(dimension, only=_FLOAT32_IMAGE)
