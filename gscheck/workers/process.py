"""Start, watch and stop a worker process, and keep what it prints. All that workers need of POSIX is here."""

import contextlib
import getpass
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Self

from gscheck.errors import BackendUnavailableError
from gscheck.text import plural

#: This much is kept of the start of the output, and this much of its end.
_HEAD_BYTES = 1 << 13
_TAIL_BYTES = 1 << 18

_FIRST_LINES = 6
_LAST_LINES = 12
_CAUSE_LINES = 3
_MAX_LINE_LENGTH = 300

#: Rust, C++, C and the sanitizers begin their report of a crash with these words. The backtrace comes after them.
_CAUSE = re.compile(r"panicked at|terminate called|terminating due to|Assertion .*failed|ERROR: \w+Sanitizer")
#: Python's own report of a crash goes on to list gscheck's frames and every loaded module, which help nobody.
_NOISE = ("Extension modules:", f'File "{Path(__file__).parents[1]}', 'File "<string>"')

_WORKER_MAIN = (
    "import sys; sys.path[:] = sys.argv[2:]; from gscheck.workers.serve import serve; serve(int(sys.argv[1]))"
)
_OTHER_PYTHON_SCRIPT = str(Path(__file__).with_name("other_python.py"))
#: These were set for gscheck's interpreter, and would make another one load the wrong packages.
_INTERPRETER_VARIABLES = ("PYTHONPATH", "PYTHONHOME")
#: The guard is a shell that waits for its input to close, which happens however gscheck ends, even by SIGKILL. It then
#: kills the worker and everything that the worker started, and removes the worker's temporary folder.
_GUARD_SCRIPT = 'read _; kill -KILL "-$1" 2>/dev/null; rm -rf -- "$2"'
#: With a buffer of this size, most tensors pass without either side waiting for the other.
_SEND_BUFFER_BYTES = 4 << 20
_MAX_POLL_MILLISECONDS = 2**31 - 1
_SECONDS_TO_CLEAN_UP = 1


class OutputLog:
    """The start and the end of a stream of output. Its size is limited, however much is printed."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._lost_the_middle = False

    def add(self, chunk: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        tail = self._tail + chunk[room:]
        if len(tail) > _TAIL_BYTES:
            self._lost_the_middle = True
        self._tail = tail[-_TAIL_BYTES:]

    @property
    def is_empty(self) -> bool:
        return not self._head

    def excerpt(self) -> tuple[str, ...]:
        """The first lines, the last lines and a crash's cause, under a heading. Empty if nothing was printed."""
        lines = self._lines()
        if not lines:
            return ()
        excerpt = ["output:"]
        previous = -1
        for number in _numbers_to_show(lines):
            left_out = number - previous - 1
            if left_out:
                count = "many lines" if self._lost_the_middle else plural(left_out, "line")
                excerpt.append(f"  [{count} left out]")
            excerpt.append(f"  {lines[number]}")
            previous = number
        return tuple(excerpt)

    def _lines(self) -> list[str]:
        separator = b"\n" if self._lost_the_middle else b""
        text = (self._head + separator + self._tail).decode(errors="replace")
        lines = [line.rstrip()[:_MAX_LINE_LENGTH] for line in text.splitlines()]
        return [line for line in lines if line and not line.lstrip().startswith(_NOISE)]


def _numbers_to_show(lines: list[str]) -> list[int]:
    numbers = range(len(lines))
    shown = {*numbers[:_FIRST_LINES], *numbers[-_LAST_LINES:]}
    # If the kernel printed a log before it crashed, the cause is neither at the start nor at the end.
    for number in numbers:
        if _CAUSE.search(lines[number]):
            shown.update(numbers[number : number + _CAUSE_LINES])
            break
    return sorted(shown)


def _usual_inductor_cache() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = f"uid_{os.getuid()}"
    return str(Path(tempfile.gettempdir(), f"torchinductor_{user}"))


class WorkerProcess:
    """A Python process that runs `serve`, with a socket to it and a temporary folder of its own."""

    def __init__(self, python: str | None = None) -> None:
        """`python` is the interpreter to use. By default it is this one, with this process's `sys.path`."""
        self.temporary_folder = tempfile.mkdtemp(prefix="gscheck-")
        self.channel, workers_end = socket.socketpair()
        for end in (self.channel, workers_end):
            with contextlib.suppress(OSError):  # Linux lowers a size that is above its limit, but macOS refuses it.
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        #: This many bytes can be written without blocking. Linux counts its own overhead against the buffer's size.
        self.channel_capacity = self.channel.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 4
        try:
            with workers_end:
                self._child = self._start_child(workers_end.fileno(), python)
        except OSError as error:
            self.channel.close()
            Path(self.temporary_folder).rmdir()
            if python is None:
                raise
            cause = f'cannot run the interpreter "{python}": {error.strerror}'
            raise BackendUnavailableError(cause, "write -O python=VENV/bin/python") from error
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD_SCRIPT, "gscheck-guard", str(self._child.pid), self.temporary_folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._output = OutputLog()
        self._reader = threading.Thread(target=self._read_output, args=[self._child.stdout], daemon=True)
        self._reader.start()

    def _start_child(self, descriptor: int, python: str | None) -> "subprocess.Popen[bytes]":
        environment = {
            "XDG_RUNTIME_DIR": self.temporary_folder,  # Vulkan drivers print warnings if this is not set.
            # torch.compile would keep its cache in the temporary folder, which goes with the worker.
            "TORCHINDUCTOR_CACHE_DIR": _usual_inductor_cache(),
            **os.environ,
            "ORT_DISABLE_TELEMETRY": "1",
            "TMPDIR": self.temporary_folder,
        }
        if python is None:
            command = [sys.executable, "-u", "-c", _WORKER_MAIN, str(descriptor), *sys.path]
        else:
            command = [python, "-u", _OTHER_PYTHON_SCRIPT, str(descriptor)]
            for name in _INTERPRETER_VARIABLES:
                environment.pop(name, None)
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[descriptor],
            start_new_session=True,  # Ctrl-C then reaches only gscheck, which stops its workers itself.
            env=environment,
        )

    def _read_output(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._output.add(chunk)

    def forget_output(self) -> None:
        self._output = OutputLog()

    @property
    def has_output(self) -> bool:
        return not self._output.is_empty

    def output_excerpt(self) -> tuple[str, ...]:
        return self._output.excerpt()

    def wait_for_message(self, seconds: float) -> bool:
        """Return True once the channel can be read or is closed, and False if the time runs out first."""
        poll = select.poll()
        poll.register(self.channel, select.POLLIN)
        return bool(poll.poll(min(max(seconds, 0) * 1000, _MAX_POLL_MILLISECONDS)))

    def stop(self, grace: float) -> int | None:
        """Give the process `grace` seconds to exit, then kill it. Returns its exit status, or None if it was killed."""
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)
        # The process closes its output as it exits. Waiting for that is quicker than `wait`, which polls.
        self._reader.join(grace)
        try:
            status = self._child.wait(0 if self._reader.is_alive() else grace)
        except subprocess.TimeoutExpired:
            status = None
            self._interrupt()
        if self._guard.stdin:
            self._guard.stdin.close()
        self._guard.wait()
        self._child.wait()
        self._reader.join(1)
        self.channel.close()
        return status

    def _interrupt(self) -> None:
        """Let Python run its `finally` blocks. A build that is simply killed leaves a lock that hangs the next one."""
        self._child.send_signal(signal.SIGINT)
        self._reader.join(_SECONDS_TO_CLEAN_UP)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(grace=0)  # Stopping it a second time does no harm.
