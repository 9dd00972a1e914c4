"""GridSample's ladders, and how a case is measured on them."""

from collections.abc import Mapping
from enum import StrEnum

from gscheck.core.profile import Factor, FactorValue
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import factors as grid_factors
from gscheck.ops.gridsample.grid_kinds import GridKind
from gscheck.ops.gridsample.reach import Reach
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.ladders import Class, Ladder, Row
from gscheck.ops.sampling import factors, size_classes
from gscheck.ops.sampling.magnitudes import Magnitude, magnitude_of
from gscheck.ops.sampling.pixel_kinds import PixelKind
from gscheck.ops.sampling.size_classes import SizeLadder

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

RANK = Ladder("rank", (4, 5, 3))
TYPE = Ladder("type", ("float32", "float16", "float64"))
MODE = Ladder("mode", MODES)
PADDING = Ladder("padding", PADDINGS)
ALIGNMENT = Ladder("align_corners", (0, 1))
PATH_LADDERS = (RANK, TYPE, MODE, PADDING, ALIGNMENT)

# The shape. As in the factors, the innermost axis comes first.

_AXIS_CLASSES = (size_classes.SIDES, size_classes.SIDES, size_classes.DEPTHS)
RELATION = Ladder("relation", list(Relation))
BATCH = SizeLadder("batch", size_classes.BATCHES)
CHANNELS = SizeLadder("channels", size_classes.CHANNEL_COUNTS)
INPUT_SIZES = tuple(map(SizeLadder, (factor.name for factor in factors.INPUT_SIZES), _AXIS_CLASSES))
OUTPUT_SIZES = tuple(map(SizeLadder, (factor.name for factor in factors.OUTPUT_SIZES), _AXIS_CLASSES))
SIZE_LADDERS = (CHANNELS, *OUTPUT_SIZES, *INPUT_SIZES, BATCH)

#: Under each relation, these sizes follow from the others.
DERIVED_SIZES: dict[Class, tuple[SizeLadder, ...]] = {
    Relation.NONE: (),
    Relation.SAME_SIZE: OUTPUT_SIZES,
    Relation.DOUBLE_SIZE: OUTPUT_SIZES,
    Relation.HALF_SIZE: INPUT_SIZES,
    Relation.CUBE: (INPUT_SIZES[1], CHANNELS),
    Relation.SQUARE: (INPUT_SIZES[1], OUTPUT_SIZES[1]),
}

# The data. An empty image, or a grid that is one point or too small for a pattern, is in no class.

MAGNITUDE = Ladder("pixel size", list(Magnitude))
PIXEL_KIND = Ladder("image", [kind for kind in reversed(PixelKind) if kind is not PixelKind.EMPTY])
GRID_KIND = Ladder("grid", [kind for kind in reversed(GridKind) if kind not in (GridKind.TOO_SMALL, GridKind.CONSTANT)])
REACH = Ladder("reach", list(Reach))
DATA_LADDERS = (REACH, GRID_KIND, MAGNITUDE, PIXEL_KIND)

#: The ladders whose classes are combined with each other.
LADDERS = (*PATH_LADDERS, RELATION, *SIZE_LADDERS, *DATA_LADDERS)

# What can hide a fault. Along an axis of size 1 all taps read one pixel, and a grid that stays inside the image never
# meets the padding. These two ladders follow from those above, and a target uses them to ask for a revealing case.

FLAT_AXES = Ladder("input axes of size 1", (0, 1, 2, 3))
LEAVES_IMAGE = Ladder("grid leaves the image", ("yes", "no"))

# The limits. A case that passes one is costly, so these ladders are combined only with the path.

_SIZES = (factors.BATCH, factors.CHANNELS, *factors.INPUT_SIZES, *factors.OUTPUT_SIZES)
_PRODUCTS = (factors.IMAGES, factors.PIXELS, factors.POINTS, factors.ALL_POINTS)
_TENSORS = (factors.INPUT_ELEMENTS, factors.OUTPUT_ELEMENTS)
LIMITS = {
    factor: SizeLadder(f"{factor.name} at a limit", size_classes.LIMITS) for factor in (*_SIZES, *_PRODUCTS, *_TENSORS)
}
#: These counts have a further limit, such as the size at which a kernel starts to use threads.
MILLIONS = {
    factor: SizeLadder(f"{factor.name} in millions", [size_classes.OVER_A_MILLION])
    for factor in (factors.PIXELS, factors.POINTS, *_TENSORS)
}

_SIZE_FACTORS = {
    BATCH: factors.BATCH,
    CHANNELS: factors.CHANNELS,
    **dict(zip(INPUT_SIZES + OUTPUT_SIZES, factors.INPUT_SIZES + factors.OUTPUT_SIZES, strict=True)),
    **{ladder: factor for factor, ladder in (*LIMITS.items(), *MILLIONS.items())},
}


def measure(traits: Traits, values: Mapping[Factor, FactorValue]) -> Row:
    """The classes of a case, given the values of its factors."""
    if any(int(values[factor]) < MIN_ELEMENTS for factor in _TENSORS):
        return {}
    row: dict[Ladder, Class | None] = {
        RANK: traits.rank,
        TYPE: traits.dtype,
        MODE: traits.mode,
        PADDING: traits.padding_mode,
        ALIGNMENT: int(bool(traits.align_corners)),
        RELATION: _relation(values),
        MAGNITUDE: magnitude_of(float(values[factors.LARGEST_PIXEL]), traits.dtype),
        PIXEL_KIND: str(values[factors.PIXEL_KIND]),
        GRID_KIND: str(values[grid_factors.GRID_KIND]),
        REACH: str(values[grid_factors.REACH]),
        FLAT_AXES: sum(values.get(factor) == 1 for factor in factors.INPUT_SIZES),
        LEAVES_IMAGE: leaves_image(str(values[grid_factors.REACH])),
    }
    for ladder, factor in _SIZE_FACTORS.items():
        if factor in values:
            row[ladder] = ladder.class_of(int(values[factor]))
    if int(values[factors.ALL_POINTS]) < MIN_POINTS:
        row = {ladder: value for ladder, value in row.items() if ladder in PATH_LADDERS or ladder not in LADDERS}
    return {ladder: value for ladder, value in row.items() if value is not None}


def leaves_image(reach: Class) -> str:
    """The class on `LEAVES_IMAGE` of a grid with this reach. Leaving on one side only does not count."""
    return "yes" if reach in (Reach.OUTSIDE, Reach.PERIODS, Reach.FAR, Reach.ABSURD, Reach.NONFINITE) else "no"


def traits_of(row: Row) -> Traits:
    """The path of a row that has a class for each of `PATH_LADDERS`."""
    return Traits(
        int(row[RANK]),
        str(row[TYPE]),
        mode=str(row[MODE]),
        padding_mode=str(row[PADDING]),
        align_corners=bool(row[ALIGNMENT]),
    )


def _relation(values: Mapping[Factor, FactorValue]) -> Relation:
    is_square = values.get(factors.SQUARE_INPUT)
    holds = {
        Relation.SAME_SIZE: values[factors.SAME_SIZE],
        Relation.DOUBLE_SIZE: values[factors.DOUBLE_SIZE],
        Relation.HALF_SIZE: values[factors.HALF_SIZE],
        Relation.CUBE: is_square and values[factors.CHANNELS_LIKE_WIDTH],
        Relation.SQUARE: is_square and values[factors.SQUARE_OUTPUT],
    }
    return next((relation for relation in holds if holds[relation]), Relation.NONE)
