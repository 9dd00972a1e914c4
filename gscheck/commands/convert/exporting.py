"""Cases as ONNX test data: for each, a folder with model.onnx and test_data_set_0/*.pb."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from gscheck.backends.onnx_runtimes.models import build_model, fill_tensor
from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.execute.oracle import NoOracleError, Oracle
from gscheck.files import write_file
from gscheck.fixture.fixture import Fixture
from gscheck.fixture.writing import file_name
from gscheck.judge.compare import DEFAULT_TOLERANCES
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Node
from gscheck.model.tensor import Output, Tolerance
from gscheck.ops import find_operator

DATA_SET = "test_data_set_0"
#: The model's metadata keeps under this key what the layout has no place for, so that `import` can restore it.
METADATA_KEY = "gscheck.case"
_CARRIED = ("provenance", "skipGpu", "requires", "expectError")


class Export:
    def __init__(self, folder: Path, oracle: Oracle) -> None:
        self.folder, self.oracle = folder, oracle
        self.names: set[str] = set()

    def write(self, fixture: Fixture, cases: Sequence[Case]) -> Iterator[str]:
        """Gives a remark for each case that another runner cannot judge as gscheck does."""
        for case in cases:
            if case.node is None:
                yield f"{case.id}: left out, as {case.unbuildable_reason}"
            elif remark := self._case(case, case.node, fixture.entry(case).value):
                yield f"{case.id}: {remark}"

    def _case(self, case: Case, node: Node, entry: dict[str, Any]) -> str:
        call, remark = find_operator(case.op).call(node), ""
        expected: list[Array] = []
        if case.expect_error:
            remark = "has no outputs, as its inputs are invalid on purpose"
        elif all(output.pinned for output in node.outputs):
            expected = [output.array() for output in node.outputs]
        else:
            try:
                pairs = list(zip(node.outputs, self.oracle.expect(call), strict=True))
                expected = [output.array() if output.pinned else e.values for output, e in pairs]
                if questions := [q.text for output, e in pairs if not output.pinned for q in e.questions]:
                    remark = f"holds one of several right answers, as {questions[0]} is open"
            except NoOracleError as error:
                remark = f"has no outputs, as {error}"

        model = build_model(call, output_sizes=True)
        kept = {key: entry[key] for key in _CARRIED if key in entry}
        kept |= {"name": case.name, "order": len(self.names), "opsetStated": case.opset_stated}
        kept["outputs"] = [{"pinned": output.pinned, **_strictness(output)} for output in node.outputs]
        model.metadata_props.add(key=METADATA_KEY, value=json.dumps(kept))

        folder = self.folder / self._unique(case.name)
        files = _tensors("input", list(call.feeds), call.arrays) | _tensors(
            "output", [y.name for y in call.outputs], expected
        )
        for name, content in files.items():
            write_file(folder / DATA_SET / name, content)
        for path in (folder / DATA_SET).glob("*put_*.pb"):  # left by an earlier export of another case
            if path.name not in files:
                path.unlink()
        first = node.outputs[0]
        tolerance = first.tolerance or DEFAULT_TOLERANCES.get(first.dtype, Tolerance())
        write_file(folder / "data.json", json.dumps({"atol": tolerance.absolute, "rtol": tolerance.relative}) + "\n")
        write_file(folder / "model.onnx", model.SerializeToString())
        return remark

    def _unique(self, case_name: str) -> str:
        """Distinct even where the file system ignores letter case."""
        base = file_name(case_name)
        names = (base + f"_{number}" * (number > 1) for number in count(1))
        name = next(name for name in names if name.lower() not in self.names)
        self.names.add(name.lower())
        return name


def _strictness(output: Output) -> dict[str, Any]:
    stated = {"tolerance": t.absolute, "relTolerance": t.relative} if (t := output.tolerance) else {}
    return stated | ({} if output.allow_nan else {"allowNaN": False})


def _tensors(kind: str, names: Sequence[str], arrays: Sequence[Array]) -> dict[str, bytes]:
    files = {}
    for number, (name, array) in enumerate(zip(names, arrays, strict=False)):
        fill_tensor(tensor := messages().TensorProto(name=name), array)
        files[f"{kind}_{number}.pb"] = tensor.SerializeToString()
    return files
