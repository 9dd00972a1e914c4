"""The user's own ONNX graph, run in place of a case's single node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gscheck.backends.onnx_runtimes.user_model import declared, read_model
from gscheck.errors import GscheckError
from gscheck.model.case import Case
from gscheck.model.node import Call, Node, Opset
from gscheck.model.result import Result, Status
from gscheck.model.tensor import Tensor
from gscheck.ops.frozen_slices import frozen_ends
from gscheck.text import either, plural

_MOST_SHOWN = 4


class MisfitError(Exception):
    """A case does not fit the graph."""


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: tuple[int | str, ...] | None  # a string names a dynamic axis


class Graph:
    def __init__(self, path: Path) -> None:
        self.path, model = path, read_model(path)
        self.serialised = bytes(model.SerializeToString())
        constants = {tensor.name for tensor in model.graph.initializer}
        self.inputs = [_port(value) for value in model.graph.input if value.name not in constants]
        self.outputs = [_port(value) for value in model.graph.output]
        versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
        if not versions:
            raise GscheckError(f"{path} names no ONNX opset")
        self.opset = Opset(versions[0])

    def bind(self, case: Case, node: Node) -> list[int]:
        """For each of the graph's inputs, the position of the node's input that feeds it."""
        own = {p: tensor for p, tensor in enumerate(node.inputs) if tensor and tensor.name in case.input_names}
        if len(own) != len(self.inputs):
            names = either((port.name for port in self.inputs), "and") if self.inputs else "none"
            raise MisfitError(
                f"the case has {plural(len(own), 'input')}, and the graph takes {len(self.inputs)}: {names}"
            )
        if len(node.outputs) != len(self.outputs):
            raise MisfitError(f"the case has {plural(len(node.outputs), 'output')}, and the graph {len(self.outputs)}")
        by_name = {tensor.name.lower(): position for position, tensor in own.items()}
        named = [by_name.pop(port.name.lower(), None) for port in self.inputs]
        rest = iter([position for position in own if position not in named])
        positions = [next(rest) if position is None else position for position in named]
        sizes: dict[str, int] = {}
        for port, position in zip(self.inputs, positions, strict=True):
            _fit(port, own[position], sizes)
        return positions

    def call(self, call: Call, positions: Sequence[int]) -> Call:
        return replace(
            call,
            graph=self.serialised,
            opset=self.opset if call.opset.domain == self.opset.domain else call.opset,
            input_names=tuple(port.name for port in self.inputs),
            inputs=tuple(call.inputs[position] for position in positions),
            outputs=tuple(replace(y, name=port.name) for y, port in zip(call.outputs, self.outputs, strict=True)),
        )

    def annotate(self, results: Sequence[Result]) -> list[Result]:
        """Where a backend passes at some sizes and fails at others only, say so, and point at the likely nodes."""
        passing: dict[tuple[str, ...], dict[str, None]] = {}
        for result in results:
            if result.status is Status.PASS:
                passing.setdefault(_kind(result), {})[result.shapes] = None
        suspects = (
            {e.description: e.starts_from_the_back for e in frozen_ends(self.serialised)}
            if any(result.broken for result in results)
            else {}
        )

        def annotated(result: Result) -> Result:
            good = list(passing.get(_kind(result), ()))
            if not result.broken or result.shapes in good:
                return result
            if not good:  # with nothing to compare, only a node that is suspect on its own is worth naming
                return replace(result, details=(*result.details, *(s for s, likely in suspects.items() if likely)))
            shown = "; ".join(good[:_MOST_SHOWN]) + "; ..." * (len(good) > _MOST_SHOWN)
            contrast = f"the graph depends on the size: it fails at {result.shapes} and passes at {shown}"
            return replace(result, details=(*result.details, contrast, *list(suspects)[: 2 * _MOST_SHOWN]))

        return list(map(annotated, results))


def _kind(result: Result) -> tuple[str, ...]:
    """Sizes can be blamed only among cases that are otherwise alike."""
    return result.backend, *result.traits.values()


def _port(value: Any) -> Port:
    return Port(value.name, *declared(value))


def _fit(port: Port, tensor: Tensor, sizes: dict[str, int]) -> None:
    if port.dtype != tensor.dtype:
        raise MisfitError(f"the graph takes {port.dtype} for {port.name}, not {tensor.dtype}")
    if port.shape is None:
        return
    fits = len(port.shape) == tensor.rank and all(
        size == (sizes.setdefault(wanted, size) if isinstance(wanted, str) else wanted) or wanted == "?"
        for wanted, size in zip(port.shape, tensor.shape, strict=True)
    )
    if not fits:
        raise MisfitError(f"the graph takes the shape [{', '.join(map(str, port.shape))}] for {port.name}")
