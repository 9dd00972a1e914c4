"""Cut a model's failure down to the fewest nodes and the smallest tensors that still show it, for a reproducer."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gscheck.backends.onnx_runtimes.models import is_too_large, serialise
from gscheck.graphs import cutting
from gscheck.graphs.cutting import Tensors
from gscheck.graphs.nodes import GraphNode
from gscheck.judge.failing_call import FailingCall
from gscheck.judge.verdict import without_outputs
from gscheck.model.observation import Misbehaved, Returned
from gscheck.model.result import Result, Status
from gscheck.model.run import Finding
from gscheck.runner.options import RunOptions
from gscheck.runner.smallest_failure import smallest_failing_call
from gscheck.runner.whole_model.tensor_verdict import judge_tensors
from gscheck.runner.whole_model.trial import Trial
from gscheck.runner.whole_model.trial_results import TrialResults

_MAX_ATTEMPTS_TO_SHRINK = 100


def smallest_failure(trial: Trial, finding: Finding, options: RunOptions) -> FailingCall | None:
    """None if the finding's first result does not fail again."""
    judged = TrialResults(trial, with_remarks=False)
    result = judged.results.get(finding.results[0].case)
    if result is None or not result.broken:
        return None
    result = judged.results[result.follows] if result.output and result.follows else result

    case = judged.cases.get(result.case)
    if case and (failing := smallest_failing_call(case, finding, trial.executor, options, trial.oracle.answer)):
        return failing
    reducer = _Reducer(trial, result)
    smaller = None
    if fused := judged.fused.get(result.case):
        smaller = reducer.around(fused.nodes, fused.tensors)
    elif result.node:
        (node,) = (node for node in trial.model.nodes if node.name == result.node)
        smaller = reducer.around(trial.model.nodes_behind(node.writes, trial.exposure.tensors), trial.exposure.tensors)
    elif trial.runs_graphs and result.status is Status.ERROR:
        smaller = reducer.by_halving()
    if smaller or result.node:
        return smaller
    return FailingCall(trial.shipped, judged.output_criteria, result)


class _Reducer:
    def __init__(self, trial: Trial, result: Result) -> None:
        self._trial = trial
        self._model = trial.model
        self._result = result

    def around(self, nodes: Sequence[GraphNode], tensors: Tensors) -> FailingCall | None:
        """Try the nodes alone, then with their neighbours, and then in the whole model."""
        wrong = [name for name in nodes[-1].writes if name in tensors]
        producers = (self._model.producers.get(name) for node in nodes for name in node.data)
        neighbours = {*nodes, *filter(None, producers), *self._model.readers_of(wrong)}
        for group in (nodes, sorted(neighbours, key=lambda node: node.position), self._model.nodes):
            # What was exposed stays so, because hiding it could let the runtime fuse other nodes.
            outputs = wrong if group is nodes else [name for node in group for name in node.writes if name in tensors]
            inputs = self._inputs_of(group, tensors)
            if inputs is not None and (failing := self._failure(group, inputs, outputs, tensors)):
                return failing if group is self._model.nodes else self._shrunk(failing, group, inputs, outputs, tensors)
        return None

    def by_halving(self) -> FailingCall | None:
        """For a model that does not run. Each half of it is given the tensors that the reference computes."""
        allowance = self._trial.allowance(cutting.exposable_tensors(self._model), self._trial.feeds.arrays)
        computed = (name for name, value in allowance.values.items() if isinstance(value, np.ndarray))
        tensors = {**{name: allowance.expected(name) for name in computed}, **self._trial.feeds.arrays}
        smallest, nodes = None, self._model.nodes
        while len(nodes) > 1:
            for half in (nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]):
                read = {name for node in half for name in node.reads}
                outputs = [name for node in half for name in node.writes if name in tensors and name not in read]
                inputs = self._inputs_of(half, tensors)
                if inputs is not None and outputs and (failing := self._failure(half, inputs, outputs, tensors)):
                    smallest, nodes = failing, half
                    break
            else:
                break
        return smallest

    def _inputs_of(self, nodes: Sequence[GraphNode], tensors: Tensors) -> Tensors | None:
        """What the nodes read from elsewhere, besides constants. None if some of that is not known."""
        written = {name for node in nodes for name in node.writes}
        names = [name for node in nodes for name in node.reads if name not in written]
        if all(name in tensors or name in self._model.initializers for name in names):
            return {name: tensors[name] for name in names if name in tensors}
        return None

    def _failure(
        self, nodes: Sequence[GraphNode], inputs: Tensors, outputs: Sequence[str], like: Tensors
    ) -> FailingCall | None:
        """Run the nodes as a graph of their own. None unless it fails in the way that the model did."""
        call = cutting.part_of(self._model, nodes, {**{name: like[name] for name in outputs}, **inputs}, outputs)
        allowance = self._trial.allowance(outputs, inputs)
        if is_too_large(call) or not all(isinstance(value, np.ndarray) for value in allowance.values.values()):
            return None
        observation = self._trial.observe(call)
        outcome = observation.outcome
        blank = self._result.changed(failure=None, wrong=0, deviation=0.0, nonfinite=0, relative=0.0)
        if isinstance(outcome, Returned | Misbehaved):
            verdict = judge_tensors(blank, allowance, dict(zip(outputs, outcome.outputs, strict=True)))
            result, criteria = verdict.result.changed(cause=blank.cause), tuple(verdict.criteria.values())
        else:
            result = without_outputs(blank, outcome)
            criteria = tuple(allowance.plain_criterion(name, allowance.expected(name)) for name in outputs)
        if (result.failure, result.cause) != (self._result.failure, self._result.cause):
            return None
        standalone = replace(
            call, graph=serialise(call), graph_bytes=0, outputs=tuple(criterion.output for criterion in criteria)
        )
        return FailingCall(replace(observation, call=standalone), criteria, result)

    def _shrunk(
        self, failing: FailingCall, nodes: Sequence[GraphNode], inputs: Tensors, outputs: Sequence[str], like: Tensors
    ) -> FailingCall:
        """Take the first smaller inputs that still fail, and go on from there. Weights are cut down too."""
        constants = (name for node in nodes for name in node.reads if name in self._model.initializers)
        candidates = self._halvings({**{name: self._model.constant(name) for name in constants}, **inputs})
        for _ in range(_MAX_ATTEMPTS_TO_SHRINK):
            smaller = next(candidates, None)
            if smaller is None:
                break
            if found := self._failure(nodes, smaller, outputs, like):
                failing, candidates = found, self._halvings(smaller)
        return failing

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
