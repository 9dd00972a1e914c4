"""GridSample's dimensions, how a case is measured in them, and which of their classes can go together."""

from enum import StrEnum

from gscheck.core.node import Call
from gscheck.core.traits import Traits
from gscheck.ops.gridsample.grids import GridKind, Reach, grid_kind, reach_of
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.sampling import dimensions as shared
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, INPUT_SIZES, MAGNITUDE, OUTPUT_SIZES, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind, extremes
from gscheck.ops.space import Class, Dimension, Point, Row, SizeDimension

#: A case with fewer input or output elements than this may well be right by luck, so it covers nothing.
MIN_ELEMENTS = 12
#: A case with fewer points than this meets too little of its image, so it counts only for the limits.
MIN_POINTS = 12


class Relation(StrEnum):
    """How a case's sizes relate. The first relation that holds is the case's, or else it is `NONE`."""

    NONE = "none"
    SAME_SIZE = "same size"
    DOUBLE_SIZE = "twice the size"
    HALF_SIZE = "half the size"
    CUBE = "C = H = W"
    SQUARE = "square"  # Both the input and the output are.


# The path

RANK = Dimension("rank", (4, 5, 3))
TYPE = Dimension("type", ("float32", "float16", "float64"))
MODE = Dimension("mode", MODES)
PADDING = Dimension("padding", PADDINGS)
ALIGNMENT = Dimension("align_corners", (0, 1))
PATH_DIMENSIONS = (RANK, TYPE, MODE, PADDING, ALIGNMENT)

# The shape
RELATION = Dimension("relation", list(Relation))
SIZE_DIMENSIONS = (CHANNELS, *OUTPUT_SIZES, *INPUT_SIZES, BATCH)
#: Under each relation, these sizes follow from the others.
DERIVED_SIZES: dict[Class, tuple[SizeDimension, ...]] = {
    Relation.NONE: (),
    Relation.SAME_SIZE: OUTPUT_SIZES,
    Relation.DOUBLE_SIZE: OUTPUT_SIZES,
    Relation.HALF_SIZE: INPUT_SIZES,
    Relation.CUBE: (INPUT_SIZES[1], CHANNELS),
    Relation.SQUARE: (INPUT_SIZES[1], OUTPUT_SIZES[1]),
}

# The data. A grid that is one point, or is too small for a pattern, is in no class.
_PATTERNS = [kind for kind in reversed(GridKind) if kind not in (GridKind.TOO_SMALL, GridKind.CONSTANT)]
GRID_KIND = Dimension("grid", _PATTERNS, "the grid")
REACH = Dimension("reach", list(Reach), "the grid")
DATA_DIMENSIONS = (REACH, GRID_KIND, MAGNITUDE, PIXEL_KIND)

#: The dimensions whose classes are combined with each other.
DIMENSIONS = (*PATH_DIMENSIONS, RELATION, *SIZE_DIMENSIONS, *DATA_DIMENSIONS)

# What can hide a fault. Along an axis of size 1 all taps read one pixel, and a grid that stays inside the image never
# meets the padding. These two dimensions follow from those above, and a target uses them to ask for a revealing case.

FLAT_AXES = Dimension("input axes of size 1", (0, 1, 2, 3))
LEAVES_IMAGE = Dimension("grid leaves the image", ("yes", "no"))

# A size has a second set of classes, for the limits. A case that passes one is costly, so those go only with the path.
_PRODUCTS = (shared.IMAGES, shared.PIXELS, shared.POINTS, shared.ALL_POINTS)
_TENSORS = (shared.INPUT_ELEMENTS, shared.OUTPUT_ELEMENTS)
LIMITS = {
    size: SizeDimension(f"{size.name} at a limit", shared.LIMITS)
    for size in (BATCH, CHANNELS, *INPUT_SIZES, *OUTPUT_SIZES, *_PRODUCTS, *_TENSORS)
}
#: These counts have a further limit, such as the size at which a kernel starts to use threads.
MILLIONS = {
    size: SizeDimension(f"{size.name} in millions", [shared.OVER_A_MILLION])
    for size in (shared.PIXELS, shared.POINTS, *_TENSORS)
}


def measure(path: Traits, call: Call) -> Point:
    x, grid = call.present_inputs
    aligned = int(bool(path.align_corners))
    reach = reach_of(grid, extremes(grid), x.shape[2:], aligned)
    sizes = shared.measure_sizes(x.shape, grid.shape[1:-1])
    return {
        **dict(
            zip(PATH_DIMENSIONS, (path.rank, path.dtype, str(path.mode), str(path.padding_mode), aligned), strict=True)
        ),
        **shared.measure_image(x),
        REACH: reach,
        GRID_KIND: grid_kind(grid, aligned),
        **sizes,
        RELATION: _relation(sizes),
        FLAT_AXES: sum(sizes.get(size) == 1 for size in INPUT_SIZES),
        LEAVES_IMAGE: leaves_image(reach),
        **{limits: sizes[size] for size, limits in (*LIMITS.items(), *MILLIONS.items()) if size in sizes},
    }


def counts_for(point: Point, dimension: Dimension) -> bool:
    """Whether a case is large enough to cover its class of a dimension."""
    if any(int(point[size]) < MIN_ELEMENTS for size in _TENSORS):
        return False
    return int(point[shared.ALL_POINTS]) >= MIN_POINTS or dimension in PATH_DIMENSIONS or dimension not in DIMENSIONS


def leaves_image(reach: Class) -> str:
    """The class on `LEAVES_IMAGE` of a grid with this reach. Leaving on one side only does not count."""
    return "yes" if reach in (Reach.OUTSIDE, Reach.PERIODS, Reach.FAR, Reach.ABSURD, Reach.NONFINITE) else "no"


def traits_of(row: Row) -> Traits:
    """The path of a row that has a class for each of `PATH_DIMENSIONS`."""
    return Traits(
        int(row[RANK]),
        str(row[TYPE]),
        mode=str(row[MODE]),
        padding_mode=str(row[PADDING]),
        align_corners=bool(row[ALIGNMENT]),
    )


def _relation(sizes: Point) -> Relation:
    is_square = sizes.get(shared.SQUARE_INPUT)
    holds = {
        Relation.SAME_SIZE: sizes[shared.SAME_SIZE],
        Relation.DOUBLE_SIZE: sizes[shared.DOUBLE_SIZE],
        Relation.HALF_SIZE: sizes[shared.HALF_SIZE],
        Relation.CUBE: is_square and sizes[CHANNELS] == sizes[INPUT_SIZES[0]],
        Relation.SQUARE: is_square and sizes[shared.SQUARE_OUTPUT],
    }
    return next((relation for relation in holds if holds[relation]), Relation.NONE)


# Which classes can go together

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
    """Whether a case can have all these classes. The row may leave any dimension open."""
    return all(fits(row) for fits in (_fits_rank, _fits_relation, _fits_type, _fits_grid, _fits_flat, _fits_leaving))


def _fits_rank(row: Row) -> bool:
    axes = int(row.get(RANK, 5)) - 2
    if any(dimension in row for dimension in (*INPUT_SIZES[axes:], *OUTPUT_SIZES[axes:])):
        return False
    needs_two_axes = row.get(RELATION) in (Relation.CUBE, Relation.SQUARE) or row.get(GRID_KIND) == GridKind.AFFINE
    return axes > 1 or not needs_two_axes


def _fits_relation(row: Row) -> bool:
    """A size that follows from the relation is not free to take a class."""
    return not any(dimension in row for dimension in DERIVED_SIZES[row.get(RELATION, Relation.NONE)])


def _fits_flat(row: Row) -> bool:
    """`FLAT_AXES` has to allow for the sizes that the row has so far."""
    if FLAT_AXES not in row:
        return True
    flat_axes = sum(row.get(dimension) == "1" for dimension in INPUT_SIZES)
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
    if reach == Reach.INTERIOR and any(row.get(dimension) in SHORT_AXES for dimension in INPUT_SIZES):
        return False
    if kind in _REACHES and reach not in _REACHES[kind]:
        return False
    if ALIGNMENT not in row:
        return True
    # The identity ends on -1 and 1 if it is aligned, and inside them if it is not.
    if kind == GridKind.IDENTITY:
        return reach == (Reach.EDGE if row[ALIGNMENT] else Reach.INSIDE)
    return not (kind == GridKind.NEAR_IDENTITY and row[ALIGNMENT] and reach == Reach.INSIDE)
