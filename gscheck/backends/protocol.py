"""What a backend is, the exceptions that it may raise, and a few helpers for writing one.

A backend's module has a function `start(argument, options) -> Backend`, which runs in a worker process.
If the backend has a method `close()`, that is called before the worker ends.
stopwatch.py describes another optional method, which `gscheck bench` uses.
A built-in backend may have `setup`, which goes into its `BackendRecord` for the script of a reproducer.
"""

import hashlib
import importlib
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Protocol

from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info
from gscheck.model.dtypes import Array
from gscheck.model.node import Call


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


def fingerprint(content: bytes, length: int = 8) -> str:
    """A short hash of some content. Reports show it as the version of a kernel that states none."""
    return hashlib.sha256(content).hexdigest()[:length]


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
