"""The main function of a worker process: start one backend, then answer calls until gscheck closes the channel."""

import contextlib
import faulthandler
import os
import signal
import socket
import sys
from dataclasses import replace
from itertools import zip_longest

from gscheck.backends.guards import MAX_KEPT_BYTES
from gscheck.backends.protocol import Backend
from gscheck.backends.registry import start_backend
from gscheck.core.backend import BackendSpec
from gscheck.core.dtypes import Array, numpy_dtype
from gscheck.core.node import Call
from gscheck.core.observation import RUNTIME_PACKAGES, Declined
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.workers.executor import Reply
from gscheck.workers.in_process import answer, describe_exception, record_of
from gscheck.workers.nesting import enter_backend
from gscheck.workers.timing import TimingTurn, take_turn
from gscheck.workers.wire import PreloadType, receive, send

# Give a backend its new inputs in the memory of the last ones, as a runtime with a memory arena does.
#
# A kernel that takes the same address to mean the same data is then wrong in every run, and not just when the allocator
# happens to give that address again.


class InputBuffers:
    def __init__(self) -> None:
        self._kept: list[Array | None] = []

    def filled_for(self, call: Call) -> Call:
        """The same call, with inputs that are writable and that lie in the kept buffers where those fit."""
        pairs = zip_longest(call.inputs, self._kept[: len(call.inputs)])
        inputs = tuple(None if array is None else _in_buffer(array, kept) for array, kept in pairs)
        self._kept = [array if array is not None and array.nbytes <= MAX_KEPT_BYTES else None for array in inputs]
        return replace(call, inputs=inputs)


def _in_buffer(array: Array, kept: Array | None) -> Array:
    if kept is not None and (kept.shape, kept.dtype) == (array.shape, array.dtype) and kept.flags.writeable:
        kept[...] = array
        return kept
    # An array that was read-only in gscheck arrives read-only, and some runtimes refuse such an array.
    return array if array.flags.writeable else array.copy()


def serve(descriptor: int) -> None:
    faulthandler.enable(all_threads=False)  # A segfault then prints the line of Python that it happened in.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits the setting to ignore it.
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    try:
        spec: BackendSpec = receive(channel)
        enter_backend(spec)
        try:
            backend = start_backend(spec)
            record = record_of(spec, backend)
        except (Exception, SystemExit) as error:
            signal.signal(
                signal.SIGINT, signal.SIG_DFL
            )  # gscheck stops it now, and a traceback would join the message.
            send(channel, _as_unavailable(error))
            return
        send(channel, record)
        _answer_calls(backend, spec, channel)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        sys.stdout.flush()
        os._exit(0)  # A normal exit would wait for the runtime to unload, and there is nothing to save.


def _answer_calls(backend: Backend, spec: BackendSpec, channel: socket.socket) -> None:
    buffers = InputBuffers()
    try:
        while True:
            _answer_next(backend, spec, channel, buffers)
    finally:
        if hasattr(backend, "close"):
            backend.close()


def _answer_next(backend: Backend, spec: BackendSpec, channel: socket.socket, buffers: InputBuffers) -> None:
    # NumPy has no bfloat16 of its own, and the interpreter of `-O python=` need not have the package that adds it.
    try:
        message: Call | TimingTurn | PreloadType = receive(channel)
        if isinstance(message, Call):
            for output in message.outputs:
                numpy_dtype(output.dtype)
    except ImportError:
        send(channel, Reply(Declined("bfloat16 needs the ml_dtypes package, which the worker's interpreter lacks")))
        return

    if isinstance(message, PreloadType):
        with contextlib.suppress(ImportError):
            numpy_dtype(message.dtype)
    elif isinstance(message, TimingTurn):
        send(channel, take_turn(backend, spec, replace(message, call=buffers.filled_for(message.call))))
    else:
        reply = answer(backend, buffers.filled_for(message))
        # An adapter may import its runtime only once it is called, so this is looked up after every call.
        loaded = tuple(runtime for runtime, package in RUNTIME_PACKAGES.items() if package in sys.modules)
        send(channel, replace(reply, loaded_runtimes=loaded))


def _as_unavailable(error: BaseException) -> BackendUnavailableError:
    if isinstance(error, GscheckError):
        return BackendUnavailableError(error.cause, error.hint)
    raised = describe_exception(error)
    return BackendUnavailableError("\n".join([raised.message, *raised.details]))
