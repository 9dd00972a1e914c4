"""Find the Slice nodes of an exported graph whose ends were frozen at the size that the exporter traced."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gscheck.ops.slice import INT_MAX, Slice


@dataclass(frozen=True)
class FrozenEnd:
    """A Slice whose constant end lies on a dynamic axis."""

    description: str
    #: Its start is negative, so it is almost surely wrong at every size but the traced one.
    starts_from_the_back: bool


def frozen_ends(serialised: bytes) -> list[FrozenEnd]:
    """Those that start from the back come first."""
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
            found.append(FrozenEnd(words + advice if from_the_back else words, from_the_back))
    return sorted(dict.fromkeys(found), key=lambda end: not end.starts_from_the_back)
