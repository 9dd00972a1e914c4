"""Fixtures from ONNX test data, and from the node tests that the onnx package defines in Python."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from gscheck.backends.onnx_runtimes.user_model import declared, read_model
from gscheck.commands.convert.exporting import METADATA_KEY
from gscheck.errors import GscheckError
from gscheck.fixture.source import Source
from gscheck.fixture.writing import DataStore, write_fixture
from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import ONNX_DOMAIN, Opset
from gscheck.model.spelling import spell_attribute
from gscheck.ops import find_operator
from gscheck.ops.operator import Operator
from gscheck.text import plural

#: What ONNX's own runners allow where a test says nothing.
_ONNX_TOLERANCE = {"tolerance": 1e-7, "relTolerance": 1e-3}


@dataclass(frozen=True)
class OnnxTest:
    name: str
    model: Any
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    tolerance: dict[str, float]

    @property
    def kept(self) -> dict[str, Any]:
        """What `export` put aside."""
        text = next((entry.value for entry in self.model.metadata_props if entry.key == METADATA_KEY), "{}")
        kept = Source(text.encode(), f"{self.name}: {METADATA_KEY}").value
        return kept if isinstance(kept, dict) else {}


def _natural(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _tolerance(path: Path) -> dict[str, float]:
    data = Source.read(path, str(path)).value if path.is_file() else {}
    names = {"atol": "tolerance", "rtol": "relTolerance"}
    return _ONNX_TOLERANCE | {ours: data[key] for key, ours in names.items() if isinstance(data, dict) and key in data}


def read_folder(path: Path) -> list[OnnxTest]:
    """Every test in or below a folder. Those that `export` wrote come in the order that they had."""
    models = [path] if path.is_file() else sorted(path.rglob("model.onnx"), key=_natural)
    if not models:
        raise GscheckError(f"there is no model.onnx in or below {path}")
    tests = []
    for file in models:
        model, folder = read_model(file), file.absolute().parent
        tolerance = _tolerance(folder / "data.json")
        data_sets = sorted(folder.glob("test_data_set_*"), key=_natural) or [folder]
        for number, data_set in enumerate(data_sets):
            inputs, outputs = (sorted(data_set.glob(f"{kind}_*.pb"), key=_natural) for kind in ("input", "output"))
            tests.append(OnnxTest(folder.name + f"_{number}" * (len(data_sets) > 1), model, inputs, outputs, tolerance))
    return sorted(tests, key=lambda test: order if isinstance(order := test.kept.get("order"), int) else -1)


def node_tests(op: str) -> list[OnnxTest]:
    from onnx.backend.test.case.node import collect_testcases

    name = find_operator(op).name
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = collect_testcases(name)
    return [
        OnnxTest(test.name, test.model, inputs, outputs, {"tolerance": test.atol, "relTolerance": test.rtol})
        for test in found
        if test.model and [node.op_type for node in test.model.graph.node] == [name]
        for inputs, outputs in test.data_sets or ()
    ]


def _array(value: Any) -> Array:
    try:
        if isinstance(value, Path):
            value = onnx.load_tensor(value)
        if isinstance(value, onnx.TensorProto):
            if value.data_location == onnx.TensorProto.EXTERNAL:
                raise ValueError("its data is in another file")
            value = onnx.numpy_helper.to_array(value)
    except Exception as error:  # protobuf and onnx raise many kinds
        raise GscheckError(f"a tensor cannot be read: {error}") from error
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in dtypes.ALL:
        raise GscheckError(f"a fixture cannot hold {getattr(value, 'dtype', type(value).__name__)}")
    return np.asarray(value)


def _attribute(proto: Any) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return value if isinstance(value, int | float) else _array(value)

    return spell_attribute(plain(onnx.helper.get_attribute_value(proto)))


def _operator(test: OnnxTest) -> Operator:
    if len(nodes := test.model.graph.node) != 1:
        raise GscheckError(f"its model has {len(nodes)} nodes, and a case has one", "see `gscheck run --model`")
    return find_operator(f"{nodes[0].domain or ONNX_DOMAIN}.{nodes[0].op_type}")


def _case(test: OnnxTest, operator: Operator, store: DataStore) -> dict[str, Any]:
    graph, kept = test.model.graph, test.kept
    (node,), name = graph.node, str(kept.get("name", test.name))
    version = next((e.version for e in test.model.opset_import if (e.domain or ONNX_DOMAIN) == operator.domain), 0)
    if (signature := operator.versions.at(Opset(version, operator.domain))) is None:
        raise GscheckError(f"gscheck has no {operator.name} at opset {version}")
    values: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    values |= zip([value.name for value in graph.input if value.name not in values], test.inputs, strict=False)
    if missing := [key for key in node.input if key and key not in values]:
        raise GscheckError(f'there is no data for the input "{missing[0]}"')
    if list(node.output) != [value.name for value in graph.output] or (node.input and not signature.inputs):
        raise GscheckError("its node and its graph do not have the same inputs and outputs")

    inputs = {}
    for position, key in enumerate(node.input):
        formal = signature.input_at(position)
        # The formal name is the one that binds to the right position whatever is left out.
        label = (
            f"{formal.name}{position}"
            if formal.variadic
            else key
            if key.lower() == formal.name.lower()
            else formal.name
        )
        if key:
            inputs[label] = store.tensor(_array(values[key]), f"{name}.{label}")
    outputs = {}
    strictness = kept.get("outputs") or [test.tolerance] * len(graph.output)
    for number, (value, rules) in enumerate(zip(graph.output, strictness, strict=False)):
        dtype, shape = declared(value)
        if number < len(test.outputs) and rules.get("pinned", True):
            outputs[value.name] = store.tensor(_array(test.outputs[number]), f"{name}.{value.name}")
        elif shape is None or not all(isinstance(size, int) for size in shape):
            raise GscheckError(f'the output "{value.name}" has no data and no fixed shape')
        else:
            outputs[value.name] = {"dtype": dtype, "shape": list(shape)}
        if "outputs" in kept or outputs[value.name]["dtype"] in dtypes.FLOATS:
            outputs[value.name] |= {key: rule for key, rule in rules.items() if key != "pinned"}

    stated = {"opset": version} if kept.get("opsetStated", True) and operator.domain == ONNX_DOMAIN else {}
    carried = {key: value for key, value in kept.items() if key not in ("name", "order", "opsetStated", "outputs")}
    attrs = {attribute.name: _attribute(attribute) for attribute in node.attribute}
    return {"name": name, **stated, **carried, "attrs": attrs, "inputs": inputs, "outputs": outputs}


def write_tests(tests: Sequence[OnnxTest], out: Path) -> Iterator[tuple[bool, str]]:
    """One fixture for each operator. Gives lines to print, each with whether it tells of a test left out."""
    groups: dict[Operator, list[OnnxTest]] = {}
    for test in tests:
        try:
            groups.setdefault(_operator(test), []).append(test)
        except GscheckError as error:
            yield True, f"{test.name}: left out: {error}"
    to_file = out.suffix.lower() == ".json"
    if to_file and len(groups) > 1:
        raise GscheckError(f"the tests are for {len(groups)} operators, and a fixture has one", "give -o a folder")
    for operator, members in groups.items():
        path = out if to_file else out / f"{operator.qualified_name}.json"
        store, cases = DataStore(path), dict[str, Any]()
        for test in members:
            try:
                case = _case(test, operator, store)
            except GscheckError as error:
                store.files.clear()
                yield True, f"{test.name}: left out: {error}"
                continue
            while case["name"] in cases:
                case["name"] += "'"
            cases[case["name"]] = case
            store.flush()
        if cases:
            write_fixture(path, {"op": operator.qualified_name, "cases": list(cases.values())})
            yield False, f"{path}: {plural(len(cases), 'case')}"
