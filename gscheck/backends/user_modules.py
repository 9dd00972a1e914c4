"""Loads the user's own Python code, which `-b` or `-O` names as FILE.py or as MODULE."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from gscheck.backends.protocol import read_user_file
from gscheck.core.backend import Info
from gscheck.errors import BackendUnavailableError
from gscheck.text import fingerprint, suggest


def load_function(reference: str) -> tuple[Callable[..., Any], Info]:
    """The function that FILE.py:NAME or MODULE:NAME names, and its `Info`, which is a plain one if it has none."""
    file_or_module, _, name = reference.rpartition(":")
    module = load_module(file_or_module)
    function: object = module
    for part in name.split("."):  # A name may have dots, as in "MyFunction.apply".
        function = getattr(function, part, None)
    if not callable(function):
        raise BackendUnavailableError(
            f'{file_or_module} has no function "{name}"', suggest(name, callable_names(module))
        )
    return function, stated_info(function) or Info(name, version_of(module))


def stated_info(kernel: object) -> Info | None:
    """The `Info` that the user attached to a function or an adapter as its attribute `info`, if there is one."""
    info = getattr(kernel, "info", None)
    return info if isinstance(info, Info) else None


def load_module(file_or_module: str) -> ModuleType:
    if file_or_module.endswith(".py"):
        return _load_file(file_or_module)
    if "/" in file_or_module or not all(file_or_module.split(".")):
        raise BackendUnavailableError(f'"{file_or_module}" is neither a .py file nor the name of a module')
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


def callable_names(module: ModuleType) -> list[str]:
    """The module's public functions and classes."""
    return [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]


def version_of(module: ModuleType) -> str:
    """The version that the module states, or else a hash of its file."""
    if version := getattr(module, "__version__", None):
        return str(version)
    if file := getattr(module, "__file__", None):
        return fingerprint(Path(file).read_bytes())
    return ""
