"""The properties of a Resize case by which an optimised kernel may choose its code."""

from collections.abc import Sequence
from enum import StrEnum
from fractions import Fraction

from gscheck.core.node import Call
from gscheck.core.profile import Factor, FactorValue, Profile
from gscheck.core.tensor import Shape
from gscheck.ops.parts import Factors
from gscheck.ops.resize.attributes import DEFAULTS, TRANSFORMATION
from gscheck.ops.resize.scaling import Scaling, is_power_of_two, named_inputs, output_shape, scalings_of
from gscheck.ops.resize.transformations import line_of
from gscheck.ops.sampling.factors import LARGEST_PIXEL, PIXEL_KIND, image_factors, shape_factors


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


GIVEN = Factor("given", "the output's size")
LAYOUT = Factor("layout", "the layout")
NAMES_AXES = Factor("names axes", "axes is given", "axes is not given")
SHRINKS = Factor("shrinks", "an axis shrinks", "no axis shrinks")
GROWS = Factor("grows", "an axis grows", "no axis grows")
FRACTIONAL = Factor("fractional", "a scale is not the ratio of the sizes", "every scale is the ratio of the sizes")
KEEPS_A_SIZE = Factor("keeps a size", "a resampled axis keeps its size", "no resampled axis keeps its size")
ONE_PIXEL = Factor("one pixel", "an axis is resized to one pixel", "no axis is resized to one pixel")
OTHER_COEFFICIENT = Factor("other coefficient", "cubic_coeff_a is not the default", "cubic_coeff_a is the default")
EXACT_STEP = Factor("exact step", "an axis is resized by a power of two", "no axis is resized by a power of two")
HAS_ROI = Factor("has roi", "roi is given", "roi is not given")
_DATA_FACTORS = (
    OTHER_COEFFICIENT,
    EXACT_STEP,
    HAS_ROI,
    KEEPS_A_SIZE,
    ONE_PIXEL,
    SHRINKS,
    GROWS,
    FRACTIONAL,
    GIVEN,
    LAYOUT,
    NAMES_AXES,
    LARGEST_PIXEL,
    PIXEL_KIND,
)
_LOWEST_RANK = 3


class ResizeFactors(Factors):
    def profile(self, call: Call) -> Profile:
        """Both shapes are (batch, channels, spatial axes...), and the second is the output's."""
        scalings = scalings_of(call)
        layout = _layout(scalings)
        resampled = [scaling for scaling in scalings if not scaling.is_identity]
        data: dict[Factor, FactorValue] = {
            KEEPS_A_SIZE: any(scaling.output_size == scaling.size for scaling in resampled),
            ONE_PIXEL: any(scaling.output_size == 1 for scaling in resampled),
            SHRINKS: any(scaling.scale < 1 for scaling in resampled),
            GROWS: any(scaling.scale > 1 for scaling in resampled),
            FRACTIONAL: any(scaling.scale * scaling.size != scaling.output_size for scaling in resampled),
            OTHER_COEFFICIENT: call.keywords["cubic_coeff_a"] != DEFAULTS["cubic_coeff_a"],
            EXACT_STEP: any(_has_exact_step(scaling, call.keywords[TRANSFORMATION]) for scaling in resampled),
            HAS_ROI: named_inputs(call.input_tensors, call.opset).roi is not None,
            GIVEN: _given(call),
            LAYOUT: layout,
            NAMES_AXES: bool(call.keywords.get("axes")),
            **image_factors(call.present_inputs[0]),
        }
        shapes = (
            _channels_first(call.present_inputs[0].shape, layout),
            _channels_first(output_shape(scalings), layout),
        )
        return Profile(shapes, {factor.name: value for factor, value in data.items()})

    def accepts(self, profile: Profile) -> bool:
        ranks = [len(shape) for shape in profile.shapes]
        return len(ranks) == 2 and ranks[0] == ranks[1] >= _LOWEST_RANK

    def values(self, profile: Profile) -> dict[Factor, FactorValue]:
        x, y = profile.shapes
        plain_sizes, products = shape_factors(x, y[2:])
        data = {factor: profile.data[factor.name] for factor in _DATA_FACTORS if factor.name in profile.data}
        return {**data, **plain_sizes, **products}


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
