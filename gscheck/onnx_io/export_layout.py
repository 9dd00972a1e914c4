"""What `export`, which writes a case's folder, and the `files` backend, which reads it, must agree on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gscheck.core.node import Call
from gscheck.errors import GscheckError
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.node_model import build_model
from gscheck.onnx_io.tensor_files import RAW_SUFFIX, SUFFIXES

MODEL_FILE = "model.onnx"
DATA_SET = "test_data_set_0"
#: `export` gives every model and tensor this `doc_string`. An expected output has the very name that a device's output
#: may have, and this tells the two apart wherever the file is copied to.
EXPORT_MARK = "Written by gscheck export."
#: A device declines a case by writing its reason into this file, where it would put the outputs.
DECLINED_FILE = "unsupported.txt"

#: The layout has no place for some of a case's keys. They go into the model's metadata under this key, for `import`.
METADATA_KEY = "gscheck.case"


@dataclass(frozen=True, kw_only=True)
class ExportedCall(Call):
    """A call, and where `export` puts its case."""

    folder: str
    #: The folder that one more case of the same name would have got. If it exists, `folder` may be another case's.
    next_namesake: str


def parse(file: Path) -> Any:
    """The ModelProto or TensorProto in a file."""
    message_class = messages().ModelProto if file.name == MODEL_FILE else messages().TensorProto
    try:
        return message_class.FromString(file.read_bytes())
    except Exception as error:  # protobuf raises errors of its own for a damaged file.
        raise GscheckError(f"{file.name} cannot be read\n{file}: {error}") from error


def is_marked(file: Path) -> bool:
    return file.suffix.lower() in (".pb", ".onnx") and parse(file).doc_string == EXPORT_MARK


def is_expected_output(file: Path, folder: Path) -> bool:
    if is_marked(file):
        return True
    if file.suffix.lower() != ".pb" or file.parent == folder:
        return False
    # Release 0.1.0 marked nothing. Beside its model or its inputs, an output without a mark may be the expected one.
    exported = [folder / MODEL_FILE, file.with_name("input_0.pb")]
    return any(other.exists() and not is_marked(other) for other in exported)


def files_named(pattern: str, folder: Path) -> list[Path]:
    """A device may leave a file in the case's folder, or in its data set."""
    return [*sorted(folder.glob(pattern)), *sorted((folder / DATA_SET).glob(pattern))]


def tensor_files(kind: str, folder: Path) -> list[Path]:
    """The files of the case's inputs or outputs, such as output_0.bin. `kind` is "input" or "output"."""
    files = files_named(f"{kind}_*", folder)
    numbered = (file for file in files if file.stem.removeprefix(f"{kind}_").isdecimal())
    return [file for file in numbered if file.suffix.lower() in (RAW_SUFFIX, *SUFFIXES)]


def is_export_of(call: Call, folder: Path) -> bool:
    """Whether the folder's model is this very node, and its constants and any .pb files hold the same inputs."""
    graph = parse(folder / MODEL_FILE).graph
    own = build_model(replace(call, initializers=frozenset(tensor.name for tensor in graph.initializer))).graph
    if (graph.node, graph.initializer, graph.input) != (own.node, own.initializer, own.input):
        return False
    files = {folder / DATA_SET / f"input_{number}.pb": value.name for number, value in enumerate(graph.input)}
    return all(parse(file).raw_data == call.feeds[name].tobytes() for file, name in files.items() if file.exists())
