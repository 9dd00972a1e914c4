"""Tell what an image's values are like."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array

#: The share of zeros and the typical size are estimated from about this many pixels.
_SAMPLE_SIZE = 200
#: An image is sparse if at least this share of its pixels are 0.
_SPARSE_SHARE = 0.25
#: An image has outliers if its largest pixel is this many times its typical one.
_OUTLIER_FACTOR = 500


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
    if ends.magnitude / _OUTLIER_FACTOR >= sizes[len(sizes) // 2]:
        return PixelKind.WITH_OUTLIERS
    if ends.low >= 0:
        return PixelKind.POSITIVE
    return PixelKind.NEGATIVE if ends.high <= 0 else PixelKind.SIGNED
