"""How a script drives each kind of backend: which template it takes, and what it gives the runtime."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.backends import exec as exec_protocol
from gscheck.backends.guards import GUARD_BYTES, GUARD_FILLS, STRAY_READS
from gscheck.backends.per_operator.torch_functions import (
    TorchCall,
    call_of_users_function,
    torch_call,
)
from gscheck.backends.pytorch.tensors import FLAT_MEMORY, placement_of
from gscheck.backends.registry import BUILT_IN_KINDS, GPU_OPTION
from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.core.dtypes import ONNX_CODES, Array, name_of
from gscheck.core.node import Call
from gscheck.core.observation import UNWRITTEN
from gscheck.core.tensor import MemoryLayout
from gscheck.onnx_io.messages import messages as protobuf
from gscheck.onnx_io.node_model import is_too_large, serialise
from gscheck.runner.failing_call import FailingCall

#: The values that one runtime's template needs.
Values = dict[str, Any]
#: The template for a backend that only gscheck can drive.
SAVED_OUTPUTS = "saved_outputs"


class Code(str):
    """Source that gscheck wrote itself, and that goes into a script as it is."""


def literal(value: object) -> str:
    match value:
        case Code():
            return value
        case str():
            quoted = repr(str(value))
            return quoted if '"' in value else f'"{quoted[1:-1]}"'
        case np.ndarray():
            values = literal(value.reshape(-1).tolist())
            return f"np.array({values}, {literal(name_of(value.dtype))}).reshape({literal(value.shape)})"
        case np.generic():
            return literal(value.item())
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case None | int() | float():
            return repr(value)
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
        case Mapping():
            return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    raise TypeError(f"{type(value).__name__} has no literal")


def template_name(spec: BackendSpec) -> str:
    """A runtime's template is named after its kind of backend."""
    return spec.id.kind if spec.id.kind in _VALUES else SAVED_OUTPUTS


def template_values(failing: FailingCall) -> Values:
    backend = failing.observation.backend
    values_of = _VALUES.get(backend.spec.id.kind)
    return {
        **backend.setup,
        **_guard_values(failing),
        **_output_values(failing.call),
        **(values_of(failing.call, backend) if values_of else {}),
    }


def fed_inputs(failing: FailingCall) -> dict[str, Array]:
    """The inputs that the script loads. A runtime that takes a model finds the constant ones in it."""
    return failing.call.model_feeds if _runs_models(failing) else failing.call.feeds


def model_of(failing: FailingCall) -> bytes | Path:
    """The model that takes the `fed_inputs`. One that is too large to copy stays in the user's file."""
    call = failing.call
    if isinstance(call.graph, Path) and is_too_large(call):
        return call.graph.absolute()
    return serialise(call if _runs_models(failing) else replace(call, initializers=frozenset()))


def _runs_models(failing: FailingCall) -> bool:
    kind = BUILT_IN_KINDS.get(failing.observation.backend.spec.id.kind)
    return kind is not None and kind.runs_models


def _guard_values(failing: FailingCall) -> Values:
    """For the templates that hand their own buffers to a function."""
    return {
        "guard_bytes": GUARD_BYTES,
        "guard_fills": [Code(f"0x{fill:X}") for fill in GUARD_FILLS],
        "reads_outside": failing.result.cause in STRAY_READS.values(),
        "leaves_unwritten": failing.result.cause == UNWRITTEN,
    }


def _output_values(call: Call) -> Values:
    """For the templates that call a function, which may also return the outputs that the case leaves out."""
    numbers = call.in_all_positions(range(len(call.outputs)))
    out = [None if number is None else Code(f"outputs[{number}]") for number in numbers]
    return {"out": out[0] if len(out) == 1 else tuple(out), "slots": len(out), "positions": call.output_positions}


def _nothing(call: Call, backend: BackendRecord) -> Values:
    return {}


def _ort(call: Call, backend: BackendRecord) -> Values:
    types = {"bfloat16", *(name_of(array.dtype) for array in call.present_inputs), *(y.dtype for y in call.outputs)}
    return {"numpy_types": {ONNX_CODES[name]: name.replace("bfloat16", "V2") for name in sorted(types)}}


def _adapter(call: Call, backend: BackendRecord) -> Values:
    argument = backend.spec.id.argument
    is_whole_module = argument.endswith(".py") or ":" not in argument
    graph = protobuf().ModelProto.FromString(serialise(call)).graph
    return _users_code(f"{argument}:" if is_whole_module else argument) | {
        "graph_inputs": [value.name for value in graph.input if value.name in call.model_feeds],
        "output_names": [output.name for output in call.outputs],
    }


def _function(call: Call, backend: BackendRecord) -> Values:
    arguments = [_element("inputs", name) if name else None for name in call.input_names]
    return _users_code(backend.spec.id.argument) | {
        "arguments": _argument_list(arguments, {}),
        "keywords": dict(call.keywords),
        "buffers": [(list(output.shape), output.dtype, output.nbytes) for output in call.outputs],
    }


def _torch(call: Call, backend: BackendRecord) -> Values:
    spec, setup = backend.spec, backend.setup
    function = spec.options.get("function")
    values = _users_code(function) if function else {}
    values |= {"device": spec.id.argument or "cpu", "placements": _placements(call, spec)}
    values["has_flat_memory"] = values["device"].partition(":")[0] in FLAT_MEMORY
    if call.graph is not None:
        tensors = [_element("tensors", name) for name in call.input_names]
        return values | {"is_whole_graph": True, "arguments": _argument_list(tensors, {})}

    if function:
        recorded = call_of_users_function(
            call, str(setup["op"]), options_by_position=bool(setup["options_by_position"])
        )
    else:
        recorded = torch_call(call)
    arguments = list(recorded.arguments_with(partial(_element, "tensors"), _code_of))
    return values | {
        "is_whole_graph": False,
        "function": Code(recorded.function),
        "package": Code(recorded.package),
        "arguments": _argument_list(arguments, recorded.stated_keywords),
        "backward": recorded.backward,
    }


def _code_of(inner: TorchCall, arguments: tuple[Any, ...]) -> Code:
    return Code(f"{inner.function}({_argument_list(list(arguments), {})})")


def _placements(call: Call, spec: BackendSpec) -> dict[str, tuple[object, ...]]:
    """For `-O layout=`: the size of each input's memory, what its gaps hold, and the strides and offset of its view."""
    layout = MemoryLayout(spec.options.get("layout", MemoryLayout.CONTIGUOUS))
    placements: dict[str, tuple[object, ...]] = {}
    for position, name in enumerate(call.input_names):
        if name and (layout is not MemoryLayout.CONTIGUOUS or call.layouts):
            placed = placement_of(call, position, layout)
            gap = placed.memory[0].item() if placed.offset else 0
            placements[name] = (placed.memory.size, gap, placed.strides, placed.offset)
    return placements


def _program(call: Call, backend: BackendRecord) -> Values:
    spec = backend.spec
    inputs = [Path(f"input_{number}.bin") for number in range(len(call.inputs))]
    outputs = [Path(f"output_{number}.bin") for number in range(len(call.outputs))]
    request = exec_protocol.request(1, call, exec_protocol.CaseFiles(Path(), inputs, outputs))
    return {
        "command": spec.id.argument,
        "working_folder": str(Path.cwd()),
        "hello": exec_protocol.hello({key: value for key, value in spec.options.items() if key != GPU_OPTION}),
        "request": request | {"model": Code("str(MODEL)")},
    }


def _users_code(reference: str) -> Values:
    """`reference` is FILE.py:NAME or MODULE:NAME. With no NAME, it is the module itself."""
    file_or_module, _, name = reference.rpartition(":")
    if file_or_module.endswith(".py"):
        return {"file": str(Path(file_or_module).absolute()), "name": name}
    return {"module": file_or_module, "working_folder": str(Path.cwd()), "name": name}


def _element(dictionary: str, key: str) -> Code:
    return Code(f"{dictionary}[{literal(key)}]")


def _argument_list(arguments: list[Any], keywords: dict[str, Any]) -> Code:
    """The names of the keywords are PyTorch's own, so they can be written as code."""
    return Code(", ".join([*map(literal, arguments), *(f"{key}={literal(value)}" for key, value in keywords.items())]))


_VALUES = {
    "ort": _ort,
    "openvino": _nothing,
    "onnx-reference": _nothing,
    "onnx": _adapter,
    "py": _function,
    "torch": _torch,
    "exec": _program,
}
