"""Write the bundled suites from their designs in scripts/suites, with tolerances and pins.

Usage: python -m scripts.make_suites [--check] [SUITE...]
"""

import argparse
import itertools
import json
import re
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gscheck.core.case import Case
from gscheck.core.json_values import to_json_values
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.files import write_file
from gscheck.judge.tolerances import fair_tolerance
from gscheck.ops import find_operator
from scripts.suites import (
    affinegrid,
    concat,
    default_suites,
    gradients,
    invalid,
    large,
    pad,
    pools,
    resize,
    timed_workloads,
)
from scripts.suites import slice as slice_suite
from scripts.suites.builders import Suite, read_cases

FOLDER = Path(__file__).parents[1] / "fixtures" / "suites"
BUILDERS = {
    "core": default_suites.build_core,
    "edge": default_suites.build_edge,
    "large": large.build,
    "workloads": timed_workloads.build,
    "resize": resize.build,
    "roialign": pools.build_roialign,
    "deformconv": pools.build_deformconv,
    "gradients": gradients.build,
    "affinegrid": affinegrid.build,
    "pad": pad.build,
    "slice": slice_suite.build,
    "concat": concat.build,
    "invalid": invalid.build,
}
#: Outputs up to this size are pinned, so that a harness without Python can use them. That holds for a suite's first
#: revision only: pins for the many later cases would double the size of the files.
PINNED_ELEMENTS = 512
#: Above this size no tolerance is stated. The default or the rounding bound then applies, element by element.
MAX_ELEMENTS_WITH_TOLERANCE = 1 << 20
CASES_PER_TASK = 64
MIN_SHARED_CHARACTERS = 60


def add_tolerance_and_pin(case: Case, output: dict, *, may_pin: bool, states_tolerance: bool) -> None:
    """Complete `output`, which is the case's output as the file will hold it."""
    if case.expect_error or case.node.outputs[0].size > MAX_ELEMENTS_WITH_TOLERANCE:
        return
    operator = find_operator(case.op)
    call = operator.call(case.node)
    (expectation,) = operator.expectations(call, operator.reference(call), DEFAULT_POLICY)

    pin = output.pop("data", None)  # It is put back below, so that it comes after the tolerance.
    if pin is None and may_pin and expectation.values.size <= PINNED_ELEMENTS and not expectation.questions:
        pin = {"kind": "values", "values": to_json_values(expectation.values)}
    # A case from a bug report may pin one answer to an open question. It then keeps its own tolerance too.
    pins_an_open_question = pin and expectation.questions
    if states_tolerance and not pins_an_open_question:
        output.pop("tolerance", None)
        output.update(fair_tolerance(expectation))
    if pin:
        output["data"] = pin


def complete_cases(document: dict, without_tolerance: set[str]) -> list[dict]:
    """The cases of a fixture document, with their tolerances and pins added."""
    for case, entry in zip(read_cases(document), document["cases"], strict=True):
        may_pin, states_tolerance = "revision" not in entry.get("provenance", {}), case.name not in without_tolerance
        if may_pin or states_tolerance:
            (output,) = entry["outputs"].values()
            add_tolerance_and_pin(case, output, may_pin=may_pin, states_tolerance=states_tolerance)
    return document["cases"]


def complete_in_parallel(suite: Suite) -> list[dict]:
    documents = [
        suite.document(suite.cases[start : start + CASES_PER_TASK])
        for start in range(0, len(suite.cases), CASES_PER_TASK)
    ]
    with ProcessPoolExecutor() as pool:
        completed = pool.map(complete_cases, documents, itertools.repeat(suite.without_tolerance))
        return [case for cases in completed for case in cases]


def with_each_revision_once(cases: list[dict]) -> list[dict]:
    """A case that states no revision has that of the case before it."""
    revision = 1
    for case in cases:
        provenance = case.get("provenance", {})
        assert provenance.get("revision", 1) >= revision, "new cases come last"
        if provenance.get("revision") == revision:
            del provenance["revision"]
        revision = provenance.get("revision", revision)
        if not provenance:
            case.pop("provenance", None)
    return cases


def share_equal_pins(suite: Suite, cases: list[dict]) -> None:
    """Several paths often have the same answer, which is then stored once."""
    pins = defaultdict(list)
    for case in cases:
        for output in case["outputs"].values():
            if isinstance(output.get("data", {}).get("values"), list):
                pins[compact(output["data"]["values"])].append(output["data"])
    shared = [equal for text, equal in pins.items() if len(equal) > 1 and len(text) > MIN_SHARED_CHARACTERS]
    for number, equal in enumerate(shared):
        for pin in equal:
            pin["values"] = suite.reference_to(f"pin{number}", pin["values"])


def compact(value: object) -> str:
    """JSON with no spaces, and with no padding in its exponents."""
    return re.sub(r"(?<=\de)(\+0?|(-)0)(?=\d+[,\]}])", r"\2", json.dumps(value, separators=(",", ":")))


def render(suite: Suite) -> str:
    """The suite's file, with one line for each array and each case."""
    completed = with_each_revision_once(complete_in_parallel(suite))
    share_equal_pins(suite, completed)
    cases, lines = list(map(compact, completed)), ["{"]
    lines += [f"{compact(key)}:{compact(value)}," for key, value in suite.head.items()]
    if suite.arrays:
        arrays = [f"{compact(name)}:{compact(values)}" for name, values in suite.arrays.items()]
        lines += ['"fixtureArrays":{', ",\n".join(arrays), "},"]
    lines += ['"cases":[', ",\n".join(cases), "]}"]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description="Write the bundled suites.")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="the default is all of them")
    arguments = parser.parse_args()

    exit_code = 0
    for name in arguments.suites or BUILDERS:
        path = FOLDER / f"{name}.json"
        text = render(BUILDERS[name]())
        if not arguments.check:
            write_file(path, text)
        elif not path.exists() or path.read_text() != text:
            print(f"{path} is not what its design gives; run: make suites")
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
