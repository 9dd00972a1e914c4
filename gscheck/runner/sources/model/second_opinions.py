"""Before a node is blamed, find out whether its oracle can be trusted. An oracle can be wrong too."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from gscheck.core.dtypes import name_of
from gscheck.core.node import Node
from gscheck.core.observation import RUNTIME_PACKAGES
from gscheck.core.tensor import Output, Tensor
from gscheck.errors import GscheckError
from gscheck.onnx_io.cutting import Tensors
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops import find_operator
from gscheck.ops.schema.operator import NoOracleError
from gscheck.oracle.graph.allowance import Allowance
from gscheck.oracle.graph.node_kernels import is_float_tensor
from gscheck.oracle.graph.reference import ONNX_PACKAGE, OWN_KERNELS, NodeOracle, Reference
from gscheck.runner.sources.model.trial import Trial
from gscheck.runner.sources.model.witnesses import NEITHER, THE_BACKEND, title_of

#: ONNX Runtime defines the operators of this domain. Another runtime's version of one is only an imitation.
_ORT_DOMAIN = "com.microsoft"


def cannot_blame(trial: Trial, node: GraphNode, oracle: str) -> bool:
    """Whether the oracle that has computed a node must give way to the next one, now that the backend disagrees."""
    if oracle == ONNX_PACKAGE:
        return _ignores_a_setting(trial, node)
    is_imitation = oracle in RUNTIME_PACKAGES and oracle != "ort"
    return is_imitation and node.opset.domain == _ORT_DOMAIN


def _ignores_a_setting(trial: Trial, node: GraphNode) -> bool:
    """Whether the onnx package gives the same answer for any value of something that the node states."""
    tensors = trial.exposure.tensors
    known = {name: value for name in node.reads if (value := trial.value_of(name)) is not None}
    if len(known) < len(node.reads) or None in node.attrs.values() or not tensors.keys() >= set(node.writes):
        return False
    attrs = {name: tuple(value) if isinstance(value, list) else value for name, value in node.attrs.items()}
    try:
        operator = find_operator(node.qualified_op)
        signature = operator.versions.at_or_newest(node.opset)
        names = (f"{signature.input_at(at).name}{at or ''}" for at in range(len(node.proto.input)))
        inputs = [
            Tensor.of(formal, known[name]) if name else None
            for formal, name in zip(names, node.proto.input, strict=True)
        ]
        alone = Node(node.opset, attrs, tuple(inputs), _every_output(trial, node, known))
        inquiry = None if operator.violations(alone) else trial.oracle.answer(operator.call(alone)).inquiry
    except (GscheckError, NoOracleError):
        return False
    return inquiry is not None and bool(inquiry.ignored)


def _every_output(trial: Trial, node: GraphNode, inputs: Tensors) -> tuple[Output, ...]:
    """A case cannot leave out an output before one that it wants, as a GRU that gives only its last state does."""
    names = [name or f"omitted_{number}" for number, name in enumerate(node.proto.output)]
    tensors = {name: trial.exposure.tensors[name] for name in node.writes}
    if len(tensors) < len(names):
        proto = deepcopy(node.proto)
        proto.output[:] = names
        values = trial.kernels.by_onnx_package(replace(node, proto=proto, writes=tuple(names)), inputs)
        float_type = tensors[node.writes[0]].dtype  # The onnx package has worked in float64.
        omitted = (value.astype(float_type) if is_float_tensor(value) else value for value in values)
        tensors = dict(zip(names, omitted, strict=True)) | tensors
    return tuple(Output(name, name_of(array.dtype), array.shape) for name, array in tensors.items())


def sides_taken(trial: Trial, allowances: Mapping[GraphNode, Allowance]) -> dict[GraphNode, dict[str, str]]:
    """For each node on which the witnesses split, whom each of them agrees with. The nodes have all failed.

    An outside oracle is in doubt if an independent runtime gives the backend's values. One of gscheck's own kernels is
    in doubt only if the onnx package does, since two runtimes may well share a shortcut.
    """
    oracles = {node: oracle.name for node, oracle in trial.reference.oracles_of(list(allowances)).items()}
    sides: dict[GraphNode, dict[str, str]] = {node: {} for node in allowances if node in oracles}
    for node in sides:
        if oracles[node] == OWN_KERNELS and (outputs := _by_onnx_package(trial, node, allowances[node])):
            sides[node][ONNX_PACKAGE] = _side(trial, node, outputs, allowances[node], oracles[node])

    in_doubt = [node for node in sides if oracles[node] != OWN_KERNELS or THE_BACKEND in sides[node].values()]
    for witness in trial.witnesses:
        asked = [node for node in in_doubt if witness.is_independent and oracles[node] != witness.name]
        outputs = witness.run_apart(trial.model, asked, trial.exposure.tensors)
        for node in asked:
            if node.writes[0] in outputs:
                sides[node][witness.name] = _side(trial, node, outputs, allowances[node], oracles[node])
    return {node: sides[node] for node in in_doubt if THE_BACKEND in sides[node].values()}


def _by_onnx_package(trial: Trial, node: GraphNode, allowance: Allowance) -> Tensors:
    if trial.executor.backend.spec.id.kind == ONNX_PACKAGE:
        return {}
    reference = Reference(trial.model, [NodeOracle(ONNX_PACKAGE, trial.kernels.by_onnx_package)], trial.reference.types)
    theirs = Allowance(reference, list(allowance.values), trial.exposure.tensors, trial.policy)
    has_answer = all(isinstance(value, np.ndarray) for value in theirs.values.values())
    return {name: theirs.expected(name) for name in theirs.values} if has_answer else {}


def _side(trial: Trial, node: GraphNode, outputs: Tensors, allowance: Allowance, oracle: str) -> str:
    names: Sequence[str] = list(allowance.values)
    if all(allowance.accepts(name, outputs[name], allowance.expected(name)) for name in names):
        return title_of(oracle)
    if all(allowance.accepts(name, trial.exposure.tensors[name], outputs[name]) for name in names):
        return THE_BACKEND
    return NEITHER
