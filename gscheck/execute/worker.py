"""Run a backend in a process of its own, so that a crash or a hang costs one case."""

from dataclasses import dataclass

from gscheck.execute.connection import GRACE_SECONDS, Connection
from gscheck.execute.executor import Executor, Reply
from gscheck.execute.posix import WorkerProcess
from gscheck.execute.wire import PreloadType
from gscheck.model.backend import BackendRecord, BackendSpec
from gscheck.model.node import Call

DEFAULT_TIMEOUT = 60.0


@dataclass(eq=False)
class _QueuedCall:
    call: Call
    reply: Reply | None = None


class Worker(Executor):
    """The backend starts in the background, so make a worker early. It works on one call at a time."""

    def __init__(
        self, spec: BackendSpec, timeout: float = DEFAULT_TIMEOUT, process: WorkerProcess | None = None
    ) -> None:
        self.spec = spec
        self._connection = Connection(spec, timeout, process)
        self._record: BackendRecord | None = None
        self._queue: list[_QueuedCall] = []  # The calls whose replies nobody has taken yet, in the order of sending.
        self._running: _QueuedCall | None = None

    @property
    def backend(self) -> BackendRecord:
        if self._record is None:
            self._record = self._connection.wait_until_started()
        return self._record

    def prefetch(self, call: Call) -> None:
        self._queue.append(_QueuedCall(call))
        self._start_next()

    def ask(self, call: Call) -> Reply:
        queued = next((queued for queued in self._queue if queued.call is call), None)
        if queued is None:
            queued = _QueuedCall(call)
            self._queue.insert(0, queued)  # Somebody is waiting for this one, so it goes before any prefetched call.
        while queued.reply is None:
            self._start_next()
            self._finish_running()
        self._queue.remove(queued)
        self._start_next()
        return queued.reply

    def _start_next(self) -> None:
        if self._running is None:
            self._running = next((queued for queued in self._queue if queued.reply is None), None)
            if self._running:
                self._connection.send(self._running.call)

    def _finish_running(self) -> None:
        if self._running:
            self._running.reply = self._connection.receive()
            self._running = None

    def reset(self) -> None:
        if self._queue:
            self._queue = []
            self._running = None
            self._connection.kill()

    def preload(self, dtype: str) -> None:
        """Have the worker import the support for an element type now, rather than in the middle of a case."""
        self._connection.post(PreloadType(dtype))

    def close(self, grace: float = GRACE_SECONDS) -> None:
        """This is the only method that another thread may call."""
        self._connection.close(grace)
