"""`py:FILE.py:FUNCTION` and `py:MODULE:FUNCTION`: a kernel that is a Python function."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from gscheck.backends.protocol import Backend, fingerprint, read_user_file
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.text import suggest


@dataclass(frozen=True)
class FunctionBackend:
    function: Callable[..., Any]
    info: Info

    def run(self, call: Call) -> Sequence[Array]:
        returned = self.function(*call.inputs, **call.keywords)
        return returned if isinstance(returned, tuple) else [returned]


def start(argument: str, options: Options) -> Backend:
    file_or_module, _, name = argument.rpartition(":")
    module = _load_module(file_or_module)
    function = getattr(module, name, None)
    if not callable(function):
        functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise BackendUnavailableError(f'{file_or_module} has no function "{name}"', suggest(name, functions))
    info = getattr(function, "info", None)
    if not isinstance(info, Info):
        info = Info(name, _version_of(module))
    return FunctionBackend(function, info)


def _load_module(file_or_module: str) -> ModuleType:
    if file_or_module.endswith(".py"):
        return _load_file(file_or_module)
    sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(file_or_module)


def _load_file(file: str) -> ModuleType:
    read_user_file(Path(file))  # An unreadable file gets a plain message here, and not an import error later.
    path = Path(file).absolute()
    # Python does the same when it runs a file, so that the file can import its neighbours.
    sys.path.insert(0, str(path.parent))
    name = path.stem
    if name in sys.modules:
        name = f"gscheck_kernel_{name}"  # A file called numpy.py must not replace NumPy.
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BackendUnavailableError(f"{file} cannot be loaded as Python")
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def _version_of(module: ModuleType) -> str:
    if version := getattr(module, "__version__", None):
        return str(version)
    if file := getattr(module, "__file__", None):
        return fingerprint(Path(file).read_bytes())
    return ""
