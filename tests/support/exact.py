"""GridSample one element at a time, in exact fractions. It shares no code with gscheck."""

import itertools
import math
from fractions import Fraction

import numpy as np

A = Fraction(-3, 4)


def keys(d):
    d = abs(d)
    if d <= 1:
        return (A + 2) * d**3 - (A + 3) * d**2 + 1
    return A * d**3 - 5 * A * d**2 + 8 * A * d - 4 * A if d < 2 else Fraction(0)


def pixel_of(index, size, padding, aligned):
    """The pixel that an index reads, or None."""
    if 0 <= index < size:
        return index
    if padding == "zeros":
        return None
    if padding == "border" or size == 1:
        return 0 if index < 0 else size - 1
    there_and_back = [*range(size), *(range(size - 2, 0, -1) if aligned else range(size - 1, -1, -1))]
    return there_and_back[index % len(there_and_back)]


def axis_taps(g, size, mode, padding, aligned):
    g = g if isinstance(g, Fraction) else Fraction(float(g))
    p = (g + 1) / 2 * (size - 1) if aligned else ((g + 1) * size - 1) / 2
    low = math.floor(p)
    if mode == "nearest":
        taps = [(round(p), Fraction(1))]
    elif mode == "linear":
        taps = [(i, 1 - abs(p - i)) for i in (low, low + 1)]
    else:
        taps = [(i, keys(p - i)) for i in range(low - 1, low + 3)]
    return [(pixel_of(i, size, padding, aligned), w) for i, w in taps]


def exact_grid_sample(x, grid, mode="linear", padding_mode="zeros", align_corners=0):
    """An object array of fractions."""
    y = np.zeros((*x.shape[:2], *grid.shape[1:-1]), object)
    number = float if x.dtype.kind in "fV" else int
    for n, c, *point in np.ndindex(y.shape) if x.size else ():
        coordinates = grid[(n, *point)][::-1]
        axes = [
            axis_taps(g, s, mode, padding_mode, align_corners) for g, s in zip(coordinates, x.shape[2:], strict=True)
        ]
        for taps in itertools.product(*axes):
            pixel, weight = [i for i, _ in taps], math.prod(w for _, w in taps)
            if None not in pixel and weight:
                y[(n, c, *point)] += weight * Fraction(number(x[(n, c, *pixel)]))
    return y
