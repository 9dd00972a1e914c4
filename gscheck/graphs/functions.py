"""Replace each call of one of a model's own functions by the function's nodes, so that their tensors can be exposed.

The onnx package's inliner does not keep the callers' names, and it drops the default values of a function's attributes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from gscheck.errors import GscheckError


def subgraphs(node: Any) -> Iterator[tuple[str, Any]]:
    """Each graph in a `NodeProto`'s attributes, with the attribute's name."""
    return ((attribute.name, attribute.g) for attribute in node.attribute if attribute.HasField("g"))


def inline_functions(model: Any) -> None:
    """This changes the `ModelProto`. Every node has a name afterwards, and that of an inlined one is CALLER/NODE."""
    imported = {entry.domain for entry in model.opset_import}
    others = {entry.domain: entry for function in model.functions for entry in function.opset_import}
    model.opset_import.extend(entry for domain, entry in others.items() if domain not in imported)
    _Inliner(model.functions).inline_in(model.graph, prefix="")
    del model.functions[:]


class _Inliner:
    def __init__(self, functions: Sequence[Any]) -> None:
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._entered: list[Any] = []  # The functions whose calls are being replaced.
        self._names: set[str] = set()

    def inline_in(self, graph: Any, prefix: str) -> None:
        nodes = list(self._inlined(graph.node, prefix))
        if self._functions:
            copies = deepcopy(nodes)
            del graph.node[:]
            graph.node.extend(copies)

    def _inlined(self, nodes: Sequence[Any], prefix: str) -> Iterator[Any]:
        for position, node in enumerate(nodes):
            if isinstance(node.name, bytes):  # That is how protobuf gives a string that it cannot decode.
                raise ValueError(f"the name of the node {node.name!r} is not UTF-8")
            node.name = self._unique(prefix + (node.name or f"{node.op_type}_{position}"))
            function = self._functions.get((node.domain, node.op_type, node.overload))
            if function is None:
                for attribute_name, graph in subgraphs(node):
                    self.inline_in(graph, f"{node.name}/{attribute_name}/")
                yield node
            elif function in self._entered:
                raise GscheckError(f'the function "{function.name}" calls itself')
            else:
                self._entered.append(function)
                yield from self._inlined(_body_for(node, function), f"{node.name}/")
                self._entered.pop()

    def _unique(self, name: str) -> str:
        """ONNX asks for unique names, but not every exporter gives them."""
        unique, number = name, 1
        while unique in self._names:
            number += 1
            unique = f"{name}#{number}"
        self._names.add(unique)
        return unique


def _body_for(call: Any, function: Any) -> list[Any]:
    """Copies of the function's nodes that read and write the call's tensors, and have its attributes."""
    outer_names = {"": ""} | dict.fromkeys(function.input, "") | dict(zip(function.input, call.input, strict=False))
    outer_names |= {inner: outer for inner, outer in zip(function.output, call.output, strict=False) if outer}
    attributes = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    nodes = [deepcopy(node) for node in function.node]
    _adapt(nodes, lambda name: outer_names.get(name, f"{call.name}/{name}"), attributes)
    return nodes


def _adapt(nodes: Sequence[Any], rename: Callable[[str], str], attributes: Mapping[str, Any]) -> None:
    for node in nodes:
        node.input[:] = map(rename, list(node.input))
        node.output[:] = map(rename, list(node.output))
        for _, graph in subgraphs(node):
            for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
                value.name = rename(value.name)
            _adapt(graph.node, rename, attributes)
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            own_name, given = attribute.name, attributes.get(attribute.ref_attr_name)
            if given is None:
                node.attribute.remove(attribute)
            else:
                attribute.CopyFrom(given)
                attribute.name = own_name
