"""Resize's ladders, and the combinations of their classes that a thorough set of cases covers."""

from enum import StrEnum
from fractions import Fraction

from gscheck.core.node import Call
from gscheck.core.traits import Traits
from gscheck.ops.ladders import Class, Goal, Ladder, Row, combinations
from gscheck.ops.parts import CoverageGoals
from gscheck.ops.resize import attributes, factors
from gscheck.ops.resize.factors import Layout, SizeSource
from gscheck.ops.resize.scaling import Scaling, scalings_of
from gscheck.ops.sampling import factors as shared_factors
from gscheck.ops.sampling import size_classes
from gscheck.ops.sampling.magnitudes import Magnitude, magnitude_of
from gscheck.ops.sampling.pixel_kinds import PixelKind
from gscheck.ops.sampling.size_classes import SizeLadder


class Ratio(StrEnum):
    """How an axis is resized. The first class that fits is the axis's."""

    UNCHANGED = "unchanged"
    SAME_SIZE = "resampled to the same size"
    FROM_ONE = "from one pixel"
    TO_ONE = "to one pixel"
    DOUBLE = "doubled"
    HALF = "halved"
    NEARLY_DOUBLE = "doubled by a scale other than 2"
    NEARLY_HALF = "halved by a scale other than 0.5"
    MULTIPLE = "a whole multiple"
    FRACTION = "a whole fraction"
    FAR_DOWN = "far smaller"
    UP = "larger"
    DOWN = "smaller"


#: Only `scales` can give these, since `sizes` makes the scale the ratio of the sizes.
RATIOS_BY_SCALES = (Ratio.SAME_SIZE, Ratio.NEARLY_DOUBLE, Ratio.NEARLY_HALF)
#: An axis is far smaller below this scale.
_FAR_DOWN_SCALE = Fraction(1, 8)

KERNEL = Ladder("kernel", ("nearest", "linear", "cubic", "antialiased linear", "antialiased cubic"))
TRANSFORMATION = Ladder("transformation", attributes.TRANSFORMATIONS)
WIDTH_RATIO = Ladder("the width is", list(Ratio))
HEIGHT_RATIO = Ladder("the height is", list(Ratio))
GIVEN = Ladder("the size is", list(SizeSource))
LAYOUT = Ladder("layout", list(Layout))
BATCH = SizeLadder("batch", size_classes.BATCHES)
CHANNELS = SizeLadder("channels", size_classes.CHANNEL_COUNTS)
INPUT_WIDTH = SizeLadder("input width", size_classes.SIDES)
OUTPUT_WIDTH = SizeLadder("output width", size_classes.SIDES)
MAGNITUDE = Ladder("pixel size", list(Magnitude))
PIXEL_KIND = Ladder("image", [kind for kind in reversed(PixelKind) if kind is not PixelKind.EMPTY])


def ratio_of(scaling: Scaling) -> Ratio:
    size, output_size, scale = scaling.size, scaling.output_size, scaling.scale
    fits = {
        Ratio.UNCHANGED: scale == 1,
        Ratio.SAME_SIZE: output_size == size,
        Ratio.FROM_ONE: size == 1,
        Ratio.TO_ONE: output_size == 1,
        Ratio.DOUBLE: scale == 2,
        Ratio.HALF: scale == Fraction(1, 2),
        Ratio.NEARLY_DOUBLE: output_size == 2 * size,
        Ratio.NEARLY_HALF: size == 2 * output_size,
        Ratio.MULTIPLE: scale.denominator == 1,
        Ratio.FRACTION: scale.numerator == 1,
        Ratio.FAR_DOWN: scale < _FAR_DOWN_SCALE,
        Ratio.UP: scale > 1,
    }
    return next((ratio for ratio in fits if fits[ratio]), Ratio.DOWN)


class ResizeGoals(CoverageGoals):
    def measure(self, traits: Traits, call: Call) -> Row:
        if call.outputs[0].size == 0:
            return {}
        measurer = factors.ResizeFactors()
        values = measurer.values(measurer.profile(call))
        selected = traits.attributes()
        row: dict[Ladder, Class | None] = {
            KERNEL: f"antialiased {traits.mode}" if selected.get("antialias") else traits.mode,
            TRANSFORMATION: selected[attributes.TRANSFORMATION],
            GIVEN: str(values[factors.GIVEN]),
            LAYOUT: str(values[factors.LAYOUT]),
            MAGNITUDE: magnitude_of(float(values[shared_factors.LARGEST_PIXEL]), traits.dtype),
            PIXEL_KIND: str(values[shared_factors.PIXEL_KIND]),
        }
        if row[LAYOUT] == Layout.CHANNELS_FIRST and traits.rank >= 4:
            batch, channels, *_ = scalings = scalings_of(call)
            height, width = scalings[-2:]
            row[HEIGHT_RATIO] = ratio_of(height)
            row[WIDTH_RATIO] = ratio_of(width)
            row[BATCH] = BATCH.class_of(batch.size)
            row[CHANNELS] = CHANNELS.class_of(channels.size)
            row[INPUT_WIDTH] = INPUT_WIDTH.class_of(width.size)
            row[OUTPUT_WIDTH] = OUTPUT_WIDTH.class_of(width.output_size)
        return {ladder: value for ladder, value in row.items() if value is not None}

    def goals(self) -> list[Goal]:
        geometry = (WIDTH_RATIO, HEIGHT_RATIO, GIVEN, LAYOUT)
        others = (BATCH, CHANNELS, INPUT_WIDTH, OUTPUT_WIDTH, MAGNITUDE, PIXEL_KIND)
        with_kernels = [row for ladder in (*geometry, *others, TRANSFORMATION) for row in combinations(KERNEL, ladder)]
        with_transformations = [row for ladder in geometry for row in combinations(TRANSFORMATION, ladder)]
        return [
            Goal("each class with each kernel", with_kernels),
            Goal("each kind of resizing with each transformation", with_transformations),
        ]
