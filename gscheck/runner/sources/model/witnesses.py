"""The other runtimes that are asked about a model, and who sides with whom."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Call
from gscheck.core.observation import RUNTIME_PACKAGES, Observation, Returned
from gscheck.onnx_io.cutting import Tensors, cut_apart
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.asking import Oracle
from gscheck.oracle.graph.node_kernels import Values
from gscheck.oracle.graph.reference import OWN_KERNELS, NodeOracle
from gscheck.oracle.opinions import Ask, independent_runtimes
from gscheck.text import all_of
from gscheck.workers.executor import Executor

THE_BACKEND = "the backend"
NEITHER = "neither"
#: The source of expected outputs that are stored with the feeds. Reports call those of a fixture so too.
STORED = "pin"


@dataclass(frozen=True)
class Witness:
    name: str
    ask: Ask
    is_independent: bool = True  # As in a NodeOracle.

    @staticmethod
    def of(executor: Executor, *, is_independent: bool = True) -> "Witness":
        def ask(call: Call) -> Sequence[Array] | None:
            outcome = executor.ask(call).outcome
            return outcome.outputs if isinstance(outcome, Returned) else None

        return Witness(executor.backend.label, ask, is_independent)

    def run_apart(self, model: Model, nodes: Sequence[GraphNode], tensors: Tensors) -> dict[str, Array]:
        """What each node writes if it runs alone on its inputs in `tensors`. A node that cannot run is left out."""
        names = [name for node in nodes for name in node.writes]
        reads = (name for node in nodes for name in node.reads)
        if nodes and all(
            _is_numeric_tensor(tensors[name]) if name in tensors else name in model.initializers for name in reads
        ):
            call = cut_apart(model, nodes, tensors)
            outputs = self.ask(call)
            assert isinstance(call.graph, Path)
            call.graph.unlink(missing_ok=True)
            if outputs is not None and len(outputs) == len(names):
                return dict(zip(names, outputs, strict=True))
        if len(nodes) < 2:
            return {}
        half = len(nodes) // 2
        return self.run_apart(model, nodes[:half], tensors) | self.run_apart(model, nodes[half:], tensors)

    def as_oracle(self, model: Model) -> NodeOracle:
        """For the nodes that neither gscheck nor the onnx package can compute, such as a runtime's own operators."""

        def compute(node: GraphNode, inputs: Values) -> list[Array]:
            # The runtime reads a constant that gscheck has no type for, such as 4-bit weights, from the model itself.
            given = {
                name: value
                for name, value in inputs.items()
                if _is_numeric_tensor(value) or name not in model.initializers
            }
            outputs = self.run_apart(model, [node], given)
            if not outputs:
                raise NoOracleError(f"{self.name} does not run it")
            return list(outputs.values())

        return NodeOracle(self.name, compute, self.is_independent)


def _is_numeric_tensor(value: object) -> bool:
    return hasattr(value, "dtype") and name_of(value.dtype) in dtypes.ALL


def witnesses_for(observation: Observation, oracle: Oracle, against: Executor | None) -> list[Witness]:
    """The backend of `--against` comes first. A runtime starts only once it is asked, and need not be installed."""
    independent = independent_runtimes(observation)
    witnesses = [Witness(name, partial(oracle.outputs, name), name in independent) for name in RUNTIME_PACKAGES]
    if against and against.backend.info.runs_graphs:
        return [Witness.of(against), *(each for each in witnesses if each.name != str(against.backend.spec.id))]
    return witnesses


def title_of(source: str) -> str:
    """How a sentence names an oracle or a witness."""
    return {STORED: "the stored output", OWN_KERNELS: "gscheck's reference"}.get(source, source)


def describe_sides(sides: Mapping[str, str]) -> str:
    """`sides` says for each witness whom it agrees with."""
    phrases = []
    for side in dict.fromkeys(sides.values()):
        names = [name for name in sides if sides[name] == side]
        phrases.append(f"{all_of(names)} {'sides' if len(names) == 1 else 'side'} with {side}")
    return "; ".join(phrases)
