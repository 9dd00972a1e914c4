"""Make a failing case as simple as it can be while it still fails for the same cause."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from gscheck.execute.executor import Executor
from gscheck.judge.diagnosis.search import suspects_among
from gscheck.model.case import Case
from gscheck.model.node import Node
from gscheck.model.result import Result
from gscheck.model.run import Finding
from gscheck.model.traits import Traits
from gscheck.ops import find_operator
from gscheck.runner.check import check_case
from gscheck.runner.complexity import complexity
from gscheck.runner.options import RunOptions

_MAX_ATTEMPTS = 1500


@dataclass(frozen=True)
class Shrinker:
    """For one finding, on an operator that has a fuzzer."""

    finding: Finding
    executor: Executor
    options: RunOptions
    #: The faults that the backend may have. A failure that has no name must not turn into one of them.
    faults: Collection[str]
    #: A backend may be wrong by design on other paths than these, so shrinking must not stray there.
    paths: Collection[Traits]

    def steps(self, case: Case, result: Result, deadline: float) -> Iterator[tuple[Case, Result]]:
        """Take the first simpler case that fails for the same cause, and repeat from there until none does.

        Each step is yielded, so that a caller who is interrupted has the last one.
        """
        candidates = self._simpler(case, result)
        for _ in range(_MAX_ATTEMPTS):
            candidate = next(candidates, None)
            if candidate is None or time.monotonic() > deadline:
                return
            if failure := self.failure_of(candidate):
                yield candidate, failure
                candidates = self._simpler(candidate, failure)

    def failure_of(self, case: Case) -> Result | None:
        """Run a case. None means that it passes, or that it fails for another cause than the finding's."""
        (checked,) = check_case(case, [self.executor], self.options)
        policy = self.options.policy.for_backend(self.executor.backend.info, case)
        result = replace(checked.result, suspects=suspects_among(self.faults, case, checked.result, policy))
        return result if _has_cause_of(result, self.finding) else None

    def _simpler(self, case: Case, result: Result) -> Iterator[Case]:
        operator = find_operator(case.op)
        assert operator.fuzzer is not None
        assert case.node is not None
        wrong_element = result.worst.flat_index if result.worst else None
        limit = complexity(case.node)
        for simpler in operator.fuzzer.simpler(case.node, wrong_element):
            node = _in_place_of(case, simpler)
            if node and complexity(node) < limit and operator.traits(node) in self.paths:
                yield replace(case, node=node, input_names=tuple(each.name for each in node.inputs if each))


def _in_place_of(case: Case, node: Node) -> Node | None:
    """A fuzzer knows neither which inputs the case holds as constants nor which opset it asks for."""
    assert case.node is not None
    if case.opset_stated or case.node.opset.domain != node.opset.domain:
        if find_operator(case.op).versions.violation_if_moved(node, case.node.opset):
            return None
        node = replace(node, opset=case.node.opset)
    pairs = zip(case.node.inputs, node.inputs, strict=False)
    return node.with_initializers([new.name for old, new in pairs if old and new and old.initializer])


def fault_of(finding: Finding) -> str | None:
    """The name of the fault that the backend has or acts like."""
    fault = finding.fault or finding.resembles
    return fault.name if fault else None


def with_diagnosis_of(finding: Finding, result: Result) -> Result:
    """Faults are named from a whole run. A minimal case would fit too many by chance."""
    first = finding.results[0]
    own = {suspect.name for suspect in result.suspects}
    suspects = (*result.suspects, *(suspect for suspect in first.suspects if suspect.name not in own))
    return replace(
        result, suspects=suspects, diagnosis=first.diagnosis[:1], resembles=first.resembles, condition=first.condition
    )


def _has_cause_of(result: Result, finding: Finding) -> bool:
    if finding.variants and result.variant not in finding.variants:
        return False
    if fault := fault_of(finding):
        return any(suspect.name == fault for suspect in result.suspects)
    first = finding.results[0]
    if first.narrower and not result.suspects:
        return result.failure is first.failure  # Only the whole run could tell that the cause is the precision.
    # A failure with no name must not turn into one of another finding as it shrinks.
    return (result.failure, result.cause) == (first.failure, first.cause) and not result.suspects
