"""One application of an operator: as a fixture declares it (`Node`) and as a backend gets it (`Call`)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gscheck.core.dtypes import Array, name_of
from gscheck.core.tensor import MemoryLayout, Output, Tensor

ONNX_DOMAIN = "ai.onnx"

Attrs = Mapping[str, Any]
_Value = TypeVar("_Value")


class Opset(NamedTuple):
    version: int
    domain: str = ONNX_DOMAIN

    def __str__(self) -> str:
        return f"opset {self.version}" if self.domain == ONNX_DOMAIN else self.domain

    @property
    def word(self) -> str:
        """The value of `--opset` that selects this opset."""
        return str(self.version) if self.domain == ONNX_DOMAIN else self.domain


def _positions(count: int, left_out: frozenset[int]) -> list[int]:
    return [position for position in range(count + len(left_out)) if position not in left_out]


@dataclass(frozen=True)
class Node:
    """An operator's attributes, inputs and outputs. The tensors' values are not built yet."""

    opset: Opset
    attrs: Attrs  # Values are spelled as in the newest opset: "linear", even where `opset` says "bilinear".
    inputs: tuple[Tensor | None, ...]  # They are in ONNX's order, with None for one that is left out.
    outputs: tuple[Output, ...]
    #: The positions of the optional outputs that are left out. Those after the last present one need not be listed.
    omitted_outputs: frozenset[int] = frozenset()

    @property
    def output_positions(self) -> list[int]:
        """Where each of `outputs` stands among the operator's outputs."""
        return _positions(len(self.outputs), self.omitted_outputs)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The inputs that are present, and then the outputs."""
        present_inputs = [tensor for tensor in self.inputs if tensor is not None]
        return (*present_inputs, *self.outputs)

    @property
    def constant_names(self) -> frozenset[str]:
        """The inputs that the node's model holds as initializers.

        A runtime folds a node that has only constants on the host, and never runs the device's kernel. So the first
        input of such a node is fed.
        """
        present = [tensor for tensor in self.inputs if tensor is not None]
        constants = [tensor.name for tensor in present if tensor.initializer]
        return frozenset(constants[1:] if len(constants) == len(present) else constants)

    def with_cached_inputs(self) -> "Node":
        """Use this where several calls are made from one node, so that its inputs are built only once."""
        return replace(self, inputs=tuple(tensor.cached() if tensor else None for tensor in self.inputs))

    def with_initializers(self, names: Collection[str]) -> "Node":
        """Make the inputs that have these names constants of the node's model."""
        inputs = [replace(each, initializer=True) if each and each.name in names else each for each in self.inputs]
        return replace(self, inputs=tuple(inputs))

    def build_inputs(self) -> tuple[Array | None, ...]:
        """Build the values of the inputs."""
        return tuple(tensor.array() if tensor else None for tensor in self.inputs)


@dataclass(frozen=True)
class Call:
    """All that a backend is told of a case. It holds no expected value."""

    op: str
    opset: Opset
    attrs: Attrs  # The attributes that the case states, as `opset` spells them.
    keywords: Attrs  # All attributes, with defaults filled in, as the newest opset spells them.
    input_names: tuple[str, ...]  # An input that is left out has the name "".
    inputs: tuple[Array | None, ...]
    outputs: tuple[Tensor, ...]  # These have names, types and shapes, but no values.
    dynamic_axes: bool = False
    #: A model to run in place of the single node. One that is given as a file may have its weights in other files.
    graph: bytes | Path | None = None
    initializers: frozenset[str] = frozenset()  # The names of the inputs that the node's model holds as constants.
    omitted_outputs: frozenset[int] = frozenset()  # As in its Node.
    layouts: Mapping[str, MemoryLayout] = field(default_factory=dict)  # Of the inputs that are not contiguous.
    graph_bytes: int = 0  # If `graph` is a file, its size together with the weights that lie in other files.

    @staticmethod
    def of(op: str, opset: Opset, *inputs: Array, **attrs: Any) -> "Call":
        """A call with one output, which has the type and shape of the first input."""
        names = tuple(f"input{position}" for position in range(len(inputs)))
        output = Tensor("output", name_of(inputs[0].dtype), inputs[0].shape)
        return Call(op, opset, attrs=attrs, keywords=attrs, input_names=names, inputs=inputs, outputs=(output,))

    @property
    def output_positions(self) -> list[int]:
        """Where each of `outputs` stands among the operator's outputs."""
        return _positions(len(self.outputs), self.omitted_outputs)

    def for_output(self, number: int) -> "Call":
        """The call that asks for just one of these outputs. An operator's explainer and its faults take such a call."""
        if len(self.outputs) == 1:
            return self
        others = frozenset(self.output_positions) - {self.output_positions[number]}
        return replace(self, outputs=(self.outputs[number],), omitted_outputs=self.omitted_outputs | others)

    def in_all_positions(self, outputs: Sequence[_Value]) -> list[_Value | None]:
        """Something for each of `outputs`, with None in the place of each one that is left out."""
        present = dict(zip(self.output_positions, outputs, strict=True))
        return [present.get(position) for position in range(len(outputs) + len(self.omitted_outputs))]

    @property
    def input_tensors(self) -> tuple[Tensor | None, ...]:
        """The inputs as named tensors, with None for one that is left out."""
        pairs = zip(self.input_names, self.inputs, strict=True)
        return tuple(None if array is None else Tensor.of(name, array) for name, array in pairs)

    @property
    def feeds(self) -> dict[str, Array]:
        """The inputs that are present, by name."""
        pairs = zip(self.input_names, self.inputs, strict=True)
        return {name: array for name, array in pairs if array is not None}

    @property
    def model_feeds(self) -> dict[str, Array]:
        """The inputs that the call's ONNX model must be fed, which are all but its initializers."""
        return {name: array for name, array in self.feeds.items() if name not in self.initializers}

    @property
    def present_inputs(self) -> list[Array]:
        """The inputs that are present."""
        return [array for array in self.inputs if array is not None]


@dataclass(frozen=True, kw_only=True)
class VariantCall(Call):
    """A call to a backend that has several implementations of the operator, as a kernel package does."""

    variant: str = ""  # The one to run. If it is empty, the backend runs the one that it prefers.
    tunables: Attrs  # The case's own.
    limits: Mapping[str, float] = field(default_factory=dict)  # Those that the case requires of the device.
