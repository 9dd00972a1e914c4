"""Reads the user's ONNX model, and the tensors, attributes, types and shapes that it holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.core.dtypes import NAMES_BY_CODE, Array, numpy_dtype
from gscheck.core.node import ONNX_DOMAIN, Opset
from gscheck.errors import GscheckError
from gscheck.onnx_io.messages import messages


@dataclass(frozen=True)
class GraphValue:
    """An input or an output of a graph."""

    name: str
    dtype: str
    #: A dynamic size is its name, or "?" if it has none. The shape is None if even the rank is unknown.
    shape: tuple[int | str, ...] | None


def read_model(path: Path) -> Any:
    """Return the file's `ModelProto`, with any weights that are kept in other files loaded into it."""
    model = read_without_weights(path)
    for tensor in stored_tensors(model):
        load_external_data(tensor, path)
    return model


def read_without_weights(path: Path) -> Any:
    """Return the file's `ModelProto` as it is, and leave any other files that it refers to unread."""
    with _reading(path):
        model = messages().ModelProto.FromString(path.read_bytes())
        if not model.graph.output:
            raise ValueError("it has no graph with outputs")
    return model


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GscheckError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except Exception as error:  # protobuf raises errors of its own for a damaged file.
        raise GscheckError(f"{path} is not a usable ONNX model: {error}") from error


def load_external_data(tensor: Any, model_file: Path) -> None:
    """If a tensor's values lie in another file, move them into the tensor."""
    if tensor.data_location == tensor.EXTERNAL:
        tensor.raw_data = raw_data(tensor, model_file)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def raw_data(tensor: Any, model_file: Path) -> bytes:
    """A tensor's raw bytes, wherever they lie. There are none if it lists its values one by one."""
    if tensor.data_location != tensor.EXTERNAL:
        return bytes(tensor.raw_data)
    with _reading(model_file):
        return _read_external_data(tensor, model_file.parent)


def _read_external_data(tensor: Any, folder: Path) -> bytes:
    """The onnx package can do this too, but it takes longer to import than a large model takes to run."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries.get("location", ""))
    if location.is_absolute() or ".." in location.parts:
        raise ValueError(f'the data of "{tensor.name}" is in {location}, which is not in or below the model\'s folder')
    length = int(entries.get("length", -1))  # With no length, the data runs to the end of the file.
    with (folder / location).open("rb") as stream:
        stream.seek(int(entries.get("offset", 0)))
        data = stream.read(length)
    if len(data) < length:
        raise ValueError(f'{location} ends before the data of "{tensor.name}" does')
    return data


def stored_tensors(model: Any) -> Iterator[Any]:
    yield from model.graph.initializer
    for sparse in model.graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    for body in (model.graph, *model.functions):
        yield from _tensors_in_nodes(body.node)


def _tensors_in_nodes(nodes: Iterable[Any]) -> Iterator[Any]:
    for node in nodes:
        for attribute in node.attribute:
            yield attribute.t
            yield from attribute.g.initializer
            yield from _tensors_in_nodes(attribute.g.node)


def model_files(path: Path) -> Iterator[Path]:
    """The file of a model that `read_model` has accepted, and those that hold its weights."""
    yield path
    # Loading the weights removes the names of their files from a model, so it is read again.
    yield from weight_files(read_without_weights(path), path)


def weight_files(model: Any, path: Path) -> Iterator[Path]:
    entries = (entry for tensor in stored_tensors(model) for entry in tensor.external_data)
    yield from dict.fromkeys(path.parent / entry.value for entry in entries if entry.key == "location")


def onnx_opset(model: Any, path: Path) -> Opset:
    for entry in model.opset_import:
        if entry.domain in ("", ONNX_DOMAIN):
            return Opset(entry.version)
    raise GscheckError(f"{path} names no ONNX opset")


def values_of(tensor: Any, file: Path | None = None) -> Array:
    """The values of a `TensorProto`. They may lie in a file beside `file`. Raises GscheckError if it is damaged."""
    try:
        is_external = tensor.data_location == tensor.EXTERNAL
        if is_external and file is None:
            raise ValueError("its data is in another file")
        data = raw_data(tensor, file or Path())
        if (
            data and tensor.data_type in NAMES_BY_CODE
        ):  # Exporters write this form, and it spares the slow import of onnx.
            return np.frombuffer(data, numpy_dtype(NAMES_BY_CODE[tensor.data_type])).reshape(tensor.dims)
        from onnx import numpy_helper  # It also reads strings, and the 4-bit and float8 types.

        if is_external:
            tensor = type(tensor)(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise GscheckError(f'the tensor "{tensor.name}" cannot be read: {error}') from error


def attribute_value(attribute: Any) -> Any:
    """An `AttributeProto`'s number or string, or its list of them, as JSON would give it. None for any other kind."""
    values = {
        attribute.INT: attribute.i,
        attribute.FLOAT: attribute.f,
        attribute.STRING: attribute.s.decode(errors="replace"),
        attribute.INTS: list(attribute.ints),
        attribute.FLOATS: list(attribute.floats),
        attribute.STRINGS: [each.decode(errors="replace") for each in attribute.strings],
    }
    return values.get(attribute.type)


def declared(value_info: Any) -> tuple[str, tuple[int | str, ...] | None]:
    """The type and shape of a graph's input or output. The shape is None if the model declares none."""
    tensor = value_info.type.tensor_type
    dtype = NAMES_BY_CODE.get(tensor.elem_type, "another type")
    if not tensor.HasField("shape"):
        return dtype, None
    return dtype, tuple(_declared_size(dimension) for dimension in tensor.shape.dim)


def _declared_size(dimension: Any) -> int | str:
    """A fixed size is a number. A dynamic size is its name, or "?" if it has none."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return dimension.dim_param or "?"
