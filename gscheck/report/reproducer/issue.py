"""issue.md: a few lines about a failing call, to paste into the issue tracker of the runtime."""

import platform
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import gscheck
from gscheck.backends.registry import PYTHON_OPTION
from gscheck.core.dtypes import Array, name_of
from gscheck.core.json_values import to_json_values
from gscheck.core.node import ONNX_DOMAIN
from gscheck.onnx_io.messages import messages
from gscheck.onnx_io.model_file import attribute_value
from gscheck.report.formatting import describe_backend
from gscheck.report.markdown import code_block, escape
from gscheck.report.reproducer.runtime import SAVED_OUTPUTS, template_name
from gscheck.runner.failing_call import FailingCall
from gscheck.text import all_of, format_columns, printable, shorten

_MAX_VALUES = 64
_MAX_ROWS_OF_A_KIND = 10
_MAX_SUMMARY_LENGTH = 100

_Row = tuple[str, str]


def render_issue(failing: FailingCall, model: bytes | Path) -> str:
    result = failing.result
    title = f"{result.op_name} on {describe_backend(failing.observation.backend.info)}: {result.failure}"
    rows = _abridged([*_environment(failing), *_graph(model), *_tensors(failing)])
    table = format_columns([(printable(heading), text) for heading, text in rows])
    blocks = [
        f"### {escape(title)}",
        *_diagnosis(failing),
        code_block([*table, "", result.message, *result.details]),
        _instructions(failing),
        f"Found by gscheck {gscheck.__version__}.",
    ]
    return "\n\n".join(blocks) + "\n"


def _abridged(rows: Iterable[_Row]) -> Iterator[_Row]:
    """A graph may have any number of nodes, inputs and outputs."""
    for _, group in groupby(rows, key=lambda row: row[0]):
        alike = list(group)
        yield from alike[:_MAX_ROWS_OF_A_KIND]
        if len(alike) > _MAX_ROWS_OF_A_KIND:
            yield "", f"... and {len(alike) - _MAX_ROWS_OF_A_KIND:,} more"


def _diagnosis(failing: FailingCall) -> Iterator[str]:
    result = failing.result
    if fault := result.named_suspect:
        condition = f" It acts so {result.blame.condition}." if result.blame.resembles else ""
        yield f"**Likely cause:** {escape(fault.wrong + condition)}"
        yield f"**Likely fix:** {escape(fault.fix)}"


def _environment(failing: FailingCall) -> Iterator[_Row]:
    backend = failing.observation.backend
    yield "runtime", describe_backend(backend.info)
    if options := [f"{key}={value}" for key, value in backend.spec.options.items() if key != PYTHON_OPTION]:
        yield "options", ", ".join(options)
    if failing.result.variant:
        yield "variant", failing.result.variant
    yield "platform", f"{platform.platform()}, {backend.interpreter}"
    if failing.result.precision:
        yield "judged with", str(failing.result.precision)


def _graph(source: bytes | Path) -> Iterator[_Row]:
    if isinstance(source, Path):
        yield "model", f"{source}, which is too large to attach"
        return
    model = messages().ModelProto.FromString(source)
    yield "opset", ", ".join(f"{entry.domain or ONNX_DOMAIN} {entry.version}" for entry in model.opset_import)
    for node in model.graph.node:
        arguments = [name or '""' for name in node.input] + [_attribute(each) for each in node.attribute]
        yield "node", f"{', '.join(node.output)} = {node.op_type}({', '.join(arguments)})"


def _attribute(attribute: Any) -> str:
    value = attribute_value(attribute)
    if attribute.type in (attribute.FLOAT, attribute.FLOATS):
        value = _nested(np.array(value, np.float32))
    return f"{attribute.name}={'...' if value is None else value}"


def _tensors(failing: FailingCall) -> Iterator[_Row]:
    call, returned = failing.call, failing.observation.outputs
    for name, array in call.feeds.items():
        yield "constant" if name in call.initializers else "input", _tensor(name, array)
    if failing.criteria:
        for output, criterion in zip(call.outputs, failing.criteria, strict=True):
            yield "expected", _tensor(output.name, criterion.expected.reshape(criterion.output.shape))
    else:
        yield "expected", "an error, as the inputs are invalid" if failing.must_refuse else "an answer"
    if not returned:
        yield "got", shorten(failing.result.message, _MAX_SUMMARY_LENGTH)
    for number, array in enumerate(returned or ()):
        yield "got", _tensor(call.outputs[number].name if number < len(call.outputs) else "one more output", array)


def _tensor(name: str, array: Array) -> str:
    """Such as "x: float32 [1, 2] = [[10, 20]]". The values of a larger tensor are only in its file."""
    heading = f"{name}: {name_of(array.dtype)} {list(array.shape)}"
    return f"{heading} = {_nested(array)}" if 0 < array.size <= _MAX_VALUES else heading


def _nested(array: Array) -> str:
    if array.ndim == 0:
        return str(to_json_values(array)[0])
    return f"[{', '.join(_nested(np.asarray(part)) for part in array)}]"


def _instructions(failing: FailingCall) -> str:
    if template_name(failing.observation.backend.spec) == SAVED_OUTPUTS:
        files = all_of(f"`output_{number}.npy`" for number in range(len(failing.call.outputs)))
        return (
            "To reproduce it, run the attached inputs in your own harness, and save the answer beside them as "
            f"{files}. `python reproduce.py` then checks it, and needs only NumPy."
        )
    return (
        "To reproduce it, run `python reproduce.py` in the attached folder. It needs only NumPy and the runtime, and "
        "exits with 1 while the bug is there."
    )
