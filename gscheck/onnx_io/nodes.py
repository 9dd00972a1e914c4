"""A graph's nodes, in an order in which they can be computed, with the calls of local functions inlined."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gscheck.core.node import ONNX_DOMAIN, Attrs, Opset
from gscheck.errors import GscheckError
from gscheck.onnx_io.model_file import attribute_value
from gscheck.ops.families import READS_SHAPE, is_random

# Replace each call of one of a model's own functions by the function's nodes, so that their tensors can be exposed.
#
# The onnx package's inliner does not keep the callers' names, and it drops the default values of a function's
# attributes.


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


@dataclass(frozen=True, eq=False)
class GraphNode:
    name: str
    op: str
    opset: Opset
    proto: Any  # A NodeProto.
    position: int  # Every node that it depends on has a lower one.
    reads: tuple[str, ...]  # Its inputs, and the tensors from outside that its subgraphs use.
    writes: tuple[str, ...]
    #: Those of `reads` whose values depend on the values that the model is fed.
    data: tuple[str, ...]
    #: Its outputs depend only on constants and on shapes. Runtimes fold such nodes, or run them on the CPU.
    is_static: bool
    bodies: Mapping[str, "Body"]  # Its subgraphs, by the names of their attributes.

    def __str__(self) -> str:
        return f'"{self.name}" ({self.op})'

    @property
    def qualified_op(self) -> str:
        return f"{self.opset.domain}.{self.op}"

    @cached_property
    def attrs(self) -> Attrs:
        """The attributes that the node states. One that is a tensor or a graph is None."""
        return {attribute.name: attribute_value(attribute) for attribute in self.proto.attribute}


@dataclass(frozen=True)
class Body:
    proto: Any  # A GraphProto.
    nodes: Sequence[GraphNode]


def list_nodes(graph: Any, opsets: Mapping[str, int], outer_static: Collection[str] = ()) -> list[GraphNode]:
    """`opsets` has the version of each domain, and `outer_static` the static tensors of the graphs around this one."""
    static = {*outer_static, *(tensor.name for tensor in graph.initializer)}
    nodes: list[GraphNode] = []
    for proto, reads in _in_order(graph.node):
        domain = proto.domain or ONNX_DOMAIN
        data = () if proto.op_type in READS_SHAPE else tuple(name for name in reads if name not in static)
        node = GraphNode(
            name=proto.name,
            op=proto.op_type,
            opset=Opset(opsets.get(domain, 1), domain),
            proto=proto,
            position=len(nodes),
            reads=reads,
            writes=tuple(filter(None, proto.output)),
            data=data,
            is_static=not data and not is_random(proto.op_type, ()),
            bodies={name: Body(body, list_nodes(body, opsets, static)) for name, body in subgraphs(proto)},
        )
        if node.is_static:
            static.update(node.writes)
        nodes.append(node)
    return nodes


def _reads(node: Any) -> tuple[str, ...]:
    names = list(node.input)
    for _, graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in _reads(inner)), *(value.name for value in graph.output)]
        names += [name for name in used if name not in own]
    return tuple(dict.fromkeys(filter(None, names)))


def _in_order(protos: Sequence[Any]) -> list[tuple[Any, tuple[str, ...]]]:
    """Each node with what it reads. ONNX asks for this order in the file, but runtimes take any, and tools write any.

    The file's order is kept as far as possible. Nodes that depend on a cycle are left out.
    """
    reads = [_reads(proto) for proto in protos]
    written = {name for proto in protos for name in proto.output}
    waiting_for = [written.intersection(names) for names in reads]
    readers = defaultdict(list)
    for number, names in enumerate(waiting_for):
        for name in names:
            readers[name].append(number)

    ready = [number for number, names in enumerate(waiting_for) if not names]
    ordered = []
    while ready:
        number = heapq.heappop(ready)
        ordered.append((protos[number], reads[number]))
        for name in protos[number].output:
            for reader in readers.pop(name, ()):
                waiting_for[reader].remove(name)
                if not waiting_for[reader]:
                    heapq.heappush(ready, reader)
    return ordered
