"""Cut a model's failure down to the fewest nodes and the smallest tensors that still show it, for a reproducer."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gscheck.core.observation import Misbehaved, Returned
from gscheck.core.result import Result, Status
from gscheck.core.run import Finding
from gscheck.judge.verdict import without_outputs
from gscheck.onnx_io import cutting
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.node_model import is_too_large, serialise
from gscheck.onnx_io.nodes import GraphNode
from gscheck.runner.failing_call import FailingCall
from gscheck.runner.options import RunOptions
from gscheck.runner.shrinking import smallest_failing_call
from gscheck.runner.sources.model.fusion import smallest_failure_among
from gscheck.runner.sources.model.tensor_verdict import judge_tensors
from gscheck.runner.sources.model.trial import Trial
from gscheck.runner.sources.model.trial_results import TrialResults

#: A failure seldom needs nodes that are far away, so this many of the nearest ones are tried before all of them.
_NEIGHBOURHOODS = (0, 8, 64)
_MAX_ATTEMPTS_TO_SHRINK = 100


def smallest_failure(trial: Trial, finding: Finding, options: RunOptions) -> FailingCall | None:
    """None if the finding's first result does not fail again."""
    judged = TrialResults(trial, with_remarks=False)
    result = judged.results.get(finding.results[0].case)
    if result is None or not result.broken:
        return None
    result = judged.results[result.in_model.follows] if result.in_model.output and result.in_model.follows else result

    case = judged.cases.get(result.case)
    if case and (failing := smallest_failing_call(case, finding, trial.executor, options, trial.oracle.answer)):
        return failing
    tensors = trial.exposure.tensors
    if fused := judged.fused.get(result.case):
        return _Reducer(trial, result, fused.tensors).around(fused.nodes, judged.unsettled)
    if result.in_model.node:
        (node,) = (node for node in trial.model.nodes if node.name == result.in_model.node)
        core = trial.model.nodes_behind(node.writes, tensors)
        return _Reducer(trial, result, tensors).around(core, judged.unsettled)
    does_not_run = trial.runs_graphs and result.status is Status.ERROR
    smaller = _Reducer(trial, result, _by_the_reference(trial)).around([]) if does_not_run else None
    return smaller or FailingCall(trial.shipped, judged.output_criteria, result)


def _by_the_reference(trial: Trial) -> Tensors:
    allowance = trial.allowance(cutting.exposable_tensors(trial.model), trial.feeds.arrays)
    computed = (name for name, value in allowance.values.items() if isinstance(value, np.ndarray))
    return {**{name: allowance.expected(name) for name in computed}, **trial.feeds.arrays}


class _Part(NamedTuple):
    """Some of the model's nodes, as a graph of their own."""

    nodes: Sequence[GraphNode]
    inputs: Tensors  # What they read from other nodes and from the feeds. It may replace constants too.
    failing: FailingCall


class _Reducer:
    def __init__(self, trial: Trial, result: Result, tensors: Tensors) -> None:
        """`tensors` are those of a run in which `result` failed. A part takes its inputs from them."""
        self._trial = trial
        self._model = trial.model
        self._result = result
        self._tensors = tensors

    def around(self, core: Sequence[GraphNode], unsettled: Collection[GraphNode] = ()) -> FailingCall | None:
        """The `core` with as few other nodes as the failure needs. None if even the whole model does not fail.

        No `unsettled` node is added, because the reproducer would then fail on a correct runtime too.
        """
        others = [node for node in self._nearest_first(core) if node not in unsettled]

        def attempt(chosen: Sequence[GraphNode]) -> _Part | None:
            return self._failing_part(sorted([*core, *chosen], key=lambda node: node.position))

        for count in dict.fromkeys(min(count, len(others)) for count in (*_NEIGHBOURHOODS, len(others))):
            if part := attempt(others[:count]):
                return self._with_small_tensors(smallest_failure_among(others[:count], attempt, part)).failing
        return None

    def _nearest_first(self, core: Sequence[GraphNode]) -> list[GraphNode]:
        """The other nodes, by their distance along the graph's edges. The file may list a node's weights far away."""
        users = defaultdict(list)
        for node in self._model.nodes:
            for name in (*node.reads, *node.writes):
                if name not in self._model.initializers:
                    users[name].append(node)
        reached = list(core)
        for node in reached:  # The list grows meanwhile. Each tensor is followed once, so this ends.
            for name in (*node.reads, *node.writes):
                reached += users.pop(name, ())
        return list(dict.fromkeys([*reached, *self._model.nodes]))[len(core) :]

    def _failing_part(self, nodes: Sequence[GraphNode]) -> _Part | None:
        written = {name for node in nodes for name in node.writes}
        names = [name for node in nodes for name in node.reads if name not in written]
        if not all(name in self._tensors or name in self._model.initializers for name in names):
            return None
        return self._failure(nodes, {name: self._tensors[name] for name in names if name in self._tensors})

    def _failure(self, nodes: Sequence[GraphNode], inputs: Tensors) -> _Part | None:
        """None unless the nodes fail in the way that the model did."""
        # What was exposed stays so, because hiding it could let the runtime fuse other nodes.
        outputs = {name: self._tensors[name] for node in nodes for name in node.writes if name in self._tensors}
        allowance = self._trial.allowance(list(outputs), inputs)
        if not outputs or not all(isinstance(value, np.ndarray) for value in allowance.values.values()):
            return None
        call = cutting.part_of(self._model, nodes, {**outputs, **inputs}, list(outputs))
        observation = self._trial.observe(call)
        outcome = observation.outcome
        blank = self._result.changed(failure=None, wrong=0, deviation=0.0, nonfinite=0, relative=0.0)
        if isinstance(outcome, Returned | Misbehaved):
            verdict = judge_tensors(blank, allowance, dict(zip(outputs, outcome.outputs, strict=True)))
            result, criteria = verdict.result.changed(cause=blank.cause), tuple(verdict.criteria.values())
        else:
            result = without_outputs(blank, outcome)
            criteria = tuple(allowance.plain_criterion(name, allowance.expected(name)) for name in outputs)
        if (result.failure, result.cause) != (self._result.failure, self._result.cause) or is_too_large(call):
            return None
        standalone = replace(call, graph=serialise(call), outputs=tuple(criterion.output for criterion in criteria))
        return _Part(nodes, inputs, FailingCall(replace(observation, call=standalone), criteria, result))

    def _with_small_tensors(self, part: _Part) -> _Part:
        """Take the first smaller inputs that still fail, and go on from there. Weights are cut down too."""
        constants = (name for node in part.nodes for name in node.reads if name in self._model.initializers)
        candidates = self._halvings({**{name: self._model.constant(name) for name in constants}, **part.inputs})
        for _ in range(_MAX_ATTEMPTS_TO_SHRINK):
            inputs = next(candidates, None)
            if inputs is None:
                break
            if smaller := self._failure(part.nodes, inputs):
                part, candidates = smaller, self._halvings(inputs)
        return part

    def _halvings(self, inputs: Tensors) -> Iterator[Tensors]:
        """Sizes often have to match. So one axis is halved in all the data, or one size in all the tensors."""
        axes = [(name, axis) for name, array in inputs.items() for axis, size in enumerate(array.shape) if size > 1]

        def size_of(place: tuple[str, int]) -> int:
            return int(inputs[place[0]].shape[place[1]])

        groups = []
        for name, axis in sorted(axes, key=size_of, reverse=True):
            same_size = [place for place in axes if size_of(place) == size_of((name, axis))]
            same_axis = [place for place in axes if place[1] == axis and not self._model.is_static(place[0])]
            groups += [tuple(same_axis), tuple(same_size), ((name, axis),)]
        for group, takes_end in itertools.product(filter(None, dict.fromkeys(groups)), (False, True)):
            smaller = dict(inputs)
            for name, axis in group:
                half = np.arange(size_of((name, axis)) // 2)
                smaller[name] = np.take(smaller[name], half - len(half) if takes_end else half, axis)
            yield smaller
