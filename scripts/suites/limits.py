"""GridSample sizes on either side of the usual limits: a workgroup, a texture's side, a launch axis, an index.

Each case is long in one respect and as small as it can be in all others, because these are the costliest cases of a
default run. gscheck/ops/gridsample/space.py says which sizes are wanted on which paths.
"""

from gscheck.ops.sampling.dimensions import LIMITS, PAST_ALL_LIMITS, PAST_SMALL_LIMITS
from gscheck.ops.sampling.warp import Warp
from scripts.suites.builders import Suite, random
from scripts.suites.gridsample_builders import MODES, PADDINGS, KernelPath, Shapes, add_case, paths
from scripts.suites.recipe_data import warp_data

DEFAULT_PATH = KernelPath(2, "float32", "linear", "zeros", aligned=0)
VOLUME_PATH = DEFAULT_PATH._replace(axes=3)
PATHS_PAST_ALL_LIMITS = [
    DEFAULT_PATH,
    KernelPath(2, "float32", "nearest", "reflection", aligned=1),
    KernelPath(2, "float32", "cubic", "border", aligned=0),
    KernelPath(2, "float16", "linear", "border", aligned=1),
    VOLUME_PATH,
]
AXIS_NAMES = ("width", "height", "depth")


def add_limits(suite: Suite) -> None:
    for size_class in LIMITS:
        if size_class is not PAST_ALL_LIMITS:
            size = size_class.examples[0]
            add_long_cases(suite, DEFAULT_PATH, size)
            add_long_case(suite, VOLUME_PATH._replace(mode="nearest"), "depth", size)
    for path in paths_past_small_limits():
        add_long_cases(suite, path, PAST_SMALL_LIMITS.examples[-1])
    for path in PATHS_PAST_ALL_LIMITS:
        add_long_cases(suite, path, PAST_ALL_LIMITS.examples[0])
    add_large_products(suite)


def paths_past_small_limits() -> list[KernelPath]:
    found = [
        *paths(axes=[2], types=["float32"], alignments=[0]),
        *paths(axes=[2], types=["float16"], paddings=["zeros"], alignments=[0]),
        KernelPath(3, "float32", "nearest", "border", aligned=0),
        KernelPath(2, "float64", "linear", "zeros", aligned=0),
    ]
    # The alignment alternates, so that each mode and each padding has both.
    return [path._replace(aligned=(MODES.index(path.mode) + PADDINGS.index(path.padding) + 1) % 2) for path in found]


def add_long_cases(suite: Suite, path: KernelPath, size: int) -> None:
    for what in ("batch", "channels", *AXIS_NAMES[: path.axes]):
        add_long_case(suite, path, what, size)


def add_long_case(suite: Suite, path: KernelPath, what: str, size: int) -> None:
    purpose = f"{what}_of_{size}"
    # The points of a long batch or many channels are few, so they stay inside the image, where none gives a plain 0.
    reach = 1.02 if what in AXIS_NAMES else 0.9
    add_case(
        suite,
        path,
        purpose,
        note="A size on or past a usual limit.",
        shapes=long_shapes(path.axes, what, size),
        pixels=random(path.name + purpose, -2, 2),
        grid=random(purpose, -reach, reach),
    )


def long_shapes(axes: int, what: str, size: int) -> Shapes:
    """A spatial axis is long in both the input and the output."""
    image, points = [*[1] * (axes - 2), 2, 2], [1] * axes
    if what == "batch":
        return Shapes(tuple(image), tuple(points), batch=size)
    if what == "channels":
        return Shapes(tuple(image), tuple(points), channels=size)
    axis = -1 - AXIS_NAMES.index(what)
    image[axis] = points[axis] = size
    if what == "depth":
        image[-2] = 1
    return Shapes(tuple(image), tuple(points))


def add_large_products(suite: Suite) -> None:
    """Products that pass a limit although none of their factors does. Their grids are regular, as real ones are."""
    for purpose, note, shapes in [
        ("images_over_2p16", "The batch times C is over 65,536.", Shapes((2, 2), (1, 2), batch=257, channels=259)),
        ("all_points_over_2p16", "Over 65,536 points, in a batch.", Shapes((31, 33), (61, 67), batch=17)),
        ("frame_of_2p16", "Exactly 65,536 pixels and points.", Shapes((256, 256), (256, 256))),
        ("frame_over_2p20", "Over 2^20 pixels and 2^20 points.", Shapes((1027, 1031), (1025, 1029))),
    ]:
        turn = Warp(matrix=(0.9, -0.08, 0.01, 0.08, 0.9, -0.01, -0.85, 0.1, 0, -0.1, -0.85, 0.03)[: 6 * shapes.batch])
        pixels = random(purpose, -2, 2)
        add_case(suite, DEFAULT_PATH, purpose, note=note, shapes=shapes, pixels=pixels, grid=warp_data(turn))
