"""One backend on one set of feeds: the runs that it is given, and the reference that it is held to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gscheck.backends.registry import can_stand_for_a_graph
from gscheck.core.case import Case
from gscheck.core.dtypes import Array, name_of, numpy_dtype
from gscheck.core.node import Call
from gscheck.core.observation import GraphRequest, Misbehaved, NotRun, Observation, Outcome, Raised, Returned, TimedOut
from gscheck.core.policy import Policy
from gscheck.core.result import Status
from gscheck.core.tensor import Tensor
from gscheck.onnx_io import cutting
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops.families import is_random
from gscheck.oracle.asking import Oracle
from gscheck.oracle.graph.allowance import Allowance
from gscheck.oracle.graph.node_kernels import LocalKernels, Values
from gscheck.oracle.graph.reference import ONNX_PACKAGE, Reference, Unknown, local_oracles
from gscheck.runner.sources.model.feeds import Feeds
from gscheck.runner.sources.model.witnesses import Witness, witnesses_for
from gscheck.text import plural
from gscheck.workers.executor import Executor, execute

#: Is told what is being done, and how many steps of how many are finished.
Tick = Callable[[str, int, int], None]

_TAKES_NO_GRAPHS = "runs single operators, not whole models; `gscheck import` writes the nodes as fixtures"
#: For these backends, an argument names a device other than the CPU, which need not be a GPU.
_KINDS_WITH_DEVICES = ("ort", "openvino")
#: The search for the tensors that a runtime cannot return ends after this many runs.
_MAX_ATTEMPTS_TO_EXPOSE = 32


@dataclass(frozen=True)
class Exposure:
    """The tensors of one run of the whole model."""

    tensors: Tensors  # The feeds, the model's outputs, and whatever else was exposed.
    on_cpu: frozenset[str] = frozenset()  # As in `Returned`.


class Trial:
    def __init__(
        self,
        model: Model,
        feeds: Feeds,
        executor: Executor,
        policy: Policy,
        oracle: Oracle,
        against: Executor | None = None,
        tick: Tick = lambda stage, done, total: None,
    ) -> None:
        """Nothing is run before it is needed."""
        self.model = model
        self.feeds = feeds
        self.executor = executor
        self.policy = policy.for_backend(executor.backend.info, Case("", "", None))
        self.oracle = oracle
        self.against = against
        self.tick = tick
        self.kernels = LocalKernels(model)
        self.output_names = cutting.numeric_outputs(model)
        #: What the backend said when it last refused to return some tensors.
        self.refusal: Outcome | None = None

    @property
    def runs_graphs(self) -> bool:
        return self.executor.backend.info.runs_graphs

    # Runs

    @cached_property
    def shipped(self) -> Observation:
        """The run of the unchanged model. If it has outputs, they are those of `output_names`."""
        return self.shipped_on(self.executor)

    def shipped_on(self, executor: Executor) -> Observation:
        if executor.backend.info.runs_graphs:
            observation = self.observe(cutting.as_shipped(self.model, self.feeds.arrays), executor)
        else:
            observation = _with_every_output(execute(self._request_for_a_kernel(executor), executor))
        if self.feeds.is_drawn and isinstance(observation.outcome, Raised):
            reason = f"the random inputs may not suit the model, so give --feeds: {observation.outcome.message}"
            return replace(observation, outcome=NotRun(Status.UNVERIFIED, reason, observation.opset))
        return observation

    def _request_for_a_kernel(self, executor: Executor) -> GraphRequest | NotRun:
        """A fused kernel stands for the whole graph. It may need its outputs' shapes, which only a run can give."""
        if not can_stand_for_a_graph(executor.backend.spec):
            return NotRun(Status.UNSUPPORTED, _TAKES_NO_GRAPHS, self.model.opset)
        witnesses = witnesses_for(Observation(executor.backend, Returned(()), None), self.oracle, None)
        reference = self._reference(witnesses, self.model.types, executor.backend.spec.id.kind)
        expected = Allowance(reference, self.output_names, self.feeds.arrays, self.policy)
        for value in expected.values.values():
            if not isinstance(value, np.ndarray):
                reason = value.reason if isinstance(value, Unknown) else "an output of the graph is not a tensor"
                return NotRun(Status.UNVERIFIED, reason, self.model.opset)
        arrays = {name: expected.expected(name) for name in self.output_names}
        outputs = tuple(Tensor(name, name_of(array.dtype), array.shape) for name, array in arrays.items())
        call = cutting.as_shipped(self.model, self.feeds.arrays)
        return GraphRequest(replace(call, outputs=outputs), self.model.opset)

    def observe(self, call: Call, executor: Executor | None = None) -> Observation:
        return _with_every_output(execute(GraphRequest(call, self.model.opset), executor or self.executor))

    def expose(self, names: Sequence[str]) -> Exposure | None:
        """Run the whole model with these tensors as outputs too. None if the backend cannot."""
        outcome = self.observe(cutting.exposing(self.model, self.feeds.arrays, names)).outcome
        if not isinstance(outcome, Returned):
            assert not isinstance(outcome, NotRun)
            self.refusal = outcome
            return None
        tensors = dict(zip(self.output_names, outcome.outputs, strict=False))
        more_names = [name for name in names if name not in tensors]
        for name, array in zip(more_names, outcome.outputs[len(self.output_names) :], strict=True):
            tensors[name] = array.astype(numpy_dtype("bfloat16")) if self.model.types.get(name) == "bfloat16" else array
        return Exposure({**tensors, **self.feeds.arrays}, outcome.on_cpu)

    @cached_property
    def exposure(self) -> Exposure:
        """A run with as many tensors exposed as the backend can return."""
        best = Exposure(self.feeds.arrays)
        if not self.runs_graphs or (self.output_names and self.shipped.outputs is None):
            return best
        names = cutting.exposable_tensors(self.model)
        accepted: list[str] = []
        waiting = [names]
        for _ in range(_MAX_ATTEMPTS_TO_EXPOSE):
            if not waiting:
                break
            group = waiting.pop()
            if exposure := self.expose([*accepted, *group]):
                best = exposure
                accepted += group
            elif isinstance(self.refusal, TimedOut):
                break
            else:
                waiting += self._parts_to_try(group)
        return best

    def _parts_to_try(self, names: Sequence[str]) -> list[list[str]]:
        """The last is tried first. Shapes are what runtimes most often cannot return, and not worth a search."""
        static = [name for name in names if self.model.is_static(name)]
        computed = [name for name in names if not self.model.is_static(name)]
        if static and computed:
            return [static, computed]
        half = len(computed) // 2
        return [computed[half:], computed[:half]] if half else []

    # What it is compared with

    @cached_property
    def witnesses(self) -> list[Witness]:
        return witnesses_for(self.shipped, self.oracle, self.against)

    @cached_property
    def backend_as_witness(self) -> Witness:
        return Witness.of(self.executor, is_independent=False)

    @cached_property
    def reference(self) -> Reference:
        """ONNX's inference stops at an operator that it does not know. From there on, the types are the backend's."""
        types = {name: name_of(array.dtype) for name, array in self.exposure.tensors.items()} | self.model.types
        # Only the backend itself may have a custom operator, and the nodes after it need some values.
        witnesses = [*self.witnesses, self.backend_as_witness] if self.runs_graphs else self.witnesses
        return self._reference(witnesses, types, self.executor.backend.spec.id.kind)

    def _reference(self, witnesses: Sequence[Witness], types: dict[str, str], kind: str) -> Reference:
        oracles = local_oracles(self.kernels, onnx_is_independent=kind != ONNX_PACKAGE)
        return Reference(self.model, [*oracles, *(witness.as_oracle(self.model) for witness in witnesses)], types)

    def value_of(self, name: str) -> Array | None:
        """A constant, or a tensor of the exposed run. None if it is neither."""
        if name not in self.exposure.tensors and name in self.model.initializers:
            return self.model.constant(name)
        return self.exposure.tensors.get(name)

    def is_random(self, node: GraphNode) -> bool:
        inner_nodes = (inner for body in node.bodies.values() for inner in body.nodes)
        return is_random(node.op, map(self.value_of, node.proto.input)) or any(map(self.is_random, inner_nodes))

    def ran_on_cpu(self, node: GraphNode) -> bool:
        """Whether the backend is another device, and left the node to the CPU. Runtimes fold a static node there."""
        backend = self.executor.backend
        has_device = backend.info.gpu or (
            backend.spec.id.kind in _KINDS_WITH_DEVICES and backend.spec.id.argument != ""
        )
        return has_device and (node.is_static or node.name in self.exposure.on_cpu)

    def allowance(self, names: Sequence[str], known: Values) -> Allowance:
        return Allowance(self.reference, names, known, self.policy)


def _with_every_output(observation: Observation) -> Observation:
    """Outputs are known by their order, so nothing can be judged if one is missing."""
    outcome, call = observation.outcome, observation.call
    if isinstance(outcome, Misbehaved) and not outcome.outputs:
        return replace(observation, outcome=Raised(outcome.message))
    if isinstance(outcome, Returned | Misbehaved) and call and len(outcome.outputs) != len(call.outputs):
        message = f"returned {plural(len(outcome.outputs), 'output')}, where its graph has {len(call.outputs)}"
        return replace(observation, outcome=Raised(message))
    return observation
