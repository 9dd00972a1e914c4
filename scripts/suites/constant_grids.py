"""GridSample cases whose grid is a constant of the model, as it is in a fixed warp such as a lens correction.

A converter that sees the grid may work out the taps beforehand, or put a copy or a Resize in the node's place. That
code has its own handling of each mode and padding, and a grid that is fed never reaches it.
"""

from gscheck.ops.sampling.warp import Warp
from scripts.suites.builders import Suite, random
from scripts.suites.gridsample_builders import KernelPath, Shapes, add_case, paths
from scripts.suites.recipe_data import warp_data
from scripts.suites.round_shapes import one_alignment
from scripts.suites.workloads import turn

LINEAR = KernelPath(2, "float32", "linear", "zeros", aligned=0)
SHAPES = {2: Shapes((9, 12), (10, 13), batch=2, channels=3), 3: Shapes((4, 5, 6), (5, 4, 7), batch=2, channels=2)}


def add_constant_grids(suite: Suite) -> None:
    for path in [
        *one_alignment(paths(axes=[2], types=["float32"])),
        LINEAR._replace(dtype="float16", aligned=1),
        LINEAR._replace(axes=3),
    ]:
        # The second batch item is zoomed out so far that it is reflected more than once.
        matrices = turn(path.axes, degrees=25) + tuple(round(3.1 * entry, 4) for entry in turn(path.axes, degrees=-70))
        add(suite, path, "warp", "A warp that leaves the image.", SHAPES[path.axes], Warp(matrix=matrices))
    note = "A Resize gives the same values, except that it does not fade at the edges."
    add(suite, LINEAR, "resize", note, Shapes((8, 10), (16, 20), channels=3), Warp())
    note = "The identity of the other align_corners, which is no copy."
    add(suite, LINEAR, "other_identity", note, Shapes((14, 16), (14, 16), channels=3), Warp(align_corners=True))


def add(suite: Suite, path: KernelPath, kind: str, note: str, shapes: Shapes, warp: Warp) -> None:
    pixels = random(path.name + kind, -2, 2)
    add_case(suite, path, f"constant_{kind}", note=note, shapes=shapes, pixels=pixels, grid=warp_data(warp))
    suite.cases[-1]["inputs"]["grid"]["initializer"] = True
