"""Write cases as ONNX test data: for each, a folder with model.onnx, test_data_set_0/*.pb and its tolerance."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gscheck.backends.onnx_runtimes.models import build_model, fill_tensor
from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.commands.convert.tolerance_files import exported_tolerance, write_tolerance
from gscheck.commands.overwriting import require_distinct
from gscheck.execute.oracle import Oracle
from gscheck.files import write_file
from gscheck.fixture.fixture import Fixture
from gscheck.fixture.writing import file_name
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node
from gscheck.model.tensor import Output
from gscheck.ops import find_operator
from gscheck.ops.schema_operator import NoOracleError

#: The layout has no place for some of a case's keys. They go into the model's metadata under this key, for `import`.
METADATA_KEY = "gscheck.case"
_COPIED_KEYS = ("provenance", "skipGpu", "requires", "expectError")
_DATA_SET = "test_data_set_0"


class Exporter:
    def __init__(self, folder: Path, oracle: Oracle) -> None:
        self._folder = folder
        self._oracle = oracle
        self._used_names: set[str] = set()  # In lower case, as some file systems ignore letter case.

    @property
    def count(self) -> int:
        return len(self._used_names)

    def export(self, case: Case, fixture: Fixture) -> str:
        """If another runner cannot judge the case as gscheck does, returns the reason."""
        node = case.node
        if node is None:
            return f"left out, as {case.unbuildable_reason}"
        call = find_operator(case.op).call(node)
        expected, remark = self._expected_outputs(case, node, call)
        model = build_model(call, output_sizes=True)
        metadata = _metadata(case, node, fixture.entry(case).value, order=self.count)
        model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))

        folder = self._folder / self._unused_name(case.name)
        require_distinct({"-o": folder / "data.json"}, [fixture.path])
        _write_data_set(folder / _DATA_SET, call, expected)
        first = node.outputs[0]
        write_tolerance(folder, exported_tolerance(first.tolerance, first.dtype))
        write_file(folder / "model.onnx", model.SerializeToString())
        return remark

    def _expected_outputs(self, case: Case, node: Node, call: Call) -> tuple[list[Array], str]:
        """The pins, with the oracle's values where there are none, and a remark if those are missing or in doubt."""
        if case.expect_error:
            return [], "has no outputs, as its inputs are invalid on purpose"
        if all(output.pinned for output in node.outputs):
            return [output.array() for output in node.outputs], ""
        try:
            expectations = self._oracle.expectations(call)
        except NoOracleError as error:
            return [], f"has no outputs, as {error}"

        arrays, remark = [], ""
        for output, expectation in zip(node.outputs, expectations, strict=True):
            arrays.append(output.array() if output.pinned else expectation.values)
            if not remark and not output.pinned and expectation.questions:
                remark = f"holds one of several right answers, as {expectation.questions[0].text} is open"
        return arrays, remark

    def _unused_name(self, case_name: str) -> str:
        name = base = file_name(case_name)
        number = 1
        while name.lower() in self._used_names:
            number += 1
            name = f"{base}_{number}"
        self._used_names.add(name.lower())
        return name


def _metadata(case: Case, node: Node, entry: Mapping[str, Any], order: int) -> dict[str, Any]:
    return {
        **{key: entry[key] for key in _COPIED_KEYS if key in entry},
        "name": case.name,
        "order": order,
        "opsetStated": case.opset_stated,
        "outputs": [_output_metadata(output) for output in node.outputs],
    }


def _output_metadata(output: Output) -> dict[str, Any]:
    metadata: dict[str, Any] = {"pinned": output.pinned}
    if output.tolerance:
        metadata["tolerance"] = output.tolerance.absolute
        metadata["relTolerance"] = output.tolerance.relative
    if not output.allow_nan:
        metadata["allowNaN"] = False
    return metadata


def _write_data_set(folder: Path, call: Call, expected: Sequence[Array]) -> None:
    files = {f"input_{number}.pb": feed for number, feed in enumerate(call.model_feeds.items())}
    for number, array in enumerate(expected):
        files[f"output_{number}.pb"] = call.outputs[number].name, array
    for file, (name, array) in files.items():
        tensor = messages().TensorProto(name=name)
        fill_tensor(tensor, array)
        write_file(folder / file, tensor.SerializeToString())
    # An earlier export of another case may have left more tensors than this one has.
    for path in folder.glob("*put_*.pb"):
        if path.name not in files:
            path.unlink()
