"""The user's own ONNX graph, from `--model`, which runs in place of a case's single node."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gscheck.core.case import Case
from gscheck.core.node import Call, Node, Opset
from gscheck.core.result import Result, Status
from gscheck.core.tensor import Tensor
from gscheck.onnx_io.model_file import GraphValue, declared, model_files, onnx_opset, read_model
from gscheck.ops.frozen_slices import FrozenEnd, frozen_ends
from gscheck.text import all_of, plural

_MAX_SHAPES = 4
_MAX_NODES = 8


class GraphMismatchError(Exception):
    """A case's tensors do not fit the graph's inputs and outputs."""


@dataclass(frozen=True)
class Graph:
    path: Path
    serialised: bytes
    opset: Opset
    inputs: tuple[GraphValue, ...]
    outputs: tuple[GraphValue, ...]

    def files(self) -> Iterator[Path]:
        return model_files(self.path)

    def match_inputs(self, case: Case, node: Node) -> list[int]:
        """For each of the graph's inputs, the position of the node's input that feeds it: by name, or else in order."""
        # What the fixture gives in `attrs` and `args` is taken to be built into the graph.
        tensors = {
            position: tensor
            for position, tensor in enumerate(node.inputs)
            if tensor and tensor.name in case.input_names
        }
        self._check_counts(len(tensors), len(node.outputs))

        by_name = {tensor.name.lower(): position for position, tensor in tensors.items()}
        named = [by_name.pop(value.name.lower(), None) for value in self.inputs]
        unnamed = (position for position in tensors if position not in named)
        positions = [next(unnamed) if position is None else position for position in named]

        named_sizes: dict[str, int] = {}
        for value, position in zip(self.inputs, positions, strict=True):
            check_fit(value, tensors[position], named_sizes)
        return positions

    def _check_counts(self, inputs: int, outputs: int) -> None:
        if inputs != len(self.inputs):
            names = all_of(value.name for value in self.inputs) if self.inputs else "none"
            takes = f"the graph takes {len(self.inputs)}: {names}"
            raise GraphMismatchError(f"the case has {plural(inputs, 'input')}, and {takes}")
        if outputs != len(self.outputs):
            raise GraphMismatchError(f"the case has {plural(outputs, 'output')}, and the graph {len(self.outputs)}")

    def call_in_place_of(self, call: Call, positions: Sequence[int]) -> Call:
        """A call that runs this graph on the inputs of `call`. `positions` comes from `match_inputs`."""
        outputs = zip(call.outputs, self.outputs, strict=True)
        return replace(
            call,
            graph=self.serialised,
            initializers=frozenset(),
            opset=self.opset if call.opset.domain == self.opset.domain else call.opset,
            input_names=tuple(value.name for value in self.inputs),
            inputs=tuple(call.inputs[position] for position in positions),
            outputs=tuple(replace(output, name=value.name) for output, value in outputs),
        )


def read_graph(path: Path) -> Graph:
    model = read_model(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    return Graph(
        path=path,
        serialised=bytes(model.SerializeToString()),
        opset=onnx_opset(model, path),
        inputs=tuple(GraphValue(value.name, *declared(value)) for value in inputs),
        outputs=tuple(GraphValue(value.name, *declared(value)) for value in model.graph.output),
    )


def check_fit(value: GraphValue, tensor: Tensor, named_sizes: dict[str, int]) -> None:
    """Raise GraphMismatchError unless the graph takes this tensor for this input."""
    if value.dtype != tensor.dtype:
        raise GraphMismatchError(f"the graph takes {value.dtype} for {value.name}, not {tensor.dtype}")
    if value.shape is not None and not _shape_fits(value.shape, tensor.shape, named_sizes):
        raise GraphMismatchError(f"the graph takes the shape [{', '.join(map(str, value.shape))}] for {value.name}")


def _shape_fits(wanted: Sequence[int | str], shape: Sequence[int], named_sizes: dict[str, int]) -> bool:
    """Dynamic sizes that have the same name must be equal in all inputs. `named_sizes` holds those seen so far."""
    if len(wanted) != len(shape):
        return False
    for wanted_size, size in zip(wanted, shape, strict=True):
        if wanted_size == "?":
            continue
        if isinstance(wanted_size, str):
            wanted_size = named_sizes.setdefault(wanted_size, size)
        if size != wanted_size:
            return False
    return True


def explain_size_dependence(graph: Graph, results: Sequence[Result]) -> list[Result]:
    """Add to each failure the sizes at which the graph passes, and the nodes that are likely to blame."""
    if not any(result.broken for result in results):
        return list(results)
    passing_shapes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for result in results:
        if result.status is Status.PASS:
            passing_shapes[_peer_group(result)].append(result.facts.shapes)
    ends = frozen_ends(graph.serialised)

    explained = []
    for result in results:
        if result.broken:
            clues = _clues(result, list(dict.fromkeys(passing_shapes[_peer_group(result)])), ends)
            result = replace(result, details=(*result.details, *clues))
        explained.append(result)
    return explained


def _peer_group(result: Result) -> tuple[str, ...]:
    """The size can be blamed only among cases that are alike in every other way."""
    return result.backend, *result.facts.traits.values()


def _clues(failure: Result, passing_shapes: Sequence[str], ends: Sequence[FrozenEnd]) -> list[str]:
    if failure.facts.shapes in passing_shapes:
        return []
    if not passing_shapes:
        # With no passing size to compare, name only the nodes that look wrong in themselves.
        return [end.description for end in ends if end.starts_from_the_back]
    shown = "; ".join(passing_shapes[:_MAX_SHAPES])
    if len(passing_shapes) > _MAX_SHAPES:
        shown += "; ..."
    contrast = f"the graph depends on the size: it fails at {failure.facts.shapes} and passes at {shown}"
    return [contrast, *(end.description for end in ends[:_MAX_NODES])]
