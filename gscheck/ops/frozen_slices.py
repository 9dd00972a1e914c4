"""Find the Slice nodes of an exported graph whose ends were frozen at the size that the exporter traced."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gscheck.ops.slice import INT32_MAX, Slice


@dataclass(frozen=True)
class FrozenEnd:
    """A Slice whose constant end lies on a dynamic axis."""

    description: str
    #: Its start is negative, so it is almost surely wrong at every size but the traced one.
    starts_from_the_back: bool


def frozen_ends(serialised: bytes) -> list[FrozenEnd]:
    """The frozen ends of a serialised model. Those that start from the back come first."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(serialised), data_prop=True).graph
    constants: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute:
            constants[node.output[0]] = onnx.helper.get_attribute_value(node.attribute[0])
    dims = {value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info, *graph.output)}

    found: list[FrozenEnd] = []
    for node in graph.node:
        if node.op_type == Slice.name:
            found.extend(_frozen_ends_of(node, constants, dims.get(node.input[0], ())))
    return sorted(dict.fromkeys(found), key=lambda end: not end.starts_from_the_back)


def _frozen_ends_of(node: Any, constants: Mapping[str, Any], input_dims: Any) -> Iterator[FrozenEnd]:
    starts = _constant_input(node, 1, constants)
    ends = _constant_input(node, 2, constants)
    has_axes = len(node.input) > 3 and node.input[3] != ""
    axes = _constant_input(node, 3, constants) if has_axes else range(len(ends))
    rank = len(input_dims)
    for number, (axis, end) in enumerate(zip(axes, ends, strict=False)):
        axis_is_fixed = -rank <= axis < rank and input_dims[axis].dim_value > 0
        if axis_is_fixed or not 0 < end < INT32_MAX:
            continue
        name = node.name or node.output[0]
        description = f'Slice "{name}" has the constant end {end} on axis {axis}, which is dynamic'
        from_the_back = number < len(starts) and starts[number] < 0
        if from_the_back:
            description += ", yet it starts from the back: to reach the end at any size, the end must be INT_MAX"
        yield FrozenEnd(description, from_the_back)


def _constant_input(node: Any, position: int, constants: Mapping[str, Any]) -> list[int]:
    """The values of one of a node's inputs. The list is empty if that input is left out or is not a constant."""
    import onnx

    if position >= len(node.input):
        return []
    value = constants.get(node.input[position])
    if value is None:
        return []
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    return [int(number) for number in np.ravel(value)]
