"""The inside of a worker process: start one backend, then answer calls until the channel closes."""

import faulthandler
import os
import socket
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np

from gscheck.backends.protocol import Backend, BrokenBackendError, MisbehavedError, NoKernelError
from gscheck.backends.registry import start_backend
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.execute.wire import Outcome, receive, send
from gscheck.model import dtypes
from gscheck.model.backend import BackendSpec
from gscheck.model.node import Call

_OUR_CODE = str(Path(__file__).parents[1])


def serve(descriptor: int) -> None:
    faulthandler.enable(all_threads=False)  # a segfault then names the line that it happened in
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    try:
        spec: BackendSpec = receive(channel)
        try:
            backend = start_backend(spec)
            info = backend.info
        except (Exception, SystemExit) as error:
            send(channel, _unavailable(error))
            return
        send(channel, replace(info, gpu=spec.options["gpu"] == "true") if "gpu" in spec.options else info)
        try:
            while True:
                if isinstance(message := receive(channel), Call):
                    send(channel, answer(backend, message))
                else:
                    dtypes.numpy_dtype(message)
        finally:
            getattr(backend, "close", lambda: None)()
    except (EOFError, ConnectionError):
        sys.stdout.flush()
        os._exit(0)  # runtimes are slow to unload, and there is nothing to save


def answer(backend: Backend, call: Call) -> Outcome:
    call = replace(call, inputs=tuple(a if a is None or a.flags.writeable else a.copy() for a in call.inputs))
    began = time.perf_counter()
    try:
        outcome = Outcome("returned", tuple(map(_plain_array, backend.run(call))))
    except NoKernelError as error:
        outcome = Outcome("no kernel", message=str(error))
    except NotImplementedError as error:
        outcome = Outcome("declined", message=str(error) or "the backend gives no reason")
    except MisbehavedError as error:
        outcome = Outcome("misbehaved", error.outputs, str(error))
    except BrokenBackendError as error:
        outcome = Outcome("crashed", message=str(error))
    except Exception as error:
        message, *details = _describe(error)
        outcome = Outcome("raised", message=message, details=tuple(details))
    return replace(outcome, seconds=time.perf_counter() - began)


def _plain_array(output: object) -> dtypes.Array:
    array = np.asarray(output, order="C")
    if array.dtype.name not in dtypes.ALL:
        what = f"an array of {array.dtype}" if isinstance(output, np.ndarray) else type(output).__name__
        raise MisbehavedError("no array of numbers returned", f"returned {what}, not an array of numbers")
    return array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array


def _describe(error: BaseException) -> list[str]:
    """The error in a line or a few, then the last places in the user's own code that it passed through."""
    if isinstance(error, GscheckError | BrokenBackendError):
        return str(error).splitlines()[:8] or [""]
    lines = f"{type(error).__name__}: {error}".strip().removesuffix(":").splitlines()[:8]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((_OUR_CODE, "<")) and "site-packages" not in f.filename]
    return lines + [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in theirs[-3:]]


def _unavailable(error: BaseException) -> BackendUnavailableError:
    if isinstance(error, GscheckError):
        return BackendUnavailableError(error.cause, error.hint)
    return BackendUnavailableError("\n".join(_describe(error)))
