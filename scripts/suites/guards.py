"""GridSample cases for the guard of a fast path: its test of whether all the taps of a tile lie inside the image.

A guard that is off by one at one side goes wrong only on a tile that reaches one pixel past that side, and past no
other. So each grid here is smooth, and has whole tiles of points that stay inside but for the last few at one side.
"""

import itertools
from typing import NamedTuple

from gscheck.ops.sampling.warp import Warp
from scripts.suites.builders import Suite, random
from scripts.suites.gridsample_builders import KernelPath, Shapes, add_case, paths
from scripts.suites.recipe_data import warp_data
from scripts.suites.round_shapes import one_alignment


class Side(NamedTuple):
    name: str
    axis: int  # As a grid counts them: x is 0.
    outwards: int  # The sign of a step towards this side.


SIDES = [
    Side("left", 0, -1),
    Side("right", 0, 1),
    Side("top", 1, -1),
    Side("bottom", 1, 1),
    Side("front", 2, -1),
    Side("back", 2, 1),
]
#: All the taps of a point are inside if it is this many pixels from the first and from the last pixel.
MARGINS = {"nearest": -0.5, "linear": 0, "cubic": 1}
#: The outermost points pass that margin by this many pixels. It is less than a step, so their neighbours do not.
OVERSHOOT = 0.25
#: The pixels from one point to the next, and by how many a slanted grid shifts from one line of points to the next.
STEP, SLANT = 0.4, 0.3
#: Along the other axes the points start at this pixel, which is inside in every mode. No step from it lands on a tie.
START = 1.35

#: By the axis of the side. That axis is the shorter one, so a guard that takes the other's size lets the tile through.
ZOOMS = [Shapes((34, 32), (16, 64), channels=16), Shapes((12, 32), (16, 64), channels=16)]
#: By the number of axes. There is one batch item for each side.
CORNERS = {
    2: Shapes((26, 28), (16, 32), batch=4, channels=8),
    3: Shapes((7, 11, 12), (4, 4, 16), batch=6, channels=8),
}
#: A mask, an RGB and an RGBA image have no whole vector of channels, and may have fast paths of their own.
FEW_CHANNELS = (1, 3, 4)


def add_guards(suite: Suite) -> None:
    """A guard may be for the whole call too, so each mode and padding of float32 has a case for each side alone."""
    zoomed = one_alignment(paths(axes=[2], types=["float32"]))
    for path, side in itertools.product(zoomed, SIDES[:4]):
        shapes = ZOOMS[side.axis]
        note = f"A plain zoom that is inside but for one tap of its last points at the {side.name}."
        add(suite, path, f"zoom_to_the_{side.name}", note, shapes, towards(side, path, shapes, slant=0))

    for path in [
        *[path._replace(aligned=1 - path.aligned) for path in zoomed if path.padding != "reflection"],
        *one_alignment(paths(axes=[2], types=["float16"], paddings=["zeros", "border"])),
        *paths(axes=[3], types=["float32"], paddings=["zeros"], alignments=[0]),
        KernelPath(3, "float32", "linear", "border", aligned=1),
    ]:
        add_corners(suite, path, CORNERS[path.axes])
    for channels in FEW_CHANNELS:
        add_corners(suite, zoomed[0], CORNERS[2]._replace(channels=channels))


def add_corners(suite: Suite, path: KernelPath, shapes: Shapes) -> None:
    matrices = [entry for side in SIDES[: 2 * path.axes] for entry in towards(side, path, shapes, SLANT)]
    note = "Each batch item is slanted, and inside but for one tap at a corner. Each leaves at another side."
    add(suite, path, f"corner_at_each_side_c{shapes.channels}", note, shapes, matrices)


def add(suite: Suite, path: KernelPath, purpose: str, note: str, shapes: Shapes, matrices: list[float]) -> None:
    grid = warp_data(Warp(align_corners=True, matrix=tuple(matrices)))
    add_case(suite, path, purpose, note=note, shapes=shapes, pixels=random(path.name + purpose, -2, 2), grid=grid)


def towards(side: Side, path: KernelPath, shapes: Shapes, slant: float) -> list[float]:
    """The affine matrix that takes the aligned identity, which spans -1 to 1, just too far towards one side."""
    matrix = []
    halves = [(count - 1) / 2 for count in reversed(shapes.points)]
    for axis, size in enumerate(reversed(shapes.image)):
        radii = [0.0] * path.axes  # By how many pixels each coordinate of the identity moves this one.
        radii[axis] = STEP * halves[axis]
        centre = START + radii[axis]
        if axis == side.axis:
            # The slant differs in sign between the axes, so that the sides get all four corners between them.
            across, sign = (0, -1) if axis == 1 else (1, 1)
            radii[across] = sign * slant * halves[across]
            middle = (size - 1) / 2
            furthest = middle - MARGINS[path.mode] + OVERSHOOT
            centre = middle + side.outwards * (furthest - sum(map(abs, radii)))
        matrix += [round(2 * radius / (size - path.aligned), 6) for radius in radii]
        matrix.append(path.coordinate(centre, size))
    return matrix
