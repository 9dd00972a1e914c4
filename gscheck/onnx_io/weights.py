"""A model's constants. The large ones are moved to one file, so that they take no memory until a node reads them."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gscheck.core.dtypes import NAMES_BY_CODE, Array, numpy_dtype
from gscheck.onnx_io.model_file import attribute_value, load_external_data, raw_data, stored_tensors, values_of
from gscheck.onnx_io.node_model import fill_tensor

_FILE_NAME = "weights.bin"
#: Shape inference reads small constants, such as a Reshape's target, and only from inside the model.
_MAX_INLINE_BYTES = 1024
#: A runtime may map the weights into memory, which works only from the start of a page.
_ALIGNMENT = 4096
#: The forms in which a Constant node may give numbers without a tensor, and the type that each implies.
_LITERAL_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def move_weights(model: Any, model_file: Path, folder: Path) -> None:
    """Change a `ModelProto` so that all its constants are dense initializers, with the large ones in `folder`."""
    graph = model.graph
    _make_constant_nodes_initializers(graph)
    for sparse in graph.sparse_initializer:
        fill_tensor(graph.initializer.add(name=sparse.values.name), _dense(sparse, model_file))
    del graph.sparse_initializer[:]

    in_subgraphs = list(stored_tensors(model))[len(graph.initializer) :]
    for tensor in in_subgraphs:
        load_external_data(tensor, model_file)
    with (folder / _FILE_NAME).open("wb") as stream:
        for tensor in graph.initializer:
            data = raw_data(tensor, model_file)
            _require_whole(tensor, data)
            if len(data) > _MAX_INLINE_BYTES:
                _store(tensor, data, stream)
            else:
                load_external_data(tensor, model_file)


def _require_whole(tensor: Any, data: bytes) -> None:
    """Otherwise the runtime would refuse the model, and get the blame."""
    if data and tensor.data_type in NAMES_BY_CODE:
        needed = math.prod(tensor.dims) * numpy_dtype(NAMES_BY_CODE[tensor.data_type]).itemsize
        if len(data) < needed:
            raise ValueError(f'the tensor "{tensor.name}" has {len(data):,} bytes, and its shape needs {needed:,}')


def _make_constant_nodes_initializers(graph: Any) -> None:
    outputs = {value.name for value in graph.output}  # Not every runtime takes an initializer as an output.
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type != "Constant" or len(node.attribute) != 1 or len(node.output) != 1 or node.output[0] in outputs:
            continue
        (attribute,), (name,) = node.attribute, node.output
        if attribute.name == "value":
            attribute.t.name = name
            graph.initializer.append(attribute.t)
        elif attribute.name == "sparse_value":
            attribute.sparse_tensor.values.name = name
            graph.sparse_initializer.append(attribute.sparse_tensor)
        elif attribute.name in _LITERAL_TYPES:
            values = np.array(attribute_value(attribute), _LITERAL_TYPES[attribute.name])
            fill_tensor(graph.initializer.add(name=name), values)
        else:
            continue
        del graph.node[position]


def _dense(sparse: Any, model_file: Path) -> Array:
    values, indices = (values_of(tensor, model_file) for tensor in (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return dense


def _store(tensor: Any, data: bytes, stream: BinaryIO) -> None:
    stream.write(bytes(-stream.tell() % _ALIGNMENT))
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in [("location", _FILE_NAME), ("offset", stream.tell()), ("length", len(data))]:
        tensor.external_data.add(key=key, value=str(value))
    stream.write(data)
