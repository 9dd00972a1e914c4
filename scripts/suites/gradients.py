"""The suite `gradients`: cases of the forward suites, each with a dY, and cases for what only a backward pass has."""

import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import gscheck
from gscheck import bundled
from gscheck.core.tensor import MemoryLayout
from gscheck.core.traits import Traits
from gscheck.ops import find_operator
from gscheck.ops.gridsample.dimensions import FLAT_AXES, GRID_KIND, REACH
from gscheck.ops.gridsample.grids import GridKind, Reach
from gscheck.ops.resize.attributes import TRANSFORMATION
from gscheck.ops.resize.dimensions import HEIGHT_RATIO, LAYOUT, WIDTH_RATIO, Layout, Ratio
from gscheck.ops.sampling.dimensions import BATCH, CHANNELS, MAGNITUDE, PAST_ALL_LIMITS, PIXEL_KIND, SQUARE_INPUT
from gscheck.ops.sampling.gradients.space import CROWDING, DY_KIND, DY_LAYOUT, DY_MAGNITUDE, WANTED, dy_recipe
from gscheck.ops.sampling.images import Magnitude, PixelKind, Replacement
from gscheck.ops.space import Checklist, Dimension, Row
from scripts.suites.builders import SHORT_TYPES, Suite, tensor
from scripts.suites.covering import classes_of
from scripts.suites.recipe_data import pixel_data, replaced

#: The forward cases are those up to this revision, so that later ones change nothing here.
REVISION = 3
#: A forward case is taken only if its text and its tensors are no larger than this.
MAX_CHARACTERS = 900
MAX_ELEMENTS = 30_000
MAX_ELEMENTS_OF_A_LARGE_CASE = 400_000

PATH = Dimension("the path")
HAS_MANY_PIXELS = Dimension("has over 65,536 pixels")
#: Where a target leaves a choice, a case is better for each of these classes that it has. They hide the least.
REVEALING = {
    MAGNITUDE: [Magnitude.UNIT],
    PIXEL_KIND: [PixelKind.SIGNED],
    BATCH: ["2", "3"],
    CHANNELS: ["2", "3", "5 to 7"],
    SQUARE_INPUT: [False],
    FLAT_AXES: [0],
    REACH: [Reach.PERIODS, Reach.OUTSIDE],
    GRID_KIND: [GridKind.SCATTERED],
    LAYOUT: [Layout.CHANNELS_FIRST],
    WIDTH_RATIO: [Ratio.UP, Ratio.DOWN],
    HEIGHT_RATIO: [Ratio.UP, Ratio.DOWN],
}
PLAIN = {WANTED: "both", DY_LAYOUT: MemoryLayout.CONTIGUOUS, DY_KIND: PixelKind.SIGNED, DY_MAGNITUDE: Magnitude.UNIT}


class Forward(NamedTuple):
    entry: dict
    path: Traits
    row: Row
    size: int

    @property
    def merit(self) -> float:
        """It is less than what one target is worth."""
        revealing = sum(self.row.get(each) in classes for each, classes in REVEALING.items())
        return revealing / 12 - abs(math.log10(self.size / 800)) / 20


class Backward:
    """Adds the cases of one gradient operator to the suite."""

    def __init__(self, suite: Suite, name: str) -> None:
        self.suite, self.operator = suite, find_operator(name)
        self.paths = self.operator.space.paths()
        self.arrays: dict[str, list] = {}
        self.forward = list(self._forward_cases())
        self._chance = random.Random(0)

    def _forward_cases(self) -> Iterator[Forward]:
        operator, has_gradient = self.operator.forward, set(self.operator.space.drawn_paths())
        for name in operator.catalogue.suites:
            document = json.loads(bundled.suite_path(name).read_text())
            self.arrays |= document.get("fixtureArrays", {})
            for case, entry in zip(gscheck.load(suite=name), document["cases"], strict=True):
                if case.origin.revision > REVISION or case.opset_stated or case.expect_error or case.skip_gpu:
                    continue
                path, size = operator.traits(case.node), sum(each.size for each in case.node.tensors)
                text = json.dumps([entry["inputs"], *map(self.arrays.get, references_in(entry["inputs"]))])
                is_small = len(text) <= MAX_CHARACTERS and size <= MAX_ELEMENTS_OF_A_LARGE_CASE
                if path in has_gradient and is_small and case.node.outputs[0].size and "initializer" not in text:
                    x = case.node.tensors[0]
                    row = {PATH: str(path), HAS_MANY_PIXELS: math.prod(x.shape[2:]) > 65_536}
                    if size <= MAX_ELEMENTS:
                        row |= classes_of(operator, case.node)
                    is_lost = row.get(REACH) == Reach.ABSURD and path.padding_mode == "reflection"
                    if row.get(REACH) != Reach.NONFINITE and not is_lost:  # Such a point leaves all of dX open.
                        yield Forward(entry, path, row, size)

    def cover(
        self, purpose: str, note: str, targets: Sequence[Row], on: Callable[[Traits], bool], own: Row = PLAIN
    ) -> None:
        """Add a few forward cases on those paths that between them have every target that any of them has."""
        checklist, candidates = Checklist(targets), [each for each in self.forward if on(each.path)]
        while True:
            count = checklist.counter()
            best = max(candidates, key=lambda each: count(each.row) + each.merit if count(each.row) else -1)
            if not count(best.row):
                return
            checklist.tick(best.row)
            self.add(purpose, note, best.entry, own)

    def best_on(self, path: Traits) -> dict:
        return max((each for each in self.forward if each.path == path), key=lambda each: each.merit).entry

    def each_path(self, on: Callable[[Traits], bool]) -> None:
        for path in filter(on, self.paths):
            self.add("path", ON_EACH_PATH, self.best_on(path))

    def each_class(self, on: Callable[[Traits], bool]) -> None:
        goals = self.operator.space.goals()["each class of the forward pass"]
        self.cover("mix", "Covers classes of the forward pass.", [*goals, {HAS_MANY_PIXELS: True}], on)

    def each_dy(self, forward: dict) -> None:
        """The cases have the same shapes and run in a row, which shows a buffer that is kept and not cleared."""
        for goal in self.operator.space.goals()["each class of dY"]:
            words = [str(value) for each, value in goal.items() if value != PLAIN.get(each)]
            if words and CROWDING not in goal:
                self.add(" ".join(words).lower().replace(" ", "_"), "", forward, goal)

    def each_layout(self, forward: dict) -> None:
        for layout in (MemoryLayout.CHANNELS_LAST, MemoryLayout.BROADCAST):
            self.add(f"dy_{layout}", "Each kernel handles the strides of dY for itself.", forward, {DY_LAYOUT: layout})

    def add(self, purpose: str, note: str, forward: dict, own: Row = PLAIN) -> None:
        row, (y,) = {**PLAIN, **own}, forward["outputs"].values()
        dy = tensor(y["dtype"], y["shape"], pixel_data(dy_recipe(row, math.prod(y["shape"]), self._chance)))
        if (row[DY_KIND], row[DY_MAGNITUDE], row[DY_LAYOUT]) == (PLAIN[DY_KIND], PLAIN[DY_MAGNITUDE], PLAIN[DY_LAYOUT]):
            del dy["data"]["low"], dy["data"]["high"]  # The generator's own range keeps the file small.
        if row[DY_LAYOUT] != MemoryLayout.CONTIGUOUS:
            dy["layout"] = row[DY_LAYOUT]
        inputs, outputs = dict(forward["inputs"]), {}
        names = [each.name for each in self.operator.versions.newest.outputs]
        for name, of in zip(names, inputs.values(), strict=False):
            if row[WANTED] in ("both", f"{name} alone"):
                outputs[name] = tensor(of["dtype"], of["shape"])
        if len(names) == 1:  # The image's values do not matter, so it takes the default ones.
            image = next(iter(inputs))
            inputs[image] = outputs["dX"].copy()
        for name in references_in(inputs):
            self.suite.reference_to(name, self.arrays[name])

        # Some cases must state a default and some leave it out, or a wrong default would look like any other fault.
        defaults, attrs = self.operator.versions.newest.defaults(), forward.get("attrs", {})
        attrs = {name: value for name, value in attrs.items() if purpose == "path" or value != defaults.get(name)}
        attrs = {**self.operator.forward.implied_inputs([y["shape"]], attrs, {*attrs, *inputs}), **attrs}
        words = [
            self.operator.forward.name.lower(),
            SHORT_TYPES[y["dtype"]],
            attrs.get("mode", defaults.get("mode")),
            purpose,
        ]
        name = "_".join(filter(None, words))
        name += f"_{sum(each['name'].rpartition('_')[0] == name for each in self.suite.cases)}"
        keys = {key: forward[key] for key in ("requires",) if key in forward}
        if self.operator.qualified_name != self.suite.head["op"]:
            keys["op"] = self.operator.name
        self.suite.add(name, note, attrs=attrs, inputs={"dY": dy, **inputs}, output={}, outputs=outputs, **keys)
        if not attrs:
            del self.suite.cases[-1]["attrs"]


def references_in(value: object) -> list[str]:
    """The names of the shared arrays that a part of a case uses."""
    if not isinstance(value, dict):
        return []
    own = [value["$ref"].rpartition("/")[2]] if "$ref" in value else []
    return own + [name for each in value.values() for name in references_in(each)]


def uniform(dtype: str, shape: Sequence[int], low: float, high: float) -> dict:
    ends = {} if (low, high) == (-1, 1) else {"low": low, "high": high}
    return tensor(dtype, shape, {"kind": "random", "seed": len(shape) + shape[-1], **ends})


ON_EACH_PATH = "One case for each path."
CROWDED = "Hundreds of points hit each pixel, which shows a lost update, and a sum in too narrow a type."
MANY_CHANNELS = "More channels than a workgroup has threads."
LONG = "One size is more than a launch axis or 16 bits can count."
POSITIVE = {DY_KIND: PixelKind.POSITIVE}


def with_each_size_long(count: int) -> list[list[int]]:
    """A batch, channels and some spatial sizes, of which each in turn is past every usual limit."""
    short = [1, 1, *[1, 2] * (count // 2 - 1)]
    return [[*short[:long], PAST_ALL_LIMITS.examples[0], *short[long + 1 :]] for long in range(count)]


def add_grid_sample(suite: Suite) -> Backward:
    cases = Backward(suite, "GridSampleGrad")
    usual = Traits(4, "float32", (), "linear", "zeros", False)

    def is_usual_but_for(*names: str) -> Callable[[Traits], bool]:
        return lambda path: replace(path, **{name: getattr(usual, name) for name in names}) == usual

    for path in cases.paths:
        if path.dtype == "float32" or path.rank == 4 or (path.rank, path.mode) == (5, "linear"):
            cases.add("path", ON_EACH_PATH, on_path(path))
    cases.each_class(is_usual_but_for("padding_mode", "align_corners"))
    cases.each_dy(on_path(usual))
    for mode in ("nearest", "cubic"):
        cases.add("partly_nan", "", on_path(replace(usual, mode=mode)), {DY_KIND: PixelKind.WITH_NAN})
        cases.add("dgrid_alone", "", on_path(replace(usual, mode=mode)), {WANTED: "dGrid alone"})
    for path in filter(is_usual_but_for("mode", "align_corners"), cases.paths):
        forward = on_path(path)
        x = forward["inputs"]["x"]
        x["data"] = replaced(x["data"], Replacement((math.nan,), every=106))
        cases.add("nan_pixels", "A NaN in a corner must not reach the dGrid of points far from it.", forward)
    for padding in ("zeros", "border"):
        special = [{REACH: Reach.FAR}, {REACH: Reach.ABSURD}]
        cases.cover("special", "Far points.", special, replace(usual, padding_mode=padding).__eq__)
    for path in cases.paths:
        if path.dtype == "float32" and path.mode != "cubic" and (path.rank == 4 or path.padding_mode == "border"):
            cases.add("kinks", "The points lie on pixels, edges and folds, and halfway between pixels.", on_kinks(path))
    for path in filter(is_usual_but_for("mode"), cases.paths):
        cases.add("crowded", CROWDED, crowded_points(path), POSITIVE)
    for changes in ({"rank": 5}, {"dtype": "float16"}, {"dtype": "bfloat16"}):
        cases.add("crowded", CROWDED, crowded_points(replace(usual, **changes)), POSITIVE)
    for mode in ("nearest", "cubic"):
        cases.each_layout(on_path(replace(usual, mode=mode)))
    for rank, is_aligned in ((4, True), (5, False), (5, True)):
        cases.each_layout(on_path(replace(usual, rank=rank, align_corners=is_aligned)))
    for layout in (MemoryLayout.CHANNELS_LAST, MemoryLayout.STRIDED):
        forward = on_path(usual)
        forward["inputs"] = {name: each | {"layout": layout} for name, each in forward["inputs"].items()}
        cases.add(f"inputs_{layout}", "A gradient from zeros_like has the strides of its input.", forward)

    for path in filter(is_usual_but_for("mode", "align_corners"), cases.paths):
        cases.add("channels", MANY_CHANNELS, grid_case(path, (1, 1031, 3, 2), uniform("float32", (1, 1, 3, 2), -1, 1)))
    for batch, channels, *sizes in with_each_size_long(6):
        grid = uniform("float32", (batch, *sizes[2:], 2), -1, 1)
        cases.add("long", LONG, grid_case(usual, (batch, channels, *sizes[:2]), grid))
    for path in filter(is_usual_but_for("mode", "padding_mode"), cases.paths):
        if path.padding_mode != "zeros":
            # float32 has lost the phase of a reflection long before an integer overflows.
            far = replace(path, dtype="float64" if path.padding_mode == "reflection" else "float32")
            cases.add(
                "far",
                "Positions beyond 32 bits.",
                grid_case(far, (1, 2, 3, 4), uniform(far.dtype, (1, 4, 5, 2), -3e10, 3e10)),
            )
    cases.add("empty_batch", "", grid_case(usual, (0, 2, 3, 4), tensor("float32", (0, 4, 5, 2))))
    none = tensor("float32", (1, 0, 5, 2))
    cases.add("no_points", "With no points, dX is all zeros.", grid_case(usual, (1, 2, 3, 4), none))
    return cases


def add_nonfinite(cases: Backward) -> None:
    """These come last, since a kernel that one of them crashes then need not be started again."""
    odd = uniform("float32", (1, 5, 6, 2), -1, 1)
    odd["data"] = replaced(odd["data"], Replacement((math.nan, math.inf), every=11, first=30))
    for padding in ("zeros", "border"):
        forward = grid_case(Traits(4, "float32", (), "linear", padding, False), (1, 2, 3, 4), odd)
        cases.add("nonfinite", "A NaN coordinate must not crash it, or spoil another point's dGrid.", forward)


def on_path(path: Traits) -> dict:
    """No two sizes are equal, and the points lie on every side of the image, in several of its mirrored copies."""
    axes, reach = path.rank - 2, 4.5 if path.padding_mode == "reflection" else 1.5
    grid = uniform(path.dtype, (2, *{1: (31,), 2: (6, 9), 3: (4, 5, 6)}[axes], axes), -reach, reach)
    return grid_case(path, (2, 3, *(3, 5, 7)[-axes:]), grid)


def crowded_points(path: Traits) -> dict:
    axes = path.rank - 2
    return grid_case(path, (2, 3, *(2, 2, 3)[-axes:]), uniform(path.dtype, (2, *(2, 24, 33)[-axes:], axes), -0.9, 0.9))


def on_kinks(path: Traits) -> dict:
    """Each axis spans a power of two, so that every position is exact in any formula."""
    axes = path.rank - 2
    spans = [8, 4, 2][:axes]
    zoom = [1.5 * (row == column) for row in range(axes) for column in range(axes + 1)]
    grid = {"kind": "grid", "start": "randomPoints", "matrix": zoom, "snap": spans}
    shape = (2, 2, *(span + path.align_corners for span in spans[::-1]))
    return grid_case(path, shape, tensor(path.dtype, (2, *(2, 9, 11)[-axes:], axes), grid))


def grid_case(path: Traits, shape: Sequence[int], grid: dict) -> dict:
    y = tensor(path.dtype, (*shape[:2], *grid["shape"][1:-1]))
    return {
        "attrs": path.attributes(),
        "inputs": {"x": uniform(path.dtype, shape, -1, 1), "grid": grid},
        "outputs": {"y": y},
    }


#: What PyTorch's modes are. Nearly every backward pass is written for these.
TRAINED = [
    {"mode": "linear", TRANSFORMATION: "half_pixel", "antialias": 0, "exclude_outside": 0},
    {"mode": "linear", TRANSFORMATION: "align_corners", "antialias": 0, "exclude_outside": 0},
    {"mode": "nearest", TRANSFORMATION: "asymmetric", "nearest_mode": "floor", "exclude_outside": 0},
    {"mode": "nearest", TRANSFORMATION: "half_pixel", "nearest_mode": "round_prefer_ceil", "exclude_outside": 0},
    {"mode": "cubic", TRANSFORMATION: "half_pixel", "antialias": 0, "exclude_outside": 0},
    {"mode": "cubic", TRANSFORMATION: "align_corners", "antialias": 0, "exclude_outside": 0},
    {"mode": "linear", TRANSFORMATION: "half_pixel", "antialias": 1, "exclude_outside": 1},
    {"mode": "cubic", TRANSFORMATION: "half_pixel", "antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5},
]

#: A purpose, the input's shape, and its scales or sizes. The images are tall and wide in turn.
RATIOS = [
    ("doubled", (2, 3, 7, 4), {"scales": [1, 1, 2, 2]}),
    ("multiples", (2, 2, 3, 5), {"sizes": [2, 2, 12, 15]}),
    ("fractions", (2, 2, 12, 8), {"sizes": [2, 2, 4, 4]}),
    ("same_size", (1, 2, 5, 7), {"scales": [1, 1, 1.15, 1.1]}),
    ("scales", (1, 2, 5, 23), {"scales": [1, 1, 2.1, 0.29]}),
    ("one_pixel", (2, 2, 5, 1), {"sizes": [2, 2, 1, 4]}),
    ("large_image", (1, 1, 233, 307), {"sizes": [1, 1, 12, 100]}),
]


def add_resize(suite: Suite) -> None:
    cases = Backward(suite, "ResizeGrad")

    def is_image(path: Traits) -> bool:
        return (path.rank, path.dtype) == (4, "float32")

    def is_trained(path: Traits) -> bool:
        return any(path.attributes().items() <= each.items() for each in TRAINED)

    cases.each_path(lambda path: is_image(path) or is_trained(path))
    cases.each_class(lambda path: is_image(path) and is_trained(path))
    cases.each_dy(resize_case("float32", TRAINED[0], (2, 3, 5, 9), sizes=[2, 3, 8, 7]))
    for attrs in TRAINED:
        for purpose, shape, given in RATIOS:
            cases.add(
                purpose,
                "Ratios for which kernels have paths of their own.",
                resize_case("float32", attrs, shape, **given),
            )
        cases.add("crowded", CROWDED, resize_case("float32", attrs, (1, 2, 2, 3), sizes=[1, 2, 37, 50]), POSITIVE)
        cases.add("path", ON_EACH_PATH, resize_case("float64", attrs, (2, 2, 11, 5), sizes=[2, 2, 7, 9]))
        cases.add("channels", MANY_CHANNELS, resize_case("float32", attrs, (1, 1031, 3, 2), sizes=[1, 1031, 2, 3]))
    for attrs in (TRAINED[2], TRAINED[4], TRAINED[6]):
        cases.each_layout(resize_case("float32", attrs, (2, 3, 4, 5), sizes=[2, 3, 7, 3]))
    for attrs in (TRAINED[0], TRAINED[2]):
        for shape in with_each_size_long(4):
            scales = [1, 1, 2, 0.5] if shape[2] > 1 else [1, 1, 1, 2]
            cases.add("long", LONG, resize_case("float32", attrs, shape, scales=scales))
        for shape in ((2, 3, 5), (2, 2, 4, 2, 3)):
            for dtype in ("float32", "float16"):
                doubled = resize_case(dtype, attrs, shape, scales=[1, 1, *[2] * (len(shape) - 2)])
                cases.add("doubled", "", doubled)
                if len(shape) == 5:
                    cases.each_layout(doubled)
    for dtype in ("float16", "bfloat16"):
        cases.add("crowded", CROWDED, resize_case(dtype, TRAINED[0], (1, 2, 2, 3), sizes=[1, 2, 37, 50]), POSITIVE)
    crop = {"mode": "linear", TRANSFORMATION: "tf_crop_and_resize", "roi": [0, 0, 0.2, 0.7, 1, 1, 0.9, 0.1]}
    cases.add(
        "crop",
        "A reversed crop that keeps a size, and one to a single pixel.",
        resize_case("float32", crop, (1, 2, 5, 7), sizes=[1, 2, 1, 7]),
    )
    repeating = {"mode": "nearest", TRANSFORMATION: "asymmetric", "nearest_mode": "round_prefer_ceil"}
    cases.add(
        "tripled",
        "A whole scale under which pixels are not simply repeated.",
        resize_case("float32", repeating, (1, 2, 3, 4), scales=[1, 1, 3, 3]),
    )


def resize_case(dtype: str, attrs: dict, shape: Sequence[int], **given: list) -> dict:
    y = given.get("sizes") or [int(size * scale) for size, scale in zip(shape, given["scales"], strict=True)]
    return {"attrs": attrs | given, "inputs": {"x": tensor(dtype, shape)}, "outputs": {"y": tensor(dtype, y)}}


def boxes(dtype: str, shape: Sequence[int], count: int) -> dict:
    """Each of the boxes is nearly the whole image, and has one bin."""
    inputs = {
        "x": tensor(dtype, shape),
        "rois": tensor(dtype, (count, 4), {"kind": "cycle", "values": [0.3, 0.2, shape[3] - 0.4, shape[2] - 0.3]}),
        "batch_indices": tensor("int64", (count,), {"kind": "cycle", "values": [0]}),
    }
    return {"inputs": inputs, "outputs": {"y": tensor(dtype, (count, shape[1], 1, 1))}}


def crowded_offsets(dtype: str) -> dict:
    """The kernel is as large as the padding, so every output pixel's samples cross the one small image."""
    inputs = {
        "x": tensor(dtype, (1, 2, 2, 3)),
        "w": uniform(dtype, (1, 2, 9, 9), 0.5, 1),
        "offset": uniform(dtype, (1, 162, 10, 11), -0.7, 0.7),
    }
    return {"attrs": {"pads": [8] * 4}, "inputs": inputs, "outputs": {"y": tensor(dtype, (1, 1, 10, 11))}}


def add_pool(suite: Suite, name: str, crowded: Callable[[str], dict]) -> Backward:
    cases = Backward(suite, name)
    cases.each_path(lambda path: True)
    cases.each_class(cases.paths[0].__eq__)
    cases.each_dy(cases.best_on(cases.paths[0]))
    for dtype in ("float32", "float16"):
        cases.add("crowded", CROWDED, crowded(dtype), POSITIVE)
    return cases


def build() -> Suite:
    suite = Suite("com.microsoft.GridSampleGrad", "The backward passes of GridSample, Resize, RoiAlign and DeformConv.")
    suite.revision = REVISION
    suite.add_reported("gradients")
    grid_sample = add_grid_sample(suite)
    add_resize(suite)
    roi_align = add_pool(suite, "RoiAlignGrad", lambda dtype: boxes(dtype, (1, 2, 2, 3), 500))
    roi_align.add("large_bin", "One bin with many samples and channels.", boxes("float32", (1, 17, 3, 40), 1))
    add_pool(suite, "DeformConvGrad", crowded_offsets).add("crowded", CROWDED, crowded_offsets("float64"))
    add_nonfinite(grid_sample)
    # Few kernels give the last bits of so long a sum, so no case states a tolerance, and the bound decides.
    suite.without_tolerance = {case["name"] for case in suite.cases}
    return suite
