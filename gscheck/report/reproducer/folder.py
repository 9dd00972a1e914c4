"""The files of one reproducer, and the folder that they go to."""

import io
from pathlib import Path

import numpy as np

from gscheck.files import write_new_folder
from gscheck.fixture.writing import file_name
from gscheck.judge.accepted_values import accepted_values
from gscheck.judge.failing_call import FailingCall
from gscheck.model.dtypes import Array, name_of
from gscheck.report.reproducer.issue import render_issue
from gscheck.report.reproducer.runtime import fed_inputs, model_of
from gscheck.report.reproducer.script import render_script

_MAX_NAME_LENGTH = 70


def write_reproducer(parent: Path, failing: FailingCall, title: str, timeout: float) -> Path:
    """Returns its folder, which is named after the backend, the operator and the finding's `title`."""
    spec = failing.observation.backend.spec
    backend = spec.id.kind if spec.label == spec.text else spec.label
    name = file_name(f"{backend}-{failing.result.op_name}-{title}")[:_MAX_NAME_LENGTH].rstrip("_.-")
    return write_new_folder(parent / name, _files(failing, timeout))


def _files(failing: FailingCall, timeout: float) -> dict[str, bytes]:
    model = model_of(failing)
    files = {
        "reproduce.py": render_script(failing, model, timeout).encode(),
        "issue.md": render_issue(failing, model).encode(),
    }
    if isinstance(model, bytes):
        files["model.onnx"] = model
    for number, array in enumerate(fed_inputs(failing).values()):
        files[f"input_{number}.npy"] = _npy(array)
    for number, criterion in enumerate(failing.criteria):
        accepted, shape = accepted_values(criterion), criterion.output.shape
        ends = np.stack([accepted.low, accepted.high]).reshape(2, len(accepted.low), *shape)
        files[f"expected_{number}.npy"] = _npy(_as_numbers(criterion.expected.reshape(shape)))
        files[f"accepted_{number}.npy"] = _npy(_as_numbers(ends))
    for number, array in enumerate(failing.observation.outputs or ()):
        files[f"got_{number}.npy"] = _npy(_as_numbers(array))
    return files


def _as_numbers(array: Array) -> Array:
    """NumPy would save bfloat16 as untyped bytes. That suits an input, whose bits count, but cannot be compared."""
    with np.errstate(invalid="ignore"):
        return array.astype(np.float32) if name_of(array.dtype) == "bfloat16" else array


def _npy(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, np.asarray(array, order="C"), allow_pickle=False)
    return stream.getvalue()
