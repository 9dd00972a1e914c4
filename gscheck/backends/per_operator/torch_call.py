"""A call of a PyTorch function, as data. The torch backend makes the call, and a reproducer writes it as code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gscheck.model.tensor import Tensor


@dataclass(frozen=True)
class TorchCall:
    function: str  # Its path below the torch module, such as "nn.functional.interpolate".
    arguments: tuple[Any, ...]  # A `Tensor` among them, or in a tuple among them, stands for the input of its name.
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def arguments_with(self, input_named: Callable[[str], object]) -> tuple[Any, ...]:
        """The arguments, with each `Tensor` replaced."""

        def replaced(argument: object) -> object:
            if isinstance(argument, tuple):
                return tuple(map(replaced, argument))
            return input_named(argument.name) if isinstance(argument, Tensor) else argument

        return tuple(map(replaced, self.arguments))
