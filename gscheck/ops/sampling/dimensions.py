"""The dimensions that all sampling operators have: the sizes of their tensors, and the values of the image."""

import math
from collections.abc import Sequence

from gscheck.core.dtypes import Array, name_of
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.images import Magnitude, PixelKind, extremes, magnitude_of, pixel_kind
from gscheck.ops.space import Class, Dimension, Point, SizeClass, SizeDimension


def exactly(size: int) -> SizeClass:
    return SizeClass(str(size), lambda n: n == size, (size,))


def _between(low: int, high: int, *examples: int) -> SizeClass:
    return SizeClass(f"{low:,} to {high:,}", lambda n: low <= n <= high, examples)


def over(limit: int, *examples: int) -> SizeClass:
    return SizeClass(f"over {limit:,}", lambda n: n > limit, examples)


def _multiple(width: int, *examples: int) -> SizeClass:
    """Multiples of twice the width belong to another class."""
    return SizeClass(f"odd multiple of {width}", lambda n: n % (2 * width) == width, examples)


def _is_power_of_two(size: int) -> bool:
    return size.bit_count() == 1


_MULTIPLE_OF_64 = SizeClass("multiple of 64", lambda n: n % 64 == 0, (64, 128))

_BATCHES = (exactly(1), exactly(2), exactly(3), _between(4, 16, 4, 8, 5, 16), over(16, 17, 32, 33, 65))
_CHANNEL_COUNTS = (
    exactly(1),
    exactly(2),
    exactly(3),
    exactly(4),
    _between(5, 7, 5, 6, 7),
    _multiple(4, 12, 20),
    _multiple(8, 8, 24),
    _multiple(16, 16, 48),
    _multiple(32, 32, 96),
    _MULTIPLE_OF_64,
    _between(9, 63, 9, 17, 10, 33, 15),
    over(64, 65, 67, 130),
)
#: The classes of a width or a height. Ties are exact on powers of two, and with align_corners on those plus one.
_SIDES = (
    exactly(1),
    exactly(2),
    SizeClass("4 or 8", lambda n: n in (4, 8), (4, 8)),
    SizeClass("16 or 32", lambda n: n in (16, 32), (16, 32)),
    _MULTIPLE_OF_64,
    over(64, 65, 67, 100, 129),
    SizeClass("other multiple of 4", lambda n: n % 4 == 0, (12, 24, 20, 48)),
    SizeClass("power of two plus 1", lambda n: n > 3 and _is_power_of_two(n - 1), (5, 9, 17, 33)),
    SizeClass("other size below 64", lambda n: n < 64, (7, 3, 6, 11, 19)),
)
_DEPTHS = (
    exactly(1),
    exactly(2),
    SizeClass("power of two", _is_power_of_two, (4, 8)),
    SizeClass("other size", lambda n: True, (5, 3, 6)),
)

#: Past every usual limit of one size: a workgroup, a texture's side, a launch axis, a 16-bit index. Its example leaves
#: some hundreds of elements beyond the last of these, so that a kernel is not right there by luck.
PAST_ALL_LIMITS = over(65_536, 66_049)
#: Past the limits that are cheap to pass.
PAST_SMALL_LIMITS = _between(4097, 16_384, 16_384, 4353)
#: Each class ends at a usual limit, so a case in each lies on either side of every limit.
LIMITS = (
    _between(129, 256, 256),
    _between(257, 1024, 1024),
    _between(1025, 2048, 2048),
    _between(2049, 4096, 4096),
    PAST_SMALL_LIMITS,
    _between(16_385, 65_535, 65_535),
    SizeClass("65,536", lambda n: n == 65_536, (65_536,)),
    PAST_ALL_LIMITS,
)
OVER_A_MILLION = over(2**20)


def _sides(tensor: str) -> tuple[SizeDimension, ...]:
    """The innermost axis comes first. A case has only as many of these as it has spatial axes."""
    sides = {"width": _SIDES, "height": _SIDES, "depth": _DEPTHS}
    return tuple(SizeDimension(f"{tensor} {side}", sides[side], f"the {tensor}'s {side}") for side in sides)


def yes_or_no(yes: str, no: str) -> Dimension:
    return Dimension(yes, (False, True), subject=yes, negation=no)


BATCH = SizeDimension("batch", _BATCHES, "the batch")
CHANNELS = SizeDimension("channels", _CHANNEL_COUNTS, "C")
INPUT_SIZES = _sides("input")
OUTPUT_SIZES = _sides("output")
#: An empty image is in no class, and neither is the magnitude of integers or of zeros.
MAGNITUDE = Dimension("pixel size", list(Magnitude), "the largest pixel")
PIXEL_KIND = Dimension("image", [kind for kind in reversed(PixelKind) if kind is not PixelKind.EMPTY], "the image")
FREE_DIMENSIONS = (BATCH, CHANNELS, *INPUT_SIZES, *OUTPUT_SIZES, MAGNITUDE, PIXEL_KIND)
TWINS: dict[Dimension, Dimension] = {
    sides[axis]: sides[1 - axis] for sides in (INPUT_SIZES, OUTPUT_SIZES) for axis in (0, 1)
}

LONGEST_INPUT_SIDE = SizeDimension("longest input side", subject="the input's longest side")
LONGEST_OUTPUT_SIDE = SizeDimension("longest output side", subject="the output's longest side")
IMAGES = SizeDimension("images", subject="the batch times C")
PIXELS = SizeDimension("pixels", subject="the number of pixels in one channel")
POINTS = SizeDimension("points", subject="the number of points in one batch item")
ALL_POINTS = SizeDimension("all points", subject="the number of points in the whole batch")
INPUT_ELEMENTS = SizeDimension("input elements", subject="the number of input elements")
OUTPUT_ELEMENTS = SizeDimension("output elements", subject="the number of output elements")

SAME_SIZE = yes_or_no("the output has the input's size", "the output's size is not the input's")
DOUBLE_SIZE = yes_or_no("the output is twice the input's size", "the output is not twice the input's size")
HALF_SIZE = yes_or_no("the output is half the input's size", "the output is not half the input's size")
SQUARE_INPUT = yes_or_no("the input is square", "the input is not square")
SQUARE_OUTPUT = yes_or_no("the output is square", "the output is not square")
TALL_INPUT = yes_or_no("the input is taller than wide", "the input is no taller than wide")


def measure_image(x: Array) -> dict[Dimension, Class]:
    ends = extremes(x)
    magnitude = magnitude_of(ends.magnitude, name_of(x.dtype))
    return {PIXEL_KIND: pixel_kind(x, ends), **({MAGNITUDE: magnitude} if magnitude else {})}


def measure_sizes(x: Shape, output: Shape) -> dict[Dimension, Class]:
    """`x` is (batch, channels, spatial axes...), and `output` holds the sizes of the spatial axes alone."""
    batch, channels, image = x[0], x[1], x[2:]
    pixels, points = math.prod(image), math.prod(output)
    values: dict[Dimension, Class] = {SAME_SIZE: image == output, CHANNELS: channels, BATCH: batch}
    if len(image) > 1:
        values[SQUARE_INPUT] = image[-1] == image[-2]
        values[SQUARE_OUTPUT] = output[-1] == output[-2]
        values[TALL_INPUT] = image[-2] > image[-1]
    values.update(zip(INPUT_SIZES, reversed(image), strict=False))
    values.update(zip(OUTPUT_SIZES, reversed(output), strict=False))
    return values | {
        DOUBLE_SIZE: output == tuple(2 * size for size in image),
        HALF_SIZE: image == tuple(2 * size for size in output),
        LONGEST_INPUT_SIDE: max(image),
        LONGEST_OUTPUT_SIDE: max(output),
        IMAGES: batch * channels,
        PIXELS: pixels,
        POINTS: points,
        ALL_POINTS: batch * points,
        INPUT_ELEMENTS: batch * channels * pixels,
        OUTPUT_ELEMENTS: batch * channels * points,
    }


def sizes_at(point: Point, sides: Sequence[Dimension], count: int) -> Shape:
    """The sizes of so many spatial axes, the outermost first. An axis that has no dimension is short."""
    sizes = [int(point.get(side, 2)) for side in sides] + [2] * count
    return tuple(reversed(sizes[:count]))
