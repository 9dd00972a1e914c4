"""The two tables on Resize: how much of its suite each runtime gets right, and what it does with the pinned cases."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import gscheck
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.result import FailureKind
from gscheck.ops import find_operator
from gscheck.runner.check import check_case
from gscheck.workers.executor import Executor
from scripts.findings.bug_table import Answer, wrong_and_not_run
from scripts.findings.support import support_cell

MAX_OUTPUT_SIZE = 1024
BUG_HEADINGS = ["Case", "Input", "Right", "Wrong", "Not run by"]
#: Each row of the support table, with the mode and the value of `antialias` that it counts.
KERNELS = {
    "nearest": ("nearest", 0),
    "linear": ("linear", 0),
    "cubic": ("cubic", 0),
    "linear, antialias": ("linear", 1),
    "cubic, antialias": ("cubic", 1),
}
#: A longer tensor is not written out.
MAX_VALUES_SHOWN = 8


class Column(NamedTuple):
    """What one runtime did."""

    support: list[str]
    answers: list[Answer]


def measure(executor: Executor, sample_size: int | None) -> Column:
    support = [support_cell(executor, _counted_cases(*kernel), sample_size) for kernel in KERNELS.values()]
    return Column(support, [_answer(case, executor) for case in _pinned_cases()])


def support_rows(columns: Mapping[str, Column]) -> list[list[str]]:
    return [[title, *(column.support[row] for column in columns.values())] for row, title in enumerate(KERNELS)]


def bug_rows(columns: Mapping[str, Column]) -> list[list[str]]:
    """A row for each case that some runtime gets wrong."""
    rows = []
    for number, case in enumerate(_pinned_cases()):
        if cells := wrong_and_not_run({label: column.answers[number] for label, column in columns.items()}):
            rows.append([f"`{case.name}`", _inputs_in_words(case), _in_words(case.node.outputs[0].array()), *cells])
    return rows


@cache
def _suite() -> list[Case]:
    return gscheck.load(suite="resize")


def _pinned_cases() -> list[Case]:
    return [case for case in _suite() if case.node.outputs[0].pinned]


def _counted_cases(mode: str, antialias: int) -> list[Case]:
    def counts(case: Case) -> bool:
        keywords = find_operator(case.op).keywords(case.node)
        x, y = case.node.inputs[0], case.node.outputs[0]
        is_plain = (x.rank, x.dtype) == (4, "float32") and x.shape[:2] == y.shape[:2] and "_last" not in case.name
        return is_plain and y.size <= MAX_OUTPUT_SIZE and (keywords["mode"], keywords["antialias"]) == (mode, antialias)

    return list(filter(counts, _suite()))


def _answer(case: Case, executor: Executor) -> Answer:
    (checked,) = check_case(case, [executor])
    result, outputs = checked.result, checked.observation.outputs
    if not result.broken:
        return Answer(ran=result.judged)
    if result.failure is FailureKind.WRONG_SHAPE:
        return Answer(ran=True, mistake=f"the shape {list(outputs[0].shape)}")
    if result.worst is None:
        return Answer(ran=True, mistake=result.failure.value)
    (y,) = outputs
    element = result.worst.flat_index
    if y.size <= MAX_VALUES_SHOWN:
        return Answer(ran=True, mistake=_listed(y))
    right = case.node.outputs[0].array().flat[element]
    return Answer(ran=True, mistake=f"{y.flat[element]:.4g} for {right:.4g} at element {element}")


def _inputs_in_words(case: Case) -> str:
    x, *lists = filter(None, case.node.inputs)
    attributes = [
        value if isinstance(value, str) else f"{name} {list(value) if isinstance(value, tuple) else value}"
        for name, value in case.node.attrs.items()
    ]
    words = [*attributes, *(f"{tensor.name} {_listed(tensor.array())}" for tensor in lists)]
    return f"{_in_words(x.array())}; {', '.join(words)}"


def _in_words(array: Array) -> str:
    """A single row needs no shape."""
    shape = "" if array.size == array.shape[-1] else f" as {' by '.join(map(str, array.shape))}"
    return f"{_listed(array)}{shape}" if array.size <= MAX_VALUES_SHOWN else f"{array.size} values{shape}"


def _listed(array: Array) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in array.ravel().tolist())}]"
