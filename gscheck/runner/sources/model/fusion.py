"""Find the nodes that a runtime gets wrong only together.

A runtime cannot fuse two nodes if the tensor between them is exposed. So this hides some tensors again, and judges
each tensor that stays exposed on the nearest exposed ones before it. It looks for the fewest hidden tensors with
which one is wrong. Exposing any of those mends it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.result import FailureKind, Result
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.families import CONVERTING
from gscheck.oracle.graph.node_kernels import is_float_tensor
from gscheck.runner.sources.model import built_in_nodes
from gscheck.runner.sources.model.tensor_verdict import judge_tensors, result_of_node
from gscheck.runner.sources.model.trial import Trial
from gscheck.text import some_of

Item = TypeVar("Item")
Failure = TypeVar("Failure")

#: The search takes about log2(n) attempts for each item that it keeps. After this many it keeps all that is left.
MAX_ATTEMPTS = 64

_EXACT_IN_FLOAT32 = 2**24


def smallest_failure_among(
    items: Sequence[Item], attempt: Callable[[list[Item]], Failure | None], with_all: Failure
) -> Failure:
    """The failure that `attempt` gives for the fewest of the items. `with_all` is the one that it gives for them all.

    This is Junker's QuickXplain. No item that it keeps can be left out, and it prefers early ones.
    """
    smallest, attempts = with_all, 0

    def fails(chosen: list[Item]) -> bool:
        nonlocal smallest, attempts
        attempts += 1
        failure = attempt(chosen)
        smallest = failure or smallest
        return failure is not None

    def needed(chosen: list[Item], others: list[Item], *, is_untried: bool) -> list[Item]:
        """The fewest of the `others` that fail together with the `chosen`, as all of them do."""
        if is_untried and fails(chosen):
            return []
        if len(others) < 2 or attempts >= MAX_ATTEMPTS:
            return others
        early, late = others[: len(others) // 2], others[len(others) // 2 :]
        of_late = needed(chosen + early, late, is_untried=True)
        of_early = needed(chosen + of_late, early, is_untried=bool(of_late))
        return of_early + of_late

    needed([], list(items), is_untried=False)
    return smallest


@dataclass(frozen=True)
class FusedFailure:
    nodes: Sequence[GraphNode]  # The last one writes the wrong tensor, and no tensor between them is exposed.
    hidden: Sequence[str]
    tensors: Tensors  # Those of the run that shows it.
    result: Result  # The verdict on the last node's outputs.

    @property
    def leader(self) -> GraphNode:
        """The first node that does some of the work."""
        return min(self.nodes, key=lambda node: (node.is_static, node.op in CONVERTING))


class FusionSearch:
    def __init__(self, trial: Trial, output: str, kept_exposed: Collection[str]) -> None:
        """It looks at the nodes behind one output. The tensors `kept_exposed` are never hidden."""
        self._trial = trial
        self._nodes = trial.model.nodes_behind([output])
        fixed = {*trial.output_names, *kept_exposed}
        self._exposable = [name for name in trial.model.producers if name in trial.exposure.tensors]
        self.candidates = [name for name in self._exposable if name not in fixed]
        self._runs = 0

    def run_hiding(self, hidden: Collection[str]) -> Tensors | None:
        """None if the backend cannot run the model so."""
        self._runs += 1
        self._trial.tick("fusions", self._runs, MAX_ATTEMPTS)
        hidden = set(hidden)
        exposure = self._trial.expose([name for name in self._exposable if name not in hidden])
        return exposure.tensors if exposure else None

    def first_failure(self, tensors: Tensors | None) -> FusedFailure | None:
        """The first wrong tensor of a run, among those that come straight from hidden ones."""
        if tensors is None:
            return None
        trial, model = self._trial, self._trial.model
        hidden_names = model.producers.keys() - tensors.keys()
        readers = [node for node in self._nodes if node.data and not hidden_names.isdisjoint(node.reads)]
        readers = [node for node in readers if not hidden_names.issuperset(node.writes) and not trial.is_random(node)]
        allowance = trial.allowance([name for node in readers for name in node.writes if name in tensors], tensors)
        for node in readers:
            actual = {name: tensors[name] for name in node.writes if name in tensors}
            result = judge_tensors(result_of_node(trial, node), allowance, actual).result
            is_jump = result.failure is FailureKind.WRONG_SHAPE and any(map(allowance.may_change_shape, actual))
            if result.broken and not is_jump:
                nodes = model.nodes_behind(actual, tensors)
                hidden = [name for each in nodes for name in each.writes if name in hidden_names]
                return FusedFailure(nodes, hidden, tensors, result)
        return None

    def narrowed(self, failure: FusedFailure) -> FusedFailure:
        hidden = [name for name in failure.hidden if name in self.candidates]
        return smallest_failure_among(hidden, lambda chosen: self.first_failure(self.run_hiding(chosen)), failure)


def as_failure_of_leader(trial: Trial, fused: FusedFailure) -> tuple[Result, Case | None]:
    """The result that takes the place of the first fused node's own, and its case if it can be diagnosed."""
    leader = fused.leader
    own = result_of_node(trial, leader)
    result = fused.result.changed(case=own.case, node=own.in_model.node, op=own.op, shapes=own.facts.shapes)
    result, case = _as_case(trial, fused) or (result, None)

    others = [node for node in fused.nodes if node is not leader and not node.is_static]
    mending = some_of([f'"{name}"' for name in fused.hidden])
    result = result.changed(cause=f"wrong only when it is fused with {some_of(others or ['its constants'])}")
    return result.with_detail(f"each node is right by itself, and exposing {mending} mends it"), case


def _as_case(trial: Trial, fused: FusedFailure) -> tuple[Result, Case] | None:
    """The failure of the first node itself, if it is of a built-in operator and its output can be recovered."""
    leader = fused.leader
    output = _recovered_output(trial, fused) if built_in_nodes.is_built_in(leader) else None
    if output is None:
        return None
    case = built_in_nodes.case_of(trial, leader, {**fused.tensors, leader.writes[0]: output})
    result = built_in_nodes.judged(trial, leader, case, output, trial.policy) if case.node else None
    return (result, case) if result and result.broken else None


def _recovered_output(trial: Trial, fused: FusedFailure) -> Array | None:
    """The first node's hidden output, if the others only move its elements, as a Transpose does.

    The reference shows where each element goes if it is given their numbers, once with each sign.
    """
    (name,), (last, *_) = fused.leader.writes, fused.nodes[-1].writes
    like = trial.exposure.tensors.get(name)
    if like is None or name in fused.tensors or last not in fused.tensors or like.size >= _EXACT_IN_FLOAT32:
        return None
    numbers = np.arange(1, like.size + 1, dtype=np.float32).reshape(like.shape)
    moved, negated = (trial.reference.run([last], {**fused.tensors, name: each})[last] for each in (numbers, -numbers))
    if not is_float_tensor(moved) or moved.shape != fused.tensors[last].shape:
        return None
    is_from_leader = (moved == -negated) & (moved != 0)
    found, places = np.unique(moved[is_from_leader], return_index=True)
    if not np.array_equal(found, numbers.reshape(-1)):
        return None
    return np.asarray(fused.tensors[last][is_from_leader][places].reshape(like.shape), like.dtype)
