"""Judge a node of a built-in operator as a case, which gives it the rounding bound, the open questions and a diagnosis.

What a runtime exposes may not be what the node got. A runtime with no float16 kernels widens the whole graph to
float32, and rounds a tensor only for the graph's outputs, as ONNX Runtime and OpenVINO do on a CPU. The node is then
more exact than its exposed inputs can show, and it must not be blamed for that.
"""

from dataclasses import replace
from typing import NamedTuple

from gscheck.core.case import Case, Origin
from gscheck.core.dtypes import Array
from gscheck.core.observation import Observation, Returned
from gscheck.core.policy import Policy
from gscheck.core.result import FailureKind, Result, Status
from gscheck.errors import GscheckError
from gscheck.judge.verdict import judge
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops import find_operator
from gscheck.ops.families import RETIRED
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.expected import expect
from gscheck.oracle.graph.node_kernels import bound_node, built_in_operator, constants_of
from gscheck.oracle.graph.noise import NARROW_TYPES
from gscheck.runner.sources.model.trial import Trial

FAILS_ALONE = "it fails alone too, on the same inputs"
PASSES_ALONE = "it passes alone, so suspect how it is converted or fused, or how its tensors are exposed"


class CaseVerdict(NamedTuple):
    result: Result
    #: Set if the node fails even with hidden rounding to this type allowed for. Diagnosis must then allow for it too.
    hidden_type: str | None = None


def is_built_in(node: GraphNode) -> bool:
    return built_in_operator(node) is not None or node.op in RETIRED


def case_of(trial: Trial, node: GraphNode, tensors: Tensors) -> Case:
    """The node with the inputs that it has in `tensors`, at an opset at which gscheck knows its operator."""
    case = Case(
        trial.feeds.case_name(node.name), node.qualified_op, None, Origin(trial.model.label, 0), opset_stated=True
    )
    if not all(name in tensors or name in trial.model.initializers for name in (*node.reads, *node.writes)):
        return replace(case, unbuildable_reason="the backend does not return all of its tensors")
    values = {name: tensors[name] if name in tensors else trial.model.constant(name) for name in node.reads}
    try:
        if upgraded := trial.kernels.upgraded(node, values):
            values |= constants_of(upgraded)
            node = upgraded.nodes[-1]
        built = bound_node(node, values, tensors[node.writes[0]].shape)
    except (GscheckError, NoOracleError) as error:
        return replace(case, unbuildable_reason=str(error))

    operator = built_in_operator(node)
    assert operator is not None
    if operator.violations(built):  # The backend's output has the wrong shape. The case must state the right one.
        (right,) = operator.reference(operator.call(built))
        built = replace(built, outputs=(replace(built.outputs[0], shape=right.shape),))
    return replace(
        case, op=node.qualified_op, node=built, input_names=tuple(each.name for each in built.inputs if each)
    )


def judge_case(trial: Trial, node: GraphNode, case: Case) -> CaseVerdict:
    """If the node has wrong values, it is run alone too."""
    tensors, policy = trial.exposure.tensors, trial.policy
    (name,) = node.writes
    result = judged(trial, node, case, tensors[name], policy)
    if result.failure is not FailureKind.WRONG_VALUES:
        return CaseVerdict(result)

    lone_output = trial.backend_as_witness.run_apart(trial.model, [node], tensors).get(name)
    alone = None if lone_output is None else judged(trial, node, case, lone_output, policy)
    passes_alone = alone is not None and alone.status is Status.PASS
    dtype = _narrow_type_of_computed_inputs(case)
    if alone and alone.failure is FailureKind.WRONG_VALUES:
        # With 16-bit inputs, only the lone failure owes nothing to hidden rounding, so it is the one to diagnose.
        return CaseVerdict((alone if dtype else result).with_detail(FAILS_ALONE))

    if dtype:
        result = judged(trial, node, case, tensors[name], allowing_for_rounding(policy, dtype))
        result = replace(result, precision=policy.kernel_precision)  # The kernel itself is held to no other.
        if not result.broken:
            return CaseVerdict(_explained_by_hidden_rounding(result, dtype, passes_alone=passes_alone))
    return CaseVerdict(result.with_detail(PASSES_ALONE) if passes_alone else result, dtype)


def judged(trial: Trial, node: GraphNode, case: Case, output: Array, policy: Policy) -> Result:
    assert case.node is not None
    call = find_operator(case.op).call(case.node)
    observation = Observation(trial.executor.backend, Returned((output,)), node.opset, call=call)
    return judge(case, observation, expect(case, policy)).changed(node=node.name)


def allowing_for_rounding(policy: Policy, dtype: str) -> Policy:
    """Rounding a node's inputs moves its output no further than computing in that type does."""
    return replace(policy, precision=policy.precision or dtype, position_precision=dtype)


def _explained_by_hidden_rounding(in_model: Result, dtype: str, *, passes_alone: bool) -> Result:
    reason = f"the runtime seems to round the node's inputs to {dtype} only where they are exposed"
    if in_model.status is Status.PASS and passes_alone:
        return replace(in_model, message=f"it passes alone, and in the model as far as {dtype} can show: {reason}")
    return replace(in_model, status=Status.UNVERIFIED, message=reason)


def _narrow_type_of_computed_inputs(case: Case) -> str | None:
    inputs = case.node.inputs if case.node else ()
    types = {tensor.dtype for tensor in inputs if tensor and not tensor.initializer}
    return next((dtype for dtype in NARROW_TYPES if dtype in types), None)
