"""Find ONNX tests: in folders of test data, and among the node tests that the onnx package defines in Python."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.backends.onnx_runtimes.user_model import read_model
from gscheck.commands.convert.exporting import METADATA_KEY
from gscheck.commands.convert.tolerance_files import read_tolerances
from gscheck.errors import GscheckError
from gscheck.files import walk
from gscheck.fixture.source import Source
from gscheck.model.tensor import Tolerance
from gscheck.ops import find_operator


@dataclass(frozen=True)
class OnnxTest:
    name: str
    model: Any  # A ModelProto.
    # Each input or output is an array, a TensorProto or the path of a .pb file.
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    tolerances: Sequence[Tolerance]  # Those that it states, the preferred one first.

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """What `export` stored in the model. It is empty for a test from elsewhere."""
        text = next((entry.value for entry in self.model.metadata_props if entry.key == METADATA_KEY), "{}")
        metadata = Source(text.encode(), f"{self.name}: {METADATA_KEY}").value
        return metadata if isinstance(metadata, dict) else {}


def read_folder(path: Path) -> list[OnnxTest]:
    """Every test in or below a folder. Those that `export` wrote come in the order that their cases had."""
    models = [path] if path.is_file() else []
    if path.is_dir():
        models = _sorted_by_number(file for file in walk(path) if file.name == "model.onnx")
    if not models:
        raise GscheckError(f"there is no model.onnx in or below {path}")
    return sorted((test for model in models for test in _read_tests(model)), key=_exported_order)


def _exported_order(test: OnnxTest) -> int:
    order = test.metadata.get("order")
    return order if isinstance(order, int) else -1


def _read_tests(model_file: Path) -> list[OnnxTest]:
    """One test for each data set beside a model."""
    model = read_model(model_file)
    folder = model_file.absolute().parent
    tolerances = read_tolerances(folder)
    data_sets = _sorted_by_number(folder.glob("test_data_set_*")) or [folder]
    tests = []
    for number, data_set in enumerate(data_sets):
        name = f"{folder.name}_{number}" if len(data_sets) > 1 else folder.name
        inputs = _sorted_by_number(data_set.glob("input_*.pb"))
        outputs = _sorted_by_number(data_set.glob("output_*.pb"))
        tests.append(OnnxTest(name, model, inputs, outputs, tolerances))
    return tests


def _sorted_by_number(paths: Iterable[Path]) -> list[Path]:
    """Sort so that input_2.pb comes before input_10.pb."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def node_tests(ops: Sequence[str]) -> list[OnnxTest]:
    """The onnx package's tests whose model is one node of one of these operators."""
    from onnx.backend.test.case.node import collect_testcases

    names = {find_operator(op).name for op in ops}
    # The package can collect only once in a process: the tests of one operator, or else all tests, which is slower.
    # Either way it runs the code of every operator's tests, and some of that overflows on purpose.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = collect_testcases(*names) if len(names) == 1 else collect_testcases(None)
    return [
        OnnxTest(test.name, test.model, inputs, outputs, [Tolerance(test.atol, test.rtol)])
        for test in found
        if test.model and len(test.model.graph.node) == 1 and test.model.graph.node[0].op_type in names
        for inputs, outputs in test.data_sets or ()
    ]
