"""The suite `resize`: every path at many ratios, and each kernel on the shapes and values that select fast paths."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gscheck.core.dtypes import FLOATS
from gscheck.core.traits import Traits
from gscheck.ops.resize import dimensions as resize_dimensions
from gscheck.ops.resize.attributes import CROP, NEAREST_MODES, TRANSFORMATION, TRANSFORMATIONS, path_of, paths_of
from gscheck.ops.resize.dimensions import RANKS_AND_TYPES, Layout, Ratio, SizeSource
from gscheck.ops.resize.recipes import AxesForm, Crop, ResizeRecipe, Sketch, Span, exactly, is_expressible, recipe_for
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, INPUT_SIZES, OUTPUT_SIZES, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind
from gscheck.ops.space import SizeDimension, pick
from scripts.suites.builders import SHORT_TYPES, Suite, read_cases, seed_of, tensor
from scripts.suites.recipe_data import pixel_data
from scripts.suites.resize_combinations import sketches_beside
from scripts.suites.resize_pictures import picture
from scripts.suites.resize_sequences import sequences

#: A sketch, with the end of its case's name.
Named = tuple[str, Sketch]

SHORT_TRANSFORMATIONS = {
    "half_pixel": "half",
    "half_pixel_symmetric": "symmetric",
    "pytorch_half_pixel": "pytorch",
    "align_corners": "aligned",
    "asymmetric": "asymmetric",
    "tf_crop_and_resize": "crop",
    "tf_half_pixel_for_nn": "tfnn",
}
#: The attributes that select each kernel's usual code.
KERNELS = (
    {"mode": "nearest"},
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "linear", "antialias": 1},
    {"mode": "cubic", "antialias": 1},
)
#: What exporters write most often, and so what has the most fast paths.
COMMON = (
    {"mode": "nearest", TRANSFORMATION: "asymmetric", "nearest_mode": "floor"},
    {"mode": "linear", TRANSFORMATION: "align_corners"},
    *KERNELS,
)
COMMON_PATHS = (
    *(path_of(4, "float32", attrs) for attrs in COMMON),
    *(path_of(4, "float16", attrs) for attrs in (COMMON[0], *KERNELS[1:3])),
)
SIZES, SCALES = SizeSource.SIZES, SizeSource.SCALES
#: By the number of axes. No scale is the ratio of its sizes, and odd output sizes leave a tail after every tile.
ODD_SPANS = {
    1: [Span(101, 263, 2.61)],
    2: [Span(11, 5, 0.49), Span(53, 133, 2.52)],
    3: [Span(8, 5, 0.69), Span(3, 7, 2.5), Span(31, 13, 0.44)],
}
RELATIONS = {
    "square": ([exactly(7, 12), exactly(7, 12)], SIZES),
    "square_by_two_scales": ([Span(7, 10, 1.44), Span(7, 10, 1.56)], SCALES),
    "from_square": ([exactly(8, 5), exactly(8, 13)], SIZES),
    "to_square": ([exactly(5, 8), exactly(13, 8)], SIZES),
    "one_scale": ([Span(5, 7, 1.5), Span(8, 12, 1.5)], SCALES),
    "transposed": ([exactly(5, 9), exactly(9, 5)], SIZES),
    "triple": ([exactly(3, 9), exactly(5, 15)], SCALES),
    "third": ([exactly(9, 3), exactly(15, 5)], SIZES),
    "quarter": ([exactly(12, 3), exactly(20, 5)], SCALES),
    "two_multiples": ([exactly(4, 8), exactly(3, 12)], SIZES),
    "to_a_pixel": ([exactly(6, 1), exactly(7, 1)], SIZES),
    "from_a_pixel": ([exactly(1, 3), exactly(1, 4)], SIZES),
}
FAST_TYPES = ("float32", "float16", "uint8", "int8")
#: Each has a name, its axes, what gives their size, and its channels: whole vectors, a tail after them, or too few.
FAST_SHAPES = (
    ("double", [Ratio.DOUBLE, exactly(9, 18)], SCALES, 19),
    ("double", [Ratio.DOUBLE, exactly(8, 16)], SIZES, 8),
    ("half", [Ratio.HALF, Ratio.HALF], SIZES, 11),
    ("quadruple", [exactly(3, 12), exactly(5, 20)], SIZES, 3),
    ("nearly_double", [Ratio.NEARLY_DOUBLE, Ratio.NEARLY_DOUBLE], SCALES, 4),
    ("nearly_half", [Ratio.NEARLY_HALF, Ratio.NEARLY_HALF], SCALES, 1),
    ("grown", [Ratio.UP, exactly(13, 37)], SIZES, 35),
    ("shrunk", [Ratio.DOWN, Ratio.DOWN], SIZES, 16),
)
LAYOUTS = (Layout.CHANNELS_FIRST, Layout.CHANNELS_LAST)
#: The image that is shrunk has more pixels than a 16-bit offset can reach.
PICTURES = {
    "shrunk": [exactly(240, 61), exactly(320, 87)],
    "grown": [exactly(45, 113), exactly(80, 197)],
}
#: What the random cases are drawn from: the channels and the sizes of an axis, and the scales that people write.
RANDOM_FAMILIES = {
    "float32": ((1, 3, 8, 16, 24, 32, 35), range(12, 97)),
    "uint8": ((1, 3, 3, 4), range(32, 161)),
}
RANDOM_SCALES = (0.3, 0.4, 0.5, 0.6, 0.75, 0.8, 1.25, 1.5, 1.7, 2, 2.5, 3)
RANDOM_ELEMENTS = range(3_000, 20_000)


def every_path() -> Iterator[Named]:
    """Between them, these put positions on ties, on pixels, past both edges and at every fraction."""
    for rank, dtype in RANKS_AND_TYPES:
        for path in paths_of(rank, dtype):
            axes = rank - 2
            mixed = [Ratio.UP, Ratio.DOWN][-axes:]
            is_usual = (rank, dtype) == (4, "float32")
            yield "scales", Sketch(path=path, resized=ODD_SPANS[axes], given=SCALES, channels=5, cubic_coefficient=-0.5)
            if is_usual or (rank == 3 and path.mode != "nearest"):
                yield "sizes", Sketch(path=path, resized=mixed, given=SIZES, region=Crop.INSIDE)
            if is_usual or path.mode == "nearest":
                yield "ties", Sketch(path=path, resized=with_ties(path)[-axes:], region=Crop.WHOLE)
            if is_usual:
                # A short cut for these ratios is right on some paths, and is easily taken on others too.
                even = Sketch(path=path, resized=[], batch=1, channels=4, region=Crop.QUARTERS)
                yield "double", replace(even, resized=[Ratio.DOUBLE] * 2, given=SCALES, cubic_coefficient=-0.5)
                yield "half", replace(even, resized=[Ratio.HALF] * 2)


def with_ties(path: Traits) -> list[Span]:
    """Sizes at which every usual formula is exact, and some positions lie halfway between pixels or right on one."""
    transformation = path.attributes()[TRANSFORMATION]
    if transformation in ("align_corners", CROP):
        return [exactly(2, 3), exactly(5, 3), exactly(6, 11)]
    is_on_halves = transformation == "asymmetric"
    return [exactly(2, 4), exactly(4, 8), exactly(6, 12) if is_on_halves else exactly(12, 6)]


def image_paths(with_every_transformation: Sequence[dict]) -> Iterator[Traits]:
    """The other kernels have only the default transformation."""
    for kernel in KERNELS:
        for transformation in TRANSFORMATIONS if kernel in with_every_transformation else TRANSFORMATIONS[:1]:
            yield path_of(4, "float32", {**kernel, TRANSFORMATION: transformation})


def every_ratio(paths: Sequence[Traits] = ()) -> Iterator[Named]:
    """Each ratio is the width's in one case and the height's in another."""
    ratios = list(Ratio)
    for path in paths or image_paths(with_every_transformation=KERNELS[:3]):
        for number, width in enumerate(ratios):
            height = ratios[(number + 5) % len(ratios)]
            given = SCALES if {height, width} & set(resize_dimensions.RATIOS_BY_SCALES) else SIZES
            region = list(Crop)[number % len(Crop)]
            sketch = Sketch(path=path, resized=[height, width], given=given, region=region, batch=1, channels=2)
            yield f"{height.name}_by_{width.name}".lower(), sketch


def every_relation() -> Iterator[Named]:
    """A kernel may share its work between two axes that look alike, or take a short cut that fits both."""
    cropping = [{**kernel, TRANSFORMATION: CROP} for kernel in KERNELS[:3]]
    for attrs in (*COMMON, *cropping):
        plain = Sketch(path=path_of(4, "float32", attrs), resized=[], batch=1, channels=2)
        for name, (resized, given) in RELATIONS.items():
            yield name, replace(plain, resized=resized, given=given)


def every_form() -> Iterator[Named]:
    """The other ways to say which axes are resized, and to what size."""
    for path in image_paths(with_every_transformation=KERNELS[1:2]):
        plain = Sketch(path=path, resized=[Ratio.UP, Ratio.DOWN])
        yield "not_larger", replace(plain, given=SizeSource.NOT_LARGER, axes_form=AxesForm.IN_ORDER)
        yield "not_smaller", replace(plain, given=SizeSource.NOT_SMALLER, axes_form=AxesForm.BACKWARDS)
        yield "channels_last", replace(plain, layout=Layout.CHANNELS_LAST)
        yield "axes_backwards", replace(plain, given=SCALES, axes_form=AxesForm.BACKWARDS)
        matrix = replace(plain.path, rank=2)
        yield "axes_negative", replace(plain, path=matrix, layout=Layout.OTHER, axes_form=AxesForm.NEGATIVE)
    for kernel in KERNELS:
        plain = Sketch(path=path_of(4, "float32", kernel), resized=[Ratio.UP, Ratio.DOWN])
        yield "not_larger_negative", replace(plain, given=SizeSource.NOT_LARGER, axes_form=AxesForm.NEGATIVE)
        # The common scale makes lengths of 2.5 and 3.5, which are both rounded up, and then of 5.25 and 5.67.
        halved = [exactly(8, 4), exactly(5, 5), exactly(7, 7)]
        volume = replace(plain, path=replace(plain.path, rank=5), axes_form=AxesForm.IN_ORDER)
        yield "policy_halves", replace(volume, resized=halved, given=SizeSource.NOT_LARGER)
        policy = replace(plain, axes_form=AxesForm.IN_ORDER)
        yield "policy_halves", replace(policy, resized=[exactly(5, 1), exactly(8, 4)], given=SizeSource.NOT_SMALLER)
        yield (
            "policy_rounds_down",
            replace(policy, resized=[exactly(7, 2), exactly(8, 6)], given=SizeSource.NOT_SMALLER),
        )
        yield "policy_rounds_up", replace(policy, resized=[exactly(6, 2), exactly(17, 9)], given=SizeSource.NOT_LARGER)
        yield "policy_on_all_axes", replace(plain, given=SizeSource.NOT_SMALLER)
        yield "unused", replace(plain, given=SCALES, states_unused=True)
        yield (
            "channels_too",
            replace(plain, resized=[exactly(2, 2), exactly(3, 5), *plain.resized], layout=Layout.OTHER),
        )
        yield "last", replace(volume, resized=[Ratio.DOWN, Ratio.UP, Ratio.UP], layout=Layout.CHANNELS_LAST)
        yield "depth_only", replace(volume, resized=[Ratio.UP, Ratio.UNCHANGED, Ratio.UNCHANGED])
        yield "depth_kept", replace(volume, resized=[Ratio.UNCHANGED, Ratio.DOUBLE, Ratio.DOUBLE], given=SCALES)
        yield "many_axes", replace(plain, path=replace(plain.path, rank=6), resized=[exactly(2, 3), exactly(3, 2)] * 2)
        yield "all_axes", replace(plain, resized=[exactly(2, 3), exactly(5, 3), *plain.resized], layout=Layout.OTHER)
        yield "vector", replace(plain, path=replace(plain.path, rank=1), resized=[Ratio.DOWN], layout=Layout.OTHER)
        yield "empty_batch", replace(plain, batch=0, axes_form=AxesForm.IN_ORDER)
        for dtype in ("float64", "bfloat16", "int16", "int32", "int64"):
            yield "other_type", replace(plain, path=replace(plain.path, dtype=dtype))


def every_fast_path() -> Iterator[Named]:
    """Optimised code is written for one kernel, type and layout, and often for one ratio or number of channels too."""
    for attrs, dtype, layout in itertools.product(COMMON, FAST_TYPES, LAYOUTS):
        if attrs.get("antialias") and dtype not in ("float32", "uint8"):
            continue
        plain = Sketch(path=path_of(4, dtype, attrs), resized=[], layout=layout)
        for name, resized, given, channels in FAST_SHAPES:
            ending = f"{name}_c{channels}{layout_name(layout)}"
            batch = 2 if channels < 10 else 1
            yield ending, replace(plain, resized=resized, given=given, channels=channels, batch=batch)


def every_size() -> Iterator[Named]:
    """The classes of sizes by which a kernel chooses vectorised code. Each case has one class of several dimensions."""
    for attrs in COMMON:
        plain = Sketch(path=path_of(4, "float32", attrs), resized=[], batch=1, channels=2)
        batches = itertools.cycle(first_examples(BATCH))
        widths = itertools.cycle(first_examples(OUTPUT_SIZES[0])[::-1])
        for channels, batch, width in zip(first_examples(CHANNELS), batches, widths, strict=False):
            resized = [exactly(3, 2), exactly(width + width // 2 + 1, width)]
            yield f"n{batch}_c{channels}_to_w{width}", replace(plain, resized=resized, batch=batch, channels=channels)
        for width in first_examples(INPUT_SIZES[0]):
            yield f"double_w{width}", replace(plain, resized=[exactly(3, 6), exactly(width, 2 * width)])


def first_examples(dimension: SizeDimension) -> list[int]:
    return [examples[0] for examples in dimension.examples.values()]


def every_limit() -> Iterator[Named]:
    """Sizes past those at which an index, a position or a launch dimension runs out."""
    for attrs, layout in itertools.product(COMMON[:5], LAYOUTS):
        # Kernels for 8-bit images step along an axis in fixed point, which drifts only over a long way.
        long = Sketch(path=path_of(4, "uint8", attrs), resized=[], layout=layout, batch=1, channels=3)
        yield f"wide{layout_name(layout)}", replace(long, resized=[exactly(2, 3), exactly(1931, 4093)])
    for path in COMMON_PATHS:
        thin = Sketch(path=path, resized=[], batch=1, channels=1)
        yield "wide", replace(thin, resized=[exactly(2, 3), exactly(4353, 3001)])
        yield "tall", replace(thin, resized=[exactly(2051, 4353), exactly(3, 2)])
        yield "very_wide", replace(thin, resized=[exactly(1, 1), exactly(40_003, 66_049)])
        yield "many_pixels", replace(thin, resized=[exactly(259, 67), exactly(263, 101)], channels=2)
        yield "many_points", replace(thin, resized=[exactly(31, 259), exactly(23, 263)])
        yield "many_images", replace(thin, resized=[exactly(1, 1), exactly(2, 3)], batch=257, channels=257)
        yield "thumbnail", replace(thin, resized=[exactly(100, 3), exactly(224, 7)], channels=3)


def every_value() -> Iterator[Named]:
    for path in COMMON_PATHS:
        plain = Sketch(path=path, resized=[Ratio.UP, Ratio.DOWN], batch=1, channels=2)
        for kind in PIXEL_KIND.classes[1:]:
            yield PixelKind(kind).name.lower(), replace(plain, pixel_kind=kind)
        in_float16 = (Magnitude.LARGE, Magnitude.SMALL, Magnitude.NEAR_LIMIT, Magnitude.SUBNORMAL)
        for magnitude in in_float16 if path.dtype == "float16" else list(Magnitude)[1:]:
            yield magnitude.name.lower(), replace(plain, magnitude=magnitude)


def every_picture() -> Iterator[Named]:
    """Grey and RGB images. Antialiasing changes nothing where an image grows."""
    for attrs, layout in itertools.product(KERNELS, LAYOUTS):
        channels = 3 if layout is Layout.CHANNELS_LAST else 1
        image = Sketch(path=path_of(4, "uint8", attrs), resized=[], layout=layout, batch=1, channels=channels)
        for name, resized in PICTURES.items():
            if name == "shrunk" or not attrs.get("antialias"):
                yield f"picture_{name}{layout_name(layout)}", replace(image, resized=resized)


def every_8_bit_limit() -> Iterator[Named]:
    """An integer pipeline has narrow tables of its own: for the index of a column, and for the weights of many taps."""
    for attrs, layout in itertools.product(KERNELS, LAYOUTS):
        thin = Sketch(path=path_of(4, "uint8", attrs), resized=[], layout=layout, batch=1, channels=2)
        if attrs.get("antialias"):
            yield f"thumbnail{layout_name(layout)}", replace(thin, resized=[exactly(90, 7), exactly(400, 11)])
        else:
            yield f"very_wide{layout_name(layout)}", replace(thin, resized=[exactly(1, 1), exactly(66_049, 509)])


def every_8_bit_ratio() -> Iterator[Named]:
    """An integer pipeline shares no code with the float one, so it has short cuts and mistakes of its own."""
    yield from every_ratio([path_of(4, "uint8", attrs) for attrs in KERNELS])
    for attrs in (*COMMON, *({**kernel, "exclude_outside": 1} for kernel in KERNELS[2:])):
        plain = Sketch(path=path_of(4, "uint8", attrs), resized=[], given=SCALES, batch=1, channels=2)
        yield "same_size", replace(plain, resized=[Span(5, 5, 1.15), Span(7, 7, 1.13)])
        yield "scales", replace(plain, resized=ODD_SPANS[2], cubic_coefficient=-0.5)
    for transformation, rule in itertools.product(("half_pixel", "asymmetric"), NEAREST_MODES):
        path = path_of(4, "uint8", {"mode": "nearest", TRANSFORMATION: transformation, "nearest_mode": rule})
        yield "multiples", Sketch(path=path, resized=[exactly(3, 6), exactly(5, 20)], batch=1, channels=2)


def every_far_shrinking() -> Iterator[Named]:
    """With hundreds of taps, each weight in fixed point has few bits, and their errors add up over the whole strip."""
    for attrs in KERNELS[3:]:
        strip = Sketch(path=path_of(4, "uint8", attrs), resized=[], batch=1, channels=1)
        yield "picture_to_a_strip", replace(strip, resized=[exactly(24, 24), exactly(3840, 9)])


def random_sketches() -> Iterator[Named]:
    """Seeded random cases of realistic shape, for the slips that no designed case foresaw."""
    for attrs, dtype in itertools.product(COMMON, RANDOM_FAMILIES):
        path = path_of(4, dtype, attrs)
        sketch = draw_sketch(path, random.Random(seed_of(f"random {path_name(path)}")))
        sizes = "_to_".join("x".join(str(span[end]) for span in sketch.resized) for end in (0, 1))
        yield f"random_n{sketch.batch}_c{sketch.channels}_{sizes}{layout_name(sketch.layout)}", sketch


def draw_sketch(path: Traits, chance: random.Random) -> Sketch:
    channel_counts, sizes = RANDOM_FAMILIES[path.dtype]
    given = pick(chance, (SIZES, SCALES))
    # Most runtimes take the channels last only for 8 bits.
    layout = pick(chance, LAYOUTS) if path.dtype == "uint8" else Layout.CHANNELS_FIRST
    while True:
        batch, channels = pick(chance, (1, 1, 2)), pick(chance, channel_counts)
        spans = [exactly(pick(chance, sizes), pick(chance, sizes)) for _ in range(2)]
        if given is SCALES:
            scale = pick(chance, RANDOM_SCALES)
            spans = [Span(span.size, int(span.size * scale), scale) for span in spans]
        if all(batch * channels * math.prod(span[end] for span in spans) in RANDOM_ELEMENTS for end in (0, 1)):
            return Sketch(path=path, resized=spans, given=given, layout=layout, batch=batch, channels=channels)


def build() -> Suite:
    suite = Suite("ai.onnx.Resize", "Every mode, coordinate transformation and nearest rule.")
    # Exporters write these as constants, and runtimes that fix all shapes when they compile take nothing else.
    suite.head["initializers"] = ["roi", "scales", "sizes"]
    suite.revision = 2
    suite.add_reported("resize")
    for group in (
        every_path,
        every_ratio,
        every_relation,
        every_form,
        every_fast_path,
        every_size,
        every_limit,
        every_value,
    ):
        for ending, sketch in group():
            if is_expressible(sketch):
                add_sketch(suite, ending, sketch)

    suite.revision = 3
    add_sequences(suite)
    for ending, sketch in (*every_picture(), *every_far_shrinking()):
        add_sketch(suite, ending, sketch, picture(suite, width=sketch.resized[-1].size))
    for ending, sketch in (*every_8_bit_limit(), *every_8_bit_ratio(), *random_sketches()):
        add_sketch(suite, ending, sketch)
    for ending, sketch in sketches_beside(read_cases(suite.document(suite.cases))):
        add_sketch(suite, ending, sketch)
    return suite


def path_name(path: Traits) -> str:
    attributes = path.attributes()
    words = [f"rank{path.rank}", SHORT_TYPES.get(path.dtype, path.dtype), path.mode]
    words.append(SHORT_TRANSFORMATIONS[attributes[TRANSFORMATION]])
    if "nearest_mode" in attributes:
        words.append(attributes["nearest_mode"].replace("round_prefer", "prefer"))
    if attributes.get("antialias"):
        words.append("antialias")
    if attributes["exclude_outside"]:
        words.append("exclude")
    return "_".join(words)


def layout_name(layout: Layout) -> str:
    return "_last" if layout is Layout.CHANNELS_LAST else ""


def add_sketch(suite: Suite, ending: str, sketch: Sketch, data: dict | None = None) -> None:
    """The case depends only on its name and its sketch, so adding a case changes no other."""
    name = f"{path_name(sketch.path)}_{ending}"
    recipe = recipe_for(sketch, random.Random(seed_of(name)))
    if data is None:
        data = pixel_data(recipe.pixels)
        if sketch.magnitude is Magnitude.UNIT and sketch.pixel_kind is PixelKind.SIGNED and recipe.dtype in FLOATS:
            del data["low"], data["high"]  # The generator's own range serves as well, and keeps the file small.
    add(suite, name, recipe, data)


def add_sequences(suite: Suite) -> None:
    for word, calls in sequences():
        for number, (step, recipe) in enumerate(calls.steps):
            path = path_of(len(recipe.shape), recipe.dtype, recipe.attrs)
            name = f"{path_name(path)}_{word}_sequence_{step}{'_last' if calls.channels_last else ''}"
            add(suite, name, recipe, pixel_data(recipe.pixels))
            if number:
                suite.cases[-1]["provenance"]["follows"] = True


def add(suite: Suite, name: str, recipe: ResizeRecipe, data: dict) -> None:
    node = recipe.node()
    (output,) = node.outputs
    lists = {"roi": recipe.roi, "scales": recipe.scales, "sizes": recipe.sizes}
    if lists["sizes"] == list(output.shape):
        lists["sizes"] = None  # The output's shape implies it.
    # One tolerance for the whole output would hide errors beside a large pixel or far from the start of a long axis.
    suite.without_tolerance.add(name)
    suite.add(
        name,
        "",  # The name says what the case is for.
        attrs={**node.attrs, **{key: values for key, values in lists.items() if values is not None}},
        inputs={"x": tensor(recipe.dtype, recipe.shape, data)},
        output=tensor(recipe.dtype, output.shape),
    )
