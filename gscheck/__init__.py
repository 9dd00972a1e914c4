"""A conformance runner and fixture toolkit for ONNX operators.

The names in `__all__` are the public interface. They load on first use, so that the command starts fast.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

__all__ = ["Call", "GscheckError", "Info", "Result", "Run", "assert_conforms", "grid_sample", "load", "run"]

#: A kernel's own file uses these, and every new worker would wait for the rest of gscheck if they came from `api`.
_LIGHT_MODULES = {"Call": "core.node", "GscheckError": "errors", "Info": "core.backend", "grid_sample": "ops"}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"gscheck.{_LIGHT_MODULES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'gscheck' has no attribute '{name}'")
