"""Seeded random GridSample cases of realistic shape, for the slips that no designed case foresaw.

Each case is drawn from its own name, so adding one changes no other.
"""

import itertools
import math
from random import Random

from gscheck.ops.sampling.images import short
from gscheck.ops.sampling.warp import Warp
from gscheck.ops.space import pick
from scripts.suites.builders import Suite, random, seed_of
from scripts.suites.gridsample_builders import KernelPath, Shapes, add_case, paths, size_name
from scripts.suites.recipe_data import warp_data
from scripts.suites.round_shapes import one_alignment
from scripts.suites.workloads import turn

#: The channels, and the sizes of a spatial axis.
FAMILIES = {
    "features": ((8, 12, 16, 20, 24, 32, 35, 48), range(12, 49)),
    "picture": ((1, 3, 3, 4), range(48, 129)),
    "volume": ((1, 2, 4, 8, 9), range(6, 25)),
}
#: Shapes are drawn until the image and the output each have this many elements, which a slow kernel can still take.
ELEMENTS = range(6_000, 28_000)


def add_realistic(suite: Suite) -> None:
    images = paths(axes=[2], types=["float32"])
    halves = one_alignment(paths(axes=[2], types=["float16"], paddings=["zeros"]))
    volumes = one_alignment(paths(axes=[3], types=["float32"], modes=["linear", "nearest"], paddings=["zeros"]))
    for path, family in [
        *itertools.product([*images, *halves], ["features"]),
        *itertools.product(one_alignment(images), ["picture"]),
        *itertools.product(volumes, ["volume"]),
    ]:
        chance = Random(seed_of(path.name + family))
        shapes = draw_shapes(family, path, chance)
        add_case(
            suite,
            path,
            f"random_{family}_{size_name(shapes)}",
            note="",  # The name says it all.
            shapes=shapes,
            pixels=random(path.name + family, *pick(chance, ((-2, 2), (-2, 2), (0, 1), (0, 255)))),
            grid=warp_data(draw_warp(path, shapes.batch, chance)),
        )


def draw_shapes(family: str, path: KernelPath, chance: Random) -> Shapes:
    channel_counts, sizes = FAMILIES[family]
    while True:
        # Half of the sizes are whole tiles, as a model's often are.
        choices = pick(chance, (sizes, [size for size in sizes if size % 8 == 0]))
        image, points = (tuple(pick(chance, choices) for _ in range(path.axes)) for _ in range(2))
        shapes = Shapes(image, pick(chance, (image, points)), pick(chance, (1, 1, 2)), pick(chance, channel_counts))
        if math.prod(shapes.x) in ELEMENTS and math.prod(shapes.y) in ELEMENTS:
            return shapes


def draw_warp(path: KernelPath, batch: int, chance: Random) -> Warp:
    """A smooth flow, and then a zoom, a turn and a shift. Some tiles are then inside, some outside and some between."""

    def up_to(limit: float) -> float:
        return limit * (2 * chance.random() - 1)

    matrices = []
    for _ in range(batch):
        zoom = 0.95 + up_to(0.25)
        matrix = [zoom * entry for entry in turn(path.axes, degrees=up_to(pick(chance, (3, 15, 180))))]
        matrix[path.axes :: path.axes + 1] = [up_to(0.25) for _ in range(path.axes)]
        matrices += map(short, matrix)
    flow = pick(chance, (0.02, 0.1, 0.2))
    return Warp(pick(chance, range(10_000)), align_corners=bool(path.aligned), flow=flow, matrix=tuple(matrices))
