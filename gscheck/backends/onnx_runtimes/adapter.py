"""`onnx:FILE.py:NAME` and `onnx:MODULE[:NAME]`: any runtime that takes an ONNX model, through the user's adapter.

An adapter is a function `f(model, feeds)`, or an object with the standard `onnx.backend` interface.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any
from unittest import SkipTest

from gscheck.backends.onnx_runtimes.ort_errors import translate_error
from gscheck.backends.onnx_runtimes.sessions import Sessions
from gscheck.backends.protocol import Backend, NoKernelError, Stopwatch, host_stopwatch, import_optional
from gscheck.backends.user_modules import callable_names, load_module, stated_info, version_of
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.onnx_io.node_model import serialise
from gscheck.text import all_of, suggest


@dataclass(frozen=True)
class AdapterBackend:
    runtime: "StandardInterface | _Function"  # It returns the outputs in any form that `_in_graph_order` takes.
    info: Info

    @property
    def setup(self) -> dict[str, object]:
        return {"has_standard_interface": isinstance(self.runtime, StandardInterface)}

    def run(self, call: Call) -> Sequence[Array]:
        try:
            returned = self.runtime.run(call)
        except NotImplementedError as error:
            # An adapter need not know whether the opset is what its runtime lacks, so an older one is always offered.
            raise NoKernelError(str(error) or "the adapter gives no reason") from error
        except Exception as error:
            if type(error).__module__.startswith("onnxruntime."):
                # Only the text of ONNX Runtime's errors tells what it does not support from a failure.
                raise translate_error(error, "the provider", call.opset) from error
            raise
        return _in_graph_order(returned, [output.name for output in call.outputs])

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        yield self.runtime.stopwatch(call)


@dataclass(frozen=True)
class _Function:
    function: Callable[[bytes, dict[str, Array]], Any]

    def run(self, call: Call) -> Any:
        return self.function(serialise(call), call.model_feeds)

    def stopwatch(self, call: Call) -> Stopwatch:
        run = partial(self.function, serialise(call), call.model_feeds)
        return host_stopwatch(run, "the adapter function, with its loading of the model unless it keeps that")


def _in_graph_order(returned: Any, output_names: Sequence[str]) -> list[Array]:
    """A list or a tuple holds the outputs in order, a mapping holds them by name, and anything else is one output."""
    if isinstance(returned, list | tuple):
        return list(returned)
    if not isinstance(returned, Mapping):
        return [returned]
    for name in output_names:
        if name not in returned:
            keys = all_of(f'"{key}"' for key in returned) if returned else "none"
            raise GscheckError(f'the adapter returned no output named "{name}"', f"its keys are {keys}")
    return [returned[name] for name in output_names]


def start(argument: str, options: Options) -> Backend:
    if argument.endswith(".py") or ":" not in argument:
        file_or_module, name = argument, ""
    else:
        file_or_module, _, name = argument.rpartition(":")
    module = load_module(file_or_module)
    adapter = _find_adapter(module, file_or_module, name)
    title = name or module.__name__

    runtime: StandardInterface | _Function
    if hasattr(adapter, "prepare"):  # This comes first, because a class with that method is callable too.
        _require_parameters(adapter.prepare, f"{title}.prepare", ["model"])
        runtime = StandardInterface(adapter)
    else:
        _require_parameters(adapter, title, ["model", "feeds"])
        runtime = _Function(adapter)

    info = stated_info(adapter) or Info(title, _version(module))
    # Every adapter is given whole models, so its `Info` need not say so. One that cannot run a model declines it.
    return AdapterBackend(runtime, replace(info, runs_graphs=True))


def _find_adapter(module: ModuleType, file_or_module: str, name: str) -> Any:
    """With no name, the module itself is the adapter."""
    if not name:
        if not hasattr(module, "prepare"):
            hint = f"name the adapter, as in onnx:{file_or_module}:NAME"
            raise BackendUnavailableError(f'{file_or_module} has no function "prepare"', hint)
        return module
    if not hasattr(module, name):
        raise BackendUnavailableError(f'{file_or_module} has no "{name}"', suggest(name, callable_names(module)))
    adapter = getattr(module, name)
    if not callable(adapter) and not hasattr(adapter, "prepare"):
        raise BackendUnavailableError(f'"{name}" in {file_or_module} is not a function, and has no "prepare"')
    return adapter


def _require_parameters(function: Any, name: str, parameters: Sequence[str]) -> None:
    """A wrong signature is one error at the start, where it would otherwise be an error in every case."""
    if not callable(function):
        raise BackendUnavailableError(f"{name} is not a function")
    try:
        signature = inspect.signature(function)
    except ValueError:  # A function that is written in C need not have a signature.
        return
    try:
        signature.bind(*parameters)
    except TypeError as error:
        cause = f"{name}({', '.join(signature.parameters)}) cannot be called as {name}({', '.join(parameters)})"
        raise BackendUnavailableError(cause, str(error)) from error


def _version(module: ModuleType) -> str:
    """A runtime's module, such as `onnxruntime.backend`, has the version of the package that it is in."""
    package = sys.modules.get(module.__name__.partition(".")[0])
    if package is not None and hasattr(package, "__version__") and not hasattr(module, "__version__"):
        return version_of(package)
    return version_of(module)


@dataclass(frozen=True)
class _PreparedModel:
    representation: Any  # What `prepare` returned.
    input_names: list[str]  # They are in the graph's order, because the interface takes inputs by position.


class StandardInterface:
    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._onnx = import_optional("onnx")
        self._sessions = Sessions(self._prepare)

    def run(self, call: Call) -> Any:
        try:
            return self._ready_to_run(call)()
        except SkipTest as error:  # This is how such a backend tells ONNX's test suite that it lacks something.
            raise NotImplementedError(str(error)) from error

    def stopwatch(self, call: Call) -> Stopwatch:
        return host_stopwatch(self._ready_to_run(call), "the prepared model's run, with any copying that it does")

    def _ready_to_run(self, call: Call) -> Callable[[], Any]:
        feeds = call.model_feeds
        prepared: _PreparedModel = self._sessions.get(call)
        return partial(prepared.representation.run, [feeds[name] for name in prepared.input_names])

    def _prepare(self, serialised: bytes, call: Call) -> _PreparedModel:
        model = self._onnx.load_from_string(serialised)
        if hasattr(self._backend, "is_compatible") and not self._backend.is_compatible(model):
            raise NotImplementedError("is_compatible refuses the model")
        # An old model lists its initializers among its inputs, and those are not fed.
        feeds = call.model_feeds
        input_names = [value.name for value in model.graph.input if value.name in feeds]
        return _PreparedModel(self._backend.prepare(model), input_names)
