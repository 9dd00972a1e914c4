"""The suite `edge`: GridSample inputs at the limits, and cases modelled on public bug reports."""

import itertools
import math

from scripts.suites.builders import Suite, distinct, fractions, random
from scripts.suites.gridsample_builders import (
    FLOATS,
    MODES,
    OP,
    KernelPath,
    Shapes,
    add_case,
    paths,
    points_inside,
    shared_grid,
)
from scripts.suites.limits import add_limits

SMALL_IMAGE = {1: (4,), 2: (3, 4), 3: (2, 3, 4)}
#: For each type, a value somewhat below its smallest normal number.
SUBNORMALS = {"float16": 4e-5, "float32": 8e-39, "float64": 1.5e-308}


def build() -> Suite:
    suite = Suite(OP, "Inputs at the limits, and cases modelled on public bug reports.")
    suite.add_reported("gridsample")
    for path in paths():
        if path.dtype != "float16":  # float16 cannot hold the far coordinates.
            add_far(suite, path)
        add_nonfinite_pixels(suite, path)
        add_subnormal(suite, path)
        add_size_one(suite, path)
        add_wide(suite, path)

    for path in paths(axes=[2], types=["float16"], modes=["nearest"], alignments=[1]):
        add_wide_scattered(suite, path)
    for path in paths(axes=[2, 3], types=["float32"]) + paths(axes=[2], types=["float16"], alignments=[0]):
        add_nonfinite_grid(suite, path)
    add_empty(suite, KernelPath(2, "float32", "linear", "reflection", aligned=0))
    add_empty(suite, KernelPath(3, "float32", "linear", "reflection", aligned=0))
    add_empty(suite, KernelPath(2, "float16", "nearest", "border", aligned=1))

    suite.revision = 2
    suite.add_reported("gridsample_2")
    add_limits(suite)
    return suite


def add_far(suite: Suite, path: KernelPath) -> None:
    distances = (1e7, 1e9, 2.0**31, 2.0**33, 2.0**55, 2.0**70, 3e38)
    values = []
    for far_axis, distance, sign in itertools.product(range(path.axes), distances, (1, -1)):
        point = [0.3, -0.1, 0.2][: path.axes]
        point[far_axis] = sign * distance
        values += point
    add_case(
        suite,
        path,
        "far",
        note="Finite coordinates past 2^24, 2^31, 2^53 and 2^63 pixels, on an image that is nowhere near 0.",
        shapes=Shapes(image=SMALL_IMAGE[path.axes], points=path.row_of(len(values) // path.axes)),
        pixels=random(path.name + "far", 5, 6),
        grid=suite.shared(f"far_rank{path.rank}", values),
    )


def add_nonfinite_pixels(suite: Suite, path: KernelPath) -> None:
    sizes = {1: (7,), 2: (6, 7), 3: (3, 6, 7)}[path.axes]
    # The result of weighting an infinite pixel depends on the order of operations, so only nearest gets one.
    corner_value = "Infinity" if path.mode == "nearest" else "NaN"
    pixels = [corner_value, *distinct(math.prod(sizes) - 2), corner_value]
    points = [
        [-3.3] * path.axes,
        [size + 2.3 for size in sizes],
        [0.3] * path.axes,
        [size // 2 - 0.2 for size in sizes],
    ]
    add_case(
        suite,
        path,
        "nonfinite_pixels",
        note="The corner pixels are not finite, and must show only where they have weight.",
        shapes=Shapes(image=sizes, points=path.row_of(len(points))),
        pixels=suite.shared(f"{corner_value}_corners_rank{path.rank}", pixels),
        grid=shared_grid(suite, path, "corners", sizes=sizes, points=points),
    )


def add_subnormal(suite: Suite, path: KernelPath) -> None:
    sizes = SMALL_IMAGE[path.axes]
    points = points_inside("subnormal", sizes, count=3)
    largest = SUBNORMALS[path.dtype]
    add_case(
        suite,
        path,
        "subnormal",
        note="Every pixel is subnormal.",
        shapes=Shapes(image=sizes, points=path.row_of(len(points))),
        pixels=random(path.name + "subnormal", largest / 2, largest),
        grid=shared_grid(suite, path, "inside", sizes=sizes, points=points),
        skipGpu={"category": "permanent", "reason": "A GPU may flush subnormals to zero."},
    )


def add_size_one(suite: Suite, path: KernelPath) -> None:
    sizes = [3, 2, 5][-path.axes :]
    # The axis varies from path to path, so that each one has size 1 in some case.
    sizes[(MODES.index(path.mode) + FLOATS.index(path.dtype)) % path.axes] = 1
    values = []
    for number, fraction in enumerate(fractions("one", 41)):
        value = round(5 * fraction - 2.5, 3)
        if number % 7 < 4:  # Four coordinates in every seven are moved inside the image.
            value = round(value * 0.39, 3)
        values.append(value)
    add_case(
        suite,
        path,
        "size_one",
        note="An axis of size 1.",
        shapes=Shapes(channels=2, image=tuple(sizes), points=path.row_of(9)),
        pixels=random(path.name + "one", 1, 2),
        grid=suite.shared("in_and_out", values),
    )


def add_wide(suite: Suite, path: KernelPath) -> None:
    sizes = {1: (66_601,), 2: (67, 1001), 3: (5, 14, 1003)}[path.axes]
    values = [round(2 * fraction - 1, 5) for fraction in fractions("wide", 9 * path.axes)]
    for near_the_end in (0.975, 0.987, 0.9993):
        values += [near_the_end] * path.axes
    add_case(
        suite,
        path,
        "wide",
        note="Wider than float16 can address, with more than 65,536 pixels.",
        shapes=Shapes(image=sizes, points=path.row_of(len(values) // path.axes)),
        pixels=random(path.name + "wide", -2, 2),
        grid=suite.shared(f"wide_rank{path.rank}", values),
    )


def add_wide_scattered(suite: Suite, path: KernelPath) -> None:
    add_case(
        suite,
        path,
        "wide_scattered",
        note="Enough points on a wide image that a position in float16 picks a wrong pixel for some.",
        shapes=Shapes(image=(3, 1999), points=(1, 61)),
        pixels=random(path.name, -2, 2),
        grid=random(path.name + "grid", 0, 1),
    )


def add_nonfinite_grid(suite: Suite, path: KernelPath) -> None:
    other_coordinates = [0.3] * (path.axes - 1)
    values: list[float | str] = []
    for nonfinite in ("NaN", "Infinity", "-Infinity"):
        values += [nonfinite, *other_coordinates]
        values += [*other_coordinates, nonfinite]
    values += [0.3, -0.4, 0.1][: path.axes]  # The last point is an ordinary one.
    add_case(
        suite,
        path,
        "nonfinite_grid",
        note="Any value will do at a NaN or infinite coordinate, but not a crash, nor a wrong last point.",
        shapes=Shapes(channels=2, image=SMALL_IMAGE[path.axes], points=path.row_of(len(values) // path.axes)),
        pixels=random(path.name, 1, 2),
        grid=values,
    )


def add_empty(suite: Suite, path: KernelPath) -> None:
    full = Shapes(batch=2, channels=2, image=SMALL_IMAGE[path.axes], points=(2, 1, 3)[-path.axes :])
    emptied = {
        "batch": full._replace(batch=0),
        "channels": full._replace(channels=0),
        "grid": full._replace(points=(*full.points[:-1], 0)),
        "image": full._replace(image=(0, *full.image[1:])),
    }
    data = random(path.name, -1, 1)
    for what, shapes in emptied.items():
        add_case(suite, path, f"empty_{what}", note=f"No {what}.", shapes=shapes, pixels=data, grid=data)
