"""The suite `affinegrid`."""

import itertools

from scripts.suites.builders import SHORT_TYPES, Suite, alignment_name, indices, random, tensor

BATCH = 2
CHANNELS = 3
#: Each row has a name, a note and the spatial sizes.
SHAPES = [
    ("image", "Unequal sizes and a full matrix.", (3, 5)),
    ("volume", "Unequal sizes and a full matrix.", (2, 3, 5)),
    ("wide", "A width with a tail for every tile, at which a summed step drifts.", (2, 1031)),
    ("size_one", "Axes of size 1.", (1, 4, 1)),
    ("empty", "An axis of size 0.", (0, 3)),
]


def build() -> Suite:
    suite = Suite("ai.onnx.AffineGrid", "Both ranks and alignments in every float type.")
    suite.add_reported("affinegrid")
    for (purpose, note, sizes), dtype, aligned in itertools.product(SHAPES, SHORT_TYPES, (0, 1)):
        name = f"{purpose}_{SHORT_TYPES[dtype]}_{alignment_name(aligned)}"
        axes = len(sizes)
        inputs = {
            "theta": tensor(dtype, (BATCH, axes, axes + 1), random(name, -2, 2)),
            "size": indices([BATCH, CHANNELS, *sizes]),
        }
        output = tensor(dtype, (BATCH, *sizes, axes))
        suite.add(name, note, attrs={"align_corners": aligned}, inputs=inputs, output=output)

    suite.revision = 2
    suite.add_reported("affinegrid_2")
    return suite
