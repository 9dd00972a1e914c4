"""What a backend is. Its module has `start(argument, options) -> Backend`, which runs in a worker process."""

import hashlib
import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Protocol

from gscheck.errors import BackendUnavailableError
from gscheck.model.dtypes import Array
from gscheck.model.node import Call

Options = Mapping[str, str]


@dataclass(frozen=True)
class Info:
    """What a backend says of itself. Ranges include both ends."""

    name: str
    version: str
    device: str = ""
    gpu: bool = False
    software: bool = False  # a GPU that is emulated on the processor
    features: frozenset[str] = frozenset()
    limits: Mapping[str, float] = field(default_factory=dict)
    opsets: tuple[int, int] | None = None
    ranks: tuple[int, int] | None = None  # of the first input
    runs_graphs: bool = False  # it takes whole ONNX models
    checks_inputs: bool = True  # refusing invalid inputs is its own job
    other_devices: tuple[str, ...] = ()  # that an option could have chosen


class Backend(Protocol):
    @property
    def info(self) -> Info: ...

    def run(self, call: Call) -> Sequence[Array]:
        """Return the outputs, or raise NotImplementedError with the reason to decline."""


class NoKernelError(NotImplementedError):
    """A decline that may hold only at this opset, so an older one is worth a try."""


class MisbehavedError(Exception):
    """The kernel ran and is wrong in a way that its values need not show, such as a write past the end."""

    def __init__(self, cause: str, outputs: Sequence[Array] = ()) -> None:
        super().__init__(cause)
        self.outputs = tuple(outputs)


class BrokenBackendError(Exception):
    """The backend can no longer be trusted, as after a crash. It is started afresh for the next case."""


def need(module: str) -> ModuleType:
    """Import an optional package, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        missing = isinstance(error, ModuleNotFoundError) and error.name == package
        cause = f"{package} is not installed" if missing else f"{package} cannot be imported: {error}"
        raise BackendUnavailableError(cause, f"run: pip install {package}") from error


def read_user_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BackendUnavailableError(f"cannot read {path}: {error.strerror}") from error


def fingerprint(content: bytes, length: int = 8) -> str:
    """Stands for the version of a kernel that has none."""
    return hashlib.sha256(content).hexdigest()[:length]


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
