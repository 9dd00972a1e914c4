"""DeformConv's case space."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node
from gscheck.core.tensor import Shape
from gscheck.core.traits import Traits
from gscheck.ops.deformconv.reference import Geometry, named_inputs
from gscheck.ops.sampling.dimensions import (
    BATCH,
    CHANNELS,
    INPUT_SIZES,
    MAGNITUDE,
    PIXEL_KIND,
    POINTS,
    exactly,
    over,
    sizes_at,
    yes_or_no,
)
from gscheck.ops.sampling.images import PixelRecipe, Replacement
from gscheck.ops.sampling.pools.space import PoolSpace, Recipe, TensorRecipe, cycle, image_at, measure_input, uniform
from gscheck.ops.space import Chance, Dimension, Point, Row, SizeClass, SizeDimension, pick


class Offsets(StrEnum):
    """Each value completes the sentence "the offsets are ..."."""

    SMALL = "up to 2 pixels"
    LARGE = "over 2 pixels"
    WHOLE = "whole or half pixels"
    ZERO = "all 0"
    FAR = "partly far"


_PATHS = [Traits(rank, dtype) for rank in (4, 3, 5) for dtype in ("float32", "float16", "float64")]
_FAR = 1e4
#: The values are so many that the cycle does not fall into step with an axis.
_WHOLE = (0, 1, -1, 0.5, 2, -2, -0.5, 0, 1, -1.5, -1, 0, 3, 1.5, -3, 0, -1)
#: An integer of 32 bits wraps the first of these round to a position inside the image.
_FAR_OFFSETS = {"float16": (6e4, -6e4, 2e4)}
_WIDE_FAR_OFFSETS = (2.0**32, -3e9, 1e20, 65536.0, -1e30)

_EQUAL, _UNEQUAL = "the same along every axis", "different along two axes"
PATH = Dimension("path", list(map(str, _PATHS)))
OFFSETS = Dimension("offsets", list(Offsets), "the size of the offsets")
KERNEL = Dimension("kernel", (_EQUAL, "1", _UNEQUAL), "the kernel's size")
STRIDES, DILATIONS = (Dimension(name, ("1", _EQUAL, _UNEQUAL), f"the {name[:-1]}") for name in ("strides", "dilations"))
PADS = Dimension("pads", (_EQUAL, "0", _UNEQUAL, "different at the two ends"), "the padding")
GROUPS = Dimension("groups", ("1", "2 or more", "one for each channel"), "group")
OFFSET_GROUPS = Dimension("offset groups", ("1", "the same as group", "neither 1 nor group"), "offset_group")
HAS_MASK = yes_or_no("there is a mask", "there is no mask")
HAS_BIAS = yes_or_no("there is a bias", "there is no bias")
_FILTER_COUNTS = (
    SizeClass("2 to 7", range(2, 8).__contains__, (2, 3, 5)),
    exactly(1),
    over(32, 33, 64),
    over(7, 8, 9, 16),
)
FILTERS = SizeDimension("filters", _FILTER_COUNTS, "the number of output channels")


class DeformConvSpace(PoolSpace):
    path = PATH
    own_dimensions = (OFFSETS, KERNEL, STRIDES, DILATIONS, PADS, GROUPS, OFFSET_GROUPS, HAS_MASK, HAS_BIAS)
    free_dimensions = (*own_dimensions, FILTERS, BATCH, CHANNELS, *INPUT_SIZES, MAGNITUDE, PIXEL_KIND)

    def paths(self) -> list[Traits]:
        return _PATHS

    def drawn_paths(self) -> dict[Traits, float]:
        return {path: weight * (4 if path.rank == 4 else 1) for path, weight in super().drawn_paths().items()}

    def is_feasible(self, row: Row) -> bool:
        has_one_axis = str(row.get(PATH)).startswith("3-D")
        if (has_one_axis and _UNEQUAL in row.values()) or (row.get(GROUPS), row.get(OFFSET_GROUPS)) == (
            "1",
            "the same as group",
        ):
            return False
        return super().is_feasible(row)

    def measure(self, path: Traits, call: Call) -> Point:
        x, w, offset, bias, mask = named_inputs(call.inputs)
        geometry, groups = Geometry.of(w.shape[2:], call.keywords), call.keywords["group"]
        offset_groups = call.keywords["offset_group"]
        return {
            PATH: str(path),
            HAS_MASK: mask is not None,
            HAS_BIAS: bias is not None,
            GROUPS: GROUPS.classes[0 if groups == 1 else 2 if groups == x.shape[1] else 1],
            OFFSET_GROUPS: OFFSET_GROUPS.classes[0 if offset_groups == 1 else 1 if offset_groups == groups else 2],
            KERNEL: _class_of(geometry.kernel, 1),
            STRIDES: _class_of(geometry.strides, 1),
            DILATIONS: _class_of(geometry.dilations, 1),
            PADS: _class_of(geometry.pads_before, 0)
            if geometry.pads_before == geometry.pads_after
            else PADS.classes[3],
            OFFSETS: _kind_of(offset.astype(np.float64)),
            **measure_input(x),
            FILTERS: len(w),
            POINTS: math.prod(offset.shape[2:]),
        }

    def recipe(self, path: Traits, point: Point, chance: Chance) -> Recipe:
        count, dtype, batch = path.rank - 2, path.dtype, int(point[BATCH])
        kernel = _values_in(point[KERNEL], count, 1, (3, 3, 2), chance)
        strides, dilations = (_values_in(point[each], count, 1, (2, 2, 3), chance) for each in (STRIDES, DILATIONS))
        before = _values_in(point[PADS], count, 0, (1, 1, 2), chance)
        after = before if point[PADS] != PADS.classes[3] else tuple(pick(chance, (0, each + 1)) for each in before)
        geometry = Geometry(kernel, strides, dilations, before, after)
        # An image that is too small for the kernel grows until it has an output.
        sizes = sizes_at(point, INPUT_SIZES, count)
        sizes = tuple(
            size + max(1 - length, 0) * stride
            for size, length, stride in zip(sizes, geometry.output_sizes(sizes), strides, strict=True)
        )
        output = geometry.output_sizes(sizes)

        channels = max(int(point[CHANNELS]), 1)
        groups = {"1": 1, "2 or more": 3 if channels % 3 == 0 else 2}.get(str(point[GROUPS]), max(channels, 2))
        offset_groups = {"1": 1, "the same as group": groups}.get(str(point[OFFSET_GROUPS]), 4 if groups == 2 else 2)
        if point[GROUPS] == "one for each channel" and offset_groups not in (1, groups):
            groups, offset_groups = max(groups + groups % 2, 4), 2
        channels = _rounded_up(
            max(channels, groups * (1 + (point[GROUPS] == "2 or more"))), math.lcm(groups, offset_groups)
        )
        filters, samples = _rounded_up(int(point[FILTERS]), groups), offset_groups * math.prod(kernel)

        def tensor(values: PixelRecipe, *shape: int) -> TensorRecipe:
            return TensorRecipe(dtype, shape, values)

        x = image_at(point, dtype, (batch, channels, *sizes), chance)
        offsets = _offsets(Offsets(str(point[OFFSETS])), dtype, chance)
        # A mask usually lies between 0 and 1, but need not. A bias far above the pixels would hide their errors.
        mask = replace(uniform(chance, -0.5, 1.5), replacement=Replacement((0,), every=11, first=5))
        largest = max(-x.values.low, x.values.high)
        inputs = {
            "x": x,
            "w": tensor(uniform(chance, -1, 1), filters, channels // groups, *kernel),
            "offset": tensor(offsets, batch, samples * count, *output),
            "b": tensor(uniform(chance, -largest, largest), filters) if point[HAS_BIAS] else None,
            "mask": tensor(mask, batch, samples, *output) if point[HAS_MASK] else None,
        }
        attrs = {
            "strides": strides,
            "dilations": dilations,
            "pads": before + after,
            "group": groups,
            "offset_group": offset_groups,
        }
        stated = {name: value for name, value in attrs.items() if np.any(np.array(value) != (name != "pads"))}
        return Recipe(
            stated | ({"kernel_shape": kernel} if chance.random() < 1 / 4 else {}), inputs, (batch, filters, *output)
        )

    def cost(self, recipe: Recipe) -> float:
        x, w = recipe.inputs["x"], recipe.inputs["w"]
        assert x is not None
        assert w is not None
        batch, filters, *output = recipe.output_shape
        taps = math.prod(w.shape[2:]) * 2 ** len(output)
        return float(batch * math.prod(output) * (x.shape[1] * taps + filters) + math.prod(x.shape))

    def parts(self, node: Node, index: Sequence[int]) -> Iterator[tuple[Sequence[Array | None], Shape]]:
        x, w, offset, bias, mask = named_inputs(node.build_inputs())
        (item, filter_, *pixel), (batch, filters, *output) = index, node.outputs[0].shape

        def cut(array: Array | None, *parts: slice) -> Array | None:
            return None if array is None else array[parts]

        for items in (slice(item, item + 1), slice(item + 1)):
            yield (x[items], w, offset[items], bias, cut(mask, items)), (len(x[items]), filters, *output)
        yield (x, w, offset, bias), (batch, filters, *output)
        yield (x, w, offset, None, mask)[: 3 if mask is None else 5], (batch, filters, *output)
        if node.attrs.get("group", 1) == 1:
            one = slice(filter_, filter_ + 1)
            yield (x, w[one], offset, cut(bias, one), mask), (batch, 1, *output)
            half = slice(_rounded_up(x.shape[1] // 2 or 1, node.attrs.get("offset_group", 1)))
            yield (x[:, half], w[:, half], offset, bias, mask), (batch, filters, *output)
        geometry = Geometry.of(w.shape[2:], node.attrs)
        for axis, size in enumerate(x.shape[2:]):
            for kept in (size // 2, size - 1):
                smaller = x.take(range(kept), 2 + axis)
                sizes = geometry.output_sizes(smaller.shape[2:])
                if kept and sizes[axis] > min(pixel[axis], 0):
                    corner = (slice(None), slice(None), *map(slice, sizes))
                    yield (smaller, w, offset[corner], bias, cut(mask, *corner)), (batch, filters, *sizes)


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _class_of(values: Shape, usual: int) -> str:
    return _UNEQUAL if len(set(values)) > 1 else str(usual) if values[0] == usual else _EQUAL


def _values_in(class_: object, count: int, usual: int, others: Shape, chance: Chance) -> Shape:
    if class_ == _UNEQUAL:
        first = pick(chance, range(3))
        return tuple(usual + (first + axis) % 3 for axis in range(count))
    return (usual if class_ == str(usual) else pick(chance, others),) * count


def _offsets(kind: Offsets, dtype: str, chance: Chance) -> PixelRecipe:
    small = uniform(chance, -2, 2)
    return {
        Offsets.LARGE: replace(small, low=-6, high=6),
        Offsets.WHOLE: cycle(_WHOLE),
        Offsets.ZERO: cycle([0]),
        Offsets.FAR: replace(small, replacement=Replacement(_FAR_OFFSETS.get(dtype, _WIDE_FAR_OFFSETS), every=7)),
    }.get(kind, small)


def _kind_of(offset: Array) -> Offsets:
    largest = abs(offset).max(initial=0)
    if not largest < _FAR:
        return Offsets.FAR
    if (offset % 0.5 == 0).all():
        return Offsets.WHOLE if largest else Offsets.ZERO
    return Offsets.LARGE if largest > 2 else Offsets.SMALL
