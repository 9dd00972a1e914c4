"""The connection to a backend in a worker process, with a time limit for each call and a restart after each crash."""

import contextlib
import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from gscheck.backends.registry import BUILT_IN_KINDS, interpreter_of, needs_built_models
from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.core.node import Call
from gscheck.core.observation import Crashed, Raised, Returned, TimedOut
from gscheck.errors import BackendUnavailableError
from gscheck.onnx_io.node_model import serialise, with_model
from gscheck.text import describe_exit
from gscheck.workers import wire
from gscheck.workers.executor import Reply, no_answer_within
from gscheck.workers.in_process import describe_exception
from gscheck.workers.nesting import require_not_nested
from gscheck.workers.process import WorkerProcess
from gscheck.workers.timing import TimingTurn

#: Importing a big runtime on a busy machine takes a while, however short the limit for one case is.
MIN_START_SECONDS = 30.0
#: The time that a worker gets to exit by itself before it is killed.
GRACE_SECONDS = 2.0
_STOPPED = "the run was stopped"

_Message = BackendRecord | BackendUnavailableError | Reply


class StartError(BackendUnavailableError):
    """A backend did not start in its worker."""

    def __init__(self, label: str, reason: str, hint: str = "") -> None:
        super().__init__(f"{label} cannot start: {reason}", hint)
        self.reason = reason


class Connection:
    """A connection launches its process at once, without waiting for the backend, and a new one after each crash.

    One thread uses it at a time. Only `close` may be called from another.
    """

    def __init__(
        self, spec: BackendSpec, timeout: float, process: WorkerProcess | None, limits_to_compile: int
    ) -> None:
        """`process` is one that was launched in advance and has not been used yet."""
        require_not_nested(spec)
        self._spec = spec
        self._timeout = timeout
        #: The time limits that a process gets until it has run a case. The first process shows how many it needs.
        self._limits_to_compile = limits_to_compile
        self._start_timeout = max(limits_to_compile * timeout, MIN_START_SECONDS)
        self._has_run_a_case = False
        self._lock = threading.Lock()
        self._closed = False
        self._process: WorkerProcess | None = None
        self._record: BackendRecord | None = None  # None until the backend has started in the current process.
        self._unanswered_sizes: deque[int] = deque()  # The size in bytes of each call that has no reply yet.
        self._may_queue_calls = False
        self._call_began = 0.0  # When the backend began the oldest of those calls, at the latest.
        self._send_failure: Crashed | Raised | None = None  # Why the last call could not be sent.
        self._launch(process)

    def _launch(self, process: WorkerProcess | None = None) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise StartError(self._spec.label, _STOPPED)
            try:
                process = process or WorkerProcess(interpreter_of(self._spec))
            except BackendUnavailableError as error:
                raise StartError(self._spec.label, error.cause, error.hint) from error
            except OSError as error:
                raise StartError(self._spec.label, f"no worker process can be started: {error}") from error
            self._process = process
        self._record = None
        self._has_run_a_case = False
        self.post(self._spec)
        return process

    def wait_until_started(self) -> BackendRecord:
        process = self._process or self._launch()
        if self._record is None:
            self._record = self._await_start(process)
        return self._record

    def _await_start(self, process: WorkerProcess) -> BackendRecord:
        message = self._await_message(process, time.monotonic(), self._start_timeout)
        if isinstance(message, BackendRecord):
            return message
        self._stop(grace=0)
        if isinstance(message, BackendUnavailableError):
            # If the backend gave no hint, what it printed is the best clue.
            lines = [message.cause] if message.hint else [message.cause, *process.output_excerpt()]
            raise StartError(self._spec.label, "\n".join(lines), message.hint)
        death = message.outcome
        assert isinstance(death, Crashed | TimedOut)
        raise StartError(self._spec.label, "\n".join([death.message, *death.details]))

    def post(self, message: object) -> None:
        """Write a message that gets no Reply."""
        self._write(wire.encode(message))

    def _write(self, pieces: Sequence[bytes | memoryview]) -> None:
        """If the worker has died, the next wait for a message reports that."""
        if process := self._process:
            with contextlib.suppress(OSError):
                process.channel.settimeout(self._start_timeout)
                for piece in pieces:
                    process.channel.sendall(piece)

    @property
    def is_idle(self) -> bool:
        """Whether no reply is to come. After a crash that is so even if more calls had been sent."""
        return not self._unanswered_sizes and self._send_failure is None

    def send(self, call: Call | TimingTurn) -> bool:
        """Hand a call over, and return while the backend works on it. `receive` gives the replies in order.

        If the connection is not idle, the call may have to wait. Nothing is sent then, and the result is False.
        """
        if not self.is_idle:
            return self._send_behind_others(call)
        try:
            self.wait_until_started()
            pieces = self._encode(call)
        except StartError as error:
            message, *details = str(error).splitlines()
            self._send_failure = Crashed(message, tuple(details))
            return True
        if isinstance(pieces, Raised):
            self._send_failure = pieces
            return True
        if process := self._process:
            process.forget_output()
        self._write(pieces)
        self._unanswered_sizes.append(sum(map(len, pieces)))
        self._call_began = time.monotonic()
        return True

    def _send_behind_others(self, call: Call | TimingTurn) -> bool:
        """Leave a call in the socket's buffer, so that the backend need not wait for gscheck between two calls."""
        process = self._process
        if process is None or self._send_failure or not self._may_queue_calls:
            return False
        pieces = self._encode(call)
        if isinstance(pieces, Raised):
            return False
        size = sum(map(len, pieces))
        if sum(self._unanswered_sizes) + size > process.channel_capacity:
            return False  # The write could block while the worker waits for gscheck to read a reply.
        self._write(pieces)
        self._unanswered_sizes.append(size)
        return True

    def _encode(self, call: Call | TimingTurn) -> list[bytes | memoryview] | Raised:
        try:
            if needs_built_models(self._spec):
                call = with_model(call) if isinstance(call, Call) else replace(call, call=with_model(call.call))
            elif isinstance(call, Call) and call.graph and self._spec.id.kind not in BUILT_IN_KINDS:
                call = replace(call, graph=serialise(call))  # A plugin gets every graph as bytes.
        except Exception as error:  # This costs one case, as it does when a worker builds the model.
            return describe_exception(error)
        return wire.encode(call)

    def receive(self) -> Reply:
        """The reply to the oldest call that has none yet."""
        if failure := self._send_failure:
            self._send_failure = None
            return Reply(failure)
        process = self._process
        self._unanswered_sizes.popleft()
        if process is None:
            return Reply(Crashed(_STOPPED))

        limit = self._timeout * (1 if self._has_run_a_case else self._limits_to_compile)
        reply = self._await_message(process, self._call_began, limit)
        assert isinstance(reply, Reply)
        self._note_compiling(reply)
        self._call_began = time.monotonic()
        # A backend that prints gets one call at a time, so that a crash is shown with the output of its own call.
        self._may_queue_calls = not process.has_output
        if isinstance(reply.outcome, Crashed) and self._process:
            # The process is alive, but the backend in it says that it can no longer be trusted.
            self._stop(grace=0)
            details = (*reply.outcome.details, *process.output_excerpt())
            reply = replace(reply, outcome=replace(reply.outcome, details=details))
        elif reply.seconds > limit:
            # The answer was late, though gscheck was too busy to notice at the time.
            reply = replace(reply, outcome=no_answer_within(limit))
        if self._process is None:
            self._forget_calls()
        return _without_temporary_paths(reply, process.temporary_folder)

    def _note_compiling(self, reply: Reply) -> None:
        if self._has_run_a_case:
            return
        if isinstance(reply.outcome, TimedOut):
            self._limits_to_compile = 1  # It hangs, and one long wait is enough to know that.
        elif reply.shows_compiled_code:
            self._has_run_a_case = True
            self._limits_to_compile = min(self._limits_to_compile, 1 + int(2 * reply.seconds / self._timeout))

    def _await_message(self, process: WorkerProcess, began: float, limit: float) -> _Message:
        """The worker's next message. If it dies or takes too long instead, it is stopped, and a Reply says why."""
        timed_out = False
        with contextlib.suppress(EOFError, OSError, ValueError):
            if process.wait_for_message(began + limit - time.monotonic()):
                message: _Message = wire.receive(process.channel)
                return message
            timed_out = True

        status = self._stop(grace=0 if timed_out else GRACE_SECONDS)
        if status is not None:
            return Reply(Crashed(f"the worker {describe_exit(status)}", process.output_excerpt()))
        if timed_out:
            return Reply(no_answer_within(limit, process.output_excerpt()), limit)
        return Reply(Crashed("the worker closed its connection", process.output_excerpt()))

    def _stop(self, grace: float) -> int | None:
        with self._lock:
            process = self._process
            self._process = None
            return process.stop(grace) if process else None

    def kill(self) -> None:
        """The next call gets a new process."""
        self._stop(grace=0)
        self._forget_calls()

    def _forget_calls(self) -> None:
        """A new process gets one call at first, as it may well die of that one too."""
        self._unanswered_sizes.clear()
        self._send_failure = None
        self._may_queue_calls = False

    def close(self, grace: float) -> None:
        self._closed = True
        self._stop(grace if self._record else 0)  # A backend that is still starting has nothing to finish.


def _without_temporary_paths(reply: Reply, folder: str) -> Reply:
    """Runtimes quote the model's path, which differs from case to case and would make every message unique."""
    outcome = reply.outcome
    if isinstance(outcome, Returned) or folder not in outcome.message:
        return reply
    message = re.sub(re.escape(folder) + r"(/[\w.+-]*\w)*", "<temporary file>", outcome.message)
    return replace(reply, outcome=replace(outcome, message=message))
