"""Keeps the models that a runtime has loaded, where one of them can serve several cases."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gscheck.core.node import Call
from gscheck.onnx_io.node_model import serialise


class Sessions:
    """A session is a runtime's loaded model. `load` makes one from the serialised model and its call."""

    def __init__(self, load: Callable[[Any, Call], Any], *, loads_files: bool = False) -> None:
        """With `loads_files`, it takes a path too. That spares a copy of the weights, and works for any size."""
        self._load = load
        self._loads_files = loads_files
        self._by_model: dict[bytes, Any] = {}
        self._last_fixed_model = b""

    def get(self, call: Call) -> Any:
        """A one-node model with fixed sizes seldom fits a later case, so it is kept only until another model comes.

        That is long enough for two consecutive cases to share a session, which shows whether it keeps stale state.
        """
        if isinstance(call.graph, Path):  # A whole model is large, and each graph that is made from it is run once.
            return self._load(str(call.graph) if self._loads_files else serialise(call), call)
        model = serialise(call)
        if model != self._last_fixed_model:
            self._by_model.pop(self._last_fixed_model, None)
        if not call.dynamic_axes and call.graph is None:
            self._last_fixed_model = model
        if model not in self._by_model:
            self._by_model[model] = self._load(model, call)
        return self._by_model[model]
