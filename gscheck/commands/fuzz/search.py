"""Draw seeded cases, judge a backend on them by the rounding bound, and shrink one failure of each cause."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from gscheck.commands.fuzz.discoveries import Discovery
from gscheck.commands.fuzz.draws import Draws
from gscheck.execute.executor import Executor
from gscheck.execute.giving_up import GivingUpExecutor
from gscheck.judge.examining import examine_failures
from gscheck.judge.summary import summarise
from gscheck.model.case import Case
from gscheck.model.node import Node
from gscheck.model.policy import Policy, ToleranceMode
from gscheck.model.result import Result, Status
from gscheck.model.run import Finding, RunLog
from gscheck.ops.operator import Operator
from gscheck.report.precision import advice
from gscheck.runner.check import check_case
from gscheck.runner.options import RunOptions
from gscheck.runner.shrinker import Shrinker, fault_of, with_diagnosis_of

_BY_ROUNDING_BOUND = Policy(ToleranceMode.AUTO)
#: Once something has failed, drawing stops at this share of the time budget, and leaves the rest for shrinking.
_DRAWING_SHARE = 0.7
#: A search that is limited only by time stops at this many failures, as more would say nothing new.
_MAX_FAILURES = 300
_MAX_KEPT_PASSES = 3000


class Search:
    """One search on one backend. Ctrl-C ends it early with the failures so far, shrunk or not."""

    def __init__(
        self,
        operator: Operator,
        executor: Executor,
        seed: int,
        patterns: Sequence[str] = (),
        policy: Policy = _BY_ROUNDING_BOUND,
    ) -> None:
        assert operator.fuzzer is not None
        self._operator = operator
        self._fuzzer = operator.fuzzer
        self._executor = executor
        self._options = RunOptions(policy=policy)
        # Shrinking a crash makes many crashes in a row, so only the drawing may give the backend up.
        self._executor_for_drawing = GivingUpExecutor(executor, other_calls=lambda backend: ())
        self._draws = Draws(operator.fuzzer, seed, patterns)
        self.counts: Counter[Status] = Counter()
        self.interrupted = False
        self.compared_values = False
        self.advice: list[str] = []  # A narrower precision that would accept the failures, if there is one.

    @property
    def has_given_up(self) -> bool:
        return self._executor_for_drawing.has_given_up

    def run(self, count: int | None, seconds: float | None) -> list[Discovery]:
        """Stop after `count` cases or after `seconds`, whichever comes first."""
        began = time.monotonic()
        budget = seconds or math.inf
        log = RunLog((self._executor.backend,), tuple(self._draw_cases(count, began, budget)))
        # Faults are named from the draws, those that passed too. A minimal case would fit too many by chance.
        log = examine_failures(log, lambda result: self._case(self._draws.node(result.order)), self._options.policy)
        run = summarise(log)
        findings = run.findings
        self.advice = advice(run, self._executor.backend.label)
        faults = {name for finding in findings if (name := fault_of(finding))}
        return [self._shrink(finding, faults, deadline=began + budget) for finding in findings]

    def _case(self, node: Node) -> Case:
        return Case(
            "fuzz", self._operator.qualified_name, node, input_names=tuple(each.name for each in node.inputs if each)
        )

    def _check(self, node: Node, executor: Executor) -> Result:
        (checked,) = check_case(self._case(node), [executor], self._options)
        return checked.result

    def _draw_cases(self, count: int | None, began: float, budget: float) -> list[Result]:
        """The failures, and the passes that may refute a fault. Each result's `order` is the number of its draw."""
        failures: list[Result] = []
        passes: list[Result] = []
        try:
            for number in range(count) if count else itertools.count():
                time_allowed = _DRAWING_SHARE * budget if failures else budget
                if time.monotonic() - began >= time_allowed or (count is None and len(failures) >= _MAX_FAILURES):
                    break
                result = self._check(self._draws.node(number), self._executor_for_drawing)
                if self.has_given_up:
                    break
                self._draws.record(number, declined=result.status is Status.UNSUPPORTED)
                self.counts[result.status] += 1
                self.compared_values = self.compared_values or result.is_evidence
                if result.broken:
                    failures.append(replace(result, order=number, plane=None, picture=None))
                elif result.is_evidence and len(passes) < _MAX_KEPT_PASSES:
                    passes.append(replace(result, order=number))
        except KeyboardInterrupt:
            self.interrupted = True
        return failures + passes

    def _shrink(self, finding: Finding, faults: Collection[str], deadline: float) -> Discovery:
        """`faults` are those of all the findings."""
        first = finding.results[0]
        smallest = self._case(self._draws.node(first.order)), first
        if not self.interrupted and not self.has_given_up:
            shrinker = Shrinker(finding, self._executor, self._options, faults, self._draws.paths)
            try:
                for step in shrinker.steps(*smallest, deadline):
                    smallest = step
            except KeyboardInterrupt:
                self.interrupted = True
        case, result = smallest
        return Discovery(finding, case, with_diagnosis_of(finding, result))
