"""Taps: the pixels that an output point reads along one axis, and their interpolation weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array

#: The free parameter, a, of Keys' cubic kernel.
KEYS_COEFFICIENT = -0.75
#: Without antialiasing, a position has this many taps along each axis.
TAPS_PER_AXIS = {"nearest": 1, "linear": 2, "cubic": 4}
#: The offset of a tap that reads no pixel. It stays past the image whatever offsets are added to it.
NOWHERE = 1 << 56


class Axis(NamedTuple):
    """One spatial axis of the image."""

    number: int  # The innermost axis, x, is number 0.
    size: int
    stride: int


class Taps(NamedTuple):
    """Along one axis, the pixels that n points read, and their weights. There is one array of n for each tap."""

    indices: Sequence[Array]
    weights: Sequence[Array]


def spatial_axes(sizes: Sequence[int]) -> list[Axis]:
    """The axes of a row-major image with these spatial sizes, innermost first."""
    axes = []
    stride = 1
    for number, size in enumerate(reversed(sizes)):
        axes.append(Axis(number, size, stride))
        stride *= size
    return axes


def keys_inner(distance: Array, a: float = KEYS_COEFFICIENT) -> Array:
    """Keys' cubic kernel, for distances up to 1."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def keys_outer(distance: Array, a: float = KEYS_COEFFICIENT) -> Array:
    """Keys' cubic kernel, for distances from 1 to 2."""
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


def linear_weights(t: Array) -> list[Array]:
    """The weights of the two pixels around a position that lies the fraction t past a pixel."""
    return [1 - t, t]


def cubic_weights(t: Array, a: float = KEYS_COEFFICIENT) -> list[Array]:
    """The weights of the four pixels around a position that lies the fraction t past a pixel."""
    return [keys_outer(1 + t, a), keys_inner(t, a), keys_inner(1 - t, a), keys_outer(2 - t, a)]


def combine_axes(per_axis: Sequence[Array], combine: np.ufunc = np.add) -> Array:
    """Combine one (taps, n) array for each axis into one (combinations of taps, n) array."""
    combined, *others = per_axis
    for taps in others:
        combined = combine(combined[:, None], taps).reshape(len(combined) * len(taps), taps.shape[1])
    return combined


def span(size: int, align_corners: int) -> int:
    """The distance in pixels between the two ends of an axis: its outer pixels' centres, or else their outer edges."""
    return size - 1 if align_corners else size
