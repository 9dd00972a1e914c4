"""Draw seeded cases, judge a backend on them by the rounding bound, and shrink one failure of each cause."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gscheck.commands.fuzz.complexity import complexity
from gscheck.commands.fuzz.discoveries import Discovery
from gscheck.errors import GscheckError
from gscheck.execute.executor import Executor
from gscheck.execute.giving_up import GivingUpExecutor
from gscheck.judge.findings.grouping import finding_key, group_into_findings
from gscheck.judge.findings.ranking import with_diagnoses
from gscheck.model.case import Case
from gscheck.model.node import Node
from gscheck.model.policy import Policy, ToleranceMode
from gscheck.model.result import FailureKind, Result, Status
from gscheck.model.run import Finding
from gscheck.ops.operator import Operator
from gscheck.runner.check import check_case
from gscheck.runner.options import RunOptions

_BY_ROUNDING_BOUND = RunOptions(policy=Policy(ToleranceMode.AUTO))
#: Once something has failed, drawing stops at this share of the time budget, and leaves the rest for shrinking.
_DRAWING_SHARE = 0.7
#: A search that is limited only by time stops at this many failures, as more would say nothing new.
_MAX_FAILURES = 300
_MAX_SHRINK_ATTEMPTS = 1500


class Search:
    """One search on one backend. Ctrl-C ends it early with the failures so far, shrunk or not."""

    def __init__(self, operator: Operator, executor: Executor, seed: int) -> None:
        if operator.fuzzer is None:
            raise GscheckError(f"gscheck cannot draw cases of {operator.name}")
        self._operator = operator
        self._fuzzer = operator.fuzzer
        self._executor = executor
        # Shrinking a crash makes many crashes in a row, so only the drawing may give the backend up.
        self._executor_for_drawing = GivingUpExecutor(executor, other_calls=lambda backend: ())
        self._seed = seed
        self.counts: Counter[Status] = Counter()
        self.interrupted = False
        self.compared_values = False

    @property
    def has_given_up(self) -> bool:
        return self._executor_for_drawing.has_given_up

    def run(self, count: int | None, seconds: float | None) -> list[Discovery]:
        """Stop after `count` cases or after `seconds`, whichever comes first."""
        began = time.monotonic()
        budget = seconds or math.inf
        failures = self._draw_failures(count, began, budget)

        # Two faults in one case can hide each other, so findings that differ may shrink to the same cause.
        by_cause: dict[str, Discovery] = {}
        for finding in group_into_findings(with_diagnoses(failures)):
            discovery = self._shrink(finding, deadline=began + budget)
            if earlier := by_cause.get(discovery.cause):
                discovery = replace(earlier, hits=earlier.hits + discovery.hits)
            by_cause[discovery.cause] = discovery
        return list(by_cause.values())

    def _draw(self, number: int) -> Node:
        """Each case has a random stream of its own, so it does not depend on how many others are drawn."""
        return self._fuzzer.draw(np.random.default_rng([self._seed, number]))

    def _check(self, node: Node, executor: Executor) -> Result:
        (checked,) = check_case(Case("fuzz", self._operator.qualified_name, node), [executor], _BY_ROUNDING_BOUND)
        return checked.result

    def _draw_failures(self, count: int | None, began: float, budget: float) -> list[Result]:
        """Each failure's `order` is the number of its draw."""
        failures: list[Result] = []
        try:
            for number in range(count) if count else itertools.count():
                time_allowed = _DRAWING_SHARE * budget if failures else budget
                if time.monotonic() - began >= time_allowed or (count is None and len(failures) >= _MAX_FAILURES):
                    break
                result = self._check(self._draw(number), self._executor_for_drawing)
                if self.has_given_up:
                    break
                self.counts[result.status] += 1
                self.compared_values = self.compared_values or result.is_evidence
                if result.broken:
                    failures.append(replace(result, order=number, picture=None))
        except KeyboardInterrupt:
            self.interrupted = True
        return failures

    def _shrink(self, finding: Finding, deadline: float) -> Discovery:
        """Take the first simpler case that fails for the same cause, and repeat from there until none does."""
        result = first = finding.results[0]
        node = self._draw(first.order)
        candidates = self._simpler(node, result)
        try:
            for _ in range(_MAX_SHRINK_ATTEMPTS):
                candidate = next(candidates, None)
                if candidate is None or self.interrupted or self.has_given_up or time.monotonic() > deadline:
                    break
                attempt = self._check(candidate, self._executor)
                if _has_cause_of(attempt, finding):
                    node, result = candidate, attempt
                    candidates = self._simpler(node, result)
        except KeyboardInterrupt:
            self.interrupted = True
        result = _with_diagnosis_from(result, finding)
        return Discovery(finding_key(result).title, len(finding.results), first.order, node, result)

    def _simpler(self, node: Node, result: Result) -> Iterator[Node]:
        wrong_element = result.worst.flat_index if result.worst else None
        limit = complexity(node)
        return (candidate for candidate in self._fuzzer.simpler(node, wrong_element) if complexity(candidate) < limit)


def _has_cause_of(result: Result, finding: Finding) -> bool:
    if finding.fault:
        return any(suspect.name == finding.fault.name for suspect in result.suspects)
    first = finding.results[0]
    if first.failure is FailureKind.WRONG_VALUES:
        # The cause says where the errors lie, and that changes as the case shrinks.
        return result.failure is FailureKind.WRONG_VALUES
    return (result.failure, result.cause) == (first.failure, first.cause)


def _with_diagnosis_from(result: Result, finding: Finding) -> Result:
    """A minimal case is weak evidence by itself. The draws before it have shown the finding's fault, so that leads."""
    names = [suspect.name for suspect in result.suspects if not suspect.weak]
    if finding.fault:
        names = [finding.fault.name, *(name for name in names if name != finding.fault.name)]
    return replace(result, diagnosis=tuple(names))
