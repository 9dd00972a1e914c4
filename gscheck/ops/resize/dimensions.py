"""Resize's dimensions, and how a case is measured in them."""

from collections.abc import Sequence
from enum import StrEnum
from fractions import Fraction

from gscheck.core.node import Call
from gscheck.core.tensor import Shape
from gscheck.core.traits import Traits
from gscheck.ops.resize import attributes
from gscheck.ops.resize.scaling import Scaling, is_power_of_two, line_of, named_inputs, output_shape, scalings_of
from gscheck.ops.sampling.dimensions import PAST_ALL_LIMITS, PIXELS, measure_image, measure_sizes, yes_or_no
from gscheck.ops.space import Class, Dimension, Point

_LOWEST_RANK = 3


class SizeSource(StrEnum):
    """What decides the output's size. Each value completes the sentence "the output's size is ..."."""

    SIZES = "given by sizes"
    SCALES = "given by scales"
    NOT_LARGER = "given by sizes and not_larger"
    NOT_SMALLER = "given by sizes and not_smaller"


class Layout(StrEnum):
    """Which axes are resized. Each value completes the sentence "the layout is ..."."""

    CHANNELS_FIRST = "channels first"
    CHANNELS_LAST = "channels last"
    OTHER = "without channels"


class Ratio(StrEnum):
    """How an axis is resized. The first class that fits is the axis's."""

    UNCHANGED = "unchanged"
    SAME_SIZE = "resampled to the same size"
    FROM_ONE = "from one pixel"
    TO_ONE = "to one pixel"
    DOUBLE = "doubled"
    HALF = "halved"
    NEARLY_DOUBLE = "doubled by a scale other than 2"
    NEARLY_HALF = "halved by a scale other than 0.5"
    MULTIPLE = "a whole multiple"
    FRACTION = "a whole fraction"
    FAR_DOWN = "far smaller"
    UP = "larger"
    DOWN = "smaller"


#: Only `scales` can give these, since `sizes` makes the scale the ratio of the sizes.
RATIOS_BY_SCALES = (Ratio.SAME_SIZE, Ratio.NEARLY_DOUBLE, Ratio.NEARLY_HALF)
#: An axis is far smaller below this scale.
_FAR_DOWN_SCALE = Fraction(1, 8)

#: Nearly all kernels are written for these ranks and types.
RANKS_AND_TYPES = ((4, "float32"), (4, "float16"), (3, "float32"), (5, "float32"))
PATHS = {str(path): path for rank, dtype in RANKS_AND_TYPES for path in attributes.paths_of(rank, dtype)}

PATH = Dimension("path", list(PATHS))
MANY_PIXELS = Dimension("over 65,536 pixels", (False, True))
FILTER = Dimension("filter", ("nearest", "linear", "cubic", "antialiased linear", "antialiased cubic"))
TRANSFORMATION = Dimension("transformation", attributes.TRANSFORMATIONS)
WIDTH_RATIO = Dimension("the width is", list(Ratio), "the width")
HEIGHT_RATIO = Dimension("the height is", list(Ratio), "the height")
SIZE_SOURCE = Dimension("the size is", list(SizeSource), "the output's size")
LAYOUT = Dimension("layout", list(Layout), "the layout")
NAMES_AXES = yes_or_no("axes is given", "axes is not given")
SHRINKS = yes_or_no("an axis shrinks", "no axis shrinks")
GROWS = yes_or_no("an axis grows", "no axis grows")
FRACTIONAL = yes_or_no("a scale is not the ratio of the sizes", "every scale is the ratio of the sizes")
KEEPS_A_SIZE = yes_or_no("a resampled axis keeps its size", "no resampled axis keeps its size")
ONE_PIXEL = yes_or_no("an axis is resized to one pixel", "no axis is resized to one pixel")
OTHER_COEFFICIENT = yes_or_no("cubic_coeff_a is not the default", "cubic_coeff_a is the default")
EXACT_STEP = yes_or_no("an axis is resized by a power of two", "no axis is resized by a power of two")


def measure(path: Traits, call: Call) -> Point:
    """The sizes are those of the same tensors with their channels first."""
    x, scalings = call.present_inputs[0], scalings_of(call)
    layout, transformation = _layout(scalings), call.keywords[attributes.TRANSFORMATION]
    resampled = [scaling for scaling in scalings if not scaling.is_identity]
    sizes = measure_sizes(_channels_first(x.shape, layout), _channels_first(output_shape(scalings), layout)[2:])
    values: dict[Dimension, Class] = {
        PATH: str(path),
        MANY_PIXELS: PAST_ALL_LIMITS.holds(int(sizes[PIXELS])),
        FILTER: f"antialiased {path.mode}" if path.attributes().get("antialias") else str(path.mode),
        TRANSFORMATION: transformation,
        OTHER_COEFFICIENT: call.keywords["cubic_coeff_a"] != attributes.DEFAULTS["cubic_coeff_a"],
        EXACT_STEP: any(_has_exact_step(scaling, transformation) for scaling in resampled),
        KEEPS_A_SIZE: any(scaling.output_size == scaling.size for scaling in resampled),
        ONE_PIXEL: any(scaling.output_size == 1 for scaling in resampled),
        SHRINKS: any(scaling.scale < 1 for scaling in resampled),
        GROWS: any(scaling.scale > 1 for scaling in resampled),
        FRACTIONAL: any(scaling.scale * scaling.size != scaling.output_size for scaling in resampled),
        SIZE_SOURCE: _given(call),
        LAYOUT: layout,
        NAMES_AXES: bool(call.keywords.get("axes")),
        **measure_image(x),
        **sizes,
    }
    spatial = {Layout.CHANNELS_FIRST: scalings[2:], Layout.CHANNELS_LAST: scalings[1:-1]}.get(layout, scalings)
    return values | dict(zip((WIDTH_RATIO, HEIGHT_RATIO), map(ratio_of, spatial[::-1]), strict=False))


def ratio_of(scaling: Scaling) -> Ratio:
    size, output_size, scale = scaling.size, scaling.output_size, scaling.scale
    fits = {
        Ratio.UNCHANGED: scale == 1,
        Ratio.SAME_SIZE: output_size == size,
        Ratio.FROM_ONE: size == 1,
        Ratio.TO_ONE: output_size == 1,
        Ratio.DOUBLE: scale == 2,
        Ratio.HALF: scale == Fraction(1, 2),
        Ratio.NEARLY_DOUBLE: output_size == 2 * size,
        Ratio.NEARLY_HALF: size == 2 * output_size,
        Ratio.MULTIPLE: scale.denominator == 1,
        Ratio.FRACTION: scale.numerator == 1,
        Ratio.FAR_DOWN: scale < _FAR_DOWN_SCALE,
        Ratio.UP: scale > 1,
    }
    return next((ratio for ratio in fits if fits[ratio]), Ratio.DOWN)


def _has_exact_step(scaling: Scaling, transformation: str) -> bool:
    """Only then does a tie have just one right answer."""
    return is_power_of_two(line_of(transformation, scaling, Fraction(scaling.output_size)).step)


def _given(call: Call) -> SizeSource:
    if named_inputs(call.input_tensors, call.opset).scales:
        return SizeSource.SCALES
    by_policy = {"not_larger": SizeSource.NOT_LARGER, "not_smaller": SizeSource.NOT_SMALLER}
    return by_policy.get(call.keywords["keep_aspect_ratio_policy"], SizeSource.SIZES)


def _layout(scalings: Sequence[Scaling]) -> Layout:
    if len(scalings) < _LOWEST_RANK or not scalings[0].is_identity:
        return Layout.OTHER
    if scalings[1].is_identity:
        return Layout.CHANNELS_FIRST
    return Layout.CHANNELS_LAST if scalings[-1].is_identity else Layout.OTHER


def _channels_first(shape: Shape, layout: Layout) -> Shape:
    if layout is Layout.CHANNELS_LAST:
        return (shape[0], shape[-1], *shape[1:-1])
    return shape if layout is Layout.CHANNELS_FIRST else (1, 1, *shape)
