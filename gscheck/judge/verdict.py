"""From the outputs that a backend returned to a status, with the words that explain it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gscheck.judge.compare import Comparison, Criterion
from gscheck.judge.diagnose import as_suspect, pattern, suspects
from gscheck.judge.picture import picture
from gscheck.model.dtypes import Array, name_of
from gscheck.model.node import Call
from gscheck.model.result import Result, Status, Suspect
from gscheck.model.spelling import show
from gscheck.model.tensor import Output, Tensor
from gscheck.ops import operator_of
from gscheck.ops.fault import Fault
from gscheck.text import either, plural, rough


def misfit(outputs: Sequence[Array], declared: Sequence[Tensor]) -> str:
    """What is wrong with the number, shapes or types of the outputs, if anything."""
    if len(outputs) != len(declared):
        return f"returned {plural(len(outputs), 'output')}, expected {len(declared)}"
    for actual, output in zip(outputs, declared, strict=True):
        if actual.shape != output.shape:
            return f"{output.name} has the shape {list(actual.shape)}, expected {list(output.shape)}"
        if name_of(actual.dtype) != output.dtype:
            return f"{output.name} has the type {actual.dtype}, expected {output.dtype}"
    return ""


@dataclass(frozen=True)
class Clues:
    """What helps to explain a failure."""

    call: Call
    faults: Callable[[], Sequence[Fault]]  # those that could show in this case
    caveats: Sequence[str] = ()  # why the inputs may not be the ones that a pin was made from
    oracle: str = ""  # its name, unless it is the backend itself


def settle_open_shapes(outputs: Sequence[Array], criteria: Sequence[Criterion]) -> list[Criterion]:
    """Where even the shape is open and nothing is pinned, hold an output to the answer that has its shape."""
    settled = list(criteria)
    for number, (actual, criterion) in enumerate(zip(outputs, criteria, strict=False)):
        if not criterion.pinned and (other := criterion.expectation.reshaped(actual.shape)):
            settled[number] = Criterion(replace(criterion.output, shape=actual.shape), other, criterion.auto)
    return settled


def judge_misfit(blank: Result, outputs: Sequence[Array], declared: Sequence[Output], clues: Clues) -> Result:
    same_shapes = [actual.shape for actual in outputs] == [output.shape for output in declared]
    found = tuple(as_suspect(fault) for fault in clues.faults() if fault.changes_type and same_shapes)
    return replace(blank, status=Status.FAIL, message=misfit(outputs, declared), suspects=found)


def judge(blank: Result, pairs: Sequence[tuple[Array, Criterion]], clues: Clues) -> Result:
    """Fill in `blank` from outputs of the right shapes and types, each with its criterion."""
    compared = [(actual, criterion, criterion.compare(actual)) for actual, criterion in pairs]
    elements = sum(actual.size for actual, _ in pairs)
    result = replace(
        blank,
        status=Status.PASS,
        elements=elements,
        wrong=sum(comparison.wrong_count for _, _, comparison in compared),
        open=sum(comparison.open for _, _, comparison in compared),
    )
    for actual, criterion, comparison in compared:
        if comparison.wrong_count:
            return _failure(result, actual, criterion, comparison, clues)
    if not result.open:
        return result
    questions = either(dict.fromkeys(q.text for _, s in pairs if not s.pinned for q in s.expectation.questions), "and")
    if not any(comparison.judged for _, _, comparison in compared):
        return replace(result, status=Status.UNVERIFIED, message=f"every element is open: {questions}")
    return replace(result, message=f"{result.open:,} of {plural(elements, 'element')} open: {questions}")


def answers(criterion: Criterion, element: int) -> str:
    """What a correct kernel may give for one element, as in "5 to 6 or NaN"."""
    accepted = criterion.expectation.accepted_range(np.array([element]), open_answers=not criterion.pinned)
    ends = list(zip(accepted.low[:, 0], accepted.high[:, 0], strict=True))
    widest = [(a, b) for a, b in ends if not any(c <= a and b <= d and (c, d) != (a, b) for c, d in ends)]
    return either(dict.fromkeys(" to ".join(dict.fromkeys([show(low), show(high)])) for low, high in widest))


def difference(actual: Array, criterion: Criterion, comparison: Comparison, verb: str = "got") -> str:
    worst = comparison.worst
    index = ",".join(map(str, np.unravel_index(worst, actual.shape))) if actual.ndim else ""
    expected = criterion.expected[worst]
    allowed = f"allowed ±{rough(limit)}" if (limit := criterion.allowed(worst)) else "must be exact"
    if not criterion.pinned and criterion.expectation.open_mask().flat[worst]:
        allowed = f"open, but only to {answers(criterion, worst)}"
    if np.isnan(expected) and not criterion.output.allow_nan:
        allowed = "allowNaN is false"
    return (
        f"{comparison.wrong_count:,} of {plural(actual.size, 'element')} "
        f"{'differs' if comparison.wrong_count == 1 else 'differ'}; worst {criterion.output.name}[{index}]: "
        f"{verb} {show(actual.flat[worst])}, expected {show(expected)} ({allowed})"
    )


def _failure(result: Result, actual: Array, criterion: Criterion, comparison: Comparison, clues: Clues) -> Result:
    message = difference(actual, criterion, comparison)
    explainer = operator_of(clues.call).explainer
    details = [explainer.locate(clues.call, comparison.worst)] if explainer else []
    found: list[Suspect] = []
    if criterion.rounding_explains(actual, comparison):
        message += "; rounding explains it"
        details.append("the stated tolerance is tighter than a correct kernel can promise; see --tolerance auto")
        where = "a tolerance tighter than rounding"
    elif criterion.pinned and clues.oracle and (doubt := _suspect_pin(criterion, comparison, clues.oracle)):
        details += [doubt, *clues.caveats]
        where = "a suspect pin"
    else:
        details += clues.caveats if criterion.pinned else ()
        if not criterion.pinned and not criterion.expectation.bounds_rounding:
            details.append(
                f"judged by {clues.oracle}, with no rounding bound; a pin or a tolerance would settle a doubt"
            )
        found = suspects(clues.faults(), clues.call, actual, criterion, comparison.wrong)
        where = "" if not all(suspect.weak for suspect in found) else pattern(clues.call, criterion, comparison)
        details.append(where and f"the errors lie {where}")
    return replace(
        result,
        status=Status.FAIL,
        message=message,
        details=tuple(filter(None, details)),
        suspects=tuple(found),
        pattern=where,
        picture=picture(clues.call, actual, criterion, comparison),
    )


def _suspect_pin(criterion: Criterion, comparison: Comparison, name: str) -> str:
    worst = np.array([comparison.worst])
    oracle = criterion.expectation.values.flat[worst]
    if not criterion.rejects(oracle, worst)[0]:
        return ""
    return f"the pin is suspect: the oracle ({name}) contradicts it too, and gives {show(oracle[0])}"
