"""`exec:COMMAND`: a long-lived program in any language. JSON lines carry control, and files carry tensors."""

import contextlib
import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gscheck.backends.exec import messages as exec_protocol
from gscheck.backends.exec.messages import Message
from gscheck.backends.onnx_runtimes.models import serialise
from gscheck.backends.protocol import Backend, BrokenBackendError, NoKernelError, fingerprint
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.model.backend import Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.text import exit_words


class ExternalBackend:
    """The worker around it enforces the time limit, keeps its stderr, and kills it with all its children."""

    def __init__(self, command: str, options: Options) -> None:
        try:
            self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise BackendUnavailableError(f'cannot run "{command}": {cause}') from error
        self.folder = Path(tempfile.mkdtemp())
        self.requests = 0
        self.info = exec_protocol.info_from(self._exchange(exec_protocol.hello(options), "helloReply"))

    def _exchange(self, message: Message, reply_kind: str) -> Message:
        stdin, stdout = self.process.stdin, self.process.stdout
        assert stdin and stdout  # both are pipes  # noqa: PT018
        with contextlib.suppress(BrokenPipeError):  # it has ended, which the read below reports
            stdin.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
            stdin.flush()
        if line := stdout.readline(exec_protocol.MAX_LINE_BYTES + 1):
            return exec_protocol.parse(line, reply_kind)
        try:
            ending = exit_words(self.process.wait(2))
        except subprocess.TimeoutExpired:
            ending = "closed its stdout"
        raise BrokenBackendError(f"the program {ending} before it replied")

    def run(self, call: Call) -> Sequence[Array]:
        self.requests += 1
        content = serialise(call)
        # The name follows the content, so that a harness can keep its sessions by path.
        model = self.folder / f"{fingerprint(content, 32)}.onnx"
        inputs = [self.folder / f"input{n}.bin" for n in range(len(call.inputs))]
        outputs = [self.folder / f"output{n}.bin" for n in range(len(call.outputs))]
        try:
            model.write_bytes(content)
            for path, array in zip(inputs, call.inputs, strict=True):
                if array is not None:
                    array.tofile(path)
            reply = self._exchange(exec_protocol.request(self.requests, call, model, inputs, outputs), "result")
            if reply["id"] != self.requests:
                raise BrokenBackendError(f"the program answered request {reply['id']}, not request {self.requests}")
            if reply["status"] == "unsupported":
                raise NoKernelError(reply.get("message") or "the program gives no reason")
            if reply["status"] == "error":
                raise GscheckError(reply.get("message") or "the program reports an error, and gives no reason")
            return exec_protocol.read_outputs(reply, call.outputs, outputs)
        finally:
            for path in (model, *inputs, *outputs):  # or a stale output could pass for the next case's
                path.unlink(missing_ok=True)

    def close(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=1)


def start(argument: str, options: Options) -> Backend:
    return ExternalBackend(argument, options)
