"""The user's model: where it is, what it must be fed, and which of its tensors are constants."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.backends.export_layout import MODEL_FILE
from gscheck.backends.onnx_runtimes.user_model import array_of, attribute_value, declared, model_files, read_model
from gscheck.errors import GscheckError
from gscheck.files import display_path
from gscheck.fixture.loading import may_be_fixture
from gscheck.model.dtypes import Array
from gscheck.runner.graph import GraphValue
from gscheck.runner.whole_model.nodes import ModelNode, list_nodes

#: The forms in which a Constant node may give numbers without a tensor, and the type that each implies.
_LITERAL_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def find_model(paths: Sequence[Path]) -> Path | None:
    """The one path that names a model or a folder of test data. None if the paths are fixtures."""
    models = [path for path in paths if path.suffix.lower() == ".onnx" or _is_test_data(path)]
    if models and len(paths) > 1:
        raise GscheckError(f"{models[0]} is a model, and a run of a model takes no other PATH", "see also --model")
    return models[0] if models else None


def _is_test_data(path: Path) -> bool:
    """A folder of fixtures may hold a graph for `--model` too, and is still a folder of fixtures."""
    has_model = os.path.isfile(path / MODEL_FILE)  # noqa: PTH113 - Path.is_file raises on some bad paths.
    return has_model and not any(map(may_be_fixture, path.rglob("*")))


class Model:
    def __init__(self, path: Path) -> None:
        """`path` is the model's file, or a folder of test data that holds it."""
        self.path = path
        self.label = display_path(path)
        self.file = path / MODEL_FILE if path.is_dir() else path
        self.proto = read_model(self.file)
        self.nodes: list[ModelNode] = list_nodes(self.proto)

    def files(self) -> Iterator[Path]:
        return model_files(self.file)

    @cached_property
    def inputs(self) -> list[GraphValue]:
        """All that may be fed. An input that has an initializer need not be."""
        return [GraphValue(value.name, *declared(value)) for value in self.proto.graph.input]

    @property
    def required_inputs(self) -> list[GraphValue]:
        return [value for value in self.inputs if not self.is_constant(value.name)]

    @cached_property
    def _constants(self) -> dict[str, Any]:
        """By name, each initializer's TensorProto, and the one AttributeProto of each Constant node."""
        constants = {tensor.name: tensor for tensor in self.proto.graph.initializer}
        for node in self.proto.graph.node:
            if node.op_type == "Constant" and len(node.output) == len(node.attribute) == 1:
                (attribute,) = node.attribute
                if attribute.name == "value":
                    constants[node.output[0]] = attribute.t
                elif attribute.name in _LITERAL_TYPES:
                    constants[node.output[0]] = attribute
        return constants

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def constant(self, name: str) -> Array:
        """Raises GscheckError if the tensor is damaged or holds no numbers."""
        stored = self._constants[name]
        if stored.DESCRIPTOR.name == "AttributeProto":
            return np.array(attribute_value(stored), _LITERAL_TYPES[stored.name])
        return array_of(stored)
