"""GridSample cases whose sizes are all round at once, as a real model's are.

A fast path often asks for several things together: a square image, powers of two, whole tiles, whole vectors of
channels. Pairs of classes do not meet such a path, but one case that has all of those properties meets them all.
"""

import random

from gscheck.ops.gridsample import dimensions
from gscheck.ops.gridsample.grids import GridKind, Reach
from gscheck.ops.gridsample.recipes import recipe_for
from gscheck.ops.sampling.dimensions import MAGNITUDE, PIXEL_KIND
from gscheck.ops.sampling.images import Magnitude, PixelKind
from scripts.suites.builders import seed_of
from scripts.suites.combinations import GRID_SAMPLE, Combination
from scripts.suites.covering import classes_of
from scripts.suites.gridsample_builders import KernelPath, Shapes, paths

FEATURES = Shapes((16, 16), (16, 16), batch=2, channels=16)
MANY_FEATURES = Shapes((32, 32), (32, 32), channels=64)
PICTURE = Shapes((64, 64), (64, 64), channels=3)
VOLUME = Shapes((8, 8, 8), (8, 8, 8), batch=2, channels=8)


def round_shapes() -> list[Combination]:
    float32, float16 = paths(axes=[2], types=["float32"]), paths(axes=[2], types=["float16"])
    volumes = paths(axes=[3], types=["float32"], modes=["linear", "nearest"])
    found = [scattered(path, FEATURES) for path in [*float32, *one_alignment(float16)]]
    found += [scattered(path, PICTURE) for path in one_alignment(float32)]
    found += [scattered(path, MANY_FEATURES) for path in one_alignment(float32) if path.padding == "zeros"]
    found += [scattered(path, VOLUME) for path in one_alignment(volumes)]
    for path in one_alignment(float32):
        pixels = PixelKind.WITH_NAN if path.padding == "zeros" else PixelKind.SIGNED
        found.append(scattered(path, FEATURES._replace(batch=1), Reach.FAR, pixels))
    return found


def one_alignment(all_paths: list[KernelPath]) -> list[KernelPath]:
    """Only `border` is aligned. The others keep the default, at which these sizes have exact ties."""
    return [path for path in all_paths if path.aligned == (path.padding == "border")]


def scattered(
    path: KernelPath, shapes: Shapes, reach: Reach = Reach.PERIODS, pixels: PixelKind = PixelKind.SIGNED
) -> Combination:
    row = {
        dimensions.GRID_KIND: GridKind.SCATTERED,
        dimensions.REACH: reach,
        MAGNITUDE: Magnitude.UNIT,
        PIXEL_KIND: pixels,
    }
    recipe = recipe_for(row, path.traits, shapes, random.Random(seed_of(f"{path.name} {shapes.x}")))
    return Combination(recipe, classes_of(GRID_SAMPLE, recipe.build()))
