"""Write cases as ONNX test data: for each, a folder with model.onnx, test_data_set_0/*.pb and its tolerance."""

import itertools
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gscheck.backends.export_layout import (
    DATA_SET,
    DECLINED_FILE,
    EXPORT_MARK,
    MODEL_FILE,
    files_named,
    is_export_of,
    is_marked,
    parse,
    tensor_files,
)
from gscheck.backends.onnx_runtimes.models import build_model, fill_tensor
from gscheck.backends.onnx_runtimes.protobuf_classes import messages
from gscheck.commands.convert.tolerance_files import exported_tolerance, tolerance_files
from gscheck.commands.overwriting import require_distinct
from gscheck.errors import GscheckError
from gscheck.files import has_content, write_file
from gscheck.fixture.fixture import Fixture
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node
from gscheck.model.tensor import Output, Tolerance
from gscheck.model.tensor_files import RAW_SUFFIX
from gscheck.ops import find_operator

#: The layout has no place for some of a case's keys. They go into the model's metadata under this key, for `import`.
METADATA_KEY = "gscheck.case"
_COPIED_KEYS = ("provenance", "skipGpu", "requires", "expectError")


def require_own_folder(folder: Path) -> None:
    """Raise GscheckError if a case's folder holds test data that `export` did not write."""
    model = folder / MODEL_FILE
    with suppress(GscheckError):
        if has_content(model) and any(entry.key == METADATA_KEY for entry in parse(model).metadata_props):
            return
    for file in (model, *(folder / name for name in tolerance_files(Tolerance())), *tensor_files("input", folder)):
        if has_content(file):
            raise GscheckError(
                f"-o would overwrite {file}, which `gscheck export` did not write", "name another folder"
            )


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
    answers = [file for file in tensor_files("output", folder) if not _is_own(file)] + files_named(
        DECLINED_FILE, folder
    )
    in_the_way = [folder / name for name, content in tolerances.items() if _differs(folder / name, content)]
    if _holds(folder, call):
        files = {path: content for path, content in files.items() if path not in answers}
        leftovers = [file for file in tensor_files("output", folder) if file not in (*files, *answers)]
    else:
        in_the_way += answers
        leftovers = [*filter(_is_own, tensor_files("output", folder)), *_own_inputs(folder)]
    set_aside = [_set_aside(file) for file in in_the_way]
    for file in leftovers:
        file.unlink()
    for path, content in files.items():
        # An input that stays the same keeps its time, so that a device's outputs do not seem to be out of date.
        if not path.exists() or _differs(path, content):
            write_file(path, content)
    return set_aside


def _tensor_file(name: str, array: Array) -> bytes:
    tensor = messages().TensorProto(name=name, doc_string=EXPORT_MARK)
    fill_tensor(tensor, array)
    content: bytes = tensor.SerializeToString()
    return content


def _holds(folder: Path, call: Call) -> bool:
    """Whether the outputs that a device has left in the folder are still answers to this call."""
    try:
        constants = {tensor.name for tensor in parse(folder / MODEL_FILE).graph.initializer}
        return _is_own(folder / MODEL_FILE) and constants == call.initializers and is_export_of(call, folder)
    except GscheckError:
        return False


def _is_own(file: Path) -> bool:
    try:
        return is_marked(file)
    except GscheckError:
        return False


def _own_inputs(folder: Path) -> list[Path]:
    inputs = tensor_files("input", folder)
    return [file for file in inputs if file.parent.name == DATA_SET and file.suffix in (".pb", RAW_SUFFIX)]


def _differs(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() != content


def _set_aside(file: Path) -> Path:
    names = (f"{file.name}.old{number or ''}" for number in itertools.count())
    return file.rename(next(path for path in map(file.with_name, names) if not os.path.lexists(path)))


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
