"""`exec:COMMAND`: a long-lived program in any language. Messages are JSON lines, and tensors are files."""

import contextlib
import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.backends.changed_inputs import checksum, file_checksum, require_no_changes
from gscheck.backends.exec import messages
from gscheck.backends.exec.messages import Message
from gscheck.backends.onnx_runtimes.models import is_too_large, serialise
from gscheck.backends.protocol import Backend, BrokenBackendError, NoKernelError, fingerprint
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.model.backend import Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.text import describe_exit

#: How long to wait for an exit status once the program has closed its stdout.
_EXIT_STATUS_SECONDS = 2
#: How long the program gets to exit by itself once its stdin is closed.
_SHUTDOWN_SECONDS = 1
_MODEL_NAME_LENGTH = 32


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
        self.info = messages.info_from(self._exchange(messages.hello(options), "helloReply"))

    def run(self, call: Call) -> Sequence[Array]:
        self.request_id += 1
        files = messages.CaseFiles(
            model=call.graph if isinstance(call.graph, Path) and is_too_large(call) else self._write_model(call),
            inputs=[self.folder / f"input{number}.bin" for number in range(len(call.inputs))],
            outputs=[self.folder / f"output{number}.bin" for number in range(len(call.outputs))],
        )
        try:
            for path, array in zip(files.inputs, call.inputs, strict=True):
                if array is not None:
                    array.tofile(path)
            reply = self._exchange(messages.request(self.request_id, call, files), "result")
            self._require_ok(reply)
            outputs = messages.read_outputs(reply, call.outputs, files.outputs)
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

    def _exchange(self, message: Message, reply_kind: messages.ReplyKind) -> Message:
        """Send one message, and read the reply."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with contextlib.suppress(BrokenPipeError):  # If the program has ended, the code below reports how.
            self.process.stdin.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
            self.process.stdin.flush()
        if line := self.process.stdout.readline(messages.MAX_LINE_BYTES + 1):
            return messages.parse(line, reply_kind)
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
