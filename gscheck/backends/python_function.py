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


def _load(place: str) -> ModuleType:
    if not place.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(place)
    path = Path(place).absolute()
    read_user_file(Path(place))
    sys.path.insert(0, str(path.parent))  # as when the file is run, so that it can import its neighbours
    name = path.stem if path.stem not in sys.modules else f"gscheck_kernel_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BackendUnavailableError(f"{place} cannot be loaded as Python")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def start(argument: str, options: Options) -> Backend:
    place, _, name = argument.rpartition(":")
    module = _load(place)
    function = getattr(module, name, None)
    if not callable(function):
        functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise BackendUnavailableError(f'{place} has no function "{name}"', suggest(name, functions))
    info = getattr(function, "info", None)
    if not isinstance(info, Info):
        file = getattr(module, "__file__", None)
        version = getattr(module, "__version__", None) or (fingerprint(Path(file).read_bytes()) if file else "")
        info = Info(name, str(version))
    return FunctionBackend(function, info)
