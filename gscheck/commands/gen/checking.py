"""`gen --check`: compare a fixture's pins with the reference."""

from dataclasses import dataclass, field, replace

from gscheck.errors import Problem
from gscheck.execute.oracle import Oracle
from gscheck.fixture.cursor import Cursor
from gscheck.fixture.fixture import Fixture
from gscheck.judge.compare import Criterion
from gscheck.judge.messages import describe_difference
from gscheck.model.case import Case
from gscheck.model.node import Node
from gscheck.model.tensor import Output
from gscheck.ops import find_operator
from gscheck.ops.expectation import Expectation
from gscheck.ops.schema_operator import NoOracleError
from gscheck.text import plural


@dataclass
class CheckedPins:
    confirmed: int = 0
    unpinned: int = 0
    stale: list[Problem] = field(default_factory=list)
    remarks: list[Problem] = field(default_factory=list)

    def __str__(self) -> str:
        confirmed, unpinned = plural(self.confirmed, "pin"), plural(self.unpinned, "output")
        return f"{confirmed} confirmed, {len(self.stale):,} stale, {unpinned} unpinned"


def check_pins(fixture: Fixture, oracle: Oracle) -> CheckedPins:
    checked = CheckedPins()
    for case in fixture.cases:
        node = case.node
        if node is None or case.expect_error or not any(output.pinned for output in node.outputs):
            checked.unpinned += len(node.outputs) if node else 1
            continue
        caveats = "; ".join(tensor.caveat for tensor in node.tensors if tensor.caveat)
        for output, expectation in outputs_with_expectations(case, node, oracle, fixture.entry(case, checked.remarks)):
            if not output.pinned:
                checked.unpinned += 1
            elif cause := contradiction(output, expectation):
                fixture.entry(case, checked.stale).at("outputs", output.name, "data").report(cause, caveats)
            else:
                checked.confirmed += 1
    return checked


def outputs_with_expectations(
    case: Case, node: Node, oracle: Oracle, entry: Cursor
) -> list[tuple[Output, Expectation]]:
    """If no oracle can compute the case, this is empty, and the reason is reported at `entry`."""
    try:
        return list(zip(node.outputs, oracle.expectations(find_operator(case.op).call(node)), strict=True))
    except NoOracleError as error:
        entry.report(f"left as it is: {error}")
        return []


def contradiction(output: Output, expectation: Expectation) -> str:
    """How the reference contradicts an output's pin. Empty if it does not."""
    by_pin = Criterion(output, expectation)
    comparison = by_pin.compare(expectation.values)
    if not comparison.wrong_count:
        return ""
    # The pin may differ from the reference and still be right, if it settles an open question the other way.
    by_reference = Criterion(replace(output, build=None), expectation)
    if not by_reference.compare(output.array()).wrong_count:
        return ""
    return describe_difference(expectation.values, by_pin, comparison, got="the reference gives", expected="pinned")
