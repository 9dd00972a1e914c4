"""The verdict on some tensors that a backend has returned, such as the outputs of one node."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Opset
from gscheck.core.result import Element, FailureKind, Result, Status
from gscheck.core.tensor import Tensor
from gscheck.judge.compare import Comparison, Criterion
from gscheck.judge.errors import error_size
from gscheck.judge.messages import describe_difference, find_mismatch
from gscheck.judge.picture import keep_for_drawing
from gscheck.judge.tolerances import accepts_zeros
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.nodes import GraphNode
from gscheck.oracle.graph.allowance import Allowance
from gscheck.oracle.graph.reference import Unknown
from gscheck.runner.sources.model.trial import Trial

LOST_IN_ROUNDING = "rounding could explain even an output of zeros"
#: A result of a model's output has this in place of an operator.
GRAPH = "Graph"


@dataclass(frozen=True)
class TensorVerdict:
    result: Result
    criteria: Mapping[str, Criterion]  # For each tensor. There are none if nothing is known of their values.


def _blank_result(trial: Trial, name: str, op: str, opset: Opset) -> Result:
    return Result(
        fixture=trial.model.label,
        case=trial.feeds.case_name(name),
        backend=trial.executor.backend.label,
        op=f"{opset.domain}.{op}",
        opset=opset.version,
        status=Status.UNVERIFIED,
    )


def result_of_node(trial: Trial, node: GraphNode) -> Result:
    """A result that says what was run where, and has no verdict yet."""
    tensors = trial.exposure.tensors
    return _blank_result(trial, node.name, node.op, node.opset).changed(
        node=node.name,
        shapes=", ".join(str(list(tensors[name].shape)) for name in node.data if name in tensors),
        size=sum(tensors[name].size for name in (*node.reads, *node.writes) if name in tensors),
    )


def result_of_output(trial: Trial, name: str) -> Result:
    return _blank_result(trial, output_case(name), GRAPH, trial.model.opset).changed(output=name)


def output_case(name: str) -> str:
    return f"output:{name}"


def judge_tensors(
    result: Result, allowance: Allowance, actual: Tensors, expected: Tensors | None = None
) -> TensorVerdict:
    """Fill in the verdict of `result`. Without `expected`, the reference's values are the expected ones."""
    if expected is None:
        for name in actual:
            if not isinstance(value := allowance.values[name], np.ndarray):
                reason = value.reason if isinstance(value, Unknown) else f"{name} is not a tensor"
                return TensorVerdict(result.changed(status=Status.UNVERIFIED, message=reason), {})
        expected = {name: allowance.expected(name) for name in actual}

    declared = [Tensor.of(name, expected[name]) for name in actual]
    if mismatch := find_mismatch(list(actual.values()), declared):
        failure = result.changed(status=Status.FAIL, failure=mismatch.kind, cause=mismatch.kind.value)
        failure = failure.changed(message=mismatch.message, wrong=sum(tensor.size for tensor in declared))
        return TensorVerdict(failure, {name: allowance.plain_criterion(name, expected[name]) for name in actual})

    compared = {name: allowance.compare(name, values, expected[name]) for name, values in actual.items()}
    criteria = {name: criterion for name, (criterion, _) in compared.items()}
    elements = sum(values.size for values in actual.values())
    precision = next(iter(criteria.values())).precision
    result = result.changed(status=Status.PASS, elements=elements, vacuous=not elements, precision=precision)
    for number, (name, (criterion, comparison)) in reversed(list(enumerate(compared.items()))):
        if comparison.wrong_count:  # The first wrong tensor comes last, so it is the one that the result describes.
            result = _with_wrong_values(result, number, actual[name], criterion, comparison)
    if result.status is Status.PASS and all(map(accepts_zeros, criteria.values())):
        result = result.changed(status=Status.UNVERIFIED, message=LOST_IN_ROUNDING)
    return TensorVerdict(result, criteria)


def _with_wrong_values(
    result: Result, number: int, actual: Array, criterion: Criterion, comparison: Comparison
) -> Result:
    size = error_size(actual, criterion, comparison)
    result = result.changed(
        status=Status.FAIL,
        failure=FailureKind.WRONG_VALUES,
        cause=FailureKind.WRONG_VALUES.value,
        message=describe_difference(actual, criterion, comparison),
        wrong=result.counts.wrong + comparison.wrong_count,
        deviation=max(result.errors.deviation, size.deviation),
        nonfinite=result.errors.nonfinite + size.nonfinite,
        relative=max(result.errors.relative, size.relative),
        bias=size.bias,
        worst=Element(number, comparison.worst),
    )
    return keep_for_drawing(result, None, actual, criterion, comparison)
