"""A reproducer's folder, and its reproduce.py, which makes one failing call with NumPy and the runtime alone."""

import io
from pathlib import Path

import jinja2
import numpy as np

from gscheck.core.dtypes import Array, name_of
from gscheck.core.result import FailureKind
from gscheck.files import write_new_folder
from gscheck.fixture.writing import file_name
from gscheck.judge.accepted_values import accepted_values
from gscheck.report.reproducer.issue import render_issue
from gscheck.report.reproducer.runtime import Code, fed_inputs, literal, model_of, template_name, template_values
from gscheck.runner.failing_call import FailingCall
from gscheck.text import printable

#: Each runtime's template extends script.py.jinja. Every `{{ value }}` in them is written as a Python literal.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    finalize=literal,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["code"] = Code

_MAX_NAME_LENGTH = 70


def render_script(failing: FailingCall, model: bytes | Path, timeout: float) -> str:
    call, spec = failing.call, failing.observation.backend.spec
    inputs = [(name, name_of(array.dtype)) for name, array in fed_inputs(failing).items()]
    outputs = [(printable(output.name), output.dtype) for output in call.outputs]
    # A wrong type is a failure too, so the script must be able to read the types that did come back.
    returned_types = [name_of(array.dtype) for array in failing.observation.outputs or ()]
    return _TEMPLATES.get_template(f"{template_name(spec)}.py.jinja").render(
        inputs=inputs,
        outputs=outputs,
        has_bfloat16="bfloat16" in [*(dtype for _, dtype in inputs + outputs), *returned_types],
        large_model=str(model) if isinstance(model, Path) else None,
        for_model=spec.for_model,
        timeout=timeout,
        must_refuse=failing.must_refuse,
        checks_values=bool(failing.criteria),
        misbehaves=failing.result.failure is FailureKind.MISBEHAVIOUR,
        may_not_return=failing.result.failure in (FailureKind.CRASH, FailureKind.TIMEOUT),
        **template_values(failing),
    )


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
