"""The minimal case of each known bug, and the fixture that holds them. Exact fractions give the expected outputs."""

from typing import Any, NamedTuple

import numpy as np

import gscheck
from gscheck.core.json_values import to_json_values
from gscheck.files import write_file
from gscheck.fixture.writing import fixture_bytes
from scripts.findings.runtimes import EXAMPLES
from scripts.suites.builders import tensor
from tests.support.exact import exact_grid_sample

FIXTURE = EXAMPLES / "bugs.json"
ALTERNATIONS = 32


class Bug(NamedTuple):
    """One point of one image."""

    name: str
    image_in_words: str
    pixels: Any  # A list of values, or a generator.
    size: tuple[int, ...]
    point: list[float]
    attrs: dict[str, Any]
    dtype: str = "float32"
    grid_dtype: str = "float32"
    channels: int = 1
    #: A race shows only while threads work on different points. The grid then alternates between two of them.
    second_point: list[float] | None = None

    @property
    def grid_points(self) -> list[list[float]]:
        if self.second_point is None:
            return [self.point]
        return [self.point, self.second_point] * ALTERNATIONS


ROW = ("`[10, 20, 40, 80]`", [10, 20, 40, 80], (1, 4))
PAIR = ("`[10, 20]`", [10, 20], (1, 2))
SQUARE = ("`[[10, 20], [30, 40]]`", [10, 20, 30, 40], (2, 2))
BORDER = {"padding_mode": "border"}
REFLECTION = {"padding_mode": "reflection"}
NEAREST = {"mode": "nearest"}
CUBIC = {"mode": "cubic"}
ALIGNED = {"align_corners": 1}
BUGS = [
    Bug("far_weights", *ROW, [1e7, 0], BORDER),
    Bug("far_side", *PAIR, [1e20, 0], {}),
    Bug("far_reflection", "`[5, 5]`", [5, 5], (1, 2), [1e10, 0], REFLECTION),
    Bug("far_overflow", *ROW, [3e38, 0], {}),
    Bug("cubic_border", *PAIR, [-1.25, 0], CUBIC | BORDER),
    Bug("flat_reflection", "`[10]`", [10], (1, 1), [0, 3], REFLECTION | ALIGNED),
    Bug("empty_image", "0 by 2", [], (0, 2), [0, 0], REFLECTION),
    Bug("integer_weights", "int32 `[10, 20]`", [10, 20], (1, 2), [0, 0], {}, "int32"),
    Bug("float64_position", "float64 `[0, 2^31]`", [0, 2**31], (1, 2), [2**-30, 0], ALIGNED, "float64", "float64"),
    Bug(
        "float16_position",
        "float16, a row of 1,000 pixels that alternate between 0 and 64",
        pixels={"kind": "cycle", "values": [0, 64]},
        size=(1, 1000),
        point=[0.75, 0],
        attrs=ALIGNED,
        dtype="float16",
        grid_dtype="float16",
    ),
    Bug(
        "offset_16_bits",
        "float16, 257 by 256 pixels that rise evenly from 0 to 1",
        pixels={"kind": "linspace", "start": 0, "end": 1},
        size=(257, 256),
        point=[1, 1],
        attrs=NEAREST | ALIGNED,
        dtype="float16",
        grid_dtype="float16",
    ),
    Bug(
        "offset_float32",
        "4,097 by 4,097 pixels that count from -16,785,408 to 0",
        pixels={"kind": "linspace", "start": -16785408, "end": 0},
        size=(4097, 4097),
        point=[1 - 2**-11, 1],
        attrs=NEAREST | ALIGNED,
    ),
    Bug("far_border", *ROW, [1e10, 0], BORDER),
    Bug("far_cubic", *ROW, [-2.147e9, 0], CUBIC),
    Bug("far_read", *SQUARE, [-1e9, 0], {}),
    Bug("read_outside", *SQUARE, [-2, 0.5], {}),
    Bug("nearest_outside", *SQUARE, [-2, 0.5], NEAREST),
    Bug("nearest_tie", *ROW, [-0.5, 0], NEAREST),
    Bug("cubic_inside", *ROW, [0, 0], CUBIC),
    Bug("cubic_volume", "`[[[10, 20]]]`", [10, 20], (1, 1, 2), [0, 0, 0], CUBIC),
    Bug("first_reflection", *ROW, [1.75, 0], REFLECTION),
    Bug("second_reflection", *ROW, [4.25, 0], REFLECTION),
    Bug("subnormal", "`[1e-39, 1e-39]`", [1e-39, 1e-39], (1, 2), [0, 0], {}),
    Bug("float64_grid", "`[10, 20]`, with a float64 grid", [10, 20], (1, 2), [0, 0], {}, grid_dtype="float64"),
    Bug("float16_output", "float16 `[10, 20]`", [10, 20], (1, 2), [0, 0], {}, "float16", "float16"),
    Bug(
        "cubic_race",
        "`[10, 20, 40, 80]` in each of 12 channels",
        pixels={"kind": "cycle", "values": [10, 20, 40, 80]},
        size=(1, 4),
        point=[0, 0],
        attrs=CUBIC | BORDER,
        channels=12,
        second_point=[0.125, 0],
    ),
]


def write_bug_fixture() -> None:
    entries = [_entry(bug) for bug in BUGS]
    document = {"op": "ai.onnx.GridSample", "cases": entries}

    # The pins need the generated inputs, so the file is first written and read without them.
    write_file(FIXTURE, fixture_bytes(document))
    for case, entry in zip(gscheck.load(FIXTURE), entries, strict=True):
        x, grid = case.node.build_inputs()
        exact = exact_grid_sample(x, grid, **entry["attrs"]).astype(np.float64).astype(x.dtype)
        entry["outputs"]["y"]["data"] = {"kind": "values", "values": to_json_values(exact)}
    write_file(FIXTURE, fixture_bytes(document))


def _entry(bug: Bug) -> dict[str, Any]:
    axes = len(bug.size)
    points_shape = (*[1] * (axes - 1), len(bug.grid_points))
    coordinates = [coordinate for point in bug.grid_points for coordinate in point]
    inputs = {
        "x": tensor(bug.dtype, (1, bug.channels, *bug.size), bug.pixels),
        "grid": tensor(bug.grid_dtype, (1, *points_shape, axes), coordinates),
    }
    outputs = {"y": tensor(bug.dtype, (1, bug.channels, *points_shape))}
    return {"name": bug.name, "attrs": bug.attrs, "inputs": inputs, "outputs": outputs}
