"""The properties of the shapes and the image by which an optimised sampling kernel may choose its code."""

import math
from functools import lru_cache

from gscheck.core.dtypes import Array
from gscheck.core.profile import Factor, FactorValue
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.pixel_kinds import extremes, pixel_kind

BATCH = Factor("batch", "the batch")
CHANNELS = Factor("channels", "C")
#: The innermost axis comes first. A case has only as many of these as it has spatial axes.
INPUT_SIZES = (
    Factor("input width", "the input's width"),
    Factor("input height", "the input's height"),
    Factor("input depth", "the input's depth"),
)
OUTPUT_SIZES = (
    Factor("output width", "the output's width"),
    Factor("output height", "the output's height"),
    Factor("output depth", "the output's depth"),
)

LONGEST_INPUT_SIDE = Factor("longest input side", "the input's longest side")
LONGEST_OUTPUT_SIDE = Factor("longest output side", "the output's longest side")

IMAGES = Factor("images", "the batch times C")
PIXELS = Factor("pixels", "the number of pixels in one channel")
POINTS = Factor("points", "the number of points in one batch item")
ALL_POINTS = Factor("all points", "the number of points in the whole batch")
INPUT_ELEMENTS = Factor("input elements", "the number of input elements")
OUTPUT_ELEMENTS = Factor("output elements", "the number of output elements")

SAME_SIZE = Factor("same size", "the output has the input's size", "the output's size is not the input's")
DOUBLE_SIZE = Factor("double size", "the output is twice the input's size", "the output is not twice the input's size")
HALF_SIZE = Factor("half size", "the output is half the input's size", "the output is not half the input's size")
LARGER_OUTPUT = Factor("larger output", "the output has more pixels than the input", "the output is no larger")
SQUARE_INPUT = Factor("square input", "the input is square", "the input is not square")
SQUARE_OUTPUT = Factor("square output", "the output is square", "the output is not square")
TALL_INPUT = Factor("tall input", "the input is taller than wide", "the input is no taller than wide")
CHANNELS_LIKE_WIDTH = Factor("C equals width", "C equals the input's width", "C differs from the input's width")

LARGEST_PIXEL = Factor("largest pixel", "the largest pixel")
PIXEL_KIND = Factor("pixel kind", "the image")

#: A failing run reads the factors of all its cases several times.
_MAX_CACHED_SHAPES = 4096


def image_factors(x: Array) -> dict[Factor, FactorValue]:
    pixels = extremes(x)
    return {LARGEST_PIXEL: pixels.magnitude, PIXEL_KIND: pixel_kind(x, pixels)}


@lru_cache(_MAX_CACHED_SHAPES)
def shape_factors(x: Shape, output: Shape) -> tuple[dict[Factor, FactorValue], dict[Factor, FactorValue]]:
    """The factors that are simpler than those of the data, and those that are less so.

    `output` holds the sizes of the spatial axes alone.
    """
    batch, channels, image = x[0], x[1], x[2:]
    pixels, points = math.prod(image), math.prod(output)
    plain: dict[Factor, FactorValue] = {SAME_SIZE: image == output, CHANNELS: channels, BATCH: batch}
    if len(image) > 1:
        plain[SQUARE_INPUT] = image[-1] == image[-2]
        plain[SQUARE_OUTPUT] = output[-1] == output[-2]
        plain[TALL_INPUT] = image[-2] > image[-1]
    plain.update(zip(INPUT_SIZES, reversed(image), strict=False))
    plain.update(zip(OUTPUT_SIZES, reversed(output), strict=False))
    return plain, {
        DOUBLE_SIZE: output == tuple(2 * size for size in image),
        HALF_SIZE: image == tuple(2 * size for size in output),
        LARGER_OUTPUT: points > pixels,
        CHANNELS_LIKE_WIDTH: channels == image[-1],
        LONGEST_INPUT_SIDE: max(image),
        LONGEST_OUTPUT_SIDE: max(output),
        IMAGES: batch * channels,
        PIXELS: pixels,
        POINTS: points,
        ALL_POINTS: batch * points,
        INPUT_ELEMENTS: batch * channels * pixels,
        OUTPUT_ELEMENTS: batch * channels * points,
    }
