"""The grids of real GridSample workloads, and grids that are easily mistaken for them.

An optimised kernel may test whether its grid is the identity, regular or smooth, and then take a fast path. The
workloads run that path. The near misses catch a test that is too quick, and takes the path when it should not.
"""

import itertools
import math
from typing import NamedTuple

from gscheck.ops.sampling.axis_map import span
from gscheck.ops.sampling.images import Replacement, short
from gscheck.ops.sampling.warp import Start, Warp
from scripts.suites.builders import Suite, random, seed_of
from scripts.suites.gridsample_builders import KernelPath, Shapes, add_case, paths
from scripts.suites.recipe_data import replaced, warp_data

#: The paths take these frames in turn.
FRAMES = {2: [(64, 64), (64, 80), (72, 64)], 3: [(8, 8, 8), (6, 8, 16), (9, 10, 12)]}
CHANNEL_COUNTS = (1, 3, 2, 1, 4)


class Workload(NamedTuple):
    purpose: str
    note: str
    shapes: Shapes
    grid: dict


def add_workloads(suite: Suite) -> None:
    """A float32 image gets every workload on every path. The other paths share them out, to keep a run short."""
    for axes, dtype, share in [
        (2, "float32", 1),
        (2, "float16", 2),
        (3, "float32", 2),
        (2, "float64", 6),
        (3, "float16", 6),
        (3, "float64", 6),
    ]:
        for number, path in enumerate(paths(axes=[axes], types=[dtype])):
            add_on_path(suite, path, share_of(workloads(path, frame_of(path, number), number), share, number))
    for number, (path, share) in enumerate(near_miss_paths()):
        add_on_path(suite, path, share_of(near_misses(path, frame_of(path, number)), share, number))
    for path in [*paths(axes=[2], types=["float32"]), *paths(axes=[3], types=["float32"], modes=["linear"])]:
        add_on_path(suite, path, [on_whole_pixels(path)])


def on_whole_pixels(path: KernelPath) -> Workload:
    """Each axis spans a power of two, so every position is exactly whole, and a kernel may copy pixels."""
    spans = (4, 8, 16)[-path.axes :]
    frame = tuple(pixels + path.aligned for pixels in spans)
    offsets = [2 * count / pixels for count, pixels in zip((3, -2, 1), reversed(spans), strict=False)]
    grid = warp_data(Warp(align_corners=bool(path.aligned), matrix=shift(offsets)))
    return Workload(
        "on_whole_pixels", "Every point is exactly on a pixel, or on one outside.", Shapes(frame, frame), grid
    )


def near_miss_paths() -> list[tuple[KernelPath, int]]:
    """Each path comes with the number of paths that share the near misses between them."""
    return [
        *[(path, 2) for path in paths(axes=[2], types=["float32"], modes=["linear"])],
        *[(path, 6) for path in paths(axes=[2], types=["float32"], modes=["nearest", "cubic"])],
        *[(path, 6) for path in paths(axes=[2], types=["float16"], modes=["linear"])],
        *[(path, 6) for path in paths(axes=[3], types=["float32"], modes=["linear"])],
    ]


def share_of(found: list[Workload], share: int, number: int) -> list[Workload]:
    """Every `share`-th workload. Paths alternate in alignment, so the start skips now and then to give each both."""
    skips = number // max(share, 2)
    return found[(number + skips) % share :: share]


def frame_of(path: KernelPath, number: int) -> tuple[int, ...]:
    frames = FRAMES[path.axes]
    return frames[(number + number // 6) % len(frames)]


def add_on_path(suite: Suite, path: KernelPath, found: list[Workload]) -> None:
    for purpose, note, shapes, grid in found:
        pixels = random(path.name + purpose, -2, 2)
        add_case(suite, path, purpose, note=note, shapes=shapes, pixels=pixels, grid=grid)


def workloads(path: KernelPath, frame: tuple[int, ...], number: int) -> list[Workload]:
    aligned, seed = bool(path.aligned), seed_of(path.name) % 10_000
    channels = CHANNEL_COUNTS[number % len(CHANNEL_COUNTS)]
    same = Shapes(frame, frame, channels=channels)
    # The sizes are halved and doubled by most resizes, but not by all.
    numerator, denominator = [(1, 2), (5, 8), (2, 1), (1, 2), (1, 4)][number % 5]
    resized = Shapes(tuple(size * numerator // denominator for size in frame), frame)
    queries = Shapes(frame, (*[2] * (path.axes - 2), 75, 4), batch=2, channels=8)
    identity = Warp(align_corners=aligned)
    flow = Warp(seed, align_corners=aligned, flow=short(3 / max(frame)))
    rotation = Warp(align_corners=aligned, matrix=turn(path.axes, degrees=30 + 37 * number))
    framed = Warp(seed, align_corners=aligned, flow=0.3, fixed_frame=True)
    attention = Warp(seed, Start.RANDOM_ROWS, noise=0.1)
    return [
        Workload("identity", "The identity.", same, warp_data(identity)),
        Workload("small_flow", "The identity plus a flow of about a pixel.", same, warp_data(flow)),
        Workload("rotation", "A rotation about the centre.", same, warp_data(rotation)),
        Workload("fixed_frame", "A smooth warp that leaves the outermost points alone.", same, warp_data(framed)),
        Workload("resize", "A plain resize.", resized, warp_data(identity)),
        Workload("attention", "Deformable attention: four points around each query.", queries, warp_data(attention)),
    ]


def near_misses(path: KernelPath, frame: tuple[int, ...]) -> list[Workload]:
    axes, aligned, seed = path.axes, bool(path.aligned), seed_of(path.name) % 10_000
    same = Shapes(frame, frame)
    pixel = [2 / span(size, aligned) for size in reversed(frame)]

    def grid(**options: object) -> dict:
        return warp_data(Warp(**{"align_corners": aligned, **options}))

    # This coordinate is in no row or column that a test by sampling is likely to look at.
    odd_coordinate = axes * (math.prod(frame) * 5 // 8 + frame[-1] + 3)
    one_moved = replaced(grid(), Replacement((-0.83,), every=None, first=odd_coordinate))
    whole_pixels = shift([count * step for count, step in zip((3, -2, 1), pixel, strict=False)])
    subpixel = shift([count * step for count, step in zip((-0.3, 0.6, 0.2), pixel, strict=False)])
    second_turned = shift([0] * axes) + turn(axes, degrees=20)
    rows = [
        ("tiny_flow", "The identity, off by up to 0.003 pixels.", grid(seed=seed, flow=short(0.003 * pixel[0]))),
        ("faint_noise", "The identity, off by up to 0.04 pixels.", grid(seed=seed, noise=short(0.04 * pixel[0]))),
        ("one_point_moved", "The identity, except for one point.", one_moved),
        ("other_identity", "The identity of the other align_corners.", grid(align_corners=not aligned)),
        ("whole_pixel_shift", "A shift by whole pixels, out of the image.", grid(matrix=whole_pixels)),
        ("subpixel_shift", "A shift by less than a pixel.", grid(matrix=subpixel)),
        ("slight_rotation", "Nearly the same x in every row.", grid(matrix=turn(axes, degrees=0.05))),
        ("quarter_turn", "A rotation that swaps two axes.", grid(matrix=turn(axes, degrees=90))),
        ("uneven_steps", "The same x in every row, at uneven steps.", grid(snap=(7, 11, 5)[:axes])),
        ("nearly_affine", "A rotation plus a faint flow.", grid(seed=seed, flow=0.002, matrix=turn(axes, degrees=10))),
        ("one_point_repeated", "Every point is the same.", grid(matrix=constant([0.37, -0.61, 0.2][:axes]))),
    ]
    found = [Workload(purpose, note, same, data) for purpose, note, data in rows]
    note = "Only the first batch item has the identity."
    return [*found, Workload("second_item_turned", note, same._replace(batch=2), grid(matrix=second_turned))]


def affine(linear: list[list[float]], offsets: list[float]) -> tuple[float, ...]:
    return tuple(itertools.chain.from_iterable([*row, offset] for row, offset in zip(linear, offsets, strict=True)))


def unit_matrix(axes: int) -> list[list[float]]:
    return [[float(row == column) for column in range(axes)] for row in range(axes)]


def shift(offsets: list[float]) -> tuple[float, ...]:
    return affine(unit_matrix(len(offsets)), [round(offset, 9) for offset in offsets])


def constant(point: list[float]) -> tuple[float, ...]:
    return affine([[0.0] * len(point)] * len(point), point)


def turn(axes: int, degrees: float) -> tuple[float, ...]:
    """A rotation of x and the outermost axis. It is rounded, as the last bits of a sine differ between machines."""
    cos, sin = round(math.cos(math.radians(degrees)), 4), round(math.sin(math.radians(degrees)), 4)
    linear = unit_matrix(axes)
    linear[0][0], linear[0][-1] = cos, -sin
    linear[-1][0], linear[-1][-1] = sin, cos
    return affine(linear, [0.0] * axes)
