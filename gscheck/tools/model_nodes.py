"""Turn the nodes of a whole model into one-node tests, with the inputs that ONNX Runtime gives them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gscheck.backends.registry import parse_backend
from gscheck.core.case import Case
from gscheck.core.observation import Misbehaved, NotRun, Returned
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.files import display_path
from gscheck.onnx_io.export_layout import METADATA_KEY
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.node_model import build_model
from gscheck.onnx_io.nodes import GraphNode
from gscheck.ops import find_operator
from gscheck.runner.lane import Lane
from gscheck.runner.sources.model.built_in_nodes import case_of, is_built_in
from gscheck.runner.sources.model.feeds import describe_drawn, feeds_for
from gscheck.runner.sources.model.trial import Trial
from gscheck.tools.onnx_tests import Imported, OnnxTest


def tests_of_models(paths: Sequence[Path], feeds: Sequence[str], imported: Imported) -> list[OnnxTest]:
    """Each path is a model, or a folder of test data with one."""
    if not paths:
        return []
    tests = []
    with Lane([replace(parse_backend("ort"), for_model=True)]) as lane:
        for path in paths:
            prefix = f"{path.resolve().stem}: " if len(paths) > 1 else ""
            try:
                with Model(path) as model:
                    tests += _tests_of_nodes(model, feeds, lane, imported, prefix)
            except GscheckError as error:
                if feeds or isinstance(error, BackendUnavailableError):
                    raise
                imported.left_out.append((display_path(path), error))  # One bad test does not stop a folder of them.
    return tests


def _tests_of_nodes(
    model: Model, arguments: Sequence[str], lane: Lane, imported: Imported, prefix: str
) -> list[OnnxTest]:
    """Each test's name starts with `prefix`. A node that has no values is added to `imported.left_out`."""
    all_feeds = feeds_for(model, arguments)
    imported.notices += [describe_drawn(feeds) for feeds in all_feeds if feeds.is_drawn]
    nodes = list(filter(is_built_in, model.nodes))
    hidden = list(filter(is_built_in, _in_subgraphs(model.nodes)))
    imported.left_out += [(prefix + node.name, GscheckError("it lies in a subgraph")) for node in hidden]
    if not nodes and not hidden:
        reason = GscheckError("gscheck has a reference for none of its nodes", "see `gscheck run --model`")
        imported.left_out.append((model.label, reason))

    tests = []
    for feeds in all_feeds if nodes else ():
        trial = Trial(model, feeds, lane.workers[0], DEFAULT_POLICY, lane.oracle)
        for node in nodes:
            case = case_of(trial, node, trial.exposure.tensors)
            if case.node is None:
                imported.left_out.append(
                    (prefix + case.name, GscheckError(_why_not_run(trial) or case.unbuildable_reason))
                )
            else:
                tests.append(_test(prefix + case.name, case, f"the node {node.name} of {model.file.name}"))
    return tests


def _in_subgraphs(nodes: Sequence[GraphNode]) -> Iterator[GraphNode]:
    for body in (body for node in nodes for body in node.bodies.values()):
        yield from body.nodes
        yield from _in_subgraphs(body.nodes)


def _why_not_run(trial: Trial) -> str:
    """Empty if the model did run."""
    outcome = trial.shipped.outcome
    if isinstance(outcome, Returned | Misbehaved):
        return ""
    return outcome.reason if isinstance(outcome, NotRun) else f"ONNX Runtime cannot run the model: {outcome.message}"


def _test(name: str, case: Case, source: str) -> OnnxTest:
    """The outputs get no pins. ONNX Runtime's may be wrong, and gscheck's reference can compute them."""
    assert case.node is not None
    call = find_operator(case.op).call(case.node)
    model = build_model(call, output_sizes=True)
    metadata = {"provenance": {"source": source}, "outputs": [{"pinned": False} for _ in call.outputs]}
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    return OnnxTest(name, model, inputs=list(call.model_feeds.values()), outputs=[], tolerances=[])
