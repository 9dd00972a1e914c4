"""A graph's nodes, in an order in which they can be computed."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gscheck.backends.onnx_runtimes.user_model import attribute_value
from gscheck.graphs.functions import subgraphs
from gscheck.model.node import ONNX_DOMAIN, Attrs, Opset
from gscheck.ops.families import READS_SHAPE, is_random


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
