"""Make a failing case as simple as it can be while it still fails for the same cause."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gscheck.backends.registry import replays
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.json_values import to_json_values
from gscheck.core.node import Node
from gscheck.core.result import Result
from gscheck.core.run import Finding
from gscheck.core.tensor import Output
from gscheck.core.traits import Traits
from gscheck.diagnose.table import suspects_among
from gscheck.fixture.export_names import ExportNames
from gscheck.judge.expected import Expected
from gscheck.judge.outputs import fitted_criteria
from gscheck.ops import find_operator
from gscheck.oracle.expected import AskOracle, built_in_answer, expect
from gscheck.oracle.weighing import weigh, without_backend
from gscheck.runner.check import check_case
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.jobs import Job
from gscheck.runner.memory import check_alone
from gscheck.runner.options import RunOptions
from gscheck.workers.executor import Executor

#: In a case with more elements than this, only the size is worth reducing, and looking at the values would be slow.
_MAX_SIZE_FOR_VALUES = 2000

_MAX_ATTEMPTS = 1500
#: Shrinking seldom takes this long, unless each attempt hangs or needs a new worker.
_MAX_SHRINKING_SECONDS = 20


class Complexity(NamedTuple):
    """Earlier fields outweigh later ones."""

    elements: int
    unusual_types: int  # The tensors that are not float32.
    attributes: int
    digits: int = 0
    magnitude: float = 0.0


def complexity(node: Node) -> Complexity:
    elements = sum(tensor.size for tensor in node.tensors)
    unusual_types = sum(tensor.dtype != "float32" for tensor in node.tensors)
    if elements > _MAX_SIZE_FOR_VALUES:
        return Complexity(elements, unusual_types, len(node.attrs))
    arrays = [array for array in node.build_inputs() if array is not None]
    digits = sum(_significant_digits(value) for array in arrays for value in to_json_values(array))
    return Complexity(elements, unusual_types, len(node.attrs), digits, sum(map(_magnitude, arrays)))


def _significant_digits(value: object) -> int:
    """By this count, 1e7 is as simple as 1."""
    mantissa = json.dumps(value).partition("e")[0]
    return len(mantissa.replace(".", "").strip("-0"))


def _magnitude(array: Array) -> float:
    return float(np.log1p(np.nan_to_num(abs(array.astype(np.float64)))).sum())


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
        result = checked.result.changed(suspects=suspects_among(self.faults, case, checked.result, policy))
        return result if _has_cause_of(result, self.finding) else None

    def _simpler(self, case: Case, result: Result) -> Iterator[Case]:
        operator = find_operator(case.op)
        assert operator.space is not None
        assert case.node is not None
        wrong_element = result.errors.worst.flat_index if result.errors.worst else None
        limit = complexity(case.node)
        for simpler in operator.space.simpler(case.node, wrong_element):
            if complexity(simpler) < limit and operator.traits(simpler) in self.paths:
                yield from filter(None, [operator.in_place_of(case, simpler)])


def fault_of(finding: Finding) -> str | None:
    """The name of the fault that the backend has or acts like."""
    fault = finding.fault or finding.resembles
    return fault.name if fault else None


def with_diagnosis_of(finding: Finding, result: Result) -> Result:
    """Faults are named from a whole run. A minimal case would fit too many by chance."""
    first = finding.results[0]
    own = {suspect.name for suspect in result.evidence.suspects}
    suspects = (*result.evidence.suspects, *(suspect for suspect in first.evidence.suspects if suspect.name not in own))
    return result.changed(
        suspects=suspects,
        diagnosis=first.blame.diagnosis[:1],
        resembles=first.blame.resembles,
        condition=first.blame.condition,
    )


def _has_cause_of(result: Result, finding: Finding) -> bool:
    if finding.variants and result.variant not in finding.variants:
        return False
    if fault := fault_of(finding):
        return any(suspect.name == fault for suspect in result.evidence.suspects)
    first = finding.results[0]
    if first.evidence.narrower and not result.evidence.suspects:
        return result.failure is first.failure  # Only the whole run could tell that the cause is the precision.
    # A failure with no name must not turn into one of another finding as it shrinks.
    return (result.failure, result.cause) == (first.failure, first.cause) and not result.evidence.suspects


def smallest_failing_call(
    case: Case,
    finding: Finding,
    executor: Executor,
    options: RunOptions,
    oracle: AskOracle,
    *,
    export_names: ExportNames | None = None,
) -> FailingCall | None:
    """None if the case does not fail as the finding's first result did. Only `files:` needs the `export_names`."""
    failing = failing_call_of(Job(case, export_names=export_names), finding, executor, options, oracle)
    if failing is None or not _can_shrink(case, executor, options):
        return failing
    smaller = _smaller_case(case, failing.result, finding, executor, options)
    if smaller is None:
        return failing
    return failing_call_of(Job(smaller), finding, executor, options, oracle) or failing


def failing_call_of(
    job: Job, finding: Finding, executor: Executor, options: RunOptions, oracle: AskOracle = built_in_answer
) -> FailingCall | None:
    """Run a job once, as it is. None if it does not fail as the finding's first result did."""
    case = job.case_at_opset
    (checked,) = check_alone(job, [executor], replace(options, repeat=1), oracle)
    observation, result = checked.observation, checked.result
    if observation.call is None or not result.broken or result.failure is not finding.results[0].failure:
        return None

    expected = expect(case, options.policy.for_backend(executor.backend.info, case), oracle)
    expected = without_backend(expected) if observation.outputs is None else weigh(expected, observation)
    criteria = fitted_criteria(observation.outputs or (), expected.criteria) if isinstance(expected, Expected) else ()
    return FailingCall(observation, tuple(criteria), with_diagnosis_of(finding, result), case.expect_error)


def _can_shrink(case: Case, executor: Executor, options: RunOptions) -> bool:
    """The graph of `--model` has its own attributes, and saved outputs answer only the case that was exported."""
    takes_other_cases = options.graph is None and not replays(executor.backend.spec)
    return takes_other_cases and not case.expect_error and find_operator(case.op).space is not None


def _smaller_case(case: Case, result: Result, finding: Finding, executor: Executor, options: RunOptions) -> Case | None:
    assert case.node is not None
    paths = [find_operator(case.op).traits(case.node)]
    faults = _telling_faults(case, result, finding, executor, options)
    shrinker = Shrinker(finding, executor, replace(options, repeat=1), faults, paths)

    # A smaller case has no pin and no tolerance, so the failure must show without them.
    outputs = tuple(Output(output.name, output.dtype, output.shape) for output in case.node.outputs)
    plain = replace(case, node=replace(case.node, outputs=outputs))
    failure = shrinker.failure_of(plain)
    if failure is None:
        return None
    smaller = None
    for step, _ in shrinker.steps(plain, failure, deadline=time.monotonic() + _MAX_SHRINKING_SECONDS):
        smaller = step
    return smaller


def _telling_faults(case: Case, result: Result, finding: Finding, executor: Executor, options: RunOptions) -> set[str]:
    """The finding's own fault, which a smaller case must show, or else those that it must not.

    A run of a few cases need not have met the backend's other bugs. So a failure that has no name is kept away from
    every fault of the catalogue that does not fit it already.
    """
    if name := fault_of(finding):
        return {name}
    catalogue = find_operator(case.op).catalogue
    names = {fault.name for fault in catalogue.faults} if catalogue else set()
    policy = options.policy.for_backend(executor.backend.info, case)
    return names - {suspect.name for suspect in suspects_among(names, case, result, policy)}
