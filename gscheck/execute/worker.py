"""A backend in a process of its own, so that a crash or a hang costs one case."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any

from gscheck.errors import BackendUnavailableError
from gscheck.execute import wire as channel
from gscheck.execute.wire import Outcome
from gscheck.model.backend import BackendSpec, Info
from gscheck.model.node import Call
from gscheck.text import exit_words

#: Importing a big runtime on a busy machine takes a while, however short the limit for a case is.
MIN_START_SECONDS = 30.0
DEFAULT_TIMEOUT = 60.0
_TAIL_BYTES, _TAIL_LINES = 8192, 12
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from gscheck.execute.serve import serve; serve(int(sys.argv[1]))"
# The guard waits for its input to close, which happens however gscheck ends, even by SIGKILL. It then kills
# the worker with all that the worker started, and removes the worker's temporary files.
_GUARD = 'read _; kill -KILL "-$1" 2>/dev/null; rm -rf -- "$2"'
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}


class _Process:
    """One life of a worker."""

    def __init__(self) -> None:
        scratch = tempfile.mkdtemp(prefix="gscheck-")
        self.channel, theirs = socket.socketpair()
        for end in (self.channel, theirs):  # most tensors then pass without either side waiting for the other
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C goes to gscheck alone, which then stops its workers
                env={"XDG_RUNTIME_DIR": scratch, **os.environ, **_NO_TELEMETRY, "TMPDIR": scratch},
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "gscheck-guard", str(self._child.pid), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.tail = b""
        self._reader = threading.Thread(target=self._drain, args=[self._child.stdout], daemon=True)
        self._reader.start()

    def _drain(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self.tail = (self.tail + chunk)[-_TAIL_BYTES:]

    def end(self, grace: float) -> int | None:
        """Stop it. Gives its exit status if it ended by itself within `grace` seconds."""
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)
        self._reader.join(grace)  # its output closes as it ends, and unlike `wait` this needs no polling
        try:
            status = self._child.wait(0 if self._reader.is_alive() else grace)
        except subprocess.TimeoutExpired:
            status = None
        if self._guard.stdin:
            self._guard.stdin.close()
        self._guard.wait()
        self._child.wait()
        self._reader.join(1)
        self.channel.close()
        return status

    def last_output(self) -> tuple[str, ...]:
        # Python's own report of a crash goes on through gscheck's frames and every loaded module.
        noise = ("Extension modules:", f'File "{Path(__file__).parents[1]}', 'File "<string>"')
        lines = [line.rstrip()[:300] for line in self.tail.decode(errors="replace").splitlines()]
        kept = [line for line in lines if line and not line.lstrip().startswith(noise)][-_TAIL_LINES:]
        return ("last output:", *(f"  {line}" for line in kept)) if kept else ()


class Worker:
    """Starts at once, in the background, and again after each crash. One thread uses it at a time."""

    def __init__(self, spec: BackendSpec, timeout: float) -> None:
        self.spec, self.timeout = spec, timeout
        self._lock = threading.Lock()  # only `close` may come from another thread
        self._closed = False
        self._process: _Process | None = None
        self._info: Info | None = None
        self._sent_at = 0.0
        self._failure: Outcome | None = None
        self._launch()

    def _launch(self) -> _Process:
        with self._lock:
            if self._closed:
                raise BackendUnavailableError("the run was stopped")
            try:
                process = self._process = _Process()
            except OSError as error:
                raise BackendUnavailableError(f"cannot start a worker process: {error}") from error
        self._info = None
        with contextlib.suppress(OSError):  # `info` reports a worker that died this early
            channel.send(process.channel, self.spec)
        return process

    @property
    def info(self) -> Info:
        """Waits for the backend to start."""
        process = self._process or self._launch()
        if self._info is None:
            limit = max(self.timeout, MIN_START_SECONDS)
            reply = self._await(process, limit, limit)
            if not isinstance(reply, Info):
                self._end(0)
                if isinstance(reply, Outcome):
                    cause = "\n".join([reply.message, *reply.details])
                else:  # with no hint, what the backend printed is the best clue
                    cause = "\n".join([reply.cause, *(() if reply.hint else process.last_output())])
                raise BackendUnavailableError(f"{self.spec.label} cannot start: {cause}", getattr(reply, "hint", ""))
            self._info = reply
        return self._info

    def prepare(self, dtype: str) -> None:
        """Have it load an element type now, in the background, rather than in the middle of a case."""
        if process := self._process:
            with contextlib.suppress(OSError):
                channel.send(process.channel, dtype)

    def send(self, call: Call) -> None:
        """Hand a call over and return, so that other work can go on until `receive`."""
        try:
            _ = self.info
        except BackendUnavailableError as error:
            first, *rest = str(error).splitlines()
            self._failure = Outcome("crashed", message=first, details=tuple(rest))
            return
        if process := self._process:
            process.tail = b""
            with contextlib.suppress(OSError):  # `receive` reports what became of it
                process.channel.settimeout(max(self.timeout, MIN_START_SECONDS))
                channel.send(process.channel, call)
        self._sent_at = time.monotonic()

    def receive(self) -> Outcome:
        failure, self._failure = self._failure, None
        if failure or (process := self._process) is None:
            return failure or Outcome("crashed", message="the run was stopped")
        outcome: Outcome = self._await(process, self._sent_at + self.timeout - time.monotonic(), self.timeout)
        if outcome.kind == "crashed" and self._process:  # the backend says so itself
            self._end(0)
            return Outcome("crashed", (), outcome.message, process.last_output(), outcome.seconds)
        if outcome.seconds > self.timeout:  # it was late, though gscheck was too busy to see it at the time
            return Outcome("crashed", message=f"no answer within {self.timeout:g} s", seconds=outcome.seconds)
        return outcome

    def ask(self, call: Call) -> Outcome:
        self.send(call)
        return self.receive()

    def _await(self, process: _Process, remaining: float, limit: float) -> Any:
        timed_out = False
        try:
            waiting = select.poll()
            waiting.register(process.channel, select.POLLIN)
            if waiting.poll(min(max(remaining, 0) * 1000, 2**31 - 1)):
                return channel.receive(process.channel)
            timed_out = True
        except (EOFError, OSError, ValueError):
            pass
        status = self._end(0 if timed_out else 2)
        message = f"no answer within {limit:g} s" if status is None else f"the worker {exit_words(status)}"
        return Outcome("crashed", (), message, process.last_output(), limit if timed_out else 0.0)

    def _end(self, grace: float) -> int | None:
        with self._lock:
            process, self._process = self._process, None
            return process.end(grace) if process else None

    def close(self, grace: float = 2) -> None:
        self._closed = True
        self._end(grace if self._info else 0)
