"""Resize's coordinate transformations. Each one makes the position a linear function of the output's index."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.resize.attributes import CROP, SHIFTED
from gscheck.ops.resize.scaling import Scaling

_ZERO = Fraction(0)
_HALF = Fraction(1, 2)
#: float64 holds every whole number below this.
_FLOAT64_INTEGER_LIMIT = 2**53
#: A position is cut off at this size, which is far outside any image, so that it always fits a float.
_FARTHEST = 2**100


class Line(NamedTuple):
    """Output pixel i samples the input at the position `(i + lead) * step + base`, in pixels."""

    lead: Fraction
    step: Fraction
    base: Fraction

    def exact(self, index: int) -> Fraction:
        return (index + self.lead) * self.step + self.base

    def positions(self, count: int) -> Array:
        """The first positions in float64. Each is rounded only once, so one that is on a pixel or a tie stays there."""
        first = self.exact(0)
        denominator = math.lcm(first.denominator, self.step.denominator)
        first_numerator, step_numerator = int(first * denominator), int(self.step * denominator)
        if max(abs(first_numerator) + count * abs(step_numerator), denominator) < _FLOAT64_INTEGER_LIMIT:
            return (np.arange(count) * step_numerator + first_numerator) / denominator
        # Python's own integers have no limit, and their quotient is correctly rounded too.
        numerators = np.arange(count, dtype=object) * step_numerator + first_numerator
        limit = _FARTHEST * denominator
        return np.asarray(numerators.clip(-limit, limit) / denominator, np.float64)


IDENTITY = Line(_ZERO, Fraction(1), _ZERO)


def line_of(transformation: str, scaling: Scaling, length: Fraction) -> Line:
    """`length` is the output's length for the two transformations that divide by it. It need not be whole."""
    last = scaling.size - 1
    if scaling.output_size == 0:
        return IDENTITY
    if transformation in ("align_corners", CROP):
        start, end = (scaling.start, scaling.end) if transformation == CROP else (_ZERO, Fraction(1))
        if length > 1:
            return Line(_ZERO, (end - start) * last / (length - 1), start * last)
        return _constant((start + end) / 2 * last if transformation == CROP else _ZERO)
    if transformation == "pytorch_half_pixel" and scaling.output_size == 1:
        return _constant(_ZERO)

    step = 1 / scaling.scale
    if transformation == "asymmetric":
        return Line(_ZERO, step, _ZERO)
    if transformation == SHIFTED:
        return Line(_HALF, step, _ZERO)
    if transformation == "half_pixel_symmetric":
        # The output covers less of the input than there is if its size was rounded down. This centres it.
        uncovered = scaling.size - scaling.output_size * step
        return Line(_HALF, step, uncovered / 2 - _HALF)
    return Line(_HALF, step, -_HALF)


def _constant(position: Fraction) -> Line:
    return Line(_ZERO, _ZERO, position)
