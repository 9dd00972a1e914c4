"""The messages of the exec protocol. docs/exec.md and schemas/exec.schema.json describe them."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema
import numpy as np

import gscheck
from gscheck import bundled
from gscheck.backends.protocol import BrokenBackendError
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array, item_size, numpy_dtype
from gscheck.model.node import Call
from gscheck.model.spelling import spell_attribute
from gscheck.model.tensor import Tensor
from gscheck.text import plural, shorten

VERSION = 1
MAX_LINE_BYTES = 1 << 20

Message = dict[str, Any]


def hello(options: Options) -> Message:
    return {"type": "hello", "protocol": VERSION, "gscheck": gscheck.__version__, "options": dict(options)}


def request(number: int, call: Call, model: Path, inputs: Sequence[Path], outputs: Sequence[Path]) -> Message:
    def described(tensor: Tensor, path: Path) -> Message:
        return {"name": tensor.name, "dtype": tensor.dtype, "shape": list(tensor.shape), "path": str(path)}

    return {
        "type": "run",
        "id": number,
        "op": call.op,
        "domain": call.opset.domain,
        "opset": call.opset.version,
        "attrs": {name: spell_attribute(value) for name, value in call.keywords.items()},
        "model": str(model),
        "reuseSession": call.dynamic_axes or call.graph is not None,
        "inputs": [tensor and described(tensor, path) for tensor, path in zip(call.tensors, inputs, strict=True)],
        "outputs": [described(output, path) for output, path in zip(call.outputs, outputs, strict=True)],
    }


@cache
def _validator(kind: str) -> jsonschema.Draft202012Validator:
    return jsonschema.Draft202012Validator({"$defs": bundled.schema("exec")["$defs"], "$ref": f"#/$defs/{kind}"})


def parse(line: bytes, kind: str) -> Message:
    """One line from the program, as a "helloReply" or a "result". Anything else is a BrokenBackendError."""
    shown = shorten(line[:200].decode(errors="replace").strip(), 100)
    if len(line) > MAX_LINE_BYTES:
        raise BrokenBackendError(f"the program wrote a line of over {MAX_LINE_BYTES:,} bytes: {shown}")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        cause = "a reply that is not valid JSON" if shown.startswith("{") else "something other than a reply"
        raise BrokenBackendError(f'the program wrote {cause}: "{shown}"; stdout is for replies, so print to stderr')
    if kind == "helloReply" and message.get("protocol", VERSION) != VERSION:
        theirs = shorten(json.dumps(message["protocol"]))
        raise BrokenBackendError(f"the program speaks protocol {theirs}, and this gscheck speaks {VERSION}")
    if error := jsonschema.exceptions.best_match(_validator(kind).iter_errors(message)):
        raise BrokenBackendError(f"the program's reply is wrong at {error.json_path}: {shorten(error.message, 160)}")
    return message


def info_from(reply: Mapping[str, Any]) -> Info:
    def span(key: str) -> tuple[int, int] | None:
        if key in reply and reply[key][0] > reply[key][1]:
            raise BrokenBackendError(f"the program's reply is wrong at $.{key}: the lowest comes first")
        return (int(reply[key][0]), int(reply[key][1])) if key in reply else None

    return Info(
        name=reply["name"],
        version=reply["version"],
        device=reply.get("device", ""),
        gpu=reply.get("gpu", False),
        software=reply.get("software", False),
        features=frozenset(reply.get("features", ())),
        limits=reply.get("limits", {}),
        opsets=span("opsets"),
        ranks=span("ranks"),
        runs_graphs=reply.get("graphs", False),
        checks_inputs=reply.get("checksInputs", True),
    )


def read_outputs(reply: Mapping[str, Any], expected: Sequence[Tensor], paths: Sequence[Path]) -> list[Array]:
    """A reply may give the outputs' real types and shapes. Otherwise they are taken to be as requested."""
    stated = reply.get("outputs", [{}] * len(expected))
    if len(stated) != len(expected):
        raise BrokenBackendError(f"the reply describes {plural(len(stated), 'output')}, not {len(expected)}")
    arrays = []
    for said, output, path in zip(stated, expected, paths, strict=True):
        dtype, shape = said.get("dtype", output.dtype), [int(size) for size in said.get("shape", output.shape)]
        needed = math.prod(shape) * item_size(dtype)
        size = path.stat().st_size if path.is_file() else 0
        if size != needed:
            found = f"holds {plural(size, 'byte')}" if path.is_file() else "was not written"
            raise BrokenBackendError(
                f'the file of the output "{output.name}" {found}, but {dtype} {shape} takes {needed:,}'
            )
        try:
            arrays.append(np.frombuffer(path.read_bytes() if size else b"", numpy_dtype(dtype)).reshape(shape))
        except ValueError:
            raise BrokenBackendError(f'the reply gives the output "{output.name}" an impossible shape') from None
    return arrays
