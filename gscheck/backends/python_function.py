"""`py:FILE.py:FUNCTION` and `py:MODULE:FUNCTION`: a kernel that is a Python function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gscheck.backends.protocol import Backend
from gscheck.backends.user_modules import callable_names, load_module, version_of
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
    module = load_module(file_or_module)
    function = getattr(module, name, None)
    if not callable(function):
        raise BackendUnavailableError(
            f'{file_or_module} has no function "{name}"', suggest(name, callable_names(module))
        )
    info = getattr(function, "info", None)
    if not isinstance(info, Info):
        info = Info(name, version_of(module))
    return FunctionBackend(function, info)
