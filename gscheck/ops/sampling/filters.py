"""Interpolation filters: the pixels and weights around a position, and how far rounding can change those weights.

sampling/rounding.md derives the constants. u is the unit roundoff of the type that a kernel works in.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array

#: The usual value of the free parameter, a, of Keys' cubic kernel.
KEYS_COEFFICIENT = -0.75

# The absolute error of one weight, in units of u: for linear, and for cubic's inner and outer taps.
LINEAR_WEIGHT_ERROR = 2
INNER_WEIGHT_ERROR = 8
OUTER_WEIGHT_ERROR = 48

#: The ways in which nearest turns a position into a whole number.
NEAREST_RULES: dict[str, Callable[[Array], Array]] = {
    "round_prefer_even": np.rint,
    "round_prefer_floor": lambda p: np.floor(p) + (p - np.floor(p) > 0.5),
    "round_prefer_ceil": lambda p: np.floor(p) + (p - np.floor(p) >= 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class WeightBounds(NamedTuple):
    """What a correct kernel may make of some weights. `shift` and `error` are 0 for a tap that no drift reaches."""

    weight: Array
    shift: Array  # How much the weight can change as the position drifts.
    error: Array  # How much the weight's own arithmetic can change it.


class Filter(NamedTuple):
    mode: str  # "nearest", "linear" or "cubic".
    coefficient: float = KEYS_COEFFICIENT
    nearest_rule: str = "round_prefer_even"
    #: How many times wider than usual it is. Antialiasing widens it on an axis that shrinks.
    stretch: float = 1.0
    #: Whether the taps outside the image lose their weight to the others.
    excludes_outside: bool = False

    @property
    def support(self) -> int:
        """The distance from which the weight is 0, before any stretch."""
        return 2 if self.mode == "cubic" else 1

    @property
    def tap_count(self) -> int:
        return 1 if self.mode == "nearest" else 2 * math.ceil(self.support * self.stretch)

    def around(self, position: Array) -> tuple[Array, Array]:
        """The indices and the weights of the taps of n positions, each as (taps, n). An index may be any integer."""
        if self.mode == "nearest":
            return self.nearest(position).astype(np.int64)[None], np.ones((1, len(position)))
        floor = np.floor(position)
        reach = self.tap_count // 2
        indices = floor.astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
        if self.stretch == 1:
            return indices, self.weights_past(position - floor)
        return indices, normalised(self.weight(abs(indices - position) / self.stretch))

    def nearest(self, position: Array) -> Array:
        return NEAREST_RULES[self.nearest_rule](position)

    def weights_past(self, t: Array) -> Array:
        """For positions that lie the fraction t past a pixel, the weights of the pixels around them."""
        if self.mode == "linear":
            return np.array([1 - t, t])
        return np.array([self._outer(1 + t), self._inner(t), self._inner(1 - t), self._outer(2 - t)])

    def weight(self, distance: Array) -> Array:
        if self.mode != "cubic":
            return np.asarray(np.maximum(1 - distance, 0))
        distance = np.minimum(distance, 2)
        # With some coefficients the formula leaves a rounding error at 2, which would give every far tap a weight.
        return np.where(distance <= 1, self._inner(distance), np.where(distance < 2, self._outer(distance), 0))

    def _inner(self, distance: Array) -> Array:
        """Keys' cubic kernel, for distances up to 1."""
        a = self.coefficient
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1

    def _outer(self, distance: Array) -> Array:
        """Keys' cubic kernel, for distances from 1 to 2."""
        a = self.coefficient
        return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a

    # Rounding

    @property
    def is_exact_on_a_pixel(self) -> bool:
        """Whether a position right on a pixel gives its neighbours a weight of exactly 0, in any formula and type."""
        return self.mode != "cubic" or self.coefficient in (-0.5, KEYS_COEFFICIENT, -1)

    def bounds(self, distance: Array, drift: Array) -> WeightBounds:
        """The errors are in units of u."""
        in_reach = distance <= self.support + drift
        if self.mode != "cubic":
            shift = np.clip(1 + drift - distance, 0, drift)
            return WeightBounds(self.weight(distance), shift, np.where(in_reach, LINEAR_WEIGHT_ERROR, 0))
        steepest_slope = abs(self._cubic_slope(np.minimum(distance, 2))) + self._cubic_curvature * drift / 2
        error = np.where(distance < 1 - drift, INNER_WEIGHT_ERROR, OUTER_WEIGHT_ERROR) * self._cubic_error_factor
        return WeightBounds(self.weight(distance), np.where(in_reach, steepest_slope * drift, 0), error * in_reach)

    def cubic_slopes(self, offset: Array, drift: Array | float = 0.0) -> WeightBounds:
        """How fast a tap's weight changes with the position, which lies `offset` past it. Errors are in units of u."""
        distance = abs(offset)
        in_reach = distance <= self.support + drift
        slope = np.sign(offset) * self._cubic_slope(np.minimum(distance, 2))
        return WeightBounds(slope, in_reach * self._cubic_curvature * drift, in_reach * OUTER_WEIGHT_ERROR)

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


def normalised(weights: Array) -> Array:
    """Scale (taps, n) weights so that they sum to 1, unless they sum to 0."""
    total = weights.sum(axis=0)
    return np.asarray(weights / np.where(total == 0, 1, total))
