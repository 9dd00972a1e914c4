"""Write cases as ONNX test data: for each, a folder with model.onnx, test_data_set_0/*.pb and its tolerance."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gscheck.backends.export_layout import (
    DATA_SET,
    EXPORT_MARK,
    MODEL_FILE,
)
from gscheck.backends.onnx_runtimes.models import build_model, fill_tensor
from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.commands.convert.export_folder import METADATA_KEY, write_folder
from gscheck.commands.convert.tolerance_files import exported_tolerance, tolerance_files
from gscheck.commands.overwriting import require_distinct
from gscheck.fixture.fixture import Fixture
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Node
from gscheck.model.tensor import Output
from gscheck.ops import find_operator

_COPIED_KEYS = ("provenance", "skipGpu", "requires", "expectError")


def write_case(
    folder: Path, case: Case, fixture: Fixture, expected: Expected | NothingExpected, order: int, *, raw: bool
) -> list[Path]:
    """`order` is the number of cases that were written before this one. `import` restores that order.

    Returns the new names of the files that were in the way and are not gscheck's, such as a device's old outputs.
    """
    node = case.node
    assert node is not None, "a case that cannot be built is never exported"
    call = expected.call if isinstance(expected, Expected) else find_operator(case.op).call(node)
    model = build_model(call, output_sizes=True)
    model.doc_string = EXPORT_MARK
    metadata = _metadata(case, node, fixture.entry(case).value, order)
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    first = node.outputs[0]
    tolerances = tolerance_files(exported_tolerance(first.tolerance, first.dtype))

    # The model comes first, since it is what shows that the folder is an export.
    files = {folder / MODEL_FILE: model.SerializeToString()}
    files |= {folder / name: content for name, content in tolerances.items()}
    for number, (name, array) in enumerate(call.model_feeds.items()):
        files[folder / DATA_SET / f"input_{number}.pb"] = _tensor_file(name, array)
        if raw:
            files[folder / DATA_SET / f"input_{number}.bin"] = array.tobytes()
    for number, criterion in enumerate(expected.criteria if isinstance(expected, Expected) else ()):
        values = criterion.expected.reshape(criterion.output.shape)
        files[folder / DATA_SET / f"output_{number}.pb"] = _tensor_file(call.outputs[number].name, values)

    require_distinct({"-o": folder / "data.json"}, [fixture.path])
    return write_folder(folder, call, files)


def _tensor_file(name: str, array: Array) -> bytes:
    tensor = messages().TensorProto(name=name, doc_string=EXPORT_MARK)
    fill_tensor(tensor, array)
    content: bytes = tensor.SerializeToString()
    return content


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
