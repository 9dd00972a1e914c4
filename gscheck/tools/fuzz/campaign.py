"""Draw seeded cases, judge a backend on them by the rounding bound, and shrink one failure of each cause."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import Node
from gscheck.core.policy import Policy, ToleranceMode
from gscheck.core.result import Result, Status
from gscheck.core.run import Finding, RunLog
from gscheck.core.traits import Traits
from gscheck.errors import GscheckError
from gscheck.ops.operator import Operator
from gscheck.ops.space import CaseSpace
from gscheck.report.formatting import advice
from gscheck.runner.check import check_case
from gscheck.runner.conclusion import Observed, conclude
from gscheck.runner.options import RunOptions
from gscheck.runner.selection import selects_path
from gscheck.runner.shrinking import Shrinker, fault_of, with_diagnosis_of
from gscheck.tools.fuzz.discoveries import Discovery
from gscheck.workers.executor import Executor
from gscheck.workers.patience import GivingUpExecutor

_HINT = "fuzz selects by rank=N, dtype=NAME and ATTRIBUTE=VALUE, as in: -k rank=4 -k dtype=float16 -k mode=linear"

_BY_ROUNDING_BOUND = Policy(ToleranceMode.AUTO)
#: Once something has failed, drawing stops at this share of the time budget, and leaves the rest for shrinking.
_DRAWING_SHARE = 0.7
#: A search that is limited only by time stops at this many failures, as more would say nothing new.
_MAX_FAILURES = 300
_MAX_KEPT_PASSES = 3000


class Draws:
    """The cases of one search, by number.

    A backend usually declines by one or two traits, such as "3-D" or "5-D and cubic". Each decline is blamed on one
    such *group* of paths, of which the backend has taken no case, and it makes that group's paths rarer. They never
    become impossible, because the blame may be wrong. One case that is taken clears its groups.
    """

    def __init__(self, space: CaseSpace, seed: int, patterns: Sequence[str] = ()) -> None:
        self._space = space
        self._seed = seed
        weights = {path: weight for path, weight in space.drawn_paths().items() if selects_path(path, patterns)}
        if not weights:
            raise GscheckError(f"no random case matches {' and '.join(patterns)}", _HINT)
        self.paths = list(weights)
        self._weights = np.array(list(weights.values()))
        #: The running sum of the present weights, from which a path is drawn.
        self._ends = np.cumsum(self._weights)
        numbers: dict[object, int] = {}
        #: For each path, the numbers of the groups that it is in.
        self._groups = np.array(
            [[numbers.setdefault(group, len(numbers)) for group in _groups_of(path)] for path in self.paths]
        )
        self._declines = np.zeros(len(self.paths))
        self._is_supported = np.zeros(len(numbers), bool)
        self._path_numbers: dict[int, int] = {}

    def node(self, number: int) -> Node:
        """Each case has a random stream of its own, so asking for a number again gives the same case."""
        rng = np.random.default_rng([self._seed, number])
        fraction = rng.random()
        if number not in self._path_numbers:
            self._path_numbers[number] = int(np.searchsorted(self._ends, fraction * self._ends[-1]))
        return self._space.draw(rng, self.paths[self._path_numbers[number]])

    def record(self, number: int, *, declined: bool) -> None:
        path_number = self._path_numbers[number]
        groups = self._groups[path_number]
        if self._is_supported[groups].all():
            return  # This path has run before. If it is declined now, that is for the case's size or data.
        if declined:
            self._declines[path_number] += 1
        else:
            self._is_supported[groups] = True
        blame = self._blame()[self._groups].max(axis=1)
        self._ends = np.cumsum(self._weights / (1 + blame) ** 2)

    def _blame(self) -> Array:
        """For each group, its number of declines. The group that can explain the most takes those, and so on."""
        blame = np.zeros(len(self._is_supported))
        groups, declines = self._groups[self._declines > 0], self._declines[self._declines > 0]
        while declines.size:
            counts = np.bincount(groups.ravel(), declines.repeat(groups.shape[1]), minlength=len(blame))
            counts[self._is_supported] = 0
            likeliest = counts.argmax()
            if not counts[likeliest]:
                break
            blame[likeliest] = counts[likeliest]
            unexplained = (groups != likeliest).all(axis=1)
            groups, declines = groups[unexplained], declines[unexplained]
        return blame


def _groups_of(path: Traits) -> list[object]:
    """Each single trait, each pair of traits, and the path by itself."""
    labels = list(path.labels().items())
    return [*labels, *itertools.combinations(labels, 2), path]


class Campaign:
    """One search on one backend. Ctrl-C ends it early with the failures so far, shrunk or not."""

    def __init__(
        self,
        operator: Operator,
        executor: Executor,
        seed: int,
        patterns: Sequence[str] = (),
        policy: Policy = _BY_ROUNDING_BOUND,
    ) -> None:
        assert operator.space is not None
        self._operator = operator
        self._executor = executor
        self._options = RunOptions(policy=policy)
        # Shrinking a crash makes many crashes in a row, so only the drawing may give the backend up.
        self._executor_for_drawing = GivingUpExecutor(executor, other_calls=lambda backend: ())
        self._draws = Draws(operator.space, seed, patterns)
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
        results = tuple(self._draw_cases(count, began, budget))
        log = RunLog((self._executor.backend,), results, self.interrupted or self.has_given_up)
        # Faults are named from the draws, those that passed too. A minimal case would fit too many by chance.
        observed = Observed(
            log, lambda result: self._case(self._draws.node(result.facts.order)), self._options, [self._executor]
        )
        run = conclude(observed)
        self.interrupted |= run.interrupted and not log.interrupted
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
                    failures.append(result.changed(order=number, plane=None, picture=None))
                elif result.is_evidence and len(passes) < _MAX_KEPT_PASSES:
                    passes.append(result.changed(order=number))
        except KeyboardInterrupt:
            self.interrupted = True
        return failures + passes

    def _shrink(self, finding: Finding, faults: Collection[str], deadline: float) -> Discovery:
        """`faults` are those of all the findings."""
        first = finding.results[0]
        smallest = self._case(self._draws.node(first.facts.order)), first
        if not self.interrupted and not self.has_given_up:
            shrinker = Shrinker(finding, self._executor, self._options, faults, self._draws.paths)
            try:
                for step in shrinker.steps(*smallest, deadline):
                    smallest = step
            except KeyboardInterrupt:
                self.interrupted = True
        case, result = smallest
        return Discovery(finding, case, with_diagnosis_of(finding, result))
