"""RoiAlign's case space."""

import itertools
import math
from collections.abc import Iterator, Sequence
from enum import StrEnum

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node
from gscheck.core.tensor import Shape
from gscheck.core.traits import Traits
from gscheck.ops.roialign.reference import MODES, TRANSFORMATION, TRANSFORMATIONS, RoiPool, pool_for
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, INPUT_SIZES, MAGNITUDE, PIXEL_KIND, exactly, over, sizes_at
from gscheck.ops.sampling.pools.space import PoolSpace, Recipe, TensorRecipe, cycle, image_at, measure_input
from gscheck.ops.space import Chance, Dimension, Point, Row, SizeClass, SizeDimension, pick


def path_of(dtype: str, mode: str, transformation: str) -> Traits:
    return Traits(4, dtype, mode=mode, other_attributes=((TRANSFORMATION, transformation),))


class Box(StrEnum):
    """A case has the last kind that one of its boxes has. Each completes the sentence "the oddest box is ..."."""

    INSIDE = "inside the image"
    AT_EDGE = "at the edge"
    OUTSIDE = "partly outside"
    ON_LIMIT = "sampled just one pixel outside"
    SMALL = "smaller than a pixel"
    EMPTY = "empty"
    INVERTED = "inverted"


_PATHS = list(itertools.starmap(path_of, itertools.product(("float32", "float16", "float64"), MODES, TRANSFORMATIONS)))
_SCALES = {"1": (1.0,), "a power of two": (0.25, 0.0625, 0.5, 2.0), "another number": (0.3, 0.7, 1.6)}
_BINS = (exactly(2), exactly(1), SizeClass("4 or 8", (4, 8).__contains__, (4, 8)), over(2, 3, 7, 5, 14))

PATH = Dimension("path", list(map(str, _PATHS)))
BOX = Dimension("box", list(Box), "the oddest box")
SAMPLING_RATIO = Dimension("sampling_ratio", ("0", "2", "1", "over 2"), "sampling_ratio")
SCALE = Dimension("spatial_scale", list(_SCALES), "spatial_scale")
WIDTH, HEIGHT = (SizeDimension(f"output {side}", _BINS, f"the output's {side}") for side in ("width", "height"))
_BOX_COUNTS = (
    SizeClass("2 to 8", range(2, 9).__contains__, (5, 8, 3)),
    exactly(1),
    over(256, 259),
    over(8, 13, 33, 64),
)
BOXES = SizeDimension("boxes", _BOX_COUNTS, "the number of boxes")

#: A case has at most this many different boxes, which then repeat. Its batch items repeat with another period.
_DISTINCT_BOXES = 5
_ITEM_PERIOD = 7
#: Bins are cut from at most this many pixels of a long axis, since the work grows with a box's area.
_LONGEST_SIDE = 24


class RoiAlignSpace(PoolSpace):
    path = PATH
    own_dimensions = (BOX, SAMPLING_RATIO, SCALE, WIDTH, HEIGHT)
    free_dimensions = (*own_dimensions, BOXES, BATCH, CHANNELS, *INPUT_SIZES[:2], MAGNITUDE, PIXEL_KIND)

    def paths(self) -> list[Traits]:
        return _PATHS

    def is_feasible(self, row: Row) -> bool:
        return not _has_negative_count(row) and super().is_feasible(row)

    def measure(self, path: Traits, call: Call) -> Point:
        ratio, scale = call.keywords["sampling_ratio"], call.keywords["spatial_scale"]
        pool = pool_for(call)
        return {
            PATH: str(path),
            SAMPLING_RATIO: str(ratio) if ratio <= 2 else "over 2",
            SCALE: "1" if scale == 1 else "a power of two" if math.frexp(scale)[0] == 0.5 else "another number",
            BOX: _oddest_box(pool, call.present_inputs[1].astype(np.float64) * scale),
            **measure_input(pool.x),
            BOXES: len(pool.items),
            WIDTH: pool.output_shape[3],
            HEIGHT: pool.output_shape[2],
        }

    def recipe(self, path: Traits, point: Point, chance: Chance) -> Recipe:
        batch, channels, count = int(point[BATCH]), int(point[CHANNELS]), int(point[BOXES])
        sizes, bins = sizes_at(point, INPUT_SIZES, 2), (int(point[HEIGHT]), int(point[WIDTH]))
        ratio = pick(chance, (3, 4)) if point[SAMPLING_RATIO] == "over 2" else int(point[SAMPLING_RATIO])
        scale = pick(chance, _SCALES[str(point[SCALE])])
        shift = 0.5 * (path.attributes()[TRANSFORMATION] == "half_pixel")
        oddest = Box.EMPTY if _has_negative_count({**point, PATH: str(path)}) else Box(str(point[BOX]))
        coordinates = []
        for number in range(min(max(count, 1), _DISTINCT_BOXES)):
            kind = oddest if number % 2 == 0 or oddest is Box.INSIDE else pick(chance, (Box.INSIDE, Box.AT_EDGE))
            # Of the three odd boxes, the second is odd only along y, and the third only along x.
            kinds = {2: (kind, Box.INSIDE), 4: (Box.INSIDE, kind)}.get(number, (kind, kind))
            (top, bottom), (left, right) = (
                _side(*each, ratio, chance) for each in zip(kinds, sizes, bins, strict=True)
            )
            coordinates += [
                round((each + shift) / scale, 6 if scale in (0.5, 2) else 4) for each in (left, top, right, bottom)
            ]
        items = [batch - 1, *(int(chance.random() * batch) for _ in range(min(count, _ITEM_PERIOD) - 1))]

        attrs = path.attributes() | {"output_height": bins[0], "output_width": bins[1]}
        attrs |= {"sampling_ratio": ratio, "spatial_scale": scale}
        defaults = {"mode": "avg", TRANSFORMATION: "half_pixel", "sampling_ratio": 0, "spatial_scale": 1}
        inputs = {
            "x": image_at(point, path.dtype, (batch, channels, *sizes), chance),
            "rois": TensorRecipe(path.dtype, (count, 4), cycle(coordinates)),
            "batch_indices": TensorRecipe("int64", (count,), cycle(items)),
        }
        stated = {name: value for name, value in attrs.items() if value != defaults.get(name, 1)}
        return Recipe(attrs if chance.random() < 1 / 4 else stated, inputs, (count, channels, *bins))

    def cost(self, recipe: Recipe) -> float:
        x = recipe.inputs["x"]
        assert x is not None
        count, channels, *bins = recipe.output_shape
        ratio = recipe.attrs.get("sampling_ratio", 0)
        steps = [
            each * ratio or max(each, min(size, _LONGEST_SIDE)) for each, size in zip(bins, x.shape[2:], strict=True)
        ]
        return 4 * count * channels * math.prod(steps) + math.prod(x.shape)

    def parts(self, node: Node, index: Sequence[int]) -> Iterator[tuple[Sequence[Array | None], Shape]]:
        x, rois, items = (each.array() for each in node.tensors[:3])
        (box, channel, *_), (count, channels, *bins) = index, node.outputs[0].shape
        yield (x, rois[box : box + 1], items[box : box + 1]), (1, channels, *bins)
        yield (x, rois[: box + 1], items[: box + 1]), (box + 1, channels, *bins)
        yield (x[:, channel : channel + 1], rois, items), (count, 1, *bins)
        yield (x[:, : channel + 1], rois, items), (count, channel + 1, *bins)
        for kept in (1, 2):
            first = max(items[box] + 1 - kept, 0)
            yield (x[first : first + kept], rois, (items - first).clip(0, items[box] - first)), (count, channels, *bins)
        height, width = x.shape[2:]
        for rows, columns in ((height // 2, width), (height, width // 2), (height - 1, width), (height, width - 1)):
            if rows and columns:
                yield (x[..., :rows, :columns], rois, items), (count, channels, *bins)


def _has_negative_count(row: Row) -> bool:
    """ONNX's formula then asks for fewer than 0 samples. ONNX Runtime refuses that, and no suite should blame it."""
    return row.get(BOX) == Box.INVERTED and row.get(SAMPLING_RATIO) == "0" and " half_pixel" in str(row.get(PATH))


def _side(kind: Box, size: int, bins: int, ratio: int, chance: Chance) -> tuple[float, float]:
    """Where a box starts and ends along one axis, as positions."""

    def between(low: float, high: float) -> float:
        return round(low + (high - low) * chance.random(), 2)

    span = min(size - 1, _LONGEST_SIDE)
    first = round((size - 1 - span) * (1 - chance.random() ** 2))  # The far end of a large image has the most to show.
    low, high = first + between(0, 0.3 * span), first + between(0.7 * span, span)
    at_low_end = chance.random() < 0.5
    match kind:
        case Box.AT_EDGE | Box.OUTSIDE:
            # The outermost sample lies half a step inside the box.
            step = span / (bins * ratio) if ratio else min(span / bins, 1)
            beyond = between(0.3, 0.7) + step / 2 if kind is Box.AT_EDGE else between(2, 3) + step
            return (-beyond, high - first) if at_low_end else (size - 1 - span + low - first, size - 1 + beyond)
        case Box.ON_LIMIT:  # Its samples are one pixel apart, and the outermost lies on -1 or on the size.
            length = bins * (ratio or 2)
            return (-1.5, length - 1.5) if at_low_end else (size + 0.5 - length, size + 0.5)
        case Box.SMALL:
            return low, low + between(0.1, 0.8)
        case Box.EMPTY:
            return round(2 * low) / 2, round(2 * low) / 2
        case Box.INVERTED:
            return high + 0.5, low
    return low, max(high, low + 1.1)


def _oddest_box(pool: RoiPool, boxes: Array) -> Box:
    lengths = boxes[:, 2:] - boxes[:, :2]
    beyond = []
    for side, axis in zip(pool.sides, pool.axes, strict=True):
        half_step = side.length / np.maximum(side.samples, 1) / side.bins / 2
        beyond += [-(side.start + half_step), side.start + side.length - half_step - (axis.size - 1)]
    distances = np.array(beyond)
    has = {
        Box.INVERTED: lengths < 0,
        Box.EMPTY: lengths == 0,
        Box.SMALL: lengths < 1,
        Box.ON_LIMIT: abs(distances - 1) < 1e-3,
        Box.OUTSIDE: distances > 1,
        Box.AT_EDGE: distances > 0,
    }
    return next((kind for kind, mask in has.items() if mask.any()), Box.INSIDE)
