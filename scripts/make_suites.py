"""Write the bundled suites from their designs in scripts/suites, with tolerances and pins.

Usage: python -m scripts.make_suites [--check] [SUITE...]
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gscheck.files import write_file
from gscheck.fixture.reader import parse_fixture
from gscheck.fixture.source import Source
from gscheck.judge.fair_tolerance import fair_tolerance
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.spelling import spell
from gscheck.ops import find_operator
from scripts.suites import gridsample, neighbours
from scripts.suites.parts import Suite

FOLDER = Path(__file__).parents[1] / "fixtures" / "suites"
DESIGNS = {
    "core": gridsample.core,
    "edge": gridsample.edge,
    "large": gridsample.large,
    "affinegrid": neighbours.affinegrid,
    "pad": neighbours.pad,
    "slice": neighbours.slices,
    "concat": neighbours.concat,
    "invalid": neighbours.invalid,
}
#: Outputs up to this size are pinned, so that a harness without Python can use them.
PINNED_ELEMENTS = 512
#: Above this size no tolerance is stated. The default or the rounding bound then applies, element by element.
CALIBRATED_ELEMENTS = 1 << 20


def finish(document: dict) -> list[dict]:
    """The document's cases, each with its tolerance and, if it is small and nothing in it is open, its pin."""
    fixture = parse_fixture(Source(json.dumps(document).encode(), "design"), FOLDER / "design.json")
    assert not fixture.problems, "\n".join(map(str, fixture.problems))
    for case, entry in zip(fixture.cases, document["cases"], strict=True):
        (output,) = entry["outputs"].values()
        if case.expect_error or case.node.outputs[0].size > CALIBRATED_ELEMENTS:
            continue
        call = find_operator(case.op).call(case.node)
        operator = find_operator(case.op)
        (expectation,) = operator.expectations(call, operator.reference(call), DEFAULT_POLICY)
        pin = output.pop("data", None)
        if pin is None and expectation.values.size <= PINNED_ELEMENTS and not expectation.questions:
            pin = {"kind": "values", "values": spell(expectation.values)}
        if not (pin and expectation.questions):  # else a report's own pin settles a question, at its own tolerance
            output.pop("tolerance", None)
            output |= fair_tolerance(expectation)
        output |= {"data": pin} if pin else {}
    return document["cases"]


def render(suite: Suite) -> str:
    """One line for each array and each case."""
    document = suite.head | {"fixtureArrays": suite.arrays}
    parts = [document | {"cases": suite.cases[start : start + 64]} for start in range(0, len(suite.cases), 64)]
    with ProcessPoolExecutor() as pool:
        cases = [case for part in pool.map(finish, parts) for case in part]

    def compact(value) -> str:
        return json.dumps(value, separators=(",", ":"))

    lines = [f"{compact(key)}:{compact(value)}," for key, value in suite.head.items()]
    arrays = ",\n".join(f"{compact(name)}:{compact(values)}" for name, values in suite.arrays.items())
    lines += ['"fixtureArrays":{', arrays, "},"] if arrays else []
    return "\n".join(["{", *lines, '"cases":[', ",\n".join(map(compact, cases)), "]}", ""])


def main(arguments: list[str]) -> int:
    stale = []
    for name in [word for word in arguments if word != "--check"] or DESIGNS:
        path, text = FOLDER / f"{name}.json", render(DESIGNS[name]())
        if "--check" not in arguments:
            write_file(path, text)
        elif not path.exists() or path.read_text() != text:
            stale.append(name)
            print(f"{path} is not what its design gives; run: make suites")
    return int(bool(stale))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
