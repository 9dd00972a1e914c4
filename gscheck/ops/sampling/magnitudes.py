"""How large pixels are for their type. An absolute epsilon shows on small ones, and an overflow on large ones."""

from enum import StrEnum

from gscheck.core.dtypes import PRECISION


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
_EXAMPLES = (2, 1, 255, 4000, 6e4, 1e-9, 1e-6, 3e-4, 1e10, 3e5, 1e-30, 1e-60, 1e30, 1e20, 1e60)
#: A pixel is near the limit if this many of them cannot be summed in its type.
_NEAR_LIMIT_TERMS = 16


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
    """Values for an image's largest pixel. There are none if the type has no such values.

    `gain` is the most by which interpolation can enlarge a pixel. No correct kernel overflows on these values.
    """
    precision = PRECISION[dtype]
    if magnitude is Magnitude.SUBNORMAL:
        return [0.7 * precision.smallest_normal]
    if magnitude is Magnitude.NEAR_LIMIT:
        if dtype == "float16":  # A kernel widens it first, so only the result has to fit.
            return [0.99 * precision.largest / gain]
        # A kernel may add and subtract several pixels before it weights them. With one sign, those mostly cancel.
        room = 2 * gain if has_one_sign else _NEAR_LIMIT_TERMS - 1
        return [0.99 * precision.largest / room]
    return [value for value in _EXAMPLES if magnitude_of(value, dtype) is magnitude]
