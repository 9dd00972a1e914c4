"""Tell how far a grid's points reach. A kernel may leave out its bounds checks if it finds that they stay inside."""

from enum import StrEnum

from gscheck.core.dtypes import Array
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.pixel_kinds import Extremes, extremes
from gscheck.ops.sampling.taps import span

#: Beyond this, reflection has to fold a coordinate more than once.
_ONE_REFLECTION = 3
_FAR = 100
#: Real models give coordinates up to this size: a sentinel for "no point", or a projection from near the horizon.
LARGEST_REALISTIC_COORDINATE = 1e10


class Reach(StrEnum):
    """Each value completes the sentence "the grid is ..."."""

    OUTSIDE = "just outside the image on both sides"
    INTERIOR = "clear of the image's edges"  # Even cubic's taps all lie inside the image.
    INSIDE = "inside the image but near its edges"
    EDGE = "inside the image and on an edge"
    LOW_SIDE = "outside the image only below -1"
    HIGH_SIDE = "outside the image only above 1"
    PERIODS = "several reflections outside the image"
    FAR = "far outside the image (100 to 1e10)"
    ABSURD = "absurdly far outside the image (beyond 1e10)"
    NONFINITE = "partly not finite"


def reach(grid: Array, ends: Extremes, image: Shape, align_corners: int) -> Reach:
    """`ends` are the grid's extremes, and `image` holds the input's spatial sizes."""
    if ends.has_nan or ends.has_infinity:
        return Reach.NONFINITE
    if ends.magnitude > LARGEST_REALISTIC_COORDINATE:
        return Reach.ABSURD
    if ends.magnitude > _FAR:
        return Reach.FAR
    if ends.magnitude > _ONE_REFLECTION:
        return Reach.PERIODS
    if ends.low < -1:
        return Reach.OUTSIDE if ends.high > 1 else Reach.LOW_SIDE
    if ends.high > 1:
        return Reach.HIGH_SIDE
    if ends.magnitude == 1:
        return Reach.EDGE
    for number, size in enumerate(reversed(image)):
        second_last_pixel = (size - 3) / max(span(size, align_corners), 1)
        if ends.magnitude >= second_last_pixel and extremes(grid[..., number]).magnitude >= second_last_pixel:
            return Reach.INSIDE
    return Reach.INTERIOR
