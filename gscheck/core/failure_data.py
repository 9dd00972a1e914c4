"""What is kept of a wrong output: a sample to diagnose, its measured taps, and a picture for the HTML report."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gscheck.core.dtypes import Array


@dataclass(frozen=True, eq=False)
class OutputSample:
    """Some wrong and some right elements of an output. Every array has one entry for each."""

    elements: Array  # Their flat indices.
    wrong: Array
    actual: Array
    reference: Array
    tolerated: Array  # The error that the tolerance allows, without the rounding bound.

    def thinned(self, count: int) -> "OutputSample":
        """At most so many of its elements, half of them wrong ones."""
        if len(self.elements) <= count:
            return self
        kept = np.concatenate([spaced_indices(mask, count // 2) for mask in (self.wrong, ~self.wrong)])
        return OutputSample(*(array[kept] for array in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Plane:
    """The plane of an output's last two axes that holds the worst element. The arrays are (height, width)."""

    name: str  # Such as "y[0,3,:,:]".
    start: int  # The flat index of its first element.
    worst: int  # The worst element's flat index within the plane.
    expected: Array
    actual: Array
    wrong: Array


def spaced_indices(mask: Array, limit: int) -> Array:
    """The indices of up to `limit` true elements of a flat mask, evenly spaced from the first to the last."""
    indices = np.flatnonzero(mask)
    if len(indices) <= limit:
        return indices
    return np.take(indices, np.arange(limit) * (len(indices) - 1) // max(limit - 1, 1))


@dataclass(frozen=True)
class MeasuredTap:
    index: tuple[int, ...]  # In the input.
    right: float  # The weight that it should have.
    measured: float


@dataclass(frozen=True)
class Measurement:
    """What a backend did with other values in place of those of a case's first input."""

    statements: tuple[str, ...]
    input: str  # That input's name.
    element: str = ""  # One wrong element, such as "y[0,0,3,15]", if its taps could be measured.
    taps: tuple[MeasuredTap, ...] = ()


@dataclass(frozen=True)
class HeatMap:
    #: The level of a NaN or an infinity. The levels below it divide the range from `low` to `high`.
    NOT_FINITE: ClassVar[int] = 63

    width: int
    levels: str  # Two hexadecimal digits for each cell, row by row.
    low: float
    high: float


@dataclass(frozen=True)
class Scatter:
    """Sample points, drawn over the input image."""

    image: HeatMap
    width: int
    height: int
    #: Each point's x and y, where the image spans 0 to 1, and whether its value is wrong.
    points: tuple[tuple[float, float, bool], ...]


@dataclass(frozen=True)
class Picture:
    caption: str
    expected: HeatMap
    actual: HeatMap
    error: HeatMap
    scatter: Scatter | None
    clarity: float = 0.0  # How well it shows the pattern of the errors, from 0 to 1.
