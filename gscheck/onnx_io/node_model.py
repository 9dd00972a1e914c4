"""Builds the one-node ONNX model of a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.core.dtypes import ONNX_CODES, Array, name_of
from gscheck.core.node import ONNX_DOMAIN, Attrs, Call
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.model_file import read_model

#: Each key is the first opset that needs that IR version.
_IR_VERSIONS = {1: 3, 9: 4, 10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13}
#: Before this IR version, an initializer had to be an input of the graph too.
FIRST_IR_WITH_CONSTANTS = 4
#: A model must import ONNX's own domain even if its node is from another. Every runtime in use has this opset.
BASE_OPSET = 16
_MAX_MESSAGE_BYTES = 2**31 - 1
#: The fixture reader gives each attribute the Python type of its kind, so a float attribute never holds an int.
_SCALAR_KINDS = {int: "int", float: "float", str: "string"}


@dataclass(frozen=True, kw_only=True)
class _CallWithModel(Call):
    model: bytes


def with_model(call: Call) -> Call:
    """The same call with its model already built, so that `serialise` works on it without the onnx package."""
    if isinstance(call.graph, bytes) or is_too_large(call):
        return call
    return _CallWithModel(**vars(call), model=serialise(call))


def is_too_large(call: Call) -> bool:
    """Whether the model and its weights do not fit one protobuf message."""
    return call.graph_bytes > _MAX_MESSAGE_BYTES


def serialise(call: Call) -> bytes:
    """The model to run: the user's graph if there is one, or else the call's node alone."""
    if isinstance(call, _CallWithModel):
        return call.model
    if is_too_large(call):
        raise NotImplementedError("takes a model as one protobuf message, which cannot hold 2 GB")
    if isinstance(call.graph, Path):
        return bytes(read_model(call.graph).SerializeToString())
    return call.graph or bytes(build_model(call).SerializeToString())


def build_model(call: Call, *, output_sizes: bool = False) -> Any:
    """Return a `ModelProto` with the call's node.

    The outputs' sizes are declared only on request. Otherwise the runtime works them out, so they are checked too.
    """
    in_onnx_domain = call.opset.domain == ONNX_DOMAIN
    onnx_opset = call.opset.version if in_onnx_domain else BASE_OPSET
    model = empty_model(call.op, onnx_opset)
    graph = model.graph
    output_names = [output.name for output in call.outputs]
    for position in sorted(call.omitted_outputs):
        output_names.insert(position, "")
    node = graph.node.add(op_type=call.op, input=call.input_names, output=output_names)
    if not in_onnx_domain:
        node.domain = call.opset.domain
        model.opset_import.add(domain=call.opset.domain, version=call.opset.version)
    for name, value in call.attrs.items():
        _fill_attribute(node.attribute.add(name=name), _attribute_kind(call, name), value)
    for name, array in call.feeds.items():
        if name in call.initializers:
            fill_tensor(graph.initializer.add(name=name), array)
            model.ir_version = max(model.ir_version, FIRST_IR_WITH_CONSTANTS)
        else:
            declare(graph.input.add(name=name), name_of(array.dtype), array.shape, dynamic=call.dynamic_axes)
    for output in call.outputs:
        declare(graph.output.add(name=output.name), output.dtype, output.shape, dynamic=not output_sizes)
    return model


def empty_model(name: str, opset: int) -> Any:
    model = messages().ModelProto(ir_version=_lowest_ir_version(opset), producer_name="gscheck")
    model.opset_import.add(domain="", version=opset)
    model.graph.name = name
    return model


def add_node(graph: Any, op: str, inputs: Sequence[str], outputs: Sequence[str], attrs: Attrs) -> None:
    """An attribute that is a list must hold integers."""
    node = graph.node.add(op_type=op, input=inputs, output=outputs)
    for name, value in attrs.items():
        _fill_attribute(node.attribute.add(name=name), _SCALAR_KINDS.get(type(value), "ints"), value)


def fill_tensor(tensor: Any, array: Array) -> None:
    """Store an array in an empty `TensorProto`."""
    tensor.data_type = ONNX_CODES[name_of(array.dtype)]
    tensor.dims.extend(array.shape)
    tensor.raw_data = np.ascontiguousarray(array).tobytes()


def _lowest_ir_version(opset: int) -> int:
    """A model states the lowest IR version that it can, because a runtime refuses any that is newer than itself."""
    if opset > max(_IR_VERSIONS):
        from onnx import helper  # This import is slow, so it is used only where the table has no answer.

        return helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    return _IR_VERSIONS[max(first for first in _IR_VERSIONS if first <= opset)]


def declare(value_info: Any, dtype: str, shape: tuple[int, ...], *, dynamic: bool = False) -> None:
    """Give an empty `ValueInfoProto` a type and a shape."""
    tensor = value_info.type.tensor_type
    tensor.elem_type = ONNX_CODES[dtype]
    tensor.shape.SetInParent()  # Without this, a scalar's empty shape would read as an unknown one.
    for axis, size in enumerate(shape):
        if dynamic:
            tensor.shape.dim.add(dim_param=f"{value_info.name}_{axis}")
        else:
            tensor.shape.dim.add(dim_value=size)


def _attribute_kind(call: Call, name: str) -> str:
    if kind := _SCALAR_KINDS.get(type(call.attrs[name])):
        return kind
    from gscheck.ops import operator_of  # This import is slow, and most workers need nothing else from it.

    return operator_of(call).versions.at_or_newest(call.opset).attributes[name].kind


def _fill_attribute(attribute: Any, kind: str, value: Any) -> None:
    attribute.type = messages().AttributeProto.AttributeType.Value(kind.upper())
    if kind == "tensor":
        fill_tensor(attribute.t, value)
    elif kind == "string":
        attribute.s = value.encode(errors="replace")
    elif kind == "strings":
        attribute.strings.extend(item.encode(errors="replace") for item in value)
    elif kind == "int":
        attribute.i = value
    elif kind == "float":
        attribute.f = value
    else:  # The fields "ints" and "floats" are named after their kind.
        getattr(attribute, kind).extend(value)
