"""Turn the nodes of a whole model into one-node tests, with the inputs that ONNX Runtime gives them."""

import json
from collections.abc import Sequence
from pathlib import Path

from gscheck.backends.onnx_runtimes.models import build_model
from gscheck.backends.registry import parse_backend
from gscheck.commands.convert.exporting import METADATA_KEY
from gscheck.commands.convert.importing import Imported
from gscheck.commands.convert.onnx_tests import OnnxTest
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.files import display_path
from gscheck.model.observation import Returned
from gscheck.model.request import NotRun
from gscheck.runner.lane import Lane
from gscheck.runner.options import DEFAULT_OPTIONS
from gscheck.runner.whole_model.model_run import ModelRun, ObservedNode


def tests_of_models(paths: Sequence[Path], feeds: Sequence[str], imported: Imported) -> list[OnnxTest]:
    """Each path is a model, or a folder of test data with one."""
    if not paths:
        return []
    tests = []
    with Lane([parse_backend("ort")]) as lane:
        for path in paths:
            prefix = f"{path.resolve().stem}: " if len(paths) > 1 else ""
            try:
                tests += _tests_of_nodes(ModelRun(path, feeds, DEFAULT_OPTIONS), lane, imported, prefix)
            except GscheckError as error:
                if feeds or isinstance(error, BackendUnavailableError):
                    raise
                imported.left_out.append((display_path(path), error))  # One bad test does not stop a folder of them.
    return tests


def _tests_of_nodes(run: ModelRun, lane: Lane, imported: Imported, prefix: str) -> list[OnnxTest]:
    """Each test's name starts with `prefix`. A node that has no values is added to `imported.left_out`."""
    imported.notices += run.notices()
    if not run.model.nodes:
        reason = GscheckError("gscheck has a reference for none of its nodes", "see `gscheck run --model`")
        imported.left_out.append((run.model.label, reason))
    tests = []
    for (observed,) in run.observe(lane):
        name = prefix + observed.case.name
        if observed.observation.call is None:
            imported.left_out.append((name, GscheckError(_why_not_run(observed))))
        else:
            tests.append(_test(name, observed, run.model.file))
    return tests


def _why_not_run(observed: ObservedNode) -> str:
    outcome = observed.observation.outcome
    assert not isinstance(outcome, Returned)
    return outcome.reason if isinstance(outcome, NotRun) else f"ONNX Runtime cannot run the model: {outcome.message}"


def _test(name: str, observed: ObservedNode, source: Path) -> OnnxTest:
    """The outputs get no pins. ONNX Runtime's may be wrong, and gscheck's reference can compute them."""
    call = observed.observation.call
    assert call is not None
    model = build_model(call, output_sizes=True)
    metadata = {
        "provenance": {"source": f"the node {observed.name} of {source.name}"},
        "outputs": [{"pinned": False} for _ in call.outputs],
    }
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    return OnnxTest(name, model, inputs=list(call.model_feeds.values()), outputs=[], tolerances=[])
