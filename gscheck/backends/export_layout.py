"""What `export`, which writes a case's folder, and the `files` backend, which reads it, must agree on."""

from dataclasses import dataclass

from gscheck.model.node import Call

MODEL_FILE = "model.onnx"
DATA_SET = "test_data_set_0"
#: `export` gives every model and tensor this `doc_string`. An expected output has the very name that a device's output
#: may have, and this tells the two apart wherever the file is copied to.
EXPORT_MARK = "Written by gscheck export."


@dataclass(frozen=True, kw_only=True)
class ExportedCall(Call):
    """A call, and where `export` puts its case."""

    folder: str
    #: The folder that one more case of the same name would have got. If it exists, `folder` may be another case's.
    next_namesake: str
