"""Resize's case space: its paths, what a thorough suite covers, and the random cases of the fuzzer."""

from collections.abc import Iterator
from dataclasses import replace

from numpy.random import Generator

from gscheck.core.node import Call, Node
from gscheck.core.traits import Traits
from gscheck.ops.resize import dimensions
from gscheck.ops.resize.attributes import CROP, DEFAULTS, SHIFTED, TRANSFORMATION, paths_of
from gscheck.ops.resize.dimensions import (
    FILTER,
    FRACTIONAL,
    HEIGHT_RATIO,
    KEEPS_A_SIZE,
    LAYOUT,
    MANY_PIXELS,
    NAMES_AXES,
    ONE_PIXEL,
    OTHER_COEFFICIENT,
    PATH,
    PATHS,
    SIZE_SOURCE,
    WIDTH_RATIO,
    Layout,
    Ratio,
    SizeSource,
)
from gscheck.ops.resize.recipes import AxesForm, Crop, Sketch, Span, exactly, is_expressible, recipe_for
from gscheck.ops.resize.shrinking import simpler_nodes
from gscheck.ops.sampling.dimensions import (
    BATCH,
    CHANNELS,
    FREE_DIMENSIONS,
    INPUT_SIZES,
    MAGNITUDE,
    OUTPUT_ELEMENTS,
    OUTPUT_SIZES,
    PIXEL_KIND,
    TWINS,
    sizes_at,
)
from gscheck.ops.sampling.images import Magnitude, PixelKind
from gscheck.ops.space import CaseSpace, Chance, Point, Row, combinations, pick, pick_early

#: These have a formula of their own for an output of one pixel, or differ from one that does only there.
_WITH_A_RULE_FOR_ONE_PIXEL = ("half_pixel", "pytorch_half_pixel", CROP)

# How often each is drawn, relative to the others.
_RANK_WEIGHTS = {4: 12, 3: 2, 5: 2, 2: 1, 1: 1}
_TYPE_WEIGHTS = {"float32": 12, "float16": 3, "float64": 2, "bfloat16": 1, "uint8": 1, "int32": 0.5}

# An option that is listed several times is picked that much more often.
_LAYOUTS = (Layout.CHANNELS_FIRST,) * 6 + (Layout.CHANNELS_LAST, Layout.OTHER)
_GIVENS = (SizeSource.SIZES,) * 4 + (SizeSource.SCALES,) * 4 + (SizeSource.NOT_LARGER, SizeSource.NOT_SMALLER)
_AXES_FORMS = (AxesForm.ABSENT,) * 5 + tuple(AxesForm)
_RATIOS = (Ratio.UP, Ratio.DOWN) * 3 + tuple(Ratio)
_COEFFICIENTS = (-0.75,) * 3 + (-0.5, -0.5, -1.0, -0.6)
_MAGNITUDES = (Magnitude.UNIT,) * 12 + tuple(Magnitude)
_PIXEL_KINDS = (PixelKind.SIGNED,) * 8 + tuple(kind for kind in PixelKind if kind is not PixelKind.EMPTY)
#: The scales that people write. Most are not exact in float32, so a size times one may lie beside a whole number.
_ROUND_SCALES = (0.1, 0.2, 0.25, 0.3, 1 / 3, 0.4, 0.6, 2 / 3, 0.7, 0.75, 0.8, 0.9, 1.1, 1.2, 1.25, 1.5, 1.7, 2.5, 3)
_LONG_SIZES = (100, 224, 256, 257, 640, 1000, 2049)

_SAME_RATIO_CHANCE = 0.3
_FREE_SIZE_CHANCE = 0.3
_LONG_AXIS_CHANCE = 0.1
_MANY_CHANNELS_CHANCE = 0.1
_UNUSED_CHANCE = 0.05
_LARGEST_FREE_SIZE = 20


class ResizeSpace(CaseSpace):
    free_dimensions = (*FREE_DIMENSIONS, SIZE_SOURCE, LAYOUT, NAMES_AXES, FRACTIONAL, OTHER_COEFFICIENT)
    twins = TWINS

    def paths(self) -> list[Traits]:
        return list(PATHS.values())

    def measure(self, path: Traits, call: Call) -> Point:
        return dimensions.measure(path, call)

    def classes_at(self, point: Point) -> Row:
        return super().classes_at(point) if point[OUTPUT_ELEMENTS] else {}

    def goals(self) -> dict[str, list[Row]]:
        geometry = (WIDTH_RATIO, HEIGHT_RATIO, SIZE_SOURCE, LAYOUT)
        others = (BATCH, CHANNELS, INPUT_SIZES[0], OUTPUT_SIZES[0], MAGNITUDE, PIXEL_KIND, dimensions.TRANSFORMATION)
        return {
            "each class with each filter": [row for each in (*geometry, *others) for row in combinations(FILTER, each)],
            "each extreme on each path": [row for path in self.paths() for row in _extremes_on(path)],
            "each kind of resizing with each transformation": [
                row for each in geometry for row in combinations(dimensions.TRANSFORMATION, each)
            ],
        }

    def build(self, path: Traits, point: Point, rng: Generator) -> Node:
        return recipe_for(sketch_at(path, point, rng), rng).node()

    def drawn_paths(self) -> dict[Traits, float]:
        weights = {}
        for rank, rank_weight in _RANK_WEIGHTS.items():
            for dtype, type_weight in _TYPE_WEIGHTS.items():
                for path in paths_of(rank, dtype):
                    if dtype != "bfloat16" or path.attributes()[TRANSFORMATION] != SHIFTED:
                        weights[path] = rank_weight * type_weight
        return weights

    def draw(self, rng: Generator, path: Traits | None = None) -> Node:
        return recipe_for(_draw_sketch(rng, path or pick(rng, list(self.drawn_paths()))), rng).node()

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        return simpler_nodes(node)


def _extremes_on(path: Traits) -> list[Row]:
    """The classes that show faults which no ordinary case on the same path does."""
    transformation = path.attributes()[TRANSFORMATION]
    extremes: list[Row] = [{MANY_PIXELS: True}, {MAGNITUDE: Magnitude.SUBNORMAL}]
    if transformation != "align_corners":  # That leaves an axis alone if it keeps its size.
        extremes.append({KEEPS_A_SIZE: True})
    if transformation in _WITH_A_RULE_FOR_ONE_PIXEL:
        extremes.append({ONE_PIXEL: True})
    if path.dtype == "float16" and path.mode != "nearest":  # The default tolerance hides less of the error there.
        extremes.append({MAGNITUDE: Magnitude.LARGE})
    return [{PATH: str(path), **extreme} for extreme in extremes]


def _draw_sketch(rng: Generator, path: Traits) -> Sketch:
    layout = pick(rng, _LAYOUTS) if path.rank > 2 else Layout.OTHER
    given = pick(rng, _GIVENS)
    axes_form = pick(rng, _AXES_FORMS)
    if given in (SizeSource.NOT_LARGER, SizeSource.NOT_SMALLER) and axes_form is AxesForm.ABSENT:
        axes_form = AxesForm.IN_ORDER  # Otherwise the policy would resize the batch and the channels too.
    channels = pick(rng, (1, 2, 3, 4, 5))
    if rng.random() < _MANY_CHANNELS_CHANCE and path.rank < 5:
        channels = pick_early(rng, CHANNELS.examples[pick(rng, CHANNELS.classes)])
    sketch = Sketch(
        path=path,
        resized=_draw_resized(rng, path.rank if layout is Layout.OTHER else path.rank - 2, given),
        given=given,
        layout=layout,
        axes_form=axes_form,
        batch=pick(rng, (1, 1, 2, 3)),
        channels=channels,
        region=pick(rng, list(Crop)),
        cubic_coefficient=pick(rng, _COEFFICIENTS),
        pixel_kind=pick(rng, _PIXEL_KINDS),
        magnitude=pick(rng, _MAGNITUDES),
        states_unused=rng.random() < _UNUSED_CHANCE,
    )
    return _expressible(sketch)


def sketch_at(path: Traits, point: Point, chance: Chance) -> Sketch:
    layout = Layout(str(point[LAYOUT])) if path.rank > 2 else Layout.OTHER
    source = SizeSource(str(point[SIZE_SOURCE]))
    count = path.rank if layout is Layout.OTHER else path.rank - 2
    pairs = zip(sizes_at(point, INPUT_SIZES, count), sizes_at(point, OUTPUT_SIZES, count), strict=True)
    excess = 0.4 if point[FRACTIONAL] else 0
    resized = [Span(size, length, (length + excess) / size) for size, length in pairs]
    names_axes = point[NAMES_AXES] or source in (SizeSource.NOT_LARGER, SizeSource.NOT_SMALLER)
    sketch = Sketch(
        path=path,
        resized=resized,
        given=source,
        layout=layout,
        axes_form=pick(chance, list(AxesForm)[1:]) if names_axes else AxesForm.ABSENT,
        batch=int(point[BATCH]),
        channels=int(point[CHANNELS]),
        region=pick(chance, list(Crop)),
        cubic_coefficient=-0.5 if point[OTHER_COEFFICIENT] else DEFAULTS["cubic_coeff_a"],
        pixel_kind=PixelKind(str(point[PIXEL_KIND])),
        magnitude=Magnitude(str(point.get(MAGNITUDE, Magnitude.UNIT))),
    )
    return _expressible(sketch)


def _expressible(sketch: Sketch) -> Sketch:
    if is_expressible(sketch):
        return sketch
    given = SizeSource.SCALES if sketch.given is SizeSource.SCALES else SizeSource.SIZES
    return replace(sketch, axes_form=AxesForm.ABSENT, given=given, states_unused=False)


def _draw_resized(rng: Generator, count: int, given: SizeSource) -> list[Ratio | Span]:
    """A case with many axes stays small, because the work grows as a power of their number."""
    if count > 3:
        return [pick(rng, (Ratio.UP, Ratio.DOWN, Ratio.UNCHANGED, Ratio.TO_ONE)) for _ in range(count)]
    if rng.random() < _SAME_RATIO_CHANCE:
        return [pick(rng, _RATIOS)] * count
    resized: list[Ratio | Span] = [pick(rng, _RATIOS) for _ in range(count)]
    if count == 3:
        return resized
    for axis in range(count):
        if rng.random() < _FREE_SIZE_CHANCE:
            resized[axis] = _free_span(rng, int(rng.integers(1, _LARGEST_FREE_SIZE + 1)), given)
    # A policy would give the other axis the long one's scale, or the reverse.
    if rng.random() < _LONG_AXIS_CHANCE and given in (SizeSource.SIZES, SizeSource.SCALES):
        resized[int(rng.integers(count))] = _free_span(rng, pick(rng, _LONG_SIZES), given)
    return resized


def _free_span(rng: Generator, size: int, given: SizeSource) -> Span:
    """Any two sizes, or any round scale. These put positions on ties and on pixels that floats do not hit exactly."""
    if given is SizeSource.SCALES:
        scale = pick(rng, [scale for scale in _ROUND_SCALES if scale * size > 1.01])
        return Span(size, int(size * scale), scale)
    return exactly(size, int(rng.integers(1 + size // 20, max(2 * size, _LARGEST_FREE_SIZE) + 1)))
