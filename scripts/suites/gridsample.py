"""The suites `core`, `edge` and `large`. Sizes are listed outermost axis first, as in a shape."""

import itertools
import math
from typing import NamedTuple

from scripts.suites.parts import SHORT_TYPES, Suite, distinct, fractions, random, tensor

OP = "ai.onnx.GridSample"
MODES, PADDINGS = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
FLOATS = ("float32", "float16", "float64")


class KernelPath(NamedTuple):
    """A combination that real kernels specialise on."""

    axes: int
    dtype: str
    mode: str
    padding: str
    aligned: int
    grid_type: str = ""

    @property
    def name(self) -> str:
        types = [
            SHORT_TYPES.get(self.dtype, self.dtype),
            *[f"grid_{SHORT_TYPES.get(self.grid_type)}"] * bool(self.grid_type),
        ]
        return "_".join(
            [f"rank{self.axes + 2}", *types, self.mode, self.padding, ("unaligned", "aligned")[self.aligned]]
        )

    @property
    def tie_sizes(self) -> tuple[int, ...]:
        """Ties are exact in binary only where the size, less one if aligned, is a power of two."""
        return tuple(size + self.aligned for size in ((8,), (4, 8), (2, 4, 8), (1, 2, 4, 8))[self.axes - 1])

    def coordinate(self, position: float, size: int) -> float:
        return round((2 * position + 1 - size) / max(size - self.aligned, 1), 6)


def paths(axes=(1, 2, 3), types=FLOATS, modes=MODES, paddings=PADDINGS, alignments=(0, 1)) -> list[KernelPath]:
    return [KernelPath(*values) for values in itertools.product(axes, types, modes, paddings, alignments)]


def add(suite, path, purpose, note, batch_and_channels, sizes, pixels, points, grid, attrs=None, **more):
    if attrs is None:
        attrs = {"mode": path.mode, "padding_mode": path.padding, "align_corners": path.aligned}
    inputs = {
        "x": tensor(path.dtype, (*batch_and_channels, *sizes), pixels),
        "grid": tensor(path.grid_type or path.dtype, (batch_and_channels[0], *points, path.axes), grid),
    }
    suite.add(f"{path.name}_{purpose}", note, attrs, inputs, tensor(path.dtype, (*batch_and_channels, *points)), **more)


def as_grid(suite, name, path, sizes, positions) -> dict:
    """Pixel positions, outermost axis first, as shared grid data."""
    values = [
        path.coordinate(p, size) for point in positions for p, size in reversed(list(zip(point, sizes, strict=True)))
    ]
    return suite.shared(f"{name}_rank{path.axes + 2}_{('unaligned', 'aligned')[path.aligned]}", values)


def inside(name: str, sizes, count: int) -> list[list[float]]:
    """Positions within the image whose fractions are neither round nor near a tie."""
    draws = iter(fractions(name, 2 * count * len(sizes)))

    def position(size: int) -> float:
        fraction = 0.08 + 0.7 * next(draws)
        return int(next(draws) * max(size - 1, 1)) + (fraction + 0.14 * (fraction > 0.43)) * (size > 1)

    return [[position(size) for size in sizes] for _ in range(count)]


#: For 1 to 4 axes, the shape that holds half of the landmarks. Each batch item gets one half.
LANDMARK_SHAPES = ((19,), (3, 11), (3, 2, 7), (1, 2, 4, 7))


def landmarks(suite: Suite, path: KernelPath) -> dict:
    """Along each axis in turn: ties, edges, margins and points periods away, with the other axes inside."""
    sizes = path.tie_sizes
    count = 2 * math.prod(LANDMARK_SHAPES[path.axes - 1])
    points, special = inside("landmarks", sizes, count), []
    for axis, size in enumerate(sizes):
        ties = [tie for tie in (-0.5, 0.5, 1.5, 2.5) if tie < size - 1] + [size - 0.5]
        beyond = [0, 0.25, 0.7, 1.3, 1.8, size + 0.3, 3 * size + 0.7, 6 * size + 1.3]
        special += [{axis: p} for p in (*ties, 0.5002, 1.4998, *(-d for d in beyond), *(size - 1 + d for d in beyond))]
    for corner in (
        [-0.3] * 4,
        [size - 0.7 for size in sizes],
        [0.5] * 4,
        [-1.7, sizes[min(1, path.axes - 1)] + 0.2, -0.8, 9.3],
    ):
        special.append(dict(enumerate(corner[: path.axes])))
    for point, changes in zip(points[: len(special)], special, strict=True):
        for axis, position in changes.items():
            point[axis] = position
    shuffled = [point for _, point in sorted(zip(fractions("shuffle", count), points, strict=True))]
    return as_grid(suite, "landmarks", path, sizes, shuffled)


def add_landmarks(suite: Suite, path: KernelPath, purpose: str = "landmarks", note: str = "", **more) -> None:
    pixels = suite.shared("pixels", distinct(2 * 3 * 2 * 3 * 5 * 9))
    if path.dtype not in SHORT_TYPES:
        pixels = random(path.name, 40, 100)  # cubic's overshoot then fits every integer type
    note = note or "Ties, edges, margins and points periods away, on each side of each axis."
    shape = LANDMARK_SHAPES[path.axes - 1]
    add(suite, path, purpose, note, (2, 3), path.tie_sizes, pixels, shape, landmarks(suite, path), **more)


def core() -> Suite:
    suite = Suite(OP, "Ordinary inputs on every path. A sound runtime passes or declines all of them.")
    for path in paths():
        add_landmarks(suite, path)
        grid, lead = landmarks(suite, path), path.axes - 1
        for purpose, note, outer, points in [
            ("channels_261", "A tail of channels for every tile width.", (2, 261), LANDMARK_SHAPES[lead]),
            ("channels_256", "Whole tiles of channels.", (2, 256), ((32,), (4, 8), (2, 4, 8))[lead]),
            ("points_263", "A tail of points for every tile width.", (3, 5), ((263,), (3, 263), (3, 1, 263))[lead]),
            ("points_256", "Whole tiles of points.", (2, 8), ((256,), (2, 256), (1, 2, 256))[lead]),
        ]:
            add(suite, path, purpose, note, outer, path.tie_sizes, random(path.name + purpose, -2, 2), points, grid)
        sizes, points = ((53,), (22, 13), (11, 14, 6))[lead], ((47,), (9, 5), (5, 3, 4))[lead]
        pixels, grid = random(path.name, -2, 2), random(path.name + "grid", -1.2, 1.2)
        add(suite, path, "scattered", "Random points; sizes that are not round.", (1, 19), sizes, pixels, points, grid)

    for path in paths([4], ["float32"], alignments=[1]) + paths([4], ["float32"], paddings=["zeros"], alignments=[0]):
        add_landmarks(suite, path)
    for path in paths([2, 3], ["bfloat16"], alignments=[0]) + paths(
        [2], ["bfloat16"], paddings=["zeros"], alignments=[1]
    ):
        add_landmarks(suite, path)
    for x_type, grid_type in itertools.permutations([*FLOATS, "bfloat16"], 2):
        for mode, padding in zip(MODES, PADDINGS, strict=True):
            add_landmarks(suite, KernelPath(2, x_type, mode, padding, 0, grid_type))
    for dtype in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"):
        for mode, padding in zip(MODES, PADDINGS, strict=True):
            add_landmarks(suite, KernelPath(2, dtype, mode, padding, 1, "float32"))

    add_landmarks(
        suite, KernelPath(2, "float32", "linear", "zeros", 0), "defaults", "No attribute is stated.", attrs={}
    )
    for mode, spelling in (("linear", "bilinear"), ("nearest", "nearest"), ("cubic", "bicubic")):
        path, note = KernelPath(2, "float32", mode, "zeros", 0), "The modes' names before opset 20."
        add_landmarks(suite, path, "opset16", note, attrs={"mode": spelling}, opset=16)
    return suite


def add_far(suite: Suite, path: KernelPath) -> None:
    sizes = ((4,), (3, 4), (2, 3, 4))[path.axes - 1]
    distances = (1e7, 1e9, 2.0**31, 2.0**33, 2.0**55, 2.0**70, 3e38)
    values = []
    for column, distance, sign in itertools.product(range(path.axes), distances, (1, -1)):
        values += [sign * distance if other == column else (0.3, -0.1, 0.2)[other] for other in range(path.axes)]
    grid = suite.shared(f"far_rank{path.axes + 2}", values)
    points = (*[1] * (path.axes - 1), len(values) // path.axes)
    note = "Finite coordinates past 2^24, 2^31, 2^53 and 2^63 pixels, on an image that is nowhere near 0."
    add(suite, path, "far", note, (1, 1), sizes, random(path.name + "far", 5, 6), points, grid)


def add_nonfinite_pixels(suite: Suite, path: KernelPath) -> None:
    sizes = ((7,), (6, 7), (3, 6, 7))[path.axes - 1]
    # How an infinite pixel with weight comes out depends on the order of operations, so only nearest gets one.
    bad = "Infinity" if path.mode == "nearest" else "NaN"
    pixels = suite.shared(f"{bad}_corners_rank{path.axes + 2}", [bad, *distinct(math.prod(sizes) - 2), bad])
    corners = [
        [-3.3] * path.axes,
        [size + 2.3 for size in sizes],
        [0.3] * path.axes,
        [size // 2 - 0.2 for size in sizes],
    ]
    grid = as_grid(suite, "corners", path, sizes, corners)
    note = "The corner pixels are not finite, and must show only where they have weight."
    add(suite, path, "nonfinite_pixels", note, (1, 1), sizes, pixels, (*[1] * (path.axes - 1), 4), grid)


def add_subnormal(suite: Suite, path: KernelPath) -> None:
    sizes, top = ((4,), (3, 4), (2, 3, 4))[path.axes - 1], {"float16": 4e-5, "float32": 8e-39, "float64": 1.5e-308}
    pixels = random(path.name + "subnormal", top[path.dtype] / 2, top[path.dtype])
    grid = as_grid(suite, "inside", path, sizes, inside("subnormal", sizes, 3))
    skip = {"category": "permanent", "reason": "A GPU may flush subnormals to zero."}
    points = (*[1] * (path.axes - 1), 3)
    add(suite, path, "subnormal", "Every pixel is subnormal.", (1, 1), sizes, pixels, points, grid, skipGpu=skip)


def add_size_one(suite: Suite, path: KernelPath) -> None:
    flat = (MODES.index(path.mode) + FLOATS.index(path.dtype)) % path.axes
    sizes = [1 if axis == flat else size for axis, size in enumerate((3, 2, 5)[-path.axes :])]
    values = [
        round(5 * fraction - 2.5, 3) * (0.39 if n % 7 < 4 else 1) for n, fraction in enumerate(fractions("one", 41))
    ]
    grid, pixels = suite.shared("in_and_out", [round(value, 3) for value in values]), random(path.name + "one", 1, 2)
    add(suite, path, "size_one", "An axis of size 1.", (1, 2), sizes, pixels, (*[1] * (path.axes - 1), 9), grid)


def add_wide(suite: Suite, path: KernelPath) -> None:
    sizes = ((66_601,), (67, 1001), (5, 14, 1003))[path.axes - 1]
    values = [round(2 * fraction - 1, 5) for fraction in fractions("wide", 9 * path.axes)]
    grid = suite.shared(f"wide_rank{path.axes + 2}", values + [v for v in (0.975, 0.987, 0.9993) for _ in sizes])
    note = "Wider than float16 can address, with more than 65,536 pixels."
    add(suite, path, "wide", note, (1, 1), sizes, random(path.name + "wide", -2, 2), (*[1] * (path.axes - 1), 12), grid)


def edge() -> Suite:
    suite = Suite(OP, "Inputs at the limits, and cases modelled on public bug reports.")
    suite.add_reported("gridsample")
    for path in paths():
        if path.dtype != "float16":
            add_far(suite, path)
        for design in (add_nonfinite_pixels, add_subnormal, add_size_one, add_wide):
            design(suite, path)

    for path in paths([2], ["float16"], ["nearest"], alignments=[1]):
        note = "Enough points on a wide image that a position in float16 picks a wrong pixel for some."
        pixels, grid = random(path.name, -2, 2), random(path.name + "grid", 0, 1)
        add(suite, path, "wide_scattered", note, (1, 1), (3, 1999), pixels, (1, 61), grid)

    for path in paths([2, 3], ["float32"]) + paths([2], ["float16"], alignments=[0]):
        values = [v for bad in ("NaN", "Infinity", "-Infinity") for v in (bad, *[0.3] * (2 * path.axes - 2), bad)]
        grid, sizes = values + [0.3, -0.4, 0.1][: path.axes], (2, 3, 4)[-path.axes :]
        note = "Any value will do at a NaN or infinite coordinate, but not a crash, nor a wrong last point."
        points = (*[1] * (path.axes - 1), 7)
        add(suite, path, "nonfinite_grid", note, (1, 2), sizes, random(path.name, 1, 2), points, grid)

    for path in paths([2, 3], ["float32"], ["linear"], ["reflection"], [0]) + paths(
        [2], ["float16"], ["nearest"], ["border"], [1]
    ):
        sizes, points = (2, 3, 4)[-path.axes :], (2, 1, 3)[-path.axes :]
        for what, shapes in {
            "batch": ((0, 2), sizes, points),
            "channels": ((2, 0), sizes, points),
            "grid": ((2, 2), sizes, (*points[:-1], 0)),
            "image": ((2, 2), (0, *sizes[1:]), points),
        }.items():
            data = random(path.name, -1, 1)
            add(suite, path, f"empty_{what}", f"No {what}.", shapes[0], shapes[1], data, shapes[2], data)
    return suite


def large() -> Suite:
    suite = Suite(OP, "Sizes that break dispatches, offsets and bindings. They take seconds, and about 1 GiB.")
    for path, purpose, note, outer, sizes, points in [
        (KernelPath(2, "float32", "linear", "zeros", 0), "many_points",
         "Over 65,535 workgroups of 256 points, and a grid larger than a 128 MiB binding.",
         (1, 1), (9, 16), (4099, 4101)),
        (KernelPath(2, "float32", "nearest", "border", 1), "many_elements",
         "An output larger than a 128 MiB binding.", (2, 67), (9, 17), (509, 499)),
        (KernelPath(3, "float16", "linear", "reflection", 0), "many_elements",
         "Over 65,535 workgroups of 256 elements, with an odd count.", (1, 33), (5, 6, 7), (79, 81, 83)),
        (KernelPath(2, "float16", "cubic", "border", 0), "pixels_over_2p16",
         "Offsets past 16 bits, in several channels.", (2, 3), (300, 401), (31, 33)),
        (KernelPath(2, "float32", "linear", "zeros", 1), "pixels_over_2p24",
         "Offsets that float32 cannot hold, within one channel.", (1, 1), (4700, 4099), (31, 33)),
        (KernelPath(3, "float32", "nearest", "zeros", 0), "pixels_over_2p24",
         "The same in a volume.", (1, 1), (257, 261, 283), (9, 11, 13)),
        (KernelPath(2, "float32", "linear", "border", 0), "image_over_one_binding",
         "An image larger than a 128 MiB binding, over batch items and channels.", (3, 11), (1031, 1021), (5, 7)),
    ]:  # fmt: skip
        add(suite, path, purpose, note, outer, sizes, random(path.name, -2, 2), points, random(purpose, -1.02, 1.02))
    return suite
