"""Consecutive GridSample cases with the same shapes, which catch a kernel that keeps something from the call before.

Each case differs from the one before it in one respect, so a cache whose key leaves that respect out gives a stale
result. The runner keeps up to six such cases together in one worker.
"""

import math

from gscheck.ops.sampling.images import Replacement
from scripts.suites.builders import Suite, random
from scripts.suites.gridsample_builders import PADDINGS, KernelPath, Shapes, add_case
from scripts.suites.recipe_data import replaced

#: Neighbouring sequences have different shapes, or the runner would take them for one.
SEQUENCES = [
    (KernelPath(2, "float32", "linear", "zeros", aligned=0), Shapes((32, 32), (32, 32), batch=2, channels=4)),
    (KernelPath(2, "float32", "linear", "border", aligned=1), Shapes((9, 14), (7, 12), channels=3)),
    (KernelPath(2, "float32", "linear", "reflection", aligned=0), Shapes((12, 16), (16, 16), channels=8)),
    (KernelPath(2, "float32", "nearest", "zeros", aligned=1), Shapes((9, 17), (8, 16), batch=2, channels=2)),
    (KernelPath(2, "float32", "cubic", "zeros", aligned=0), Shapes((11, 8), (6, 9), channels=4)),
    (KernelPath(2, "float16", "linear", "zeros", aligned=1), Shapes((16, 16), (16, 16), channels=8)),
    (KernelPath(3, "float32", "linear", "zeros", aligned=0), Shapes((4, 6, 8), (4, 5, 8), channels=2)),
]


def add_sequences(suite: Suite) -> None:
    for path, shapes in SEQUENCES:
        add_sequence(suite, path, shapes)


def add_sequence(suite: Suite, path: KernelPath, shapes: Shapes) -> None:
    old_pixels, pixels = random(path.name + "old", -2, 2), random(path.name + "new", -2, 2)
    # The second grid has points outside the image where the first has none, so an output that is not cleared shows.
    old_grid, grid = random(path.name + "old grid", -0.9, 0.9), random(path.name + "new grid", -1.4, 1.4)
    # A key that is made from a few elements of a tensor misses a change to few of the others.
    edited_pixels = replaced(pixels, Replacement((5,), every=37, first=math.prod(shapes.x) // 2 + 3))
    edited_grid = replaced(grid, Replacement((0.31, -0.57), every=37, first=math.prod(shapes.grid) // 2 + 3))
    next_padding = PADDINGS[(PADDINGS.index(path.padding) + 1) % len(PADDINGS)]
    other_path = path._replace(padding=next_padding, aligned=1 - path.aligned)
    for step_path, purpose, note, step_pixels, step_grid in [
        (path, "first", "The first of six calls with the same shapes.", old_pixels, old_grid),
        (path, "new_pixels", "The same grid as in the case before, with a new image.", pixels, old_grid),
        (path, "new_grid", "The same image as in the case before, with a new grid.", pixels, grid),
        (path, "edited_pixels", "Only a few pixels differ from the case before.", edited_pixels, grid),
        (path, "edited_grid", "Only a few coordinates differ from the case before.", edited_pixels, edited_grid),
        (other_path, "new_attributes", "Only the attributes differ from the case before.", edited_pixels, edited_grid),
    ]:
        add_case(suite, step_path, f"sequence_{purpose}", note=note, shapes=shapes, pixels=step_pixels, grid=step_grid)
