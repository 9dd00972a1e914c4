"""Before a node is blamed, find out whether its oracle can be trusted. An oracle can be wrong too."""

from collections.abc import Mapping, Sequence

import numpy as np

from gscheck.errors import GscheckError
from gscheck.graphs.allowance import Allowance
from gscheck.graphs.cutting import Tensors
from gscheck.graphs.nodes import GraphNode
from gscheck.graphs.reference import ONNX_PACKAGE, OWN_KERNELS, NodeOracle, Reference
from gscheck.model.dtypes import name_of
from gscheck.model.node import Node
from gscheck.model.tensor import Output, Tensor
from gscheck.ops import find_operator
from gscheck.ops.schema_operator import NoOracleError
from gscheck.runner.whole_model.trial import Trial
from gscheck.runner.whole_model.witnesses import NEITHER, THE_BACKEND, title_of


def ignores_a_setting(trial: Trial, node: GraphNode) -> bool:
    """Whether the onnx package gives the same answer for any value of something that the node states."""
    tensors = trial.exposure.tensors
    known = {name: value for name in node.reads if (value := trial.value_of(name)) is not None}
    if (
        len(known) < len(node.reads)
        or None in node.attrs.values()
        or not all(name in tensors for name in node.proto.output)
    ):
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
        outputs = [Output(name, name_of(tensors[name].dtype), tensors[name].shape) for name in node.writes]
        alone = Node(node.opset, attrs, tuple(inputs), tuple(outputs))
        inquiry = None if operator.violations(alone) else trial.oracle.answer(operator.call(alone)).inquiry
    except (GscheckError, NoOracleError):
        return False
    return inquiry is not None and bool(inquiry.ignored)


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
