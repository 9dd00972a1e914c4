"""The reference run of a model, or of any part of it. Each node is computed in float64, and rounded once.

Between the nodes, floats are held in float32 unless the model has them in float64. So a 16-bit tensor is held more
exactly than the model asks, and what 16 bits do to the result is left to a `Rounding` to measure.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import FLOATS, Array
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.nodes import Body, GraphNode
from gscheck.ops.families import QUANTISING, STEPS
from gscheck.ops.kernels.quantised import Levels
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.graph.node_kernels import LocalKernels, Value, Values, constants_of, is_float_tensor

#: These are the names of the backends that compute in the same ways.
OWN_KERNELS = "numpy"
ONNX_PACKAGE = "onnx-reference"
#: Noise may keep a loop from ever converging, so it gets this many times the turns that it took without noise.
_TURNS_WITH_NOISE = 4


@dataclass(frozen=True)
class NodeOracle:
    """One way to compute a node."""

    name: str
    compute: Callable[[GraphNode, Values], Sequence[Value]]  # It raises NoOracleError if it has no answer.
    #: It had no part in the backend's outputs. Otherwise it can show that those are wrong, but not that they are right.
    is_independent: bool = True


@dataclass(frozen=True)
class Unknown:
    """This stands for a tensor that no oracle can compute."""

    reason: str


class Rounding:
    """What happens to a run's tensors besides the arithmetic. The base class adds nothing."""

    changes_values = False

    def entering(self, name: str, value: Array) -> Array:
        """For a float tensor that the run is given."""
        return value

    def before(self, node: GraphNode, inputs: Values) -> Values:
        return inputs

    def after(self, node: GraphNode, name: str, value: Array, inputs: Values) -> Array:
        """For a float tensor that the node has computed."""
        return value

    def quantised(self, node: GraphNode, levels: Levels) -> Array:
        return levels.rounded()


NO_ROUNDING = Rounding()


def local_oracles(kernels: LocalKernels, *, onnx_is_independent: bool = True) -> list[NodeOracle]:
    return [
        NodeOracle(OWN_KERNELS, kernels.by_own_kernel),
        NodeOracle(ONNX_PACKAGE, kernels.by_onnx_package, onnx_is_independent),
    ]


class Reference:
    def __init__(self, model: Model, oracles: Sequence[NodeOracle], types: Mapping[str, str]) -> None:
        """A node goes to the first of the independent `oracles` that answers, or else to the first of the others."""
        self.model = model
        self.types = types
        self._oracles = sorted(oracles, key=lambda oracle: not oracle.is_independent)
        self._chosen: dict[GraphNode, NodeOracle] = {}
        self._distrusted: set[tuple[GraphNode, str]] = set()
        self._turns: dict[GraphNode, int] = {}

    def run(self, names: Collection[str], known: Values, rounding: Rounding = NO_ROUNDING) -> dict[str, Value]:
        """Compute these tensors, even if they are `known`. A node reads a known tensor in place of a computed one."""
        nodes = self.model.nodes_behind(names, known)
        readers_left = Counter(name for node in nodes for name in node.reads)
        results = {name: self._given(name, known, rounding) for name in names if name not in self.model.producers}
        scope: dict[str, Value] = {}
        for node in nodes:
            scope |= {name: self._given(name, known, rounding) for name in node.reads if name not in scope}
            outputs = self._outputs(node, scope, rounding)
            results |= {name: value for name, value in outputs.items() if name in names}
            scope |= {name: value for name, value in outputs.items() if readers_left[name] and name not in known}
            for name in node.reads:
                readers_left[name] -= 1
                if not readers_left[name]:
                    del scope[name]
        return results

    def oracles_of(self, nodes: Sequence[GraphNode]) -> dict[GraphNode, NodeOracle]:
        """The oracle that has computed each of these nodes, and each node in their subgraphs."""
        chosen = {node: self._chosen[node] for node in nodes if node in self._chosen}
        for body in (body for node in nodes for body in node.bodies.values()):
            chosen |= self.oracles_of(body.nodes)
        return chosen

    def jumps_in(self, nodes: Iterable[GraphNode]) -> dict[str, GraphNode]:
        """The tensors that the least change in the floats before them can change by a whole step, with their nodes."""
        jumps: dict[str, GraphNode] = {}
        for node in nodes:
            if node.data and (node.op in QUANTISING or any(map(self._holds_floats, node.data))):
                jumps |= {name: node for name in node.writes if node.op in STEPS or not self._holds_floats(name)}
        return jumps

    def choices_in(self, nodes: Iterable[GraphNode]) -> dict[str, GraphNode]:
        """The jumps that choose an index, a mask or a size. Unlike a quantising step, they may change any amount."""
        return self.jumps_in(node for node in nodes if node.op not in QUANTISING)

    def _holds_floats(self, name: str) -> bool:
        return self.types.get(name) in FLOATS

    def distrust(self, node: GraphNode) -> None:
        """From now on, ask another oracle than the one that has computed this node."""
        self._distrusted.add((node, self._chosen.pop(node).name))

    def _given(self, name: str, known: Values, rounding: Rounding) -> Value:
        return _entered(name, known[name] if name in known else self.model.constant(name), rounding)

    # One node

    def _outputs(self, node: GraphNode, scope: Values, rounding: Rounding) -> dict[str, Value]:
        inputs = {name: scope[name] for name in node.reads}
        unknown = next((value for value in inputs.values() if isinstance(value, Unknown)), None)
        if unknown is None:
            try:
                return dict(zip(node.writes, self._computed(node, inputs, rounding), strict=True))
            except NoOracleError as error:
                unknown = Unknown(f"nothing can compute {node}: {error}")
        return dict.fromkeys(node.writes, unknown)

    def _computed(self, node: GraphNode, inputs: Values, rounding: Rounding) -> Sequence[Value]:
        if node.bodies and node.op in ("If", "Loop"):
            outputs = (self._if if node.op == "If" else self._loop)(node, inputs, rounding)
            return [value for name, value in zip(node.proto.output, outputs, strict=False) if name]

        outputs = []
        for name, value in zip(node.writes, self._ask(node, rounding.before(node, inputs)), strict=True):
            if isinstance(value, Levels):
                value = rounding.quantised(node, value)
            elif is_float_tensor(value):
                with np.errstate(all="ignore"):
                    value = np.asarray(rounding.after(node, name, value, inputs), self._held_as(name, inputs))
            outputs.append(value)
        return outputs

    def _held_as(self, name: str, inputs: Values) -> type:
        if name in self.types:
            return np.float64 if self.types[name] == "float64" else np.float32
        has_float64 = any(is_float_tensor(value) and value.dtype == np.float64 for value in inputs.values())
        return np.float64 if has_float64 else np.float32

    def _ask(self, node: GraphNode, inputs: Values) -> Sequence[Value]:
        if node in self._chosen:
            return self._chosen[node].compute(node, inputs)
        refusal = NoOracleError("no oracle is left")
        for oracle in self._oracles:
            if (node, oracle.name) in self._distrusted:
                continue
            try:
                outputs = oracle.compute(node, inputs)
            except NoOracleError as error:
                refusal = error if oracle.name == ONNX_PACKAGE else refusal  # Its reason says the most.
            else:
                self._chosen[node] = oracle
                return outputs
        raise refusal

    # Subgraphs are run here, and not by an oracle, so that their nodes get the same kernels and the same rounding.

    def _if(self, node: GraphNode, scope: Values, rounding: Rounding) -> list[Value]:
        branch = "then_branch" if scope[node.proto.input[0]].item() else "else_branch"
        return self._run_body(node.bodies[branch], [], scope, rounding)

    def _loop(self, node: GraphNode, scope: Values, rounding: Rounding) -> list[Value]:
        body = node.bodies["body"]
        limit, condition, *carried = (scope.get(name) for name in node.proto.input)
        scans: list[list[Value]] = [[] for _ in body.proto.output[1 + len(carried) :]]
        going_on = np.array(True) if condition is None else condition
        for turn in itertools.count():
            if (limit is not None and turn >= limit.item()) or not going_on.item():
                break
            if rounding.changes_values and turn > _TURNS_WITH_NOISE * self._turns.get(node, 0):
                raise NoOracleError("the loop does not end")
            going_on, *outputs = self._run_body(body, [np.array(turn), going_on, *carried], scope, rounding)
            for scan, value in zip(scans, outputs[len(carried) :], strict=True):
                scan.append(value)
            carried = outputs[: len(carried)]
        if not rounding.changes_values:
            self._turns[node] = max(turn, self._turns.get(node, 0))
        if not all(scans):
            raise NoOracleError("the loop has no turn, which leaves the shape of its scan outputs open")
        return [*carried, *map(np.stack, scans)]

    def _run_body(self, body: Body, arguments: Sequence[Value], outer: Values, rounding: Rounding) -> list[Value]:
        scope = {**outer, **{name: _entered(name, value, rounding) for name, value in constants_of(body).items()}}
        scope.update(zip((value.name for value in body.proto.input), arguments, strict=False))
        for node in body.nodes:
            inputs = {name: scope[name] for name in node.reads}
            scope.update(zip(node.writes, self._computed(node, inputs, rounding), strict=True))
        return [scope[value.name] for value in body.proto.output]


def _entered(name: str, value: Value, rounding: Rounding) -> Value:
    if not is_float_tensor(value):
        return value
    with np.errstate(all="ignore"):
        return rounding.entering(name, value.astype(np.float32) if value.itemsize == 2 else value)
