"""The combinations of classes that a thorough set of GridSample cases covers. docs/fixtures.md describes them."""

from collections.abc import Iterator, Mapping, Sequence

from gscheck.core.node import Call
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import ladders
from gscheck.ops.gridsample.exclusions import is_feasible
from gscheck.ops.gridsample.factors import GridSampleFactors
from gscheck.ops.gridsample.grid_kinds import GridKind
from gscheck.ops.gridsample.ladders import (
    ALIGNMENT,
    BATCH,
    CHANNELS,
    FLAT_AXES,
    GRID_KIND,
    INPUT_SIZES,
    LADDERS,
    LEAVES_IMAGE,
    LIMITS,
    MAGNITUDE,
    MILLIONS,
    MODE,
    OUTPUT_SIZES,
    PADDING,
    PATH_LADDERS,
    PIXEL_KIND,
    RANK,
    REACH,
    RELATION,
    TYPE,
)
from gscheck.ops.gridsample.reach import Reach
from gscheck.ops.ladders import Class, Goal, Ladder, Row, combinations, pairs
from gscheck.ops.parts import CoverageGoals
from gscheck.ops.sampling import factors
from gscheck.ops.sampling.magnitudes import Magnitude
from gscheck.ops.sampling.pixel_kinds import PixelKind
from gscheck.ops.sampling.size_classes import PAST_ALL_LIMITS, PAST_SMALL_LIMITS

Classes = Mapping[Ladder, Sequence[Class]]

# Nearly all optimised code is written for these ranks and types.
_FLOAT32_IMAGE: Classes = {RANK: [4], TYPE: ["float32"]}
_FLOAT16_IMAGE: Classes = {RANK: [4], TYPE: ["float16"]}
_FLOAT32_VOLUME: Classes = {RANK: [5], TYPE: ["float32"]}
_LINEAR: Classes = {MODE: ["linear"]}

#: The ladders by which a kernel may choose vectorised or specialised code for an image.
_SHAPES = (CHANNELS, BATCH, RELATION, *INPUT_SIZES[:2], *OUTPUT_SIZES[:2])
#: The values for which each such piece of code needs its own handling.
_SPECIAL_VALUES: Sequence[Classes] = (
    # Under zeros, a kernel may read a stand-in for a tap outside the image, and multiply that NaN by 0.
    {PIXEL_KIND: [PixelKind.WITH_NAN], PADDING: ["zeros"]},
    {PIXEL_KIND: [PixelKind.WITH_INFINITY]},
    {REACH: [Reach.FAR, Reach.NONFINITE]},
    {MAGNITUDE: [Magnitude.NEAR_LIMIT]},
)
#: A tie is exact only on such a width, and only a scattered grid has many.
_EXACT_TIES: Classes = {MODE: ["nearest"], ALIGNMENT: [0], INPUT_SIZES[0]: ["4 or 8"], GRID_KIND: [GridKind.SCATTERED]}


class GridSampleGoals(CoverageGoals):
    def measure(self, traits: Traits, call: Call) -> Row:
        measurer = GridSampleFactors()
        return ladders.measure(traits, measurer.values(measurer.profile(call)))

    def goals(self) -> list[Goal]:
        return [*combination_goals(), Goal("either side of each limit", list(_limits()))]


def combination_goals() -> list[Goal]:
    """The goals that small cases can meet."""
    return [
        Goal("pairs of classes", list(filter(is_feasible, pairs(LADDERS)))),
        Goal("each class on the common paths", [_revealing(row) for row in _classes_on_paths() if is_feasible(row)]),
        Goal("special values on each shape", [_revealing(row) for row in _special_values() if is_feasible(row)]),
    ]


def _revealing(target: Row) -> Row:
    """Ask for a case that hides no fault: it has no needless axis of size 1, and its grid leaves the image."""
    target = {**target, FLAT_AXES: sum(target.get(ladder) == "1" for ladder in INPUT_SIZES)}
    if target[FLAT_AXES]:
        target = {ALIGNMENT: 0, **target}  # On an aligned axis of size 1, every coordinate has the same position.
    leaving: Row = {**target, LEAVES_IMAGE: "yes"}
    return leaving if is_feasible(leaving) else target


def _classes_on_paths() -> Iterator[Row]:
    for ladder in LADDERS:
        if ladder not in PATH_LADDERS:
            yield from combinations(MODE, PADDING, ALIGNMENT, ladder, only=_FLOAT32_IMAGE)
            yield from combinations(MODE, PADDING, ladder, only=_FLOAT16_IMAGE)
            yield from combinations(PADDING, ladder, only={**_FLOAT32_VOLUME, **_LINEAR})
            yield from combinations(ladder, only={**_FLOAT32_VOLUME, MODE: ["nearest"]})


def _special_values() -> Iterator[Row]:
    for shape in _SHAPES:
        for special in _SPECIAL_VALUES:
            yield from combinations(MODE, shape, only={**_FLOAT32_IMAGE, **special})
            yield from combinations(shape, only={**_FLOAT16_IMAGE, **_LINEAR, **special})
        yield from combinations(MODE, PADDING, shape, only={**_FLOAT32_IMAGE, REACH: [Reach.FAR]})
        for image in (_FLOAT32_IMAGE, _FLOAT16_IMAGE):
            yield from combinations(shape, only={**image, **_LINEAR, MAGNITUDE: [Magnitude.SUBNORMAL]})
        if shape is not INPUT_SIZES[0]:
            yield from combinations(shape, only={**_FLOAT32_IMAGE, **_EXACT_TIES})
    # A sum of pixels overflows soonest if they have one sign, and a difference if they have both.
    signs: Classes = {MAGNITUDE: [Magnitude.NEAR_LIMIT], PIXEL_KIND: [PixelKind.POSITIVE, PixelKind.SIGNED]}
    for image in (_FLOAT32_IMAGE, _FLOAT16_IMAGE):
        yield from combinations(MODE, only={**image, **signs})


def _limits() -> Iterator[Row]:
    """A case past one limit is past all the lower ones too, so such cases are wanted on more paths."""
    for factor, ladder in LIMITS.items():
        past_small: Classes = {ladder: [PAST_SMALL_LIMITS.name]}
        past_all: Classes = {ladder: [PAST_ALL_LIMITS.name]}
        yield from combinations(ladder)
        yield from combinations(only={**_FLOAT32_VOLUME, **past_all})
        if factor not in (factors.INPUT_SIZES[2], factors.OUTPUT_SIZES[2]):
            yield from combinations(MODE, PADDING, only={**_FLOAT32_IMAGE, **past_small})
            yield from combinations(MODE, only={**_FLOAT16_IMAGE, **past_small})
            yield from combinations(MODE, only={**_FLOAT32_IMAGE, **past_all})
            yield from combinations(PADDING, only={**_FLOAT32_IMAGE, **past_all})
            yield from combinations(only={**_FLOAT16_IMAGE, **past_all})
    for ladder in MILLIONS.values():
        yield from combinations(ladder, only=_FLOAT32_IMAGE)
