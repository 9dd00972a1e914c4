"""Run a backend in this process. A worker process uses the same code to answer its calls."""

import site
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gscheck.backends.guards import checksum, require_no_changes
from gscheck.backends.protocol import (
    Backend,
    BrokenBackendError,
    MisbehavedError,
    NoKernelError,
    PartlyOnCpu,
    is_device_fault,
)
from gscheck.backends.pytorch.compiling import run_compiled
from gscheck.backends.registry import BUILT_IN_KINDS, GPU_OPTION
from gscheck.core import dtypes
from gscheck.core.backend import BackendRecord, BackendSpec
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.observation import Crashed, Declined, Misbehaved, Outcome, Raised, Returned
from gscheck.errors import GscheckError
from gscheck.workers.executor import Executor, Reply

#: Code in these folders belongs to gscheck, to Python or to an installed package.
_LIBRARY_FOLDERS: list[Path | str] = [
    Path(__file__).parents[1],
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
]
_MAX_MESSAGE_LINES = 8
_MAX_FRAMES = 3


class InProcessExecutor(Executor):
    """It starts at once and is quick, but has no time limit, and a crash of the kernel ends this process too."""

    def __init__(self, spec: BackendSpec, backend: Backend) -> None:
        self._backend = backend
        self._record = record_of(spec, backend)

    @property
    def backend(self) -> BackendRecord:
        return self._record

    def ask(self, call: Call) -> Reply:
        # The reference reads the same arrays, so the kernel must not be able to change them.
        copies = tuple(None if array is None else array.copy() for array in call.inputs)
        return answer(self._backend, replace(call, inputs=copies))


def record_of(spec: BackendSpec, backend: Backend) -> BackendRecord:
    info = backend.info
    if GPU_OPTION in spec.options:
        info = replace(info, gpu=spec.options[GPU_OPTION] == "true")
    interpreter = f"Python {sys.version.split()[0]}, NumPy {np.__version__}"
    record = BackendRecord(spec, info, getattr(backend, "missing_kernels", frozenset()), interpreter=interpreter)
    # A plugin may use any name for an attribute of its own, so only a built-in backend is asked for the others.
    if spec.id.kind not in BUILT_IN_KINDS:
        return record
    extras = {name: getattr(backend, name) for name in ("setup", "variants", "calls_for") if hasattr(backend, name)}
    return replace(record, **extras)


def answer(backend: Backend, call: Call) -> Reply:
    began = time.perf_counter()
    outcome: Outcome
    try:
        outcome = returned_by(partial(backend.run, call), call)
    except Exception as error:
        outcome = outcome_of_error(error)
    return Reply(outcome, time.perf_counter() - began)


def outcome_of_error(error: Exception) -> Outcome:
    """What it means if a backend raises this."""
    match error:
        case NoKernelError():
            return Declined(str(error), no_kernel=True)
        case NotImplementedError():
            return Declined(str(error) or "the backend gives no reason")
        case MisbehavedError():
            return Misbehaved(error.problem, str(error), error.outputs)
        case BrokenBackendError():
            return Crashed(str(error))
    raised = describe_exception(error)
    return Crashed(raised.message, raised.details) if is_device_fault(error) else raised


def returned_by(run: Callable[[], Sequence[Array]], call: Call) -> Returned:
    """Run the call. Raises MisbehavedError if the kernel returns something other than arrays, or changes an input."""
    before = {name: checksum(array) for name, array in call.feeds.items()}
    returned = run_compiled(run)
    outputs = tuple(_as_plain_array(output) for output in returned)
    require_no_changes([name for name, array in call.feeds.items() if checksum(array) != before[name]], outputs)
    return Returned(outputs, returned.on_cpu) if isinstance(returned, PartlyOnCpu) else Returned(outputs)


def _as_plain_array(output: object) -> Array:
    array = np.asarray(output, order="C")
    if dtypes.name_of(array.dtype) not in dtypes.ALL:
        what = f"an array of {array.dtype}" if isinstance(output, np.ndarray) else type(output).__name__
        raise MisbehavedError("no array of numbers returned", f"returned {what}, not an array of numbers")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array


def describe_exception(error: BaseException) -> Raised:
    """The exception's first lines, then the last places in the user's own code that it passed through."""
    if isinstance(error, GscheckError | BrokenBackendError):
        # gscheck wrote this message for the user, so it needs no class name and no traceback.
        message, *details = str(error).splitlines()[:_MAX_MESSAGE_LINES] or [""]
        return Raised(message, tuple(details))

    name = type(error).__name__
    message, *details = f"{name}: {error}".strip().removesuffix(":").splitlines()[:_MAX_MESSAGE_LINES]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users_code(frame.filename)]
    details += [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-_MAX_FRAMES:]]
    if frames and isinstance(error, AssertionError):
        details.append("if the kernel does not support this case, raise NotImplementedError, or leave it out with -k")
    source = f"{name} at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else None
    return Raised(message, tuple(details), source)


def _is_users_code(filename: str) -> bool:
    is_generated = filename.startswith("<")  # Such as "<frozen importlib._bootstrap>".
    return not is_generated and not any(Path(filename).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
