"""Slice, and the Slice nodes of an exported graph whose ends were frozen at the traced size."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node, Opset
from gscheck.model.tensor import Shape, Tensor
from gscheck.ops.axes import RuleError, chosen_axes, numbers, padded
from gscheck.ops.expectation import Expectation
from gscheck.ops.operator import Operator, output_violations
from gscheck.ops.signature import Formal, Signature, Violation

INT_MAX = (2**31 - 1, 2**63 - 1)
QUESTION = "a negative step with an end of INT_MAX"


def _signature(types: frozenset[str]) -> Signature:
    bounds = (
        Formal(name, "Tind", name in ("axes", "steps"), vector=True) for name in ("starts", "ends", "axes", "steps")
    )
    return Signature((Formal("data", "T"), *bounds), (Formal("output", "T"),), {"T": types, "Tind": dtypes.INDICES})


def _ranges(inputs: Sequence[Tensor | None], *, to_the_first: bool) -> list[range]:
    """The indices kept along every axis. `to_the_first` reads INT_MAX as "all the way" when going backwards."""
    data, starts, ends, axes, steps = padded(inputs, 5)
    assert data and starts and ends  # noqa: PT018
    count = len(numbers(starts))
    if count > data.rank:
        raise RuleError(starts, f"has {count} values, but {data.name} has rank {data.rank}")
    if axes:
        numbers(axes, count)
    strides = numbers(steps, count) if steps else [1] * count
    if steps and 0 in strides:
        raise RuleError(steps, "a step cannot be 0")
    kept = [range(size) for size in data.shape]
    bounds = zip(chosen_axes(axes, data.rank, count), numbers(starts), numbers(ends, count), strides, strict=True)
    for axis, start, end, step in bounds:
        size = data.shape[axis]
        start, stop = (bound + size if bound < 0 else bound for bound in (start, end))
        if step > 0:
            kept[axis] = range(min(max(start, 0), size), min(max(stop, 0), size), step)
        else:
            stop = -1 if to_the_first and end in INT_MAX else stop
            kept[axis] = range(min(max(start, 0), size - 1), min(max(stop, -1), size - 1), step)
    return kept


def _readings(inputs: Sequence[Tensor | None]) -> dict[Shape, list[range]]:
    """By the output's shape: as the text has it, and as ONNX Runtime does if that differs."""
    readings = (_ranges(inputs, to_the_first=to_the_first) for to_the_first in (False, True))
    return {tuple(map(len, ranges)): ranges for ranges in readings}


def _take(data: Array, ranges: Sequence[range]) -> Array:
    for axis, kept in enumerate(ranges):
        data = data.take(np.fromiter(kept, np.int64), axis)
    return data


class Slice(Operator):
    name = "Slice"

    def __init__(self) -> None:
        self.versions = {Opset(11): _signature(dtypes.ALL - {"bfloat16"}), Opset(13): _signature(dtypes.ALL)}

    def check(self, node: Node) -> Iterator[Violation]:
        (output,), shapes = node.outputs, list(_readings(node.inputs))
        yield from output_violations(output, node.tensors[0], output.shape if output.shape in shapes else shapes[0])

    def reference(self, call: Call) -> tuple[Array, ...]:
        """Where the two readings differ, the one whose shape the case declares."""
        readings = _readings(call.tensors)
        return (_take(call.arrays[0], readings.get(call.outputs[0].shape) or next(iter(readings.values()))),)

    def expect(self, call: Call, outputs: Sequence[Array]) -> tuple[Expectation, ...]:
        others = [_take(call.arrays[0], r) for shape, r in _readings(call.tensors).items() if shape != outputs[0].shape]
        return (Expectation(outputs[0], others, QUESTION),)


def frozen_ends(serialised: bytes) -> dict[str, bool]:
    """Each Slice whose constant end lies on a dynamic axis, and whether it is suspect on its own. Those come first."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(serialised), data_prop=True).graph
    constants: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute:
            constants[node.output[0]] = onnx.helper.get_attribute_value(node.attribute[0])
    dims = {value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info, *graph.output)}

    def constant(node: Any, position: int) -> list[int]:
        value = constants.get(node.input[position]) if position < len(node.input) else None
        if isinstance(value, onnx.TensorProto):
            value = onnx.numpy_helper.to_array(value)
        return [] if value is None else [int(number) for number in np.ravel(value)]

    found = []
    for node in (node for node in graph.node if node.op_type == Slice.name):
        starts, ends, shape = constant(node, 1), constant(node, 2), dims.get(node.input[0], ())
        for number, (axis, end) in enumerate(zip(constant(node, 3) or range(len(ends)), ends, strict=False)):
            fixed = -len(shape) <= axis < len(shape) and shape[axis].dim_value > 0
            if fixed or not 0 < end < INT_MAX[0]:
                continue
            words = f'Slice "{node.name or node.output[0]}" has the constant end {end} on axis {axis}, which is dynamic'
            from_the_back = number < len(starts) and starts[number] < 0
            advice = ", yet it starts from the back: to reach the end at any size, the end must be INT_MAX"
            found.append((words + advice * from_the_back, from_the_back))
    return dict(sorted(found, key=lambda pair: not pair[1]))
