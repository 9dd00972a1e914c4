"""One backend's turn in `gscheck bench`, as its worker takes it: warm the kernel up, time it, and take its answer."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from gscheck.backends.protocol import Backend, Stopwatch, host_stopwatch
from gscheck.backends.pytorch.compiling import run_compiled
from gscheck.backends.registry import BUILT_IN_KINDS
from gscheck.core.backend import BackendSpec
from gscheck.core.node import Call
from gscheck.core.result import Samples
from gscheck.workers.executor import Reply
from gscheck.workers.in_process import outcome_of_error, returned_by

#: A turn begins with untimed runs for this share of its length, since another backend has just had the caches.
_WARM_UP_SHARE = 0.25
# The process counts as idle once it has used less than this share of one core for this long.
_IDLE_SHARE = 0.1
_IDLE_SECONDS = 0.01
_MAX_WAITS_FOR_IDLE = 50


@dataclass(frozen=True)
class TimingTurn:
    """Asks a worker to time a call for about this long. The warm-up and the timing each take at least one run."""

    call: Call
    seconds: float


def take_turn(backend: Backend, spec: BackendSpec, turn: TimingTurn) -> Reply:
    """The reply has samples and the answer of one more run, or else an outcome that says what went wrong."""
    try:
        with _stopwatch(backend, spec, turn.call) as stopwatch:
            samples = run_compiled(partial(_warm_up_and_time, stopwatch, turn.seconds))
            returned = returned_by(stopwatch.run_for_outputs or partial(backend.run, turn.call), turn.call)
    except Exception as error:
        return Reply(outcome_of_error(error))
    _wait_until_idle()
    return Reply(returned, samples=samples)


def _warm_up_and_time(stopwatch: Stopwatch, seconds: float) -> Samples:
    _repeat(stopwatch, seconds * _WARM_UP_SHARE)
    return Samples(_repeat(stopwatch, seconds), stopwatch.method)


def _stopwatch(backend: Backend, spec: BackendSpec, call: Call) -> AbstractContextManager[Stopwatch]:
    # A plugin may use any name for a method of its own, so only a built-in backend is asked for this one.
    if spec.id.kind in BUILT_IN_KINDS and hasattr(backend, "stopwatch"):
        prepared: AbstractContextManager[Stopwatch] = backend.stopwatch(call)
        return prepared
    method = "the whole call, with any loading and copying that the backend does in it"
    return nullcontext(host_stopwatch(partial(backend.run, call), method))


def _repeat(stopwatch: Stopwatch, seconds: float) -> tuple[float, ...]:
    deadline = time.perf_counter() + seconds
    times = [stopwatch.time_one_run()]
    while time.perf_counter() < deadline:
        times.append(stopwatch.time_one_run())
    return tuple(times)


def _wait_until_idle() -> None:
    """A runtime's threads spin for a while after a run, and would take the cores from the next backend."""
    for _ in range(_MAX_WAITS_FOR_IDLE):
        used_before = time.process_time()
        time.sleep(_IDLE_SECONDS)
        if time.process_time() - used_before < _IDLE_SHARE * _IDLE_SECONDS:
            return
