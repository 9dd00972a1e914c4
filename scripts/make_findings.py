"""Write docs/findings.md, and the minimal cases behind it, from real runs.

Usage: python -m scripts.make_findings

Each minimal case is pinned by exact fractions, not by the reference, and is listed only if a runtime gets it wrong.
"""

import re
from pathlib import Path

import numpy as np

import gscheck
from gscheck import bundled
from gscheck.files import write_file
from gscheck.fixture.writing import write_fixture
from gscheck.model.result import Result, Run, Status
from gscheck.model.spelling import spell
from scripts.suites.parts import tensor
from tests.support.exact import exact_grid_sample

DOCS = Path(__file__).parents[1] / "docs"
CASES = DOCS / "examples" / "bugs.json"
BACKENDS = ("ort", "ort:webgpu", "torch", "openvino", "onnx-reference", "webgpu")
FEATURES = {
    "1 spatial axis": {"rank": "3-D"},
    "2 axes, linear and nearest": {"rank": "4-D", "mode": "linear nearest", "type": "float32"},
    "2 axes, cubic": {"rank": "4-D", "mode": "cubic", "type": "float32"},
    "3 axes, linear and nearest": {"rank": "5-D", "mode": "linear nearest", "type": "float32"},
    "3 axes, cubic": {"rank": "5-D", "mode": "cubic", "type": "float32"},
    "4 axes": {"rank": "6-D"},
    **{name: {"rank": "4-D", "type": name} for name in ("float16", "bfloat16", "float64")},
}

ROW, BORDER = [10, 20, 40, 80], {"padding_mode": "border"}
CORNER = {"mode": "nearest", "align_corners": 1}
#: The name, the image's type, size and pixels, the one point, the attributes, and the image in words.
BUGS = [
    ("far_weights", "float32", (1, 4), ROW, [1e7, 0], BORDER, "`[10, 20, 40, 80]`"),
    ("far_side", "float32", (1, 2), [10, 20], [1e20, 0], {}, "`[10, 20]`"),
    ("far_reflection", "float32", (1, 2), [5, 5], [1e10, 0], {"padding_mode": "reflection"}, "`[5, 5]`"),
    ("far_overflow", "float32", (1, 4), ROW, [3e38, 0], {}, "`[10, 20, 40, 80]`"),
    ("cubic_border", "float32", (1, 2), [10, 20], [-1.25, 0], {"mode": "cubic", **BORDER}, "`[10, 20]`"),
    ("flat_reflection", "float32", (1, 1), [10], [0, 3], {"padding_mode": "reflection", "align_corners": 1}, "`[10]`"),
    ("empty_image", "float32", (0, 2), [], [0, 0], {"padding_mode": "reflection"}, "0 by 2"),
    ("integer_weights", "int32", (1, 2), [10, 20], [0, 0], {}, "int32 `[10, 20]`"),
    ("float64_position", "float64", (1, 2), [0, 2**31], [2**-30, 0], {"align_corners": 1}, "float64 `[0, 2^31]`"),
    ("float16_position", "float16", (1, 1000), {"kind": "cycle", "values": [0, 64]}, [0.75, 0], {"align_corners": 1},
     "float16, 1,000 wide, 0 and 64 in turn"),
    ("offset_16_bits", "float16", (257, 256), {"kind": "linspace", "start": 0, "end": 1}, [1, 1], CORNER,
     "float16, a 257 by 256 ramp up to 1"),
    ("offset_float32", "float32", (4097, 4097), {"kind": "linspace", "start": -16785408, "end": 0}, [1 - 2**-11, 1],
     CORNER, "a 4,097 by 4,097 ramp up to 0"),
]  # fmt: skip


def write_cases() -> None:
    entries = []
    for name, dtype, sizes, pixels, point, attrs, _ in BUGS:
        grid = tensor(dtype if "float" in dtype else "float32", (1, 1, 1, 2), point)
        inputs = {"x": tensor(dtype, (1, 1, *sizes), pixels), "grid": grid}
        entries.append({"name": name, "attrs": attrs, "inputs": inputs, "outputs": {"y": tensor(dtype, (1, 1, 1, 1))}})
    document = {"op": "ai.onnx.GridSample", "cases": entries}
    write_fixture(CASES, document)
    for case, entry in zip(gscheck.load(CASES), entries, strict=True):
        x, grid = case.node.arrays()
        exact = exact_grid_sample(x, grid, **entry["attrs"]).astype(np.float64).astype(x.dtype)
        entry["outputs"]["y"]["data"] = {"kind": "values", "values": spell(exact)}
    write_fixture(CASES, document)


def table(headings, rows) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)]


def support(run: Run, backend: str, traits: dict[str, str]) -> str:
    results = [r for r in run.on(backend) if all(r.traits[key] in values.split() for key, values in traits.items())]
    ran = [result for result in results if result.judged or result.broken]
    wrong = sum(result.broken for result in ran)
    return "declined" if not ran else f"**{wrong} of {len(ran)} wrong**" if wrong else f"{len(ran)} right"


def answer(result: Result) -> str:
    if not result.broken:
        return "right" if result.status is Status.PASS else "declined"
    value = re.search(r"got (\S+),", result.message)
    return f"**{value[1] if value and result.status is Status.FAIL else result.status}**"


def main() -> None:
    write_cases()
    minimal = gscheck.load(CASES)
    bugs = gscheck.run(minimal, *BACKENDS)
    cases = [case for suite in bundled.DEFAULT_SUITES for case in gscheck.load(suite=suite)]
    suites = gscheck.run([case for case in cases if case.node.outputs[0].size <= 512], *BACKENDS)
    rows = []
    for case, (name, *_, point, attrs, image) in zip(minimal, BUGS, strict=True):
        results = [result for result in bugs.results if result.case == name]
        if any(result.broken for result in results):
            words = ["aligned" if key == "align_corners" else value for key, value in attrs.items()]
            inputs = f"{image} at ({point[0]:.10g}, {point[1]:g})" + "".join(f", {word}" for word in words)
            rows.append([f"`{name}`", inputs, str(spell(case.node.outputs[0].array())[0]), *map(answer, results)])
    labels = [f"`{backend}`" for backend in BACKENDS]
    lines = [
        "# Findings",
        "",
        "What real runtimes support and get wrong in GridSample. `make findings` writes this page from real runs.",
        "",
        *table(["Backend", "Version and device"], [[f"`{r.label}`", r.description] for r in suites.backends]),
        "",
        "## Support",
        "",
        "The default suites' cases of up to 512 elements. Rows for 2 and 3 axes are float32; those for a type, 4-D.",
        "",
        *table(["", *labels], [[name, *(support(suites, b, t) for b in BACKENDS)] for name, t in FEATURES.items()]),
        "",
        "## Bugs",
        "",
        "Each is one point of one image, and its right value comes from exact fractions. Attributes that are not named",
        "have their defaults. `gscheck run docs/examples/bugs.json -b BACKEND` replays them.",
        "",
        *table(["Case", "Image and grid point", "Right", *labels], rows),
    ]
    write_file(DOCS / "findings.md", "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
