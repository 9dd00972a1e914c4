"""Judge a node whose exposed inputs may be rounded copies of what it really got.

A runtime with no float16 kernels widens the whole graph to float32, and rounds a tensor only for the graph's outputs.
ONNX Runtime and OpenVINO both do so on a CPU. The node is then more exact than the inputs that gscheck sees can show,
and it must not be blamed for that.
"""

from dataclasses import replace

from gscheck.execute.executor import Executor, execute
from gscheck.judge.expected import expect
from gscheck.judge.verdict import judge
from gscheck.model.case import Case
from gscheck.model.observation import Observation
from gscheck.model.policy import Policy
from gscheck.model.request import NodeRequest
from gscheck.model.result import FailureKind, Result, Status

_NARROW_TYPES = ("bfloat16", "float16")  # The coarser comes first.


def judge_node(case: Case, observation: Observation, policy: Policy, executor: Executor) -> Result:
    """If a node that has such inputs fails, the backend is asked to run it alone, where nothing is hidden."""
    expected = expect(case, policy) if case.node else None
    result = judge(case, observation, expected)
    dtype = _narrow_type_of_computed_inputs(case)
    if dtype is None or result.failure is not FailureKind.WRONG_VALUES:
        return result

    assert observation.call is not None
    alone = judge(case, execute(NodeRequest(observation.call), executor), expected)
    if alone.failure is FailureKind.WRONG_VALUES:
        return alone  # This failure owes nothing to hidden rounding, so it is the better one to diagnose.

    allowing = replace(policy, precision=policy.precision or dtype, position_precision=dtype)
    lenient = judge(case, observation, expect(case, allowing))
    if lenient.broken:
        return result
    reason = f"the runtime seems to round the node's inputs to {dtype} only where they are exposed"
    if lenient.status is Status.PASS and alone.status is Status.PASS:
        return replace(lenient, message=f"it passes alone, and in the model as far as {dtype} can show: {reason}")
    return replace(lenient, status=Status.UNVERIFIED, message=reason)


def _narrow_type_of_computed_inputs(case: Case) -> str | None:
    inputs = case.node.inputs if case.node else ()
    types = {tensor.dtype for tensor in inputs if tensor and not tensor.initializer}
    return next((dtype for dtype in _NARROW_TYPES if dtype in types), None)
