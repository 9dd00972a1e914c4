"""The linear and the cubic filter as functions of the distance to a pixel, and how rounding can change their values.

docs/rounding.md derives the constants. u is the unit roundoff of the type that a kernel works in.
"""

from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.taps import KEYS_COEFFICIENT, keys_inner, keys_outer

# The absolute error of one weight, in units of u: for linear, and for cubic's inner and outer taps.
LINEAR_WEIGHT_ERROR = 2
INNER_WEIGHT_ERROR = 8
OUTER_WEIGHT_ERROR = 48


class WeightBounds(NamedTuple):
    """What a correct kernel may make of some weights. `shift` and `error` are 0 for a tap that no drift reaches."""

    weight: Array
    shift: Array  # How much the weight can change as the position drifts.
    error: Array  # How much the weight's own arithmetic can change it, in units of u.


class Filter(NamedTuple):
    mode: str
    #: The free parameter, a, of Keys' cubic kernel.
    coefficient: float = KEYS_COEFFICIENT

    @property
    def support(self) -> int:
        """The distance from which the weight is 0. That many taps lie on each side of a position."""
        return 2 if self.mode == "cubic" else 1

    @property
    def is_exact_on_a_pixel(self) -> bool:
        """Whether a position right on a pixel gives its neighbours a weight of exactly 0, in any formula and type."""
        return self.mode != "cubic" or self.coefficient in (-0.5, KEYS_COEFFICIENT, -1)

    def weight(self, distance: Array) -> Array:
        if self.mode != "cubic":
            return np.asarray(np.maximum(1 - distance, 0))
        distance = np.minimum(distance, 2)
        return np.where(distance <= 1, keys_inner(distance, self.coefficient), keys_outer(distance, self.coefficient))

    def bounds(self, distance: Array, drift: Array) -> WeightBounds:
        in_reach = distance <= self.support + drift
        if self.mode != "cubic":
            shift = np.clip(1 + drift - distance, 0, drift)
            return WeightBounds(self.weight(distance), shift, np.where(in_reach, LINEAR_WEIGHT_ERROR, 0))
        steepest_slope = abs(self._cubic_slope(np.minimum(distance, 2))) + self._cubic_curvature * drift / 2
        error = np.where(distance < 1 - drift, INNER_WEIGHT_ERROR, OUTER_WEIGHT_ERROR) * self._cubic_error_factor
        return WeightBounds(self.weight(distance), np.where(in_reach, steepest_slope * drift, 0), error * in_reach)

    def _cubic_slope(self, distance: Array) -> Array:
        a = self.coefficient
        inner = distance * (3 * (a + 2) * distance - 2 * (a + 3))
        outer = a * (distance - 2) * (3 * distance - 4)
        return np.where(distance <= 1, inner, outer)

    @property
    def _cubic_curvature(self) -> float:
        """The largest second derivative. Each piece's is linear, so it is largest at one of the piece's ends."""
        a = self.coefficient
        return max(abs(2 * a + 6), abs(4 * a + 6), abs(4 * a))

    @property
    def _cubic_error_factor(self) -> float:
        """With another coefficient the terms that cancel grow with it, and factors such as 5a are rounded too."""
        return 1 if self.coefficient == KEYS_COEFFICIENT else 2 * max(1, abs(self.coefficient))
