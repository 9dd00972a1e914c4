"""Calls that run a model, or a graph that is made from it: with more outputs, or with only some of its nodes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gscheck.core import dtypes
from gscheck.core.dtypes import ONNX_CODES, Array, name_of
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.errors import GscheckError
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.model_file import declared
from gscheck.onnx_io.node_model import FIRST_IR_WITH_CONSTANTS, declare
from gscheck.onnx_io.nodes import GraphNode
from gscheck.text import fingerprint

Tensors = Mapping[str, Array]

_FILE_NAME_LENGTH = 32


def numeric_outputs(model: Model) -> list[str]:
    """gscheck cannot receive strings or sequences, such as a classifier's labels."""
    graph = model.proto.graph
    return [value.name for value in graph.output if not value.HasField("type") or declared(value)[0] in dtypes.ALL]


def exposable_tensors(model: Model) -> list[str]:
    """The outputs of the model's nodes, except for those that are known not to be numbers."""
    return [name for name in model.producers if model.types.get(name, "float32") in dtypes.ALL]


def as_shipped(model: Model, feeds: Tensors) -> Call:
    """The user's own file, unless that has more than the `numeric_outputs`."""
    if len(numeric_outputs(model)) < len(model.proto.graph.output):
        return exposing(model, feeds, ())
    return _call(model, model.proto, model.file.absolute(), feeds, model.size_in_bytes)


def exposing(model: Model, feeds: Tensors, names: Iterable[str]) -> Call:
    """The whole model, with these tensors as outputs after its own `numeric_outputs`. Dynamic axes stay dynamic."""
    whole = model.proto.graph
    own_outputs = numeric_outputs(model)
    more_outputs = [name for name in names if name not in own_outputs]
    outputs = {*own_outputs, *more_outputs}

    proto = _empty_model(model)
    graph = proto.graph
    graph.node.extend(node.proto for node in model.nodes)
    graph.initializer.extend(tensor for tensor in whole.initializer if tensor.name not in feeds)
    graph.input.extend(value for value in whole.input if value.name in feeds)
    graph.value_info.extend(value for value in whole.value_info if value.name not in outputs)
    graph.output.extend(value for value in whole.output if value.name in own_outputs)
    for name in more_outputs:
        graph.output.append(model.value_infos.get(name) or messages().ValueInfoProto(name=name))
        if model.types.get(name) == "bfloat16":
            _return_last_output_as_float32(graph)
    return _saved(model, proto, feeds)


def _return_last_output_as_float32(graph: Any) -> None:
    """Few runtimes can hand a bfloat16 tensor to Python."""
    output = graph.output[-1]
    cast = graph.node.add(op_type="Cast", input=[output.name], output=[f"{output.name} as float32"])
    cast.attribute.add(name="to", i=ONNX_CODES["float32"], type=messages().AttributeProto.INT)
    output.name = cast.name = cast.output[0]
    output.type.tensor_type.elem_type = ONNX_CODES["float32"]


def part_of(model: Model, nodes: Sequence[GraphNode], tensors: Tensors, outputs: Sequence[str]) -> Call:
    """A graph of these nodes alone. What they read from elsewhere comes from `tensors`, or else is a constant."""
    written = {name for node in nodes for name in node.writes}
    proto = _empty_model(model)
    proto.graph.node.extend(node.proto for node in nodes)
    for name in outputs:
        _add_output(proto.graph, name, tensors.get(name))
    reads = (name for node in nodes for name in node.reads if name not in written)
    return _saved(model, proto, _add_inputs(model, proto.graph, reads, tensors))


def cut_apart(model: Model, nodes: Sequence[GraphNode], tensors: Tensors) -> Call:
    """One graph in which each node reads its inputs from `tensors`, and none from another node.

    A runtime loads that far quicker than one graph for each node. Its outputs are all that the nodes write, in order.
    """
    proto = _empty_model(model)
    for node in nodes:
        proto.graph.node.append(node.proto)
        proto.graph.node[-1].output[:] = [name and f"{name} alone" for name in node.proto.output]
        for name in node.writes:
            _add_output(proto.graph, f"{name} alone", tensors.get(name))
    reads = (name for node in nodes for name in node.reads)
    return _saved(model, proto, _add_inputs(model, proto.graph, reads, tensors))


def _add_inputs(model: Model, graph: Any, names: Iterable[str], tensors: Tensors) -> Tensors:
    """Returns the feeds. A static tensor becomes a constant, since many runtimes need a Reshape's target to be one."""
    from onnx import numpy_helper

    feeds = {}
    for name in dict.fromkeys(names):
        if name not in tensors:
            graph.initializer.append(model.initializers[name])
        elif model.is_static(name):
            graph.initializer.append(numpy_helper.from_array(tensors[name], name))
        else:
            feeds[name] = tensors[name]
            declare(graph.input.add(name=name), name_of(feeds[name].dtype), feeds[name].shape)
    return feeds


def _add_output(graph: Any, name: str, like: Array | None) -> None:
    """The sizes are left to the runtime, so that they are checked too."""
    output = graph.output.add(name=name)
    if like is not None:
        declare(output, name_of(like.dtype), like.shape, dynamic=True)


def _empty_model(model: Model) -> Any:
    ir_version = max(model.proto.ir_version, FIRST_IR_WITH_CONSTANTS)
    proto = messages().ModelProto(ir_version=ir_version, opset_import=model.proto.opset_import, producer_name="gscheck")
    proto.graph.name = model.proto.graph.name
    return proto


def _saved(model: Model, proto: Any, feeds: Tensors) -> Call:
    """The file lies beside the weights, which it refers to."""
    content = proto.SerializeToString()
    path = model.folder / f"{fingerprint(content, _FILE_NAME_LENGTH)}.onnx"
    try:
        path.write_bytes(content)
    except OSError as error:
        raise GscheckError(f"cannot write to {model.folder}: {error.strerror}") from error
    entries = (entry for tensor in proto.graph.initializer for entry in tensor.external_data)
    weights = sum(int(entry.value) for entry in entries if entry.key == "length")
    return _call(model, proto, path, feeds, len(content) + weights)


def _call(model: Model, proto: Any, path: Path, feeds: Tensors, size_in_bytes: int) -> Call:
    return Call(
        op="",
        opset=model.opset,
        attrs={},
        keywords={},
        input_names=tuple(feeds),
        inputs=tuple(feeds.values()),
        outputs=tuple(map(_as_far_as_known, proto.graph.output)),
        graph=path,
        graph_bytes=size_in_bytes,
    )


def _as_far_as_known(value: Any) -> Tensor:
    """A backend returns what it computes, so where the model does not say, any type and shape will do here."""
    dtype, shape = declared(value)
    sizes = tuple(size if isinstance(size, int) else 1 for size in shape or ())
    return Tensor(value.name, dtype if dtype in dtypes.ALL else "float32", sizes)
