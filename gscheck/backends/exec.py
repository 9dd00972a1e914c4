"""`exec:COMMAND`: a long-lived program in any language. docs/kernels.md gives the protocol."""

import contextlib
import json
import math
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jsonschema
import numpy as np

import gscheck
from gscheck import bundled
from gscheck.backends.guards import checksum, file_checksum, require_no_changes
from gscheck.backends.protocol import Backend, BrokenBackendError, NoKernelError
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array, item_size, numpy_dtype
from gscheck.core.json_values import attribute_to_json
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.onnx_io.node_model import is_too_large, serialise
from gscheck.text import describe_exit, fingerprint, plural, shorten

VERSION = 1
MAX_LINE_BYTES = 1 << 20
_EXCERPT_BYTES = 200  # No more than this of a bad line is decoded for the error message.

Message = dict[str, Any]
#: The names of the replies in the schema.
ReplyKind = Literal["helloReply", "result"]

#: How long to wait for an exit status once the program has closed its stdout.
_EXIT_STATUS_SECONDS = 2
#: How long the program gets to exit by itself once its stdin is closed.
_SHUTDOWN_SECONDS = 1
_MODEL_NAME_LENGTH = 32


class CaseFiles(NamedTuple):
    """The files through which one case and its outputs are passed."""

    model: Path
    inputs: Sequence[Path]
    outputs: Sequence[Path]


def hello(options: Options) -> Message:
    return {"type": "hello", "protocol": VERSION, "gscheck": gscheck.__version__, "options": dict(options)}


def request(request_id: int, call: Call, files: CaseFiles) -> Message:
    return {
        "type": "run",
        "id": request_id,
        "op": call.op,
        "domain": call.opset.domain,
        "opset": call.opset.version,
        "attrs": {name: attribute_to_json(value) for name, value in call.keywords.items()},
        "model": str(files.model),
        "reuseSession": call.dynamic_axes or isinstance(call.graph, bytes),
        "inputs": [_tensor_entry(tensor, path) for tensor, path in zip(call.input_tensors, files.inputs, strict=True)],
        "outputs": [_tensor_entry(tensor, path) for tensor, path in zip(call.outputs, files.outputs, strict=True)],
        **({"omittedOutputs": sorted(call.omitted_outputs)} if call.omitted_outputs else {}),
    }


def _tensor_entry(tensor: Tensor | None, path: Path) -> Message | None:
    if tensor is None:
        return None
    return {"name": tensor.name, "dtype": tensor.dtype, "shape": list(tensor.shape), "path": str(path)}


@cache
def _validator(kind: ReplyKind) -> jsonschema.Draft202012Validator:
    return jsonschema.Draft202012Validator({"$defs": bundled.schema("exec")["$defs"], "$ref": f"#/$defs/{kind}"})


def parse(line: bytes, kind: ReplyKind) -> Message:
    """Read one line from the program. If it is not a valid reply of this kind, raise BrokenBackendError."""
    message = _json_object(line)
    if kind == "helloReply" and message.get("protocol", VERSION) != VERSION:
        their_version = shorten(json.dumps(message["protocol"]))
        raise BrokenBackendError(f"the program speaks protocol {their_version}, and this gscheck speaks {VERSION}")
    if error := jsonschema.exceptions.best_match(_validator(kind).iter_errors(message)):
        detail = shorten(error.message, limit=160)
        raise BrokenBackendError(f"the program's reply is wrong at {error.json_path}: {detail}")
    return message


def _json_object(line: bytes) -> Message:
    excerpt = shorten(line[:_EXCERPT_BYTES].decode(errors="replace").strip(), limit=100)
    if len(line) > MAX_LINE_BYTES:
        raise BrokenBackendError(f"the program wrote a line of over {MAX_LINE_BYTES:,} bytes: {excerpt}")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        cause = "a reply that is not valid JSON" if excerpt.startswith("{") else "something other than a reply"
        raise BrokenBackendError(f'the program wrote {cause}: "{excerpt}"; stdout is for replies, so print to stderr')
    return message


def info_from(reply: Mapping[str, Any]) -> Info:
    """What the program says about itself in its reply to `hello`."""
    return Info(
        name=reply["name"],
        version=reply["version"],
        device=reply.get("device", ""),
        gpu=reply.get("gpu", False),
        software=reply.get("software", False),
        features=frozenset(reply.get("features", ())),
        limits=reply.get("limits", {}),
        opsets=_inclusive_range(reply, "opsets"),
        ranks=_inclusive_range(reply, "ranks"),
        runs_graphs=reply.get("graphs", False),
        checks_inputs=reply.get("checksInputs", True),
        precision=reply.get("precision"),
        position_precision=reply.get("positionPrecision"),
    )


def _inclusive_range(reply: Mapping[str, Any], key: str) -> tuple[int, int] | None:
    if key not in reply:
        return None
    lowest, highest = reply[key]
    if lowest > highest:
        raise BrokenBackendError(f"the program's reply is wrong at $.{key}: the lowest comes first")
    return int(lowest), int(highest)


def read_outputs(reply: Mapping[str, Any], expected: Sequence[Tensor], paths: Sequence[Path]) -> list[Array]:
    """Read the output files. A reply may state their types and shapes; otherwise they are taken to be as requested."""
    entries = reply.get("outputs", [{}] * len(expected))
    if len(entries) != len(expected):
        raise BrokenBackendError(f"the reply describes {plural(len(entries), 'output')}, not {len(expected)}")
    arrays = []
    for entry, output, path in zip(entries, expected, paths, strict=True):
        dtype = entry.get("dtype", output.dtype)
        shape = [int(size) for size in entry.get("shape", output.shape)]
        arrays.append(_read_output(path, output.name, dtype, shape))
    return arrays


def _read_output(path: Path, name: str, dtype: str, shape: list[int]) -> Array:
    expected_bytes = math.prod(shape) * item_size(dtype)
    file_bytes = path.stat().st_size if path.is_file() else 0  # An empty output needs no file.
    if file_bytes != expected_bytes:
        found = f"holds {plural(file_bytes, 'byte')}" if path.is_file() else "was not written"
        raise BrokenBackendError(
            f'the file of the output "{name}" {found}, but {dtype} {shape} takes {expected_bytes:,}'
        )
    raw = path.read_bytes() if file_bytes else b""
    try:
        return np.frombuffer(raw, numpy_dtype(dtype)).reshape(shape)
    except ValueError:
        raise BrokenBackendError(f'the reply gives the output "{name}" an impossible shape') from None


class ExternalBackend:
    """Talks to the program. The worker enforces the time limit, keeps its stderr, and kills it and its children."""

    def __init__(self, command: str, options: Options) -> None:
        try:
            self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise BackendUnavailableError(f'cannot run "{command}": {cause}') from error
        self.folder = Path(tempfile.mkdtemp())
        self.request_id = 0
        self.info = info_from(self._exchange(hello(options), "helloReply"))

    def run(self, call: Call) -> Sequence[Array]:
        self.request_id += 1
        files = CaseFiles(
            model=call.graph if isinstance(call.graph, Path) and is_too_large(call) else self._write_model(call),
            inputs=[self.folder / f"input{number}.bin" for number in range(len(call.inputs))],
            outputs=[self.folder / f"output{number}.bin" for number in range(len(call.outputs))],
        )
        try:
            for path, array in zip(files.inputs, call.inputs, strict=True):
                if array is not None:
                    array.tofile(path)
            reply = self._exchange(request(self.request_id, call, files), "result")
            self._require_ok(reply)
            outputs = read_outputs(reply, call.outputs, files.outputs)
            require_no_changes(_changed_inputs(call, files.inputs), outputs)
            return outputs
        finally:
            # An output file that stayed behind could be mistaken for the next case's.
            for path in (*files.inputs, *files.outputs, *self.folder.glob("*.onnx")):
                path.unlink(missing_ok=True)

    def _write_model(self, call: Call) -> Path:
        """Its name is a hash of its content, so that a program can cache its sessions by path."""
        # A program feeds the model every input of the request, so none of them may be a constant.
        model = serialise(replace(call, initializers=frozenset()))
        path = self.folder / f"{fingerprint(model, _MODEL_NAME_LENGTH)}.onnx"
        path.write_bytes(model)
        return path

    def _exchange(self, message: Message, reply_kind: ReplyKind) -> Message:
        """Send one message, and read the reply."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with contextlib.suppress(BrokenPipeError):  # If the program has ended, the code below reports how.
            self.process.stdin.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
            self.process.stdin.flush()
        if line := self.process.stdout.readline(MAX_LINE_BYTES + 1):
            return parse(line, reply_kind)
        try:
            ending = describe_exit(self.process.wait(_EXIT_STATUS_SECONDS))
        except subprocess.TimeoutExpired:
            ending = "closed its stdout"
        raise BrokenBackendError(f"the program {ending} before it replied")

    def _require_ok(self, reply: Message) -> None:
        if reply["id"] != self.request_id:
            raise BrokenBackendError(f"the program answered request {reply['id']}, not request {self.request_id}")
        if reply["status"] == "unsupported":
            raise NoKernelError(reply.get("message") or "the program gives no reason")
        if reply["status"] == "error":
            raise GscheckError(reply.get("message") or "the program reports an error, and gives no reason")

    def close(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=_SHUTDOWN_SECONDS)


def _changed_inputs(call: Call, paths: Sequence[Path]) -> list[str]:
    """The names of the inputs whose files were written to. A program may delete a file once it has read it."""
    changed = []
    for name, array, path in zip(call.input_names, call.inputs, paths, strict=True):
        if array is not None and path.is_file() and file_checksum(path) != checksum(array):
            changed.append(name)
    return changed


def start(argument: str, options: Options) -> Backend:
    return ExternalBackend(argument, options)
