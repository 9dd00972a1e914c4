"""The call that the torch backend makes for an operator, as data from which a script can be written.

The functions of `torch_functions.py` are run on stand-ins for PyTorch and its tensors, so the mapping is stated once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gscheck.backends.per_operator.torch_functions import FUNCTIONS
from gscheck.model.dtypes import Array
from gscheck.model.node import Call


@dataclass(frozen=True)
class TorchCall:
    function: str  # Its path below the torch module, such as "nn.functional.interpolate".
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]


@dataclass(frozen=True)
class TorchInput:
    """It stands for the input of this name, and has the few methods of a tensor that the mapping uses."""

    name: str
    array: Array

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self.array, attribute)

    def numel(self) -> int:
        return self.array.size

    def cpu(self) -> Self:
        return self

    def numpy(self) -> Array:
        return self.array


@dataclass(frozen=True)
class _Recorder:
    """It stands for the torch module or for anything in it."""

    path: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> "_Recorder":
        return _Recorder((*self.path, name))

    def __call__(self, *arguments: Any, **keywords: Any) -> TorchCall:
        return TorchCall(".".join(self.path), arguments, keywords)


def torch_call(call: Call) -> TorchCall:
    """The backend must have taken the call, and not have declined it."""
    pairs = zip(call.input_names, call.inputs, strict=True)
    inputs = [None if array is None else TorchInput(name, array) for name, array in pairs]
    recorded: TorchCall = FUNCTIONS[call.op](_Recorder(), *inputs, **call.keywords)
    return recorded
