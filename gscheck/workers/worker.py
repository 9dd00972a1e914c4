"""Run a backend in a process of its own, so that a crash or a hang costs one case."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from gscheck.backends.registry import all_kinds, parse_backend
from gscheck.core.backend import BackendRecord, BackendSpec, Info
from gscheck.core.node import Call
from gscheck.workers.connection import GRACE_SECONDS, Connection, StartError
from gscheck.workers.executor import LIMITS_TO_COMPILE, Executor, Reply
from gscheck.workers.process import WorkerProcess
from gscheck.workers.timing import TimingTurn
from gscheck.workers.wire import PreloadType

DEFAULT_TIMEOUT = 60.0

_PARALLEL_STARTS = 4


@dataclass(eq=False)
class _QueuedCall:
    call: Call
    reply: Reply | None = None


class Worker(Executor):
    """The backend starts in the background, so make a worker early. It works on one call at a time, in order."""

    def __init__(
        self,
        spec: BackendSpec,
        timeout: float = DEFAULT_TIMEOUT,
        process: WorkerProcess | None = None,
        limits_to_compile: int = LIMITS_TO_COMPILE,
    ) -> None:
        self.spec = spec
        self._connection = Connection(spec, timeout, process, limits_to_compile)
        self._record: BackendRecord | None = None
        self._queue: list[_QueuedCall] = []  # The calls whose replies nobody has taken yet.
        self._unsent: deque[_QueuedCall] = deque()
        self._sent: deque[_QueuedCall] = deque()  # Those that have been sent and have no reply yet.

    @property
    def backend(self) -> BackendRecord:
        if self._record is None:
            self._record = self._connection.wait_until_started()
        return self._record

    def prefetch(self, call: Call) -> None:
        queued = _QueuedCall(call)
        self._queue.append(queued)
        self._unsent.append(queued)
        self._send_what_fits()

    def ask(self, call: Call) -> Reply:
        queued = next((queued for queued in self._queue if queued.call is call), None)
        if queued is None:
            queued = _QueuedCall(call)
            self._unsent.appendleft(queued)  # Somebody is waiting for this one, so it goes before any prefetched call.
        else:
            self._queue.remove(queued)
        while queued.reply is None:
            if queued not in self._sent:
                self._send_what_fits()
            self._receive_oldest()
        self._send_what_fits()
        return queued.reply

    def take_turn(self, turn: TimingTurn) -> Reply:
        """Have the backend time a call. Every earlier call must have been answered."""
        assert self._connection.is_idle
        self._connection.send(turn)
        return self._connection.receive()

    def _send_what_fits(self) -> None:
        while self._unsent and self._connection.send(self._unsent[0].call):
            self._sent.append(self._unsent.popleft())

    def _receive_oldest(self) -> None:
        self._sent[0].reply = self._connection.receive()
        self._sent.popleft()
        if self._connection.is_idle:
            # If the process has died, the calls behind the fatal one never ran. The next process gets them.
            self._unsent.extendleft(reversed(self._sent))
            self._sent.clear()

    def reset(self) -> None:
        if self._queue or self._unsent or self._sent:
            self._queue.clear()
            self._unsent.clear()
            self._sent.clear()
            self._connection.kill()

    def preload(self, dtype: str) -> None:
        """Have the worker import the support for an element type now, rather than in the middle of a case."""
        self._connection.post(PreloadType(dtype))

    def close(self, grace: float = GRACE_SECONDS) -> None:
        """This is the only method that another thread may call."""
        self._connection.close(grace)


def probe(spec: BackendSpec) -> Info | StartError:
    worker = Worker(spec)
    try:
        return worker.backend.info
    except StartError as error:
        return error
    finally:
        worker.close()


def probe_all() -> dict[str, Info | StartError]:
    """Probe every backend that needs no file or command from the user. The keys are as `-b` takes them."""
    names = []
    for name, kind in all_kinds().items():
        if not kind.argument_required:
            names += [name, *kind.examples]
    with ThreadPoolExecutor(_PARALLEL_STARTS) as pool:
        return dict(zip(names, pool.map(probe, map(parse_backend, names)), strict=True))
