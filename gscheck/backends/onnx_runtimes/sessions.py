"""Keeps the models that a runtime has loaded, where one of them can serve several cases."""

from collections.abc import Callable
from typing import Any

from gscheck.backends.onnx_runtimes.models import serialise
from gscheck.model.node import Call


class Sessions:
    """A session is a runtime's loaded model. `load` makes one from the serialised model and its call."""

    def __init__(self, load: Callable[[bytes, Call], Any]) -> None:
        self._load = load
        self._by_model: dict[bytes, Any] = {}

    def get(self, call: Call) -> Any:
        model = serialise(call)
        # A one-node model with fixed sizes seldom fits a second case, so its session is not kept.
        if not call.dynamic_axes and call.graph is None:
            return self._load(model, call)
        if model not in self._by_model:
            self._by_model[model] = self._load(model, call)
        return self._by_model[model]
