"""From the outputs that a backend returned to a status, with the words that explain it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gscheck.dtypes import Array, name_of
from gscheck.judge.compare import Comparison, Standard
from gscheck.ops.values import show
from gscheck.result import Result, Status
from gscheck.tensor import Output
from gscheck.text import either, plural, rough


def misfit(outputs: Sequence[Array], declared: Sequence[Output]) -> str:
    """What is wrong with the number, shapes or types of the outputs, if anything."""
    if len(outputs) != len(declared):
        return f"returned {plural(len(outputs), 'output')}, expected {len(declared)}"
    for actual, output in zip(outputs, declared, strict=True):
        if actual.shape != output.shape:
            return f"{output.name} has the shape {list(actual.shape)}, expected {list(output.shape)}"
        if name_of(actual.dtype) != output.dtype:
            return f"{output.name} has the type {actual.dtype}, expected {output.dtype}"
    return ""


def judge(blank: Result, pairs: Sequence[tuple[Array, Standard]], caveats: Sequence[str] = ()) -> Result:
    """Fill in `blank` from outputs of the right shapes and types, each with its standard.

    `caveats` say why the inputs may not be the ones that a pin was made from.
    """
    compared = [(actual, standard, standard.compare(actual)) for actual, standard in pairs]
    elements = sum(actual.size for actual, _ in pairs)
    result = replace(
        blank,
        status=Status.PASS,
        elements=elements,
        wrong=sum(comparison.wrong_count for _, _, comparison in compared),
        open=sum(comparison.open for _, _, comparison in compared),
    )
    for actual, standard, comparison in compared:
        if comparison.wrong_count:
            return _failure(result, actual, standard, comparison, caveats)
    if not result.open:
        return result
    questions = either(dict.fromkeys(q.text for _, s in pairs if not s.pinned for q in s.expectation.questions), "and")
    if not any(comparison.judged for _, _, comparison in compared):
        return replace(result, status=Status.UNVERIFIED, message=f"every element is open: {questions}")
    return replace(result, message=f"{result.open:,} of {plural(elements, 'element')} open: {questions}")


def difference(actual: Array, standard: Standard, comparison: Comparison, verb: str = "got") -> str:
    worst = comparison.worst
    index = ",".join(map(str, np.unravel_index(worst, actual.shape))) if actual.ndim else ""
    expected = standard.expected[worst]
    allowed = f"allowed ±{rough(limit)}" if (limit := standard.allowed(worst)) else "must be exact"
    if np.isnan(expected) and not standard.output.allow_nan:
        allowed = "allowNaN is false"
    return (
        f"{comparison.wrong_count:,} of {plural(actual.size, 'element')} "
        f"{'differs' if comparison.wrong_count == 1 else 'differ'}; worst {standard.output.name}[{index}]: "
        f"{verb} {show(actual.flat[worst])}, expected {show(expected)} ({allowed})"
    )


def _failure(
    result: Result, actual: Array, standard: Standard, comparison: Comparison, caveats: Sequence[str]
) -> Result:
    message = difference(actual, standard, comparison)
    details = [standard.expectation.locate(comparison.worst)]
    if standard.rounding_explains(actual, comparison):
        message += "; rounding explains it"
        details.append("the stated tolerance is tighter than a correct kernel can promise; see --tolerance auto")
    elif standard.pinned:
        details += [_suspect_pin(actual, standard, comparison), *caveats]
    return replace(result, status=Status.FAIL, message=message, details=tuple(filter(None, details)))


def _suspect_pin(actual: Array, standard: Standard, comparison: Comparison) -> str:
    oracle = standard.expectation.values
    if not standard.compare(oracle).wrong[comparison.worst]:
        return ""
    return f"the pin is suspect: the reference contradicts it too, and gives {show(oracle.flat[comparison.worst])}"
