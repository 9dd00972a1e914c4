"""Reads the user's ONNX model, and the types and shapes that it declares."""

from pathlib import Path
from typing import Any

from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.errors import GscheckError
from gscheck.model.dtypes import NAMES_BY_CODE


def read_model(path: Path) -> Any:
    """Return the file's `ModelProto`, with any weights that are kept in other files loaded into it."""
    try:
        model = messages().ModelProto.FromString(path.read_bytes())
        if any(tensor.external_data for tensor in model.graph.initializer):
            import onnx  # This import is slow, and only external weights need it.

            model = onnx.load(path)
    except OSError as error:
        raise GscheckError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # protobuf and onnx raise many kinds of exception.
        raise GscheckError(f"{path} is not a usable ONNX model: {error}") from error
    if not model.graph.output:
        raise GscheckError(f"{path} is not a usable ONNX model: it has no graph with outputs")
    return model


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
