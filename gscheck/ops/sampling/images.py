"""What an image's values are like, and how to make an image of a wanted kind and magnitude."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, numpy_dtype, round_to
from gscheck.core.splitmix import uniform_values
from gscheck.core.tensor import Shape

_EXAMPLES = (2, 1, 255, 4000, 6e4, 1e-9, 1e-6, 3e-4, 1e10, 3e5, 1e-30, 1e-60, 1e30, 1e20, 1e60)
#: A pixel is near the limit if this many of them cannot be summed in its type.
_NEAR_LIMIT_TERMS = 16
#: Every type of integer holds this.
_LARGEST_INTEGER = 100
#: The share of zeros and the typical size are estimated from about this many pixels.
_SAMPLE_SIZE = 200
#: An image is sparse if at least this share of its pixels are 0.
_SPARSE_SHARE = 0.25
#: An image has outliers if its largest pixel is this many times its typical one.
_LEAST_OUTLIER_FACTOR = 500
#: An image of one sign has no pixel below this share of its largest, so that any sum of a few pixels is large.
_LOWEST_SHARE = 0.7
#: Outliers are this many times the other pixels. With much more, a tolerance that suits them would hide the others.
_OUTLIER_FACTOR = 1e3


class Magnitude(StrEnum):
    UNIT = "about 1"
    LARGE = "large"
    SMALL = "small"
    BEYOND_FLOAT16 = "beyond float16"
    TINY = "tiny"
    HUGE = "huge"
    NEAR_LIMIT = "near the limit"
    SUBNORMAL = "subnormal"


#: Where each class ends, for the classes that are the same in every type. The square of a huge pixel overflows float32.
_UPPER_ENDS = {
    Magnitude.TINY: 1e-15,
    Magnitude.SMALL: 1e-2,
    Magnitude.UNIT: 100,
    Magnitude.LARGE: PRECISION["float16"].largest,
    Magnitude.BEYOND_FLOAT16: 2e19,
}


def magnitude_of(largest_pixel: float, dtype: str) -> Magnitude | None:
    """None if the type is not a float, or if every finite pixel is 0."""
    precision = PRECISION.get(dtype)
    if precision is None or largest_pixel == 0:
        return None
    if largest_pixel < precision.smallest_normal:
        return Magnitude.SUBNORMAL
    if largest_pixel > precision.largest / _NEAR_LIMIT_TERMS:
        return Magnitude.NEAR_LIMIT
    return next((magnitude for magnitude, end in _UPPER_ENDS.items() if largest_pixel <= end), Magnitude.HUGE)


def examples_of(magnitude: Magnitude, dtype: str, *, gain: float, has_one_sign: bool) -> list[float]:
    """Values for an image's largest pixel. If the type has none of that magnitude, the value is an ordinary one.

    `gain` is the most by which interpolation can enlarge a pixel. No correct kernel overflows on these values.
    """
    precision = PRECISION.get(dtype)
    if precision is None:
        return [_LARGEST_INTEGER]
    if magnitude is Magnitude.SUBNORMAL:
        return [0.7 * precision.smallest_normal]
    if magnitude is Magnitude.NEAR_LIMIT:
        if dtype == "float16":  # A kernel widens it first, so only the result has to fit.
            return [0.99 * precision.largest / gain]
        # A kernel may add and subtract several pixels before it weights them. With one sign, those mostly cancel.
        room = 2 * gain if has_one_sign else _NEAR_LIMIT_TERMS - 1
        return [0.99 * precision.largest / room]
    return [value for value in _EXAMPLES if magnitude_of(value, dtype) is magnitude] or [1.0]


class PixelKind(StrEnum):
    """The first kind that fits an image is its kind. Each value completes the sentence "the image is ..."."""

    EMPTY = "empty"
    WITH_NAN = "partly NaN"
    WITH_INFINITY = "partly infinite"
    SPARSE = "partly zeros"
    WITH_OUTLIERS = "of very mixed magnitudes"
    POSITIVE = "all positive"
    NEGATIVE = "all negative"
    SIGNED = "of both signs"


class Extremes(NamedTuple):
    """Of an array's finite values, the lowest and the highest. Both are 0 if it has none."""

    low: float
    high: float
    has_nan: bool = False
    has_infinity: bool = False

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


def extremes(values: Array) -> Extremes:
    if values.size == 0:
        return Extremes(0.0, 0.0)
    if values.itemsize == 2:
        values = values.astype(np.float32)  # NumPy is very slow to compare 16-bit floats.
    low, high = float(values.min()), float(values.max())
    if -np.inf < low <= high < np.inf:
        return Extremes(low, high)
    finite = extremes(values[np.isfinite(values)])
    return finite._replace(has_nan=bool(np.isnan(low)), has_infinity=bool(np.isinf(values).any()))


def pixel_kind(x: Array, ends: Extremes) -> PixelKind:
    if x.size == 0:
        return PixelKind.EMPTY
    if ends.has_nan:
        return PixelKind.WITH_NAN
    if ends.has_infinity:
        return PixelKind.WITH_INFINITY
    # An odd step does not keep to the same columns of an image whose width is a power of two.
    sizes = np.sort(abs(x.reshape(-1)[:: (x.size // _SAMPLE_SIZE) | 1].astype(np.float64)))
    if sizes[int(_SPARSE_SHARE * len(sizes))] == 0:
        return PixelKind.SPARSE
    if ends.magnitude / _LEAST_OUTLIER_FACTOR >= sizes[len(sizes) // 2]:
        return PixelKind.WITH_OUTLIERS
    if ends.low >= 0:
        return PixelKind.POSITIVE
    return PixelKind.NEGATIVE if ends.high <= 0 else PixelKind.SIGNED


class Replacement(NamedTuple):
    """Special values for every so many elements of a tensor, as the `replace` generator takes them."""

    values: tuple[float, ...]
    every: int | None  # With None, only the element `first` is replaced.
    first: int = 0

    def apply_to(self, array: Array) -> None:
        replaced = array.reshape(-1)[self.first :: self.every or max(array.size, 1)]
        replaced[:] = round_to(np.resize(np.array(self.values, np.float64), replaced.size), array.dtype)


@dataclass(frozen=True)
class PixelRecipe:
    """Uniformly random pixels, perhaps with special values among them."""

    seed: int
    low: float
    high: float
    replacement: Replacement | None = None

    def build(self, shape: Shape, dtype: str) -> Array:
        values = uniform_values(self.seed, np.arange(math.prod(shape)), self.low, self.high)
        x = round_to(values, numpy_dtype(dtype)).reshape(shape)
        if self.replacement:
            self.replacement.apply_to(x)
        return x


def pixel_recipe(kind: PixelKind, largest: float, *, spacing: int, seed: int) -> PixelRecipe:
    """One pixel in every `spacing` is NaN, infinite or an outlier, if the kind has such pixels.

    The first pixel is one of them, because many kernels read it in place of a tap that lies outside the image.
    """
    largest = short(largest)
    signed = PixelRecipe(seed, -largest, largest)
    match kind:
        case PixelKind.POSITIVE:
            return replace(signed, low=short(_LOWEST_SHARE * largest))
        case PixelKind.NEGATIVE:
            return replace(signed, high=-short(_LOWEST_SHARE * largest))
        case PixelKind.SPARSE:
            return replace(signed, replacement=Replacement((0,), every=2, first=1))
        case PixelKind.WITH_NAN:
            return replace(signed, replacement=Replacement((math.nan,), spacing))
        case PixelKind.WITH_INFINITY:
            return replace(signed, replacement=Replacement((math.inf, -math.inf), spacing))
        case PixelKind.WITH_OUTLIERS:
            others = short(largest / _OUTLIER_FACTOR)
            return PixelRecipe(seed, -others, others, Replacement((largest, -largest), spacing))
    return signed


def short(number: float) -> float:
    """The number to three digits, which keeps a fixture small and readable."""
    return float(f"{number:.3g}")
