"""Resize cases of a wanted kind, as a few numbers from which both the fuzzer and a fixture can build them.

The bundled suite is drawn with this too, so the order of the calls to `chance` must not change.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from gscheck.core.dtypes import FLOATS, PRECISION, Array, integer_range, name_of
from gscheck.core.node import Attrs, Node, Opset
from gscheck.core.tensor import Output, Shape, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.resize.attributes import CROP, DEFAULTS, SHIFTED, TRANSFORMATION
from gscheck.ops.resize.dimensions import Layout, Ratio, SizeSource
from gscheck.ops.resize.scaling import FIRST_DEFINED_OPSET, named_inputs, output_shape, read_scalings
from gscheck.ops.sampling.images import Magnitude, PixelKind, PixelRecipe, examples_of, pixel_recipe, short
from gscheck.ops.signature import PREFERRED_OPSET
from gscheck.ops.space import Chance, pick, pick_early

#: The largest ordinary input size, by the number of resized axes. It keeps an output to some thousands of elements.
_LARGEST_SIZES = {1: 24, 2: 11, 3: 6}
_LARGEST_SIZE_OF_MANY_AXES = 4
#: The most by which any filter that is drawn enlarges a pixel along one axis, with room for renormalising.
_AXIS_GAIN = 2
#: Wide integers stay far from the limits of their type, at which an overshoot has no defined result.
_LARGEST_INTEGER = 100_000
_STATED_DEFAULT_CHANCE = 0.2
_SEED_COUNT = 1000


def node_of(
    x: Array,
    attrs: Attrs,
    *,
    roi: Sequence[float] | None = None,
    scales: Sequence[float] | None = None,
    sizes: Sequence[int] | None = None,
) -> Node:
    """Exactly one of `scales` and `sizes` must be given."""
    inputs = [
        Tensor.of("x", x),
        Tensor.of("roi", np.array(roi, np.float32)) if roi else None,
        Tensor.of("scales", np.array(scales, np.float32)) if scales else None,
    ]
    if sizes:
        inputs.append(Tensor.of("sizes", np.array(sizes, np.int64)))
    opset = Opset(PREFERRED_OPSET)
    if attrs.get(TRANSFORMATION) == SHIFTED:
        opset = FIRST_DEFINED_OPSET
        attrs = {name: value for name, value in attrs.items() if name != "antialias"}  # It is 0, and came later.
    scalings = read_scalings(named_inputs(inputs, opset), {**DEFAULTS, **attrs})
    return Node(opset, attrs, tuple(inputs), (Output("y", name_of(x.dtype), output_shape(scalings)),))


class Span(NamedTuple):
    """One axis's size before and after, and the scale that gives it."""

    size: int
    output_size: int
    scale: float


class Crop(StrEnum):
    """Where `roi` lies on an axis."""

    INSIDE = "inside"
    OVERHANGING = "overhanging"
    WHOLE = "whole"
    REVERSED = "reversed"
    QUARTERS = "quarters"  # Its ends are exact in binary, so that some positions are exact too.


class AxesForm(StrEnum):
    """How the attribute `axes` is written."""

    ABSENT = "absent"
    IN_ORDER = "in order"
    BACKWARDS = "backwards"
    NEGATIVE = "negative"


@dataclass(frozen=True, kw_only=True)
class Sketch:
    """What a case is to be like."""

    path: Traits
    #: One for each axis besides the batch and the channels, in the tensor's order. A ratio leaves the sizes to chance.
    resized: Sequence[Ratio | Span]
    given: SizeSource = SizeSource.SIZES
    layout: Layout = Layout.CHANNELS_FIRST
    axes_form: AxesForm = AxesForm.ABSENT
    batch: int = 2
    channels: int = 3
    region: Crop = Crop.OVERHANGING
    cubic_coefficient: float = DEFAULTS["cubic_coeff_a"]
    pixel_kind: PixelKind = PixelKind.SIGNED
    magnitude: Magnitude = Magnitude.UNIT
    #: Whether to give `roi` and the attributes that have no effect on this path too, which the kernel must ignore.
    states_unused: bool = False


@dataclass(frozen=True)
class ResizeRecipe:
    dtype: str
    shape: Shape
    pixels: PixelRecipe
    attrs: Attrs
    roi: list[float] | None
    scales: list[float] | None
    sizes: list[int] | None

    def node(self) -> Node:
        x = self.pixels.build(self.shape, self.dtype)
        return node_of(x, self.attrs, roi=self.roi, scales=self.scales, sizes=self.sizes)


def recipe_for(sketch: Sketch, chance: Chance) -> ResizeRecipe:
    largest = _LARGEST_SIZES.get(len(sketch.resized), _LARGEST_SIZE_OF_MANY_AXES)
    by_scales = sketch.given is SizeSource.SCALES
    spans = [
        wanted if isinstance(wanted, Span) else _draw_span(wanted, largest, chance, by_scales=by_scales)
        for wanted in sketch.resized
    ]
    all_spans, resized_axes = _laid_out(spans, sketch)
    rank = len(all_spans)

    attrs: dict[str, Any] = {}
    for name, value in sketch.path.attributes().items():
        # Leaving a default out tests the kernel's own default.
        if value != DEFAULTS[name] or chance.random() < _STATED_DEFAULT_CHANCE:
            attrs[name] = value
    if sketch.path.mode == "cubic" and sketch.cubic_coefficient != DEFAULTS["cubic_coeff_a"]:
        attrs["cubic_coeff_a"] = sketch.cubic_coefficient
    if sketch.given in (SizeSource.NOT_LARGER, SizeSource.NOT_SMALLER):
        attrs["keep_aspect_ratio_policy"] = "not_larger" if sketch.given is SizeSource.NOT_LARGER else "not_smaller"

    named_axes = list(range(rank))
    if sketch.axes_form is not AxesForm.ABSENT:
        named_axes = resized_axes[::-1] if sketch.axes_form is AxesForm.BACKWARDS else resized_axes
        attrs["axes"] = tuple(axis - rank if sketch.axes_form is AxesForm.NEGATIVE else axis for axis in named_axes)

    pixels = _draw_pixels(sketch, [span.size for span in all_spans], chance)
    roi = None
    if sketch.states_unused:
        attrs = {**_unused_attributes(sketch), **attrs}
    if attrs.get(TRANSFORMATION) == CROP or sketch.states_unused:
        regions = [_draw_region(sketch.region, chance) if axis in resized_axes else (0, 1) for axis in named_axes]
        roi = [start for start, _ in regions] + [end for _, end in regions]
        if sketch.region is not Crop.REVERSED:
            fill = short(0.6 * min(pixels.high, PRECISION["float32"].largest))  # The attribute is a float32.
            attrs["extrapolation_value"] = fill if sketch.path.dtype in FLOATS else float(round(fill))
    return ResizeRecipe(
        sketch.path.dtype,
        tuple(span.size for span in all_spans),
        pixels,
        attrs,
        roi,
        scales=[all_spans[axis].scale for axis in named_axes] if by_scales else None,
        sizes=None if by_scales else [all_spans[axis].output_size for axis in named_axes],
    )


def _unused_attributes(sketch: Sketch) -> dict[str, Any]:
    unused: dict[str, Any] = {}
    if sketch.path.mode != "nearest":
        unused["nearest_mode"] = "ceil"
    if sketch.path.mode != "cubic":
        unused["cubic_coeff_a"] = -1.0
    return unused


def is_expressible(sketch: Sketch) -> bool:
    """No opset has tf_half_pixel_for_nn together with `axes`, a policy or bfloat16."""
    if sketch.path.attributes()[TRANSFORMATION] != SHIFTED:
        return True
    is_plain = sketch.axes_form is AxesForm.ABSENT and sketch.given in (SizeSource.SIZES, SizeSource.SCALES)
    return is_plain and not sketch.states_unused and sketch.path.dtype != "bfloat16"


def exactly(size: int, output_size: int) -> Span:
    return Span(size, output_size, output_size / size if size else 1)


def _laid_out(spans: list[Span], sketch: Sketch) -> tuple[list[Span], list[int]]:
    """The spans of all axes, and the numbers of those that are resized."""
    batch, channels = exactly(sketch.batch, sketch.batch), exactly(sketch.channels, sketch.channels)
    if sketch.layout is Layout.CHANNELS_FIRST:
        return [batch, channels, *spans], list(range(2, 2 + len(spans)))
    if sketch.layout is Layout.CHANNELS_LAST:
        return [batch, *spans, channels], list(range(1, 1 + len(spans)))
    return spans, list(range(len(spans)))


def _between(chance: Chance, low: int, high: int) -> int:
    return pick(chance, range(low, high + 1))


def _draw_span(ratio: Ratio, largest: int, chance: Chance, *, by_scales: bool) -> Span:
    size = _between(chance, max(largest // 2, 3), largest)
    few = _between(chance, 3, max(largest // 2, 3))
    match ratio:
        case Ratio.UNCHANGED:
            return exactly(size, size)
        case Ratio.DOUBLE:
            return exactly(size, 2 * size)
        case Ratio.HALF:
            return Span(2 * size + (1 if by_scales else 0), size, 0.5)
        case Ratio.MULTIPLE:
            return exactly(few, few * pick_early(chance, (4, 3, 8, 5)))
        case Ratio.FRACTION:
            return exactly(few * pick_early(chance, (4, 8) if by_scales else (4, 3, 8, 5)), few)
        case Ratio.SAME_SIZE:
            output_size = size
        case Ratio.NEARLY_DOUBLE:
            output_size = 2 * size
        case Ratio.NEARLY_HALF:
            size, output_size = 2 * size, size
        case Ratio.FROM_ONE:
            size, output_size = 1, few
        case Ratio.TO_ONE:
            output_size = 1
        case Ratio.FAR_DOWN:
            size, output_size = 10 * few + _between(chance, 1, few - 1), few
        case Ratio.UP:
            output_size = size + _coprime_below(size, chance) + size * pick_early(chance, (0, 1))
        case Ratio.DOWN:
            size, output_size = size + _coprime_below(size, chance), size
    if not by_scales:
        return exactly(size, output_size)
    # The size times this scale lies well between two whole numbers.
    return Span(size, output_size, short((output_size + 0.3 + 0.5 * chance.random()) / size))


def _coprime_below(size: int, chance: Chance) -> int:
    """Sizes with no common factor give every output pixel another fraction."""
    return pick(chance, [number for number in range(1, size) if math.gcd(number, size) == 1])


def _draw_region(region: Crop, chance: Chance) -> tuple[float, float]:
    low, high = short(0.05 + 0.3 * chance.random()), short(0.65 + 0.3 * chance.random())
    return {
        Crop.INSIDE: (low, high),
        Crop.OVERHANGING: (short(-low / 2), short(1 + (1 - high) / 2)),
        Crop.WHOLE: (0.0, 1.0),
        Crop.REVERSED: (short(1 + low / 2), low),
        Crop.QUARTERS: (0.25, 0.75),
    }[region]


def _draw_pixels(sketch: Sketch, shape: Sequence[int], chance: Chance) -> PixelRecipe:
    seed = int(chance.random() * _SEED_COUNT)
    dtype = sketch.path.dtype
    if dtype not in FLOATS:
        lowest, highest = integer_range(dtype)
        return PixelRecipe(seed, max(lowest, -_LARGEST_INTEGER), min(highest, _LARGEST_INTEGER))
    has_one_sign = sketch.pixel_kind in (PixelKind.POSITIVE, PixelKind.NEGATIVE)
    gain = _AXIS_GAIN ** len(sketch.resized)
    examples = examples_of(sketch.magnitude, dtype, gain=gain, has_one_sign=has_one_sign)
    # An odd spacing puts the special pixels in different columns, and a wide one leaves most outputs finite.
    spacing = max(math.prod(shape) // 5, 7) | 1
    return pixel_recipe(sketch.pixel_kind, pick_early(chance, examples), spacing=spacing, seed=seed)
