"""The suite `large`: GridSample at sizes that break dispatches, offsets and bindings."""

from scripts.suites.builders import Suite, random
from scripts.suites.gridsample_builders import OP, KernelPath, Shapes, add_case

#: Each row has a path, a purpose, a note and the shapes.
CASES = [
    (
        KernelPath(2, "float32", "linear", "zeros", aligned=0),
        "many_points",
        "Over 65,535 workgroups of 256 points, and a grid larger than a 128 MiB binding.",
        Shapes(image=(9, 16), points=(4099, 4101)),
    ),
    (
        KernelPath(2, "float32", "nearest", "border", aligned=1),
        "many_elements",
        "An output larger than a 128 MiB binding.",
        Shapes(batch=2, channels=67, image=(9, 17), points=(509, 499)),
    ),
    (
        KernelPath(3, "float16", "linear", "reflection", aligned=0),
        "many_elements",
        "Over 65,535 workgroups of 256 elements, with an odd count.",
        Shapes(channels=33, image=(5, 6, 7), points=(79, 81, 83)),
    ),
    (
        KernelPath(2, "float16", "cubic", "border", aligned=0),
        "pixels_over_2p16",
        "Offsets past 16 bits, in several channels.",
        Shapes(batch=2, channels=3, image=(300, 401), points=(31, 33)),
    ),
    (
        KernelPath(2, "float32", "linear", "zeros", aligned=1),
        "pixels_over_2p24",
        "Offsets that float32 cannot hold, within one channel.",
        Shapes(image=(4700, 4099), points=(31, 33)),
    ),
    (
        KernelPath(3, "float32", "nearest", "zeros", aligned=0),
        "pixels_over_2p24",
        "The same in a volume.",
        Shapes(image=(257, 261, 283), points=(9, 11, 13)),
    ),
    (
        KernelPath(2, "float32", "linear", "border", aligned=0),
        "image_over_one_binding",
        "An image larger than a 128 MiB binding, over batch items and channels.",
        Shapes(batch=3, channels=11, image=(1031, 1021), points=(5, 7)),
    ),
]


def build() -> Suite:
    suite = Suite(OP, "Sizes that break dispatches, offsets and bindings. They take seconds, and about 1 GiB.")
    for path, purpose, note, shapes in CASES:
        pixels = random(path.name, -2, 2)
        grid = random(purpose, -1.02, 1.02)
        add_case(suite, path, purpose, note=note, shapes=shapes, pixels=pixels, grid=grid)

    suite.revision = 2
    add_case(
        suite,
        KernelPath(2, "float32", "linear", "border", aligned=0),
        "output_4097x4097",
        note="A count of elements that float32 rounds down, so that a launch sized in float32 misses the last one.",
        shapes=Shapes(image=(9, 16), points=(4097, 4097)),
        pixels=random("output_4097x4097", 1, 2),  # No pixel is near 0, which an unwritten element may well hold.
        grid={"kind": "grid"},
    )
    return suite
