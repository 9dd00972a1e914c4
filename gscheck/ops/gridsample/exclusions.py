"""Which classes of GridSample's ladders cannot be asked of one case."""

from gscheck.ops.gridsample.grid_kinds import GridKind
from gscheck.ops.gridsample.ladders import (
    ALIGNMENT,
    DERIVED_SIZES,
    FLAT_AXES,
    GRID_KIND,
    INPUT_SIZES,
    LEAVES_IMAGE,
    MAGNITUDE,
    OUTPUT_SIZES,
    PIXEL_KIND,
    RANK,
    REACH,
    RELATION,
    TYPE,
    Relation,
    leaves_image,
)
from gscheck.ops.gridsample.reach import Reach
from gscheck.ops.ladders import Class, Row
from gscheck.ops.sampling.magnitudes import Magnitude
from gscheck.ops.sampling.pixel_kinds import PixelKind

_NOT_IN_FLOAT16 = {Magnitude.TINY, Magnitude.BEYOND_FLOAT16, Magnitude.HUGE}
_NEARBY = {Reach.INTERIOR, Reach.INSIDE, Reach.LOW_SIDE, Reach.HIGH_SIDE, Reach.OUTSIDE, Reach.PERIODS}
#: One far or non-finite point makes a grid scattered, and a smooth warp ends exactly on an edge only by chance.
_REACHES: dict[Class | None, set[Reach]] = {
    GridKind.IDENTITY: {Reach.INSIDE, Reach.EDGE},
    GridKind.NEAR_IDENTITY: {Reach.INSIDE, Reach.OUTSIDE},
    GridKind.AXIS_ALIGNED: {*_NEARBY, Reach.EDGE},
    GridKind.AFFINE: {*_NEARBY, Reach.EDGE},
    GridKind.SMOOTH: _NEARBY,
}
#: The classes of an axis that is too short to have an interior, or to show a pattern.
SHORT_AXES = ("1", "2")


def is_feasible(row: Row) -> bool:
    """Whether a case can have all these classes. The row may leave any ladder open."""
    return all(fits(row) for fits in (_fits_rank, _fits_relation, _fits_type, _fits_grid, _fits_flat, _fits_leaving))


def _fits_rank(row: Row) -> bool:
    axes = int(row.get(RANK, 5)) - 2
    if any(ladder in row for ladder in (*INPUT_SIZES[axes:], *OUTPUT_SIZES[axes:])):
        return False
    needs_two_axes = row.get(RELATION) in (Relation.CUBE, Relation.SQUARE) or row.get(GRID_KIND) == GridKind.AFFINE
    return axes > 1 or not needs_two_axes


def _fits_relation(row: Row) -> bool:
    """A size that follows from the relation is not free to take a class."""
    return not any(ladder in row for ladder in DERIVED_SIZES[row.get(RELATION, Relation.NONE)])


def _fits_flat(row: Row) -> bool:
    """`FLAT_AXES` has to allow for the sizes that the row has so far."""
    if FLAT_AXES not in row:
        return True
    flat_axes = sum(row.get(ladder) == "1" for ladder in INPUT_SIZES)
    if row.get(INPUT_SIZES[0]) == "1" and row.get(RELATION) in (Relation.CUBE, Relation.SQUARE):
        flat_axes += 1  # The height is the width.
    return flat_axes <= int(row[FLAT_AXES])


def _fits_leaving(row: Row) -> bool:
    if LEAVES_IMAGE not in row:
        return True
    reaches = [row[REACH]] if REACH in row else _REACHES.get(row.get(GRID_KIND), Reach)
    return any(leaves_image(reach) == row[LEAVES_IMAGE] for reach in reaches)


def _fits_type(row: Row) -> bool:
    if row.get(MAGNITUDE) == Magnitude.SUBNORMAL and row.get(PIXEL_KIND) == PixelKind.WITH_OUTLIERS:
        return False  # The other pixels would round to 0.
    return row.get(TYPE) != "float16" or (row.get(MAGNITUDE) not in _NOT_IN_FLOAT16 and row.get(REACH) != Reach.ABSURD)


def _fits_grid(row: Row) -> bool:
    kind, reach = row.get(GRID_KIND), row.get(REACH)
    if reach is None:
        return True
    if reach == Reach.INTERIOR and any(row.get(ladder) in SHORT_AXES for ladder in INPUT_SIZES):
        return False
    if kind in _REACHES and reach not in _REACHES[kind]:
        return False
    if ALIGNMENT not in row:
        return True
    # The identity ends on -1 and 1 if it is aligned, and inside them if it is not.
    if kind == GridKind.IDENTITY:
        return reach == (Reach.EDGE if row[ALIGNMENT] else Reach.INSIDE)
    return not (kind == GridKind.NEAR_IDENTITY and row[ALIGNMENT] and reach == Reach.INSIDE)
