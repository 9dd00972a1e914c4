"""Draw seeded cases, judge a backend on them by the rounding bound, and shrink one failure of each cause."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.fixture.writing import DataStore, file_name, write_fixture
from gscheck.judge.diagnose import rank_across
from gscheck.judge.fair_tolerance import fair_tolerance
from gscheck.judge.findings import Finding, cause_of, findings
from gscheck.judge.verdict import misfit
from gscheck.model.case import Case
from gscheck.model.node import Node
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.result import Result, Run, Status
from gscheck.model.spelling import spell
from gscheck.ops.operator import BuiltInOperator
from gscheck.runner.jobs import Job
from gscheck.runner.options import RunOptions
from gscheck.runner.run import Lane
from gscheck.runner.trial import Trial

#: The share of a time budget that goes to drawing once something has failed. The rest is for shrinking.
_DRAWING_SHARE = 0.7
#: More failures than this say nothing new.
_MOST_FAILURES = 300
_MOST_SHRINK_TRIES = 1500


@dataclass(frozen=True)
class Discovery:
    cause: str
    hits: int
    draw: int
    node: Node
    result: Result


@dataclass
class Fuzzer:
    operator: BuiltInOperator
    lane: Lane
    seed: int
    timeout: float
    counts: Counter[Status] = field(default_factory=Counter)
    interrupted: bool = False

    def draw(self, number: int) -> Node:
        """Each case has a stream of its own, so it is the same however many come before or after it."""
        assert self.operator.fuzzer
        return self.operator.fuzzer.draw(np.random.default_rng([self.seed, number]))

    def trial(self, node: Node, number: int = 0) -> tuple[Result, Trial]:
        settings = RunOptions(auto_tolerance=True, timeout=self.timeout)
        trial = Trial(
            Job(Case(str(number), self.operator.qualified_name, node), number), node, settings, self.lane.oracle
        )
        (result,) = trial.run(self.lane.ready())
        return replace(result, again="", picture=None), trial

    def search(self, cases: int | None, seconds: float | None) -> list[Discovery]:
        """Ctrl-C ends it early, with the failures so far, shrunk or not."""
        began, records = time.monotonic(), self.lane.records()
        end = began + (seconds or np.inf)
        failures: list[Result] = []
        try:
            for number in range(cases) if cases else count():
                spent = (time.monotonic() - began) / (end - began)
                if spent >= (_DRAWING_SHARE if failures else 1) or (not cases and len(failures) >= _MOST_FAILURES):
                    break
                result, _ = self.trial(self.draw(number), number)
                self.counts[result.status] += 1
                failures += [result] * result.broken
        except KeyboardInterrupt:
            self.interrupted = True
        found: dict[str, Discovery] = {}
        for finding in findings(Run(records, tuple(rank_across(failures)))):
            # Two faults at once can hide each other. Once the case is small, one of them has a name.
            discovery = self._shrink(finding, end)
            earlier = found.setdefault(discovery.cause, replace(discovery, hits=0))
            found[discovery.cause] = replace(earlier, hits=earlier.hits + discovery.hits)
        return list(found.values())

    def _shrink(self, finding: Finding, end: float) -> Discovery:
        best = first = finding.results[0]
        node, tries = self.draw(first.order), 0
        try:
            _, trial = self.trial(node) if not self.interrupted else (None, None)
            while trial:
                candidates, trial = self._simpler(node, trial), None
                for candidate in candidates:
                    if (tries := tries + 1) > _MOST_SHRINK_TRIES or time.monotonic() > end:
                        break
                    result, attempt = self.trial(candidate)
                    if _same_cause(result, finding):
                        node, best, trial = candidate, result, attempt
                        break
        except KeyboardInterrupt:
            self.interrupted = True
        clear = (suspect.name for suspect in best.suspects if not suspect.weak or suspect.name == finding.title)
        names = sorted(clear, key=lambda name: name != finding.title)
        best = replace(best, diagnosis=tuple(names))
        return Discovery(cause_of(best), len(finding.results), first.order, node, best)

    def _simpler(self, node: Node, trial: Trial) -> Iterator[Node]:
        culprit = None
        for outputs in trial.returned.values():
            if not misfit(outputs, node.outputs) and (comparison := trial.criteria[0].compare(outputs[0])).wrong_count:
                culprit = comparison.worst
        assert self.operator.fuzzer
        limit = _complexity(node)
        return (
            candidate for candidate in self.operator.fuzzer.simpler(node, culprit) if _complexity(candidate) < limit
        )


def _same_cause(result: Result, finding: Finding) -> bool:
    if finding.fault:
        return any(suspect.name == finding.title for suspect in result.suspects)
    first = finding.results[0]
    return result.status is first.status and (bool(first.elements) or cause_of(result) == finding.title)


def _complexity(node: Node) -> tuple[float, ...]:
    """It falls with every step, so shrinking ends."""
    arrays = [array for array in node.arrays() if array is not None]
    size = sum(tensor.size for tensor in node.tensors)
    odd_types = sum(tensor.dtype != "float32" for tensor in node.tensors)
    if size > 2000:
        return size, odd_types, len(node.attrs)
    # Significant digits, so that 1e7 is as round as 1; then the sizes of the numbers.
    words = [json.dumps(value).partition("e")[0] for array in arrays for value in spell(array)]
    digits = sum(len(word.replace(".", "").strip("-0")) for word in words)
    extent = sum(float(np.log1p(np.nan_to_num(abs(array.astype(np.float64)))).sum()) for array in arrays)
    return size, odd_types, len(node.attrs), digits, extent


def write_discoveries(path: Path, operator: BuiltInOperator, discoveries: list[Discovery], origin: str) -> list[str]:
    """Write them as an ordinary fixture, pinned where nothing is open. Gives the cases' names."""
    store, cases = DataStore(path), []
    for number, discovery in enumerate(discoveries, 1):
        node, call = discovery.node, operator.call(discovery.node)
        name = f"{number}_{file_name(discovery.cause)[:50].strip('_.')}"
        outputs: dict[str, Any] = {}
        for output, expectation in zip(
            node.outputs, operator.expectations(call, operator.reference(call), DEFAULT_POLICY), strict=True
        ):
            entry = {"dtype": output.dtype, "shape": list(output.shape), **fair_tolerance(expectation)}
            pin = {} if expectation.questions else {"data": store.data(expectation.values, f"{name}.{output.name}")}
            outputs[output.name] = entry | pin
        cases.append({
            "name": name,
            "provenance": {"source": f"{origin}, draw {discovery.draw}", "notes": discovery.result.message},
            "attrs": dict(node.attrs),
            "inputs": {key: store.tensor(array, f"{name}.{key}") for key, array in call.feeds.items()},
            "outputs": outputs,
        })  # fmt: skip
    store.flush()
    write_fixture(path, {"op": operator.qualified_name, "cases": cases})
    return [str(case["name"]) for case in cases]
