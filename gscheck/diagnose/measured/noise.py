"""The images that a kernel is measured with."""

from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, DType, integer_range, is_float, name_of

#: An image has this many levels, which every type holds exactly, even bfloat16.
_LEVELS = 256
#: A code is at most this far from 0, so an image keeps to the middle half of its range and no filter overshoots that.
LARGEST_CODE = _LEVELS // 4
#: The images of a wider integer type use only this many of its values, which float32 holds with digits to spare.
_WIDEST_RANGE = 1 << 16
#: Solving for the weights has rounding errors of its own, which hide those of a kernel in float64.
_FINEST = 1e-13


class ValueRange(NamedTuple):
    """Where the images of one type lie. A pixel is `middle + code * step`, for a small whole code."""

    dtype: DType
    middle: float
    step: float

    @staticmethod
    def of(dtype: DType) -> "ValueRange":
        """A float image lies between 0 and 1, which suits a function that expects that, and any other."""
        if is_float(dtype):
            return ValueRange(dtype, 0.5, 1 / _LEVELS)
        low, high = integer_range(name_of(dtype))
        width = min(high - low + 1, _WIDEST_RANGE)
        return ValueRange(dtype, 0 if low else width / 2, width / _LEVELS)

    def image(self, codes: Array) -> Array:
        return np.asarray(self.middle + codes * np.float32(self.step)).astype(self.dtype)

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest value of the whole range."""
        half = self.step * _LEVELS / 2
        return self.middle - half, self.middle + half - (0 if is_float(self.dtype) else 1)


def random_codes(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """They lie far from 0, to stand out from the rounding. They are even, so the mean of two images is exact."""
    sizes = np.arange(LARGEST_CODE // 2, LARGEST_CODE + 1, 2, dtype=np.int8)
    choices = np.concatenate([sizes, -sizes])
    return np.asarray(choices[rng.integers(len(choices), size=shape, dtype=np.uint8)])


def rounding_of(dtype: DType, size: Array | float) -> Array | float:
    """The standard deviation of the error of rounding once to a type, for values of about some size."""
    return max(PRECISION[name_of(dtype)].unit, _FINEST) * size if is_float(dtype) else 12**-0.5
