"""Write docs/findings.md, and the minimal cases behind it, from real runs.

Usage: python -m scripts.make_findings

Each minimal case is pinned by exact fractions, not by the reference, and is listed only if a runtime gets it wrong.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gscheck
from gscheck import bundled
from gscheck.backends.registry import parse_backends
from gscheck.files import write_file
from gscheck.fixture.writing import write_fixture
from gscheck.model.case import Case
from gscheck.model.json_values import show, to_json_values
from gscheck.model.result import Result, Status
from gscheck.ops import find_operator
from gscheck.report.formatting import describe_backend
from gscheck.runner.check import Checked, check_case
from gscheck.runner.lane import Lane
from scripts.suites.builders import tensor
from tests.support.exact import exact_grid_sample

DOCS = Path(__file__).parents[1] / "docs"
CASES = DOCS / "examples" / "bugs.json"
BACKENDS = ("ort", "ort:webgpu", "torch", "openvino", "onnx-reference", "webgpu")
#: The support table counts only outputs up to this size, as the onnx package's reference is slow.
MAX_OUTPUT_SIZE = 512


class Feature(NamedTuple):
    """A row of the support table. A field that is empty allows any value."""

    title: str
    rank: int
    dtype: str = ""
    modes: tuple[str, ...] = ()

    def covers(self, case: Case) -> bool:
        traits = find_operator(case.op).traits(case.node)
        if self.dtype and traits.dtypes != {self.dtype}:
            return False
        return traits.rank == self.rank and (not self.modes or traits.mode in self.modes)


FEATURES = [
    Feature("1 spatial axis", 3),
    Feature("2 axes, linear and nearest", 4, "float32", ("linear", "nearest")),
    Feature("2 axes, cubic", 4, "float32", ("cubic",)),
    Feature("3 axes, linear and nearest", 5, "float32", ("linear", "nearest")),
    Feature("3 axes, cubic", 5, "float32", ("cubic",)),
    Feature("4 axes", 6),
    *(Feature(dtype, 4, dtype) for dtype in ("float16", "bfloat16", "float64")),
]


class Bug(NamedTuple):
    """One point of one image."""

    name: str
    image_in_words: str
    pixels: Any  # A list of values, or a generator.
    size: tuple[int, int]
    point: list[float]
    attrs: dict[str, Any]
    dtype: str = "float32"


ROW = ("`[10, 20, 40, 80]`", [10, 20, 40, 80], (1, 4))
PAIR = ("`[10, 20]`", [10, 20], (1, 2))
BORDER = {"padding_mode": "border"}
REFLECTION = {"padding_mode": "reflection"}
ALIGNED = {"align_corners": 1}
BUGS = [
    Bug("far_weights", *ROW, [1e7, 0], BORDER),
    Bug("far_side", *PAIR, [1e20, 0], {}),
    Bug("far_reflection", "`[5, 5]`", [5, 5], (1, 2), [1e10, 0], REFLECTION),
    Bug("far_overflow", *ROW, [3e38, 0], {}),
    Bug("cubic_border", *PAIR, [-1.25, 0], {"mode": "cubic", **BORDER}),
    Bug("flat_reflection", "`[10]`", [10], (1, 1), [0, 3], REFLECTION | ALIGNED),
    Bug("empty_image", "0 by 2", [], (0, 2), [0, 0], REFLECTION),
    Bug("integer_weights", "int32 `[10, 20]`", [10, 20], (1, 2), [0, 0], {}, "int32"),
    Bug("float64_position", "float64 `[0, 2^31]`", [0, 2**31], (1, 2), [2**-30, 0], ALIGNED, "float64"),
    Bug(
        "float16_position",
        "float16, a row of 1,000 pixels that alternate between 0 and 64",
        pixels={"kind": "cycle", "values": [0, 64]},
        size=(1, 1000),
        point=[0.75, 0],
        attrs=ALIGNED,
        dtype="float16",
    ),
    Bug(
        "offset_16_bits",
        "float16, 257 by 256 pixels that rise evenly from 0 to 1",
        pixels={"kind": "linspace", "start": 0, "end": 1},
        size=(257, 256),
        point=[1, 1],
        attrs={"mode": "nearest", **ALIGNED},
        dtype="float16",
    ),
    Bug(
        "offset_float32",
        "4,097 by 4,097 pixels that count from -16,785,408 to 0",
        pixels={"kind": "linspace", "start": -16785408, "end": 0},
        size=(4097, 4097),
        point=[1 - 2**-11, 1],
        attrs={"mode": "nearest", **ALIGNED},
    ),
]


def write_cases() -> None:
    entries = []
    for bug in BUGS:
        grid_dtype = "float32" if bug.dtype == "int32" else bug.dtype
        inputs = {
            "x": tensor(bug.dtype, (1, 1, *bug.size), bug.pixels),
            "grid": tensor(grid_dtype, (1, 1, 1, 2), bug.point),
        }
        outputs = {"y": tensor(bug.dtype, (1, 1, 1, 1))}
        entries.append({"name": bug.name, "attrs": bug.attrs, "inputs": inputs, "outputs": outputs})
    document = {"op": "ai.onnx.GridSample", "cases": entries}

    # The pins need the generated inputs, so the file is first written and read without them.
    write_fixture(CASES, document)
    for case, entry in zip(gscheck.load(CASES), entries, strict=True):
        x, grid = case.node.build_inputs()
        exact = exact_grid_sample(x, grid, **entry["attrs"]).astype(np.float64).astype(x.dtype)
        entry["outputs"]["y"]["data"] = {"kind": "values", "values": to_json_values(exact)}
    write_fixture(CASES, document)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)]


def support_cell(results: Sequence[Result]) -> str:
    ran = [result for result in results if result.judged or result.broken]
    wrong = sum(result.broken for result in ran)
    if not ran:
        return "declined"
    cell = f"**{wrong} of {len(ran)} wrong**" if wrong else f"{len(ran)} right"
    declined = sum(result.status is Status.UNSUPPORTED for result in results)
    return f"{cell}, {declined} declined" if declined else cell


def support_rows(lane: Lane) -> list[list[str]]:
    cases = [case for suite in bundled.DEFAULT_SUITES for case in gscheck.load(suite=suite)]
    small = [case for case in cases if case.node.outputs[0].size <= MAX_OUTPUT_SIZE]
    rows = []
    for feature in FEATURES:
        by_case = [check_case(case, lane.workers) for case in small if feature.covers(case)]
        by_backend = zip(*by_case, strict=True)
        rows.append([feature.title, *(support_cell([each.result for each in column]) for column in by_backend)])
    return rows


def bug_cell(checked: Checked) -> str:
    result = checked.result
    if not result.broken:
        return "right" if result.status is Status.PASS else "declined"
    if result.worst is None:
        return f"**{result.status}**"
    return f"**{show(checked.observation.outputs[0].flat[result.worst.flat_index])}**"


def bug_rows(lane: Lane) -> list[list[str]]:
    rows = []
    for case, bug in zip(gscheck.load(CASES), BUGS, strict=True):
        checked = check_case(case, lane.workers)
        if any(each.result.broken for each in checked):
            settings = ["aligned" if name == "align_corners" else value for name, value in bug.attrs.items()]
            inputs = ", ".join([f"{bug.image_in_words}; at ({bug.point[0]:.10g}, {bug.point[1]:g})", *settings])
            right = str(to_json_values(case.node.outputs[0].array())[0])
            rows.append([f"`{bug.name}`", inputs, right, *map(bug_cell, checked)])
    return rows


def main() -> None:
    write_cases()
    with Lane(parse_backends(BACKENDS)) as lane:
        versions = [[f"`{record.label}`", describe_backend(record.info)] for record in lane.wait_for_backends()]
        support, bugs = support_rows(lane), bug_rows(lane)
    labels = [f"`{backend}`" for backend in BACKENDS]
    lines = [
        "# Findings",
        "",
        "What real runtimes support and get wrong in GridSample. `make findings` writes this page from real runs.",
        "",
        *table(["Backend", "Version and device"], versions),
        "",
        "## Support",
        "",
        f"The counts are of the default suites' cases whose output has up to {MAX_OUTPUT_SIZE} elements.",
        "The rows for 2 and 3 axes count float32 cases, those for 1 and 4 axes count every type, and those for a type",
        "count cases with 2 axes. An `error` counts as wrong.",
        "`ort:webgpu` ran on SwiftShader, and `webgpu` on lavapipe.",
        "",
        *table(["", *labels], support),
        "",
        "## Bugs",
        "",
        "Each case samples one point of one image, and its right value comes from exact fractions. A bold value",
        "is what the runtime returned instead. Attributes that are not named have their defaults.",
        'A list is one row of pixels, and "aligned" means `align_corners=1`.',
        "`gscheck run docs/examples/bugs.json -b BACKEND` replays the cases.",
        "",
        *table(["Case", "Image and grid point", "Right", *labels], bugs),
    ]
    write_file(DOCS / "findings.md", "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
