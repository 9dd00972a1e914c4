"""ONNX tests and their tolerances: in folders of test data, and among the node tests that the onnx package defines."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.core.tensor import Tolerance
from gscheck.errors import GscheckError
from gscheck.files import sorted_by_number, walk
from gscheck.fixture.source import Source
from gscheck.judge.compare import DEFAULT_TOLERANCES
from gscheck.onnx_io.export_layout import METADATA_KEY, MODEL_FILE
from gscheck.onnx_io.model_file import read_model
from gscheck.onnx_io.nodes import subgraphs
from gscheck.ops import find_operator, is_built_in

# The two files in which an ONNX test states its tolerance.
#
# The onnx package's loader reads data.json, and ONNX Runtime's onnx_test_runner reads config.txt.


#: What ONNX's own runners allow where a test states nothing.
ONNX_TOLERANCE = Tolerance(1e-7, 1e-3)

TOLERANCE_FILES = ("data.json", "config.txt")
_ABSOLUTE_SETTING = "per_sample_tolerance"
_RELATIVE_SETTING = "relative_per_sample_tolerance"


def exported_tolerance(stated: Tolerance | None, dtype: str) -> Tolerance:
    """The files hold one tolerance for all outputs. `export` gives them that of the first output.

    The default does not shrink with the data here, because other runners have no rounding bound to fall back on.
    """
    return stated or DEFAULT_TOLERANCES.get(dtype, Tolerance())


def tolerance_files(tolerance: Tolerance) -> dict[str, bytes]:
    """The content of each file, by its name."""
    data = json.dumps({"atol": tolerance.absolute, "rtol": tolerance.relative}) + "\n"
    settings = f"{_ABSOLUTE_SETTING}: {tolerance.absolute}\n{_RELATIVE_SETTING}: {tolerance.relative}\n"
    return dict(zip(TOLERANCE_FILES, (data.encode(), settings.encode()), strict=True))


def read_tolerances(folder: Path) -> list[Tolerance]:
    """The tolerance of each of the two files that exists. That of data.json comes first."""
    tolerances = []
    if (folder / "data.json").is_file():
        tolerances.append(_read_data_json(folder / "data.json"))
    if (folder / "config.txt").is_file():
        tolerances.append(_read_config(folder / "config.txt"))
    return [tolerance for tolerance in tolerances if tolerance]


def _read_data_json(path: Path) -> Tolerance | None:
    stated = Source.read(path, str(path)).value
    return _tolerance(path, stated.get("atol"), stated.get("rtol")) if isinstance(stated, dict) else None


def _read_config(path: Path) -> Tolerance | None:
    settings = {}
    for line in path.read_text("utf-8-sig", errors="replace").splitlines():
        key, _, value = line.partition(":")
        settings[key.strip()] = value.strip()
    return _tolerance(path, settings.get(_ABSOLUTE_SETTING), settings.get(_RELATIVE_SETTING))


def _tolerance(path: Path, absolute: object, relative: object) -> Tolerance | None:
    if absolute is None and relative is None:
        return None
    return Tolerance(_number(path, absolute, ONNX_TOLERANCE.absolute), _number(path, relative, ONNX_TOLERANCE.relative))


def _number(path: Path, stated: object, default: float) -> float:
    try:
        return default if stated is None else float(str(stated))
    except ValueError:
        raise GscheckError(f'{path}: the tolerance "{stated}" is not a number') from None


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


@dataclass
class Found:
    """What some paths hold."""

    tests: list[OnnxTest] = field(default_factory=list)  # Each has one node.
    #: Models that must be run to get their nodes' inputs. Each is a file, or a folder of test data.
    models: list[Path] = field(default_factory=list)


def search(paths: Sequence[Path], *, has_feeds: bool) -> Found:
    """Search in and below the paths. Tests that `export` wrote come in the order that their cases had."""
    found = Found()
    for path in paths:
        tests = []
        for file in _model_files(path):
            model = read_model(file)
            is_test = len(model.graph.node) == 1 and not _has_hidden_nodes(model) and not has_feeds
            if is_test and (file != path or _has_data_beside(file) or not model.graph.input):
                tests += _read_tests(model, file)
            else:
                found.models.append(file.parent if file.name == MODEL_FILE else file)
        found.tests += sorted(tests, key=_exported_order)
    return found


def _model_files(path: Path) -> list[Path]:
    files = [path] if path.is_file() else []
    if path.is_dir():
        files = sorted_by_number(file for file in walk(path) if file.name == MODEL_FILE)
    if not files and path.suffix.lower() == ".onnx":
        raise GscheckError(f"there is no file {path}")
    if not files:
        raise GscheckError(f"there is no {MODEL_FILE} in or below {path}")
    return files


def _has_hidden_nodes(model: Any) -> bool:
    """Whether a node that gscheck has a reference for lies in a function or in a subgraph."""
    bodies = [*model.functions, *(body for node in model.graph.node for _, body in subgraphs(node))]
    for body in bodies:
        bodies += [inner for node in body.node for _, inner in subgraphs(node)]
    return any(is_built_in(node.op_type) for body in bodies for node in body.node)


def _has_data_beside(model_file: Path) -> bool:
    return any(model_file.parent.glob("test_data_set_*")) or any(model_file.parent.glob("input_*.pb"))


def _exported_order(test: OnnxTest) -> int:
    order = test.metadata.get("order")
    return order if isinstance(order, int) else -1


def _read_tests(model: Any, model_file: Path) -> list[OnnxTest]:
    """One test for each data set beside a model."""
    folder = model_file.absolute().parent
    tolerances = read_tolerances(folder)
    data_sets = sorted_by_number(folder.glob("test_data_set_*")) or [folder]
    tests = []
    for number, data_set in enumerate(data_sets):
        name = f"{folder.name}_{number}" if len(data_sets) > 1 else folder.name
        inputs = sorted_by_number(data_set.glob("input_*.pb"))
        outputs = sorted_by_number(data_set.glob("output_*.pb"))
        tests.append(OnnxTest(name, model, inputs, outputs, tolerances))
    return tests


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


@dataclass
class Imported:
    case_counts: dict[Path, int] = field(default_factory=dict)  # For each fixture that was written.
    left_out: list[tuple[str, GscheckError]] = field(default_factory=list)  # A test's name, and why.
    newly_pinned: list[str] = field(default_factory=list)  # The exported tests whose outputs have been edited.
    notices: list[str] = field(default_factory=list)
