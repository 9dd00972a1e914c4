"""The properties of a GridSample case by which an optimised kernel may choose its code."""

import math
from functools import lru_cache

from gscheck.model.node import Call
from gscheck.model.profile import Factor, FactorValue, Profile
from gscheck.model.tensor import Shape
from gscheck.ops.gridsample.grid_kinds import grid_kind
from gscheck.ops.gridsample.reach import reach
from gscheck.ops.optional_parts import Factors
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
LARGEST_COORDINATE = Factor("largest coordinate", "the largest coordinate")
NONFINITE_GRID = Factor("non-finite grid", "a coordinate is NaN or infinite", "every coordinate is finite")
GRID_KIND = Factor("grid kind", "the grid")
REACH = Factor("reach", "the grid")
_DATA_FACTORS = (LARGEST_PIXEL, PIXEL_KIND, LARGEST_COORDINATE, NONFINITE_GRID, GRID_KIND, REACH)
_LOWEST_RANK = 3
#: A failing run reads the factors of all its cases several times.
_MAX_CACHED_SHAPES = 4096


class GridSampleFactors(Factors):
    def profile(self, call: Call) -> Profile:
        x, grid = call.present_inputs
        align_corners = call.keywords["align_corners"]
        pixels, coordinates = extremes(x), extremes(grid)
        data: dict[Factor, FactorValue] = {
            LARGEST_PIXEL: pixels.magnitude,
            PIXEL_KIND: pixel_kind(x, pixels),
            LARGEST_COORDINATE: coordinates.magnitude,
            NONFINITE_GRID: coordinates.has_nan or coordinates.has_infinity,
            GRID_KIND: grid_kind(grid, align_corners),
            REACH: reach(grid, coordinates, x.shape[2:], align_corners),
        }
        return Profile((x.shape, grid.shape), {factor.name: value for factor, value in data.items()})

    def accepts(self, profile: Profile) -> bool:
        ranks = [len(shape) for shape in profile.shapes]
        return len(ranks) == 2 and ranks[0] == ranks[1] >= _LOWEST_RANK

    def values(self, profile: Profile) -> dict[Factor, FactorValue]:
        plain_sizes, products = _of_shapes(*profile.shapes)
        data = {factor: profile.data[factor.name] for factor in _DATA_FACTORS if factor.name in profile.data}
        return {**plain_sizes, **data, **products}


@lru_cache(_MAX_CACHED_SHAPES)
def _of_shapes(x: Shape, grid: Shape) -> tuple[dict[Factor, FactorValue], dict[Factor, FactorValue]]:
    """The factors that are simpler than those of the data, and those that are less so."""
    (batch, channels, *image), (_, *output, _) = x, grid
    pixels, points = math.prod(image), math.prod(output)
    plain: dict[Factor, FactorValue] = {SAME_SIZE: image == output, CHANNELS: channels, BATCH: batch}
    if len(image) > 1:
        plain[SQUARE_INPUT] = image[-1] == image[-2]
        plain[SQUARE_OUTPUT] = output[-1] == output[-2]
        plain[TALL_INPUT] = image[-2] > image[-1]
    plain.update(zip(INPUT_SIZES, reversed(image), strict=False))
    plain.update(zip(OUTPUT_SIZES, reversed(output), strict=False))
    return plain, {
        DOUBLE_SIZE: output == [2 * size for size in image],
        HALF_SIZE: image == [2 * size for size in output],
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
