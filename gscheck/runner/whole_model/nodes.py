"""List the nodes of a model for which gscheck has a reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gscheck.model.node import ONNX_DOMAIN, Opset
from gscheck.ops import BUILT_IN_OPERATORS
from gscheck.ops.operator import BuiltInOperator

_OPERATORS = {(operator.domain, operator.name): operator for operator in BUILT_IN_OPERATORS}


@dataclass(frozen=True)
class ModelNode:
    name: str  # No other listed node has it.
    operator: BuiltInOperator
    opset: Opset  # The one that the model imports.
    proto: Any  # A NodeProto.
    #: Where it lies if its tensors cannot be made outputs of the model, such as "a subgraph of If".
    hidden_in: str = ""

    @property
    def tensor_names(self) -> list[str]:
        return [name for name in (*self.proto.input, *self.proto.output) if name]


def list_nodes(model: Any) -> list[ModelNode]:
    """They come in the graph's order, in which every node stands after those that it depends on."""
    nodes: dict[str, ModelNode] = {}
    for node in _Walk(model).through(model.graph.node):
        name = node.name
        number = 1
        while name in nodes:  # ONNX asks for unique names, but not every exporter gives them.
            number += 1
            name = f"{node.name}#{number}"
        nodes[name] = replace(node, name=name)
    return list(nodes.values())


class _Walk:
    def __init__(self, model: Any) -> None:
        self._versions = {entry.domain or ONNX_DOMAIN: entry.version for entry in model.opset_import}
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        self._entered: list[Any] = []  # The functions that the walk is inside.

    def through(self, protos: Sequence[Any], prefix: str = "", hidden_in: str = "") -> Iterator[ModelNode]:
        for position, proto in enumerate(protos):
            name = prefix + (proto.name or f"{proto.op_type}_{position}")
            domain = proto.domain or ONNX_DOMAIN
            if operator := _OPERATORS.get((domain, proto.op_type)):
                yield ModelNode(name, operator, Opset(self._versions.get(domain, 1), domain), proto, hidden_in)
            for attribute in proto.attribute:
                for graph in (attribute.g, *attribute.graphs):
                    place = hidden_in or f"a subgraph of {proto.op_type}"
                    yield from self.through(graph.node, f"{name}/{attribute.name}/", place)
            yield from self._through_function(proto, name, hidden_in)

    def _through_function(self, caller: Any, name: str, hidden_in: str) -> Iterator[ModelNode]:
        function = self._functions.get((caller.domain, caller.op_type, caller.overload))
        if function is None or function in self._entered:  # Only an invalid model has a function that calls itself.
            return
        self._entered.append(function)
        yield from self.through(function.node, f"{name}/", hidden_in or f"the function {function.name}")
        self._entered.pop()
