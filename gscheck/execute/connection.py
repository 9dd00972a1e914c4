"""The connection to a backend in a worker process: one call at a time, with a time limit and restarts."""

import contextlib
import re
import threading
import time
from dataclasses import replace

from gscheck.backends.onnx_runtimes.models import with_model
from gscheck.backends.registry import interpreter_of, needs_built_models
from gscheck.errors import BackendUnavailableError
from gscheck.execute import wire
from gscheck.execute.executor import Reply
from gscheck.execute.in_process import describe_exception
from gscheck.execute.nesting import require_not_nested
from gscheck.execute.posix import WorkerProcess
from gscheck.model.backend import BackendRecord, BackendSpec
from gscheck.model.node import Call
from gscheck.model.observation import Crashed, Raised, Returned, TimedOut
from gscheck.text import describe_exit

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
    """It launches its process at once, without waiting for the backend, and launches a new one after each crash.

    One thread uses it at a time. Only `close` may be called from another.
    """

    def __init__(self, spec: BackendSpec, timeout: float, process: WorkerProcess | None = None) -> None:
        """`process` is one that was launched in advance and has not been used yet."""
        require_not_nested(spec)
        self._spec = spec
        self._timeout = timeout
        self._start_timeout = max(timeout, MIN_START_SECONDS)
        self._lock = threading.Lock()
        self._closed = False
        self._process: WorkerProcess | None = None
        self._record: BackendRecord | None = None  # None until the backend has started in the current process.
        self._sent_at = 0.0
        self._send_failure: Crashed | Raised | None = None  # Why the last call could not be sent.
        self._launch(process)

    def _launch(self, process: WorkerProcess | None = None) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise StartError(self._spec.label, _STOPPED)
            try:
                process = self._process = process or WorkerProcess(interpreter_of(self._spec))
            except BackendUnavailableError as error:
                raise StartError(self._spec.label, error.cause, error.hint) from error
            except OSError as error:
                raise StartError(self._spec.label, f"no worker process can be started: {error}") from error
        self._record = None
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
        """Write a message. If the worker has died, the next wait for a message reports that."""
        if process := self._process:
            with contextlib.suppress(OSError):
                process.channel.settimeout(self._start_timeout)
                wire.send(process.channel, message)

    def send(self, call: Call) -> None:
        """Hand a call over, and return while the backend works on it. `receive` must follow."""
        try:
            self.wait_until_started()
        except StartError as error:
            message, *details = str(error).splitlines()
            self._send_failure = Crashed(message, tuple(details))
            return
        if needs_built_models(self._spec):
            try:
                call = with_model(call)
            except Exception as error:  # This costs one case, as it does when a worker builds the model.
                self._send_failure = describe_exception(error)
                return
        if process := self._process:
            process.forget_output()
        self.post(call)
        self._sent_at = time.monotonic()

    def receive(self) -> Reply:
        if failure := self._send_failure:
            self._send_failure = None
            return Reply(failure)
        process = self._process
        if process is None:
            return Reply(Crashed(_STOPPED))

        reply = self._await_message(process, self._sent_at, self._timeout)
        assert isinstance(reply, Reply)
        if isinstance(reply.outcome, Crashed) and self._process:
            # The process is alive, but the backend in it says that it can no longer be trusted.
            self._stop(grace=0)
            details = (*reply.outcome.details, *process.output_excerpt())
            reply = replace(reply, outcome=replace(reply.outcome, details=details))
        elif reply.seconds > self._timeout:
            # The answer was late, though gscheck was too busy to notice at the time.
            reply = replace(reply, outcome=TimedOut(f"no answer within {self._timeout:g} s"))
        return _without_temporary_paths(reply, process.temporary_folder)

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
            return Reply(TimedOut(f"no answer within {limit:g} s", process.output_excerpt()), limit)
        return Reply(Crashed("the worker closed its connection", process.output_excerpt()))

    def _stop(self, grace: float) -> int | None:
        with self._lock:
            process = self._process
            self._process = None
            return process.stop(grace) if process else None

    def kill(self) -> None:
        """The next call gets a new process."""
        self._stop(grace=0)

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
