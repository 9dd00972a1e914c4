"""The minimal failing cases that a search found: as lines to print, and as a fixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gscheck.core.case import Case
from gscheck.core.json_values import to_json_values
from gscheck.core.node import Node
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.core.result import Result
from gscheck.core.run import Finding
from gscheck.fixture.writing import DataStore, Stamp, file_name, fixture_bytes
from gscheck.judge.tolerances import fair_tolerance
from gscheck.ops import built_in_reference
from gscheck.ops.operator import Operator
from gscheck.report.formatting import explanation
from gscheck.text import plural, shorten

_MAX_NAME_LENGTH = 50
_MAX_VALUES_SHOWN = 40
_MAX_VALUES_LENGTH = 100


@dataclass(frozen=True)
class Discovery:
    finding: Finding
    case: Case  # The finding's first draw, shrunk.
    result: Result

    @property
    def node(self) -> Node:
        assert self.case.node is not None
        return self.case.node

    @property
    def draw(self) -> int:
        """The number of the draw that the case was shrunk from."""
        return self.finding.results[0].facts.order


def _case_name(number: int, discovery: Discovery) -> str:
    return f"{number}_{file_name(discovery.finding.title)[:_MAX_NAME_LENGTH].strip('_.')}"


def describe_discovery(number: int, discovery: Discovery) -> list[str]:
    draws = plural(len(discovery.finding.results), "draw")
    title = f"{discovery.result.status.upper()}  {_case_name(number, discovery)}  ({draws})"
    lines = [", ".join([title, *(f"{name} {value}" for name, value in discovery.node.attrs.items())])]
    for tensor in filter(None, discovery.node.inputs):
        values = f"[{', '.join(map(str, to_json_values(tensor.array().reshape(-1)[:_MAX_VALUES_SHOWN])))}]"
        lines.append(f"  {tensor.name}: {tensor.dtype} {list(tensor.shape)} = {shorten(values, _MAX_VALUES_LENGTH)}")
    return lines + [f"  {line}" for line in explanation(discovery.result)]


def write_discoveries(path: Path, operator: Operator, discoveries: Sequence[Discovery], source: str) -> None:
    """Write an ordinary fixture. `source` goes into each case's provenance."""
    store = DataStore(path)
    cases = [
        _fixture_case(_case_name(number, discovery), discovery, operator, source, store)
        for number, discovery in enumerate(discoveries, 1)
    ]
    store.flush()
    stamp_for(operator).write(path, fixture_bytes({"op": operator.qualified_name, "cases": cases}))


def stamp_for(operator: Operator) -> Stamp:
    return Stamp("fuzz", [operator.name])


def _fixture_case(name: str, discovery: Discovery, operator: Operator, source: str, store: DataStore) -> dict[str, Any]:
    node = discovery.node
    call = operator.call(node)
    expectations = operator.expectations(call, built_in_reference(call), DEFAULT_POLICY)
    outputs: dict[str, dict[str, Any]] = {}
    for output, expectation in zip(node.outputs, expectations, strict=True):
        outputs[output.name] = {"dtype": output.dtype, "shape": list(output.shape), **fair_tolerance(expectation)}
        if not expectation.questions:  # A pin would settle what the specification leaves open.
            outputs[output.name]["data"] = store.data(expectation.values, f"{name}.{output.name}")
    inputs = {key: store.tensor(array, f"{name}.{key}") for key, array in call.feeds.items()}
    for key, layout in call.layouts.items():
        inputs[key]["layout"] = layout
    return {
        "name": name,
        "provenance": {"source": f"{source}, draw {discovery.draw}", "notes": discovery.result.message},
        "attrs": dict(node.attrs),
        "inputs": inputs,
        "outputs": outputs,
    }
