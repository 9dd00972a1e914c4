"""A call as a one-node ONNX model."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.errors import GscheckError
from gscheck.model.dtypes import NAMES_BY_CODE, ONNX_CODES, Array, name_of
from gscheck.model.node import ONNX_DOMAIN, Call, Opset
from gscheck.ops import operator_of

#: The first opset that needs each IR version. Old runtimes refuse a version that they don't know.
_IR_VERSIONS = {1: 3, 9: 4, 10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13}
#: A model needs ONNX's own domain even if its node is from another. Every runtime in use has this opset.
_BASE_OPSET = 16


@cache
def messages() -> Any:
    """ONNX's protobuf classes. Importing the onnx package takes over a second, and they need none of it."""
    package = importlib.util.find_spec("onnx")
    if "onnx" not in sys.modules and package and package.origin:
        path = Path(package.origin).with_name("onnx_ml_pb2.py")
        spec = importlib.util.spec_from_file_location("onnx.onnx_ml_pb2", path)
        if path.is_file() and spec and spec.loader:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    return importlib.import_module("onnx")


def ir_version(opset: int) -> int:
    if opset > max(_IR_VERSIONS):
        from onnx import helper

        return helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    return _IR_VERSIONS[max(first for first in _IR_VERSIONS if first <= opset)]


def serialise(call: Call) -> bytes:
    """The model to run: the user's graph if there is one, else the call's node alone."""
    return call.graph or bytes(build_model(call).SerializeToString())


def build_model(call: Call, *, output_sizes: bool = False) -> Any:
    """The outputs' sizes are left to the runtime unless asked for, so that it is its own answer that is judged."""
    own = call.opset.domain == ONNX_DOMAIN
    base = call.opset if own else Opset(_BASE_OPSET)
    model = messages().ModelProto(ir_version=ir_version(base.version), producer_name="gscheck")
    model.opset_import.add(domain="", version=base.version)
    graph = model.graph
    graph.name = call.op
    node = graph.node.add(op_type=call.op, input=call.input_names, output=[y.name for y in call.outputs])
    if not own:
        node.domain = call.opset.domain
        model.opset_import.add(domain=call.opset.domain, version=call.opset.version)
    for name, value in call.attrs.items():
        kind = operator_of(call).versions.at_or_newest(call.opset).attributes[name].kind
        _fill_attribute(node.attribute.add(name=name), kind, value)
    for name, array in call.feeds.items():
        _declare(graph.input.add(name=name), name_of(array.dtype), array.shape, call.dynamic_axes)
    for output in call.outputs:
        _declare(graph.output.add(name=output.name), output.dtype, output.shape, not output_sizes)
    return model


def _declare(value: Any, dtype: str, shape: tuple[int, ...], dynamic: bool) -> None:
    tensor = value.type.tensor_type
    tensor.elem_type = ONNX_CODES[dtype]
    tensor.shape.SetInParent()
    for axis, size in enumerate(shape):
        tensor.shape.dim.add(**({"dim_param": f"{value.name}_{axis}"} if dynamic else {"dim_value": size}))


def declared(value: Any) -> tuple[str, tuple[int | str, ...] | None]:
    """The type and shape of a graph's input or output. A dynamic size is its name, or "?"."""
    tensor = value.type.tensor_type
    sizes = (
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?" for d in tensor.shape.dim
    )
    return NAMES_BY_CODE.get(tensor.elem_type, "another type"), tuple(sizes) if tensor.HasField("shape") else None


def read_model(path: Path) -> Any:
    try:
        model = messages().ModelProto.FromString(path.read_bytes())
        if any(tensor.external_data for tensor in model.graph.initializer):
            model = importlib.import_module("onnx").load(path)
    except OSError as error:
        raise GscheckError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # protobuf and onnx raise many kinds
        raise GscheckError(f"{path} is not a usable ONNX model: {error}") from error
    if not model.graph.output:
        raise GscheckError(f"{path} is not a usable ONNX model: it has no graph with outputs")
    return model


def fill_tensor(tensor: Any, array: Array) -> None:
    tensor.data_type = ONNX_CODES[name_of(array.dtype)]
    tensor.dims.extend(array.shape)
    tensor.raw_data = np.ascontiguousarray(array).tobytes()


def _fill_attribute(attribute: Any, kind: str, value: Any) -> None:
    attribute.type = messages().AttributeProto.AttributeType.Value(kind.upper())
    if kind == "tensor":
        fill_tensor(attribute.t, value)
    elif kind == "string":
        attribute.s = value.encode(errors="replace")
    elif kind == "strings":
        attribute.strings.extend(item.encode(errors="replace") for item in value)
    elif kind in ("int", "float"):
        setattr(attribute, kind[0], value)
    else:
        getattr(attribute, kind).extend(value)


class Sessions:
    """A runtime's loaded models. With dynamic axes or the user's graph, one of them serves many cases."""

    def __init__(self, load: Callable[[bytes, Call], Any]) -> None:
        self._load = load
        self._kept: dict[bytes, Any] = {}

    def get(self, call: Call) -> Any:
        model = serialise(call)
        if not call.dynamic_axes and call.graph is None:
            return self._load(model, call)
        if model not in self._kept:
            self._kept[model] = self._load(model, call)
        return self._kept[model]
