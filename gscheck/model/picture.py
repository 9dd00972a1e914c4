"""A failure reduced to a few kilobytes, for the HTML report to draw."""

from dataclasses import dataclass
from typing import ClassVar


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
