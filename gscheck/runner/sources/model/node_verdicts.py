"""Judge each node on the inputs that the backend gave it. So errors do not add up, and only a wrong node fails."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.policy import KernelPrecision, NarrowerFit, Policy, Thoroughness
from gscheck.core.result import FailureKind, Result, Status
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.families import has_several_answers, is_another_answer
from gscheck.oracle.graph.allowance import Allowance
from gscheck.oracle.graph.node_kernels import is_float_tensor
from gscheck.oracle.graph.noise import NARROW_TYPES
from gscheck.oracle.graph.reference import ONNX_PACKAGE, OWN_KERNELS
from gscheck.runner.sources.model import built_in_nodes, second_opinions
from gscheck.runner.sources.model.built_in_nodes import FAILS_ALONE, PASSES_ALONE
from gscheck.runner.sources.model.tensor_verdict import judge_tensors, result_of_node
from gscheck.runner.sources.model.trial import Trial
from gscheck.runner.sources.model.witnesses import describe_sides, title_of
from gscheck.text import some_of

RAN_ON_CPU = "it was computed on the CPU, and not on the device"
_RANDOM = "its outputs are random"
_WRONG_IF_EXPOSED = "it is wrong with its inputs exposed, but right alone, and within rounding if they are hidden"
_NOT_NUMBERS = "its output is not a tensor of numbers"


class NodeVerdicts:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._tensors = trial.exposure.tensors
        self.results: dict[GraphNode, Result] = {}
        #: The nodes that were judged as cases, which diagnosis needs.
        self.cases: dict[GraphNode, Case] = {}
        self.hidden_type: str | None = None  # As in a CaseVerdict.
        #: The nodes on which the witnesses split.
        self.disputed: set[GraphNode] = set()
        #: The nodes whose values may be wrong, although they could not be blamed.
        self.doubtful: set[GraphNode] = set()
        self._allowances: dict[GraphNode, Allowance] = {}  # Those of the wrong nodes that are not cases.
        #: The precision that would accept every wrong node, if they are of several operators.
        self.narrower: str | None = None

        for node in trial.model.nodes if trial.runs_graphs else ():
            trial.tick("nodes", node.position, len(trial.model.nodes))
            self.results[node] = self._judge(node)
        if self.wrong():
            self._ask_witnesses()
            self._run_alone()
            self._clear_effects_of_exposure()
            self._join_like_failures()

    def wrong(self, nodes: Sequence[GraphNode] | None = None) -> list[GraphNode]:
        """The wrong ones among these nodes, or among all."""
        candidates = self.results if nodes is None else nodes
        return [node for node in candidates if node in self.results and self.results[node].broken]

    # One node

    def _judge(self, node: GraphNode) -> Result:
        names = [name for name in node.writes if name in self._tensors]
        if self._trial.is_random(node):
            return self._unverified(node, _RANDOM)
        if not names:
            # The nodes that read its outputs are judged on its inputs, so a bug in it still shows.
            refusal = getattr(self._trial.refusal, "message", "")
            reason = (
                f"the backend does not return this tensor when gscheck makes it an output: {refusal}"
                if refusal
                else _NOT_NUMBERS
            )
            return self._unverified(node, reason)

        result = self._as_case(node) if built_in_nodes.is_built_in(node) else None
        result = result or self._by_oracle(node, names)
        if result.status is not Status.PASS:
            return result
        if self._trial.ran_on_cpu(node):
            return result.changed(status=Status.UNSUPPORTED, message=RAN_ON_CPU)
        if blank := _blank_kind(self._inputs(node), self._outputs(node)):
            return self._unverified(node, f"its inputs are {blank}, so the check shows nothing")
        return result

    def _inputs(self, node: GraphNode) -> list[Array]:
        return [self._tensors[name] for name in node.data if name in self._tensors]

    def _outputs(self, node: GraphNode) -> list[Array]:
        return [self._tensors[name] for name in node.writes if name in self._tensors]

    def _unverified(self, node: GraphNode, reason: str) -> Result:
        return result_of_node(self._trial, node).changed(message=reason)

    def _as_case(self, node: GraphNode) -> Result | None:
        case = built_in_nodes.case_of(self._trial, node, self._tensors)
        if case.node is None:
            return None
        result, hidden_type = built_in_nodes.judge_case(self._trial, node, case)
        self.cases[node] = case
        self.hidden_type = self.hidden_type or hidden_type
        if not result.judged:
            self.doubtful.add(node)
        return result

    def _by_oracle(self, node: GraphNode, names: Sequence[str]) -> Result:
        trial = self._trial
        allowance = trial.allowance(names, self._tensors)
        verdict = judge_tensors(result_of_node(trial, node), allowance, {name: self._tensors[name] for name in names})
        computed = trial.model.nodes_behind(names, self._tensors)
        oracles = trial.reference.oracles_of(computed)
        result = verdict.result.changed(oracle=oracles[node].name if node in oracles else OWN_KERNELS)
        if not verdict.criteria:
            self.doubtful.add(node)

        if not result.broken:
            dependent = next((oracle for oracle in oracles.values() if not oracle.is_independent), None)
            if dependent and result.judged:
                return self._unverified(node, f"only {dependent.name} can compute it, and it is under test")
            return result
        if excuse := self._excuse(computed, result, allowance):
            self.doubtful.add(node)
            return self._unverified(node, f"it differs from the oracle, but {excuse}")
        if unfit := [each for each in oracles if second_opinions.cannot_blame(trial, each, oracles[each].name)]:
            for each in unfit:
                trial.reference.distrust(each)
            return self._by_oracle(node, names)
        self._allowances[node] = allowance
        if result.oracle not in (OWN_KERNELS, ONNX_PACKAGE):
            result = result.with_detail(f"the expected values are those of {result.oracle}")
        if hidden := [each for each in computed if each is not node and not each.is_static]:
            return result.with_detail(f"the backend does not return its inputs, so {some_of(hidden)} may be to blame")
        return result

    def _excuse(self, computed: Sequence[GraphNode], failure: Result, allowance: Allowance) -> str:
        """Why a node that differs from its oracle may be right all the same. Empty if it cannot be.

        The node is the last of `computed`. The others are those before it whose outputs the backend does not return.
        """
        node = computed[-1]
        if any(self._trial.is_random(each) or self._may_have_chosen(each, allowance) for each in computed):
            return "the specification allows more than one answer"
        if failure.failure is FailureKind.WRONG_SHAPE and any(map(allowance.may_change_shape, allowance.values)):
            return "rounding alone can change even its shape"
        floats = list(filter(is_float_tensor, self._inputs(node)))
        if any(np.isnan(array).any() for array in floats):
            return "its inputs hold NaN, for which few operators are specified"
        may_hide_values = any(array.itemsize == 2 and np.isinf(array).any() for array in floats)
        if may_hide_values and self._passes_alone({node: allowance}).get(node):
            return "it passes alone, so its inputs seem to overflow only where they are exposed"
        return ""

    def _may_have_chosen(self, node: GraphNode, allowance: Allowance) -> bool:
        if not has_several_answers(node.op, node.attrs, self._inputs(node)):
            return False
        names = [name for name in node.writes if name in allowance.values]
        actual, expected = [self._tensors[name] for name in names], [allowance.expected(name) for name in names]
        return is_another_answer(node.op, node.attrs, actual, expected)

    def _passes_alone(self, allowances: Mapping[GraphNode, Allowance]) -> dict[GraphNode, bool]:
        """A node that the backend cannot run alone is left out."""
        outputs = self._trial.backend_as_witness.run_apart(self._trial.model, list(allowances), self._tensors)
        return {
            node: all(allowance.accepts(name, outputs[name], allowance.expected(name)) for name in allowance.values)
            for node, allowance in allowances.items()
            if node.writes[0] in outputs
        }

    # The wrong nodes together

    def _ask_witnesses(self) -> None:
        self._trial.tick("second opinions", 0, 1)
        for node, sides in second_opinions.sides_taken(self._trial, self._allowances).items():
            failure = self.results[node]
            oracle = title_of(failure.oracle)
            message = f"it differs from {oracle}, and the witnesses split: {describe_sides(sides)}"
            self.results[node] = result_of_node(self._trial, node).changed(message=message, details=(failure.message,))
            self.disputed.add(node)
            del self._allowances[node]

    def _run_alone(self) -> None:
        for node, passes in self._passes_alone(self._allowances).items():
            self.results[node] = self.results[node].with_detail(PASSES_ALONE if passes else FAILS_ALONE)

    def _clear_effects_of_exposure(self) -> None:
        """Exposing a node's inputs can lead a runtime astray, and the model that ships has no such bug.

        So a wrong node that passes alone gets one more run, in which only the outputs of such nodes are exposed. So
        are random draws, since the reference would make other ones.
        """
        suspects = [node for node in self.wrong() if PASSES_ALONE in self.results[node].details]
        names = [name for node in suspects for name in node.writes if name in self._tensors]
        random = filter(self._trial.is_random, self._trial.model.nodes_behind(names))
        draws = [name for node in random for name in node.writes]
        exposure = self._trial.expose([*names, *draws]) if suspects else None
        if exposure is None:
            return
        allowance = self._trial.allowance(names, exposure.tensors)
        for node in suspects:
            actual = {name: exposure.tensors[name] for name in node.writes if name in names}
            if judge_tensors(result_of_node(self._trial, node), allowance, actual).result.status is Status.PASS:
                self.results[node] = self._unverified(node, _WRONG_IF_EXPOSED).with_detail(self.results[node].message)
                self.doubtful.add(node)

    def _join_like_failures(self) -> None:
        """A finding holds the wrong nodes of one operator. These two kinds of bug go through many operators."""
        wrong = self.wrong()
        if len({node.op for node in wrong}) > 1 and (dtype := self._narrower_type(wrong)):
            self.narrower = dtype
            fit = NarrowerFit(KernelPrecision(dtype, dtype), Thoroughness.WHOLE)
            for node in wrong:
                self.results[node] = self.results[node].changed(narrower=fit, sample=None)
            self._join(wrong, f"arithmetic with {dtype} values")
            return
        for kind in ("all zeros", "all NaN"):
            blank = [node for node in wrong if _blank_kind(self._outputs(node), ()) == kind]
            if len({node.op for node in blank}) > 1:
                self._join(blank, f"outputs that are {kind}")

    def _join(self, nodes: Sequence[GraphNode], cause: str) -> None:
        leader = self.results[nodes[0]].case
        for node in nodes:
            self.results[node] = self.results[node].changed(cause=cause, follows="" if node is nodes[0] else leader)

    def _narrower_type(self, wrong: Sequence[GraphNode]) -> str | None:
        trial = self._trial
        for dtype in reversed(NARROW_TYPES):
            policy = replace(trial.policy, precision=dtype, position_precision=dtype)
            if all(self._passes_under(policy, node) for node in wrong):
                return dtype
        return None

    def _passes_under(self, policy: Policy, node: GraphNode) -> bool:
        actual = {name: self._tensors[name] for name in node.writes if name in self._tensors}
        allowance = Allowance(self._trial.reference, list(actual), self._tensors, policy)
        return judge_tensors(self.results[node].changed(wrong=0), allowance, actual).result.status is Status.PASS


def _blank_kind(inputs: Sequence[Array], outputs: Sequence[Array]) -> str:
    """Says "all zeros" or "all NaN" if that is what the inputs are. An index of 0 is as good as any other, though."""
    if not any(array.size for array in inputs):
        return ""
    if any(array.size and np.isnan(array.flat[0]) and np.isnan(array).all() for array in inputs):
        return "all NaN"
    looks_up_values = not any(map(is_float_tensor, inputs)) and any(array.any() for array in outputs)
    return "" if looks_up_values or any(array.any() for array in inputs) else "all zeros"
