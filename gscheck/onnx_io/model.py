"""The user's model: its inputs and outputs, its nodes, and what depends on what."""

import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from gscheck.core.dtypes import NAMES_BY_CODE, Array
from gscheck.core.node import ONNX_DOMAIN, Opset
from gscheck.errors import GscheckError
from gscheck.files import display_path
from gscheck.onnx_io.export_layout import MODEL_FILE
from gscheck.onnx_io.model_file import GraphValue, declared, read_without_weights, values_of, weight_files
from gscheck.onnx_io.nodes import GraphNode, inline_functions, list_nodes, subgraphs
from gscheck.onnx_io.weights import move_weights


class Model:
    """It keeps the weights, and the graphs that are made from it, in a temporary folder. Close it after use."""

    def __init__(self, path: Path) -> None:
        """`path` is the model's file, or a folder of test data that holds it. Raises GscheckError if it is unusable."""
        self.path = path
        self.label = display_path(path)
        self.file = path / MODEL_FILE if path.is_dir() else path
        self.folder = Path(tempfile.mkdtemp(prefix="gscheck-"))
        try:
            self._read()
        except BaseException:
            self.close()
            raise

    def _read(self) -> None:
        whole = read_without_weights(self.file)
        self.files = [self.file, *weight_files(whole, self.file)]
        try:
            inline_functions(whole)
            move_weights(whole, self.file, self.folder)
            #: The model with no functions and no Constant nodes. protobuf frees the weights only if it is parsed anew.
            self.proto = type(whole).FromString(whole.SerializeToString())
        except GscheckError:
            raise
        except OSError as error:
            raise GscheckError(f"cannot copy the weights of {self.label} to {self.folder}: {error.strerror}") from error
        except Exception as error:  # NumPy and protobuf raise many kinds of error for a damaged tensor.
            raise GscheckError(f"{self.label} is not a usable ONNX model: {error}") from error

        graph = self.proto.graph
        self.opsets = {entry.domain or ONNX_DOMAIN: entry.version for entry in self.proto.opset_import}
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        #: All that may be fed. An input that has an initializer need not be.
        self.inputs = [GraphValue(value.name, *declared(value)) for value in graph.input]
        self.outputs = list({value.name: GraphValue(value.name, *declared(value)) for value in graph.output}.values())
        self.nodes = list_nodes(graph, self.opsets)
        self.producers = {name: node for node in self.nodes for name in node.writes}
        self._require_sources()

    def _require_sources(self) -> None:
        sources = {*self.producers, *self.initializers, *(value.name for value in self.inputs)}
        for name in (*(name for node in self.nodes for name in node.reads), *(value.name for value in self.outputs)):
            if name not in sources:
                raise GscheckError(f'{self.label} is not a usable ONNX model: nothing computes the tensor "{name}"')

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def opset(self) -> Opset:
        """A model of classical machine learning may import no opset of ONNX's own domain."""
        return Opset(self.opsets.get(ONNX_DOMAIN, 1))

    @cached_property
    def size_in_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    @property
    def required_inputs(self) -> list[GraphValue]:
        return [value for value in self.inputs if value.name not in self.initializers]

    def is_static(self, name: str) -> bool:
        """Whether a tensor depends only on constants and on shapes."""
        return self.producers[name].is_static if name in self.producers else name in self.initializers

    def constant(self, name: str) -> Array:
        try:
            return values_of(self.initializers[name], self.folder / MODEL_FILE)
        except ValueError as error:
            raise GscheckError(f'{self.label}: the tensor "{name}" cannot be read: {error}') from error

    # Types

    @cached_property
    def value_infos(self) -> dict[str, Any]:
        """A `ValueInfoProto` for each tensor whose type the model states, or ONNX's shape inference finds."""
        from onnx import shape_inference  # This import is slow, so a backend is given work first.

        try:
            graph = shape_inference.infer_shapes(self.proto, data_prop=True).graph
        except (shape_inference.InferenceError, RuntimeError, ValueError):  # A runtime may take the model all the same.
            graph = self.proto.graph
        return {value.name: value for value in _described_values(graph) if value.HasField("type")}

    @cached_property
    def types(self) -> dict[str, str]:
        """The type of each tensor, as far as it is known."""
        stored = {name: NAMES_BY_CODE.get(each.data_type, "another type") for name, each in self.initializers.items()}
        return {name: declared(value)[0] for name, value in self.value_infos.items()} | stored

    # Dependencies

    def nodes_behind(self, names: Iterable[str], known: Container[str] = ()) -> list[GraphNode]:
        """The nodes that compute these tensors, in order, if they may take any of their inputs from `known`."""
        waiting = [self.producers[name] for name in names if name in self.producers]
        found = set(waiting)
        while waiting:
            for name in waiting.pop().reads:
                producer = self.producers.get(name)
                if producer and name not in known and producer not in found:
                    found.add(producer)
                    waiting.append(producer)
        return sorted(found, key=lambda node: node.position)


def _described_values(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        for _, body in subgraphs(node):
            yield from _described_values(body)
    yield from (*graph.value_info, *graph.output, *graph.input)
