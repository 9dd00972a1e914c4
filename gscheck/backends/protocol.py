"""What a backend is, how it offers a kernel for timing, and the exceptions that it may raise.

A backend's module has a function `start(argument, options) -> Backend`, which runs in a worker process.
If the backend has a method `close()`, that is called before the worker ends.
A built-in backend may have `setup`, `variants` and `missing_kernels`, which go into its `BackendRecord`.

It may also have `calls_for(call, case, export_names)`, a function that can be pickled and needs no device. That gives
the calls to make in place of this one, by the name of a variant or else under "". Like `run`, it may decline the case.
"""

import importlib
import re
import shlex
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from gscheck.core.backend import Info
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.errors import BackendUnavailableError

_DEVICE_FAULT = re.compile(
    r"\b(CUDA|cuDNN|cuBLAS|cuFFT|HIP) (failure|error)"  # ONNX Runtime and PyTorch
    r"|\bcudaError\w|\bCUDA_ERROR_|Error \[(CUDA|HIP)\]|illegal memory access"  # CuPy, Numba, Triton and PyCUDA
    r"|\bdevice( \"[^\"]*\")?\]? (is |was )?lost|DEVICE_(LOST|REMOVED)",  # wgpu, Dawn, Vulkan and Direct3D
    re.IGNORECASE,
)

#: Why a function declines a case of a gradient operator, if it would decline them all.
NO_BACKWARD = "the function has no backward"


class Backend(Protocol):
    @property
    def info(self) -> Info: ...

    def run(self, call: Call) -> Sequence[Array]:
        """Return the outputs. To decline an unsupported case, raise NotImplementedError with the reason."""


class PartlyOnCpu(list[Array]):
    """A model's outputs, from a device that left some of the nodes to the CPU."""

    def __init__(self, outputs: Sequence[Array], on_cpu: frozenset[str]) -> None:
        super().__init__(outputs)
        self.on_cpu = on_cpu


class NoKernelError(NotImplementedError):
    """The backend has no kernel at this opset, so the case may be offered again at an older one."""


class MisbehavedError(Exception):
    """The kernel ran and is wrong in a way that its values need not show, such as a write past the end."""

    def __init__(self, problem: str, message: str, outputs: Sequence[Array] = ()) -> None:
        """`problem` names the misbehaviour without any numbers, so that failures can be grouped by it."""
        super().__init__(message)
        self.problem = problem
        self.outputs = tuple(outputs)


class BrokenBackendError(Exception):
    """The backend can no longer be trusted, as after a crash. It is started afresh for the next case."""


def import_optional(module: str) -> ModuleType:
    """Import an optional package, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            cause = f"{package} is not installed"
        else:
            cause = f"{package} cannot be imported: {error}"
        raise BackendUnavailableError(cause, f"run: {pip_command('install', package)}") from error


def pip_command(*arguments: str) -> str:
    """A command for this interpreter's pip. With `-O python=`, a bare `pip` would change the wrong environment."""
    return shlex.join([sys.executable, "-m", "pip", *arguments])


def read_user_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BackendUnavailableError(f"cannot read {path}: {error.strerror}") from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


# How a backend offers a kernel to `gscheck bench`.
#
# A built-in backend may have a method `stopwatch(call)`, which returns a context manager. Entering it does all that is
# not the kernel's own work, such as creating a session, compiling and copying the inputs. It gives a `Stopwatch`.


class Stopwatch(NamedTuple):
    time_one_run: Callable[[], float]  # It runs the kernel to its end, and returns the seconds that it took.
    method: str  # What is timed, and by which clock. It follows the word "timed" in reports.
    #: Runs the kernel once more, in the session or the buffers in which it was timed, and returns its outputs. It is
    #: None if the backend's `run` meets all the state that the timed runs left.
    run_for_outputs: Callable[[], Sequence[Array]] | None = None


def host_stopwatch(
    run: Callable[[], object], method: str, run_for_outputs: Callable[[], Sequence[Array]] | None = None
) -> Stopwatch:
    """For a function that returns only once the kernel has finished."""

    def time_one_run() -> float:
        began = time.perf_counter()
        run()
        return time.perf_counter() - began

    return Stopwatch(time_one_run, method, run_for_outputs)


# Recognises the errors after which a GPU stays unusable for the life of the process.
#
# After an illegal memory access, every later CUDA call fails with the same error, and a lost WebGPU device never comes
# back. Libraries raise ordinary exceptions for these, so only the text tells. A needless restart only costs time, so
# any error of the CUDA runtime counts.


@lru_cache  # The pattern is slow, and a backend that declines many cases repeats its messages.
def reports_device_fault(message: str) -> bool:
    return bool(_DEVICE_FAULT.search(message))


def is_device_fault(error: BaseException) -> bool:
    """Whether this exception, or one that led to it, reports such an error."""
    link: traceback.TracebackException | None = traceback.TracebackException.from_exception(error, limit=0)
    while link:
        if reports_device_fault(str(link)):
            return True
        link = link.__cause__ or link.__context__
    return False


def wanted_outputs(returned: Sequence[Any], call: Call) -> Sequence[Any]:
    """A function is not told which optional outputs a case leaves out, so it may return those too."""
    if len(returned) == len(call.outputs) + len(call.omitted_outputs):
        return [returned[position] for position in call.output_positions]
    return returned
