"""The suite `core`: ordinary GridSample inputs on every path.

Most cases use the *landmark* grid, whose points lie where kernels tend to go wrong: on ties (halfway between two
pixels), on the image's edges, just outside them, and several reflection periods away.
"""

import itertools
import math
from typing import Any

from scripts.suites.builders import SHORT_TYPES, Suite, distinct, fractions, random
from scripts.suites.gridsample_builders import (
    FLOATS,
    MODES,
    OP,
    PADDINGS,
    KernelPath,
    Shapes,
    add_case,
    paths,
    points_inside,
    shared_grid,
)
from scripts.suites.sequences import add_sequences
from scripts.suites.workloads import add_workloads

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
#: The spatial shape of the landmark grid. It holds half of the points, and each of two batch items gets one half.
LANDMARK_POINTS = {1: (19,), 2: (3, 11), 3: (3, 2, 7), 4: (1, 2, 4, 7)}
LANDMARK_NOTE = "Ties, edges, margins and points periods away, on each side of each axis."
#: The number of pixels in the largest image that `add_landmarks` makes.
LANDMARK_PIXELS = 2 * 3 * 2 * 3 * 5 * 9


def build() -> Suite:
    suite = Suite(OP, "Ordinary inputs on every path. A sound runtime passes or declines all of them.")
    for path in paths():
        add_landmarks(suite, path)
        add_tile_sizes(suite, path)
        add_scattered(suite, path)
    for path in uncommon_paths():
        add_landmarks(suite, path)

    path = KernelPath(2, "float32", "linear", "zeros", aligned=0)
    add_landmarks(suite, path, "defaults", note="No attribute is stated.", attrs={})
    for mode, old_name in (("linear", "bilinear"), ("nearest", "nearest"), ("cubic", "bicubic")):
        path = KernelPath(2, "float32", mode, "zeros", aligned=0)
        note = "The modes' names before opset 20."
        add_landmarks(suite, path, "opset16", note=note, attrs={"mode": old_name}, opset=16)

    suite.revision = 2
    add_sequences(suite)
    add_workloads(suite)
    return suite


def uncommon_paths() -> list[KernelPath]:
    """A sample of the paths with four spatial axes, bfloat16, mixed types or integers."""
    found = [
        *paths(axes=[4], types=["float32"], alignments=[1]),
        *paths(axes=[4], types=["float32"], paddings=["zeros"], alignments=[0]),
        *paths(axes=[2, 3], types=["bfloat16"], alignments=[0]),
        *paths(axes=[2], types=["bfloat16"], paddings=["zeros"], alignments=[1]),
    ]
    for x_type, grid_type in itertools.permutations([*FLOATS, "bfloat16"], 2):
        for mode, padding in zip(MODES, PADDINGS, strict=True):
            found.append(KernelPath(2, x_type, mode, padding, aligned=0, grid_type=grid_type))
    for x_type in INTEGERS:
        for mode, padding in zip(MODES, PADDINGS, strict=True):
            found.append(KernelPath(2, x_type, mode, padding, aligned=1, grid_type="float32"))
    return found


def add_landmarks(
    suite: Suite, path: KernelPath, purpose: str = "landmarks", *, note: str = LANDMARK_NOTE, **case_keys: Any
) -> None:
    if path.dtype in SHORT_TYPES:
        pixels = suite.shared("pixels", distinct(LANDMARK_PIXELS))
    else:
        pixels = random(path.name, 40, 100)  # Even cubic's overshoot of this range fits every integer type.
    shapes = Shapes(batch=2, channels=3, image=tie_sizes(path), points=LANDMARK_POINTS[path.axes])
    grid = landmark_grid(suite, path)
    add_case(suite, path, purpose, note=note, shapes=shapes, pixels=pixels, grid=grid, **case_keys)


def add_tile_sizes(suite: Suite, path: KernelPath) -> None:
    """Counts of channels and of points that a kernel's tiles divide exactly, and counts that leave a remainder."""
    for purpose, note, batch, channels, points in [
        ("channels_261", "A tail of channels for every tile width.", 2, 261, LANDMARK_POINTS),
        ("channels_256", "Whole tiles of channels.", 2, 256, {1: (32,), 2: (4, 8), 3: (2, 4, 8)}),
        ("points_263", "A tail of points for every tile width.", 3, 5, {1: (263,), 2: (3, 263), 3: (3, 1, 263)}),
        ("points_256", "Whole tiles of points.", 2, 8, {1: (256,), 2: (2, 256), 3: (1, 2, 256)}),
    ]:
        shapes = Shapes(batch=batch, channels=channels, image=tie_sizes(path), points=points[path.axes])
        pixels = random(path.name + purpose, -2, 2)
        add_case(suite, path, purpose, note=note, shapes=shapes, pixels=pixels, grid=landmark_grid(suite, path))


def add_scattered(suite: Suite, path: KernelPath) -> None:
    sizes = {1: (53,), 2: (22, 13), 3: (11, 14, 6)}[path.axes]
    points = {1: (47,), 2: (9, 5), 3: (5, 3, 4)}[path.axes]
    add_case(
        suite,
        path,
        "scattered",
        note="Random points; sizes that are not round.",
        shapes=Shapes(channels=19, image=sizes, points=points),
        pixels=random(path.name, -2, 2),
        grid=random(path.name + "grid", -1.2, 1.2),
    )


def tie_sizes(path: KernelPath) -> tuple[int, ...]:
    """Image sizes at which a tie's coordinate is exact in binary: powers of two, plus one with align_corners."""
    powers_of_two = {1: (8,), 2: (4, 8), 3: (2, 4, 8), 4: (1, 2, 4, 8)}[path.axes]
    return tuple(size + path.aligned for size in powers_of_two)


def landmark_grid(suite: Suite, path: KernelPath) -> dict:
    """Start from points inside the image, move some along one axis to a landmark and some to a corner, and shuffle."""
    sizes = tie_sizes(path)
    count = 2 * math.prod(LANDMARK_POINTS[path.axes])
    points = points_inside("landmarks", sizes, count)
    unmoved = iter(points)
    for axis, size in enumerate(sizes):
        for position in landmarks_along(size):
            next(unmoved)[axis] = position
    for corner in corner_points(sizes):
        next(unmoved)[:] = corner
    shuffled = [point for _, point in sorted(zip(fractions("shuffle", count), points, strict=True))]
    return shared_grid(suite, path, "landmarks", sizes=sizes, points=shuffled)


def landmarks_along(size: int) -> list[float]:
    ties = [tie for tie in (-0.5, 0.5, 1.5, 2.5) if tie < size - 1] + [size - 0.5]
    near_ties = [0.5002, 1.4998]
    distances = [0, 0.25, 0.7, 1.3, 1.8, size + 0.3, 3 * size + 0.7, 6 * size + 1.3]
    before_first_pixel = [-distance for distance in distances]
    after_last_pixel = [size - 1 + distance for distance in distances]
    return ties + near_ties + before_first_pixel + after_last_pixel


def corner_points(sizes: tuple[int, ...]) -> list[list[float]]:
    """Points that are outside the image, or on a tie, along all axes at once."""
    axes = len(sizes)
    second_size = sizes[min(1, axes - 1)]
    return [
        [-0.3] * axes,
        [size - 0.7 for size in sizes],
        [0.5] * axes,
        [-1.7, second_size + 0.2, -0.8, 9.3][:axes],
    ]
