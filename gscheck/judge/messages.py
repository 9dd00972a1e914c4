"""Put into words how an output is wrong: in its form, in its values, or only beside a pin that the oracle disputes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gscheck.core.backend import BackendId
from gscheck.core.dtypes import Array, name_of
from gscheck.core.json_values import show
from gscheck.core.policy import ToleranceMode
from gscheck.core.result import FailureKind
from gscheck.core.tensor import Tensor
from gscheck.judge.compare import Comparison, Criterion
from gscheck.text import all_of, either, plural, two_digits


@dataclass(frozen=True)
class Mismatch:
    kind: FailureKind
    message: str
    cause: str  # The message without the shapes, which differ from case to case.


def find_mismatch(outputs: Sequence[Array], declared: Sequence[Tensor]) -> Mismatch | None:
    if len(outputs) != len(declared):
        message = f"returned {plural(len(outputs), 'output')}, expected {len(declared)}"
        return Mismatch(FailureKind.WRONG_OUTPUT_COUNT, message, message)
    for actual, output in zip(outputs, declared, strict=True):
        if actual.shape != output.shape:
            message = f"{output.name} has the shape {list(actual.shape)}, expected {list(output.shape)}"
            return Mismatch(FailureKind.WRONG_SHAPE, message, f"{output.name} has the wrong shape")
        if name_of(actual.dtype) != output.dtype:
            message = f"{output.name} has the type {actual.dtype}, expected {output.dtype}"
            return Mismatch(FailureKind.WRONG_TYPE, message, message)
    return None


def element_name(tensor: Tensor, element: int) -> str:
    """Such as "y[0,0,1,2]"."""
    index = np.unravel_index(element, tensor.shape) if tensor.rank else ()
    return f"{tensor.name}[{','.join(map(str, index))}]"


def describe_right_answers(criterion: Criterion, element: int) -> str:
    """What a correct kernel may give for one element, such as "5 to 6 or NaN"."""
    accepted = criterion.accepted_range(np.array([element]), open_answers=not criterion.pinned)
    intervals = list(zip(accepted.low[:, 0], accepted.high[:, 0], strict=True))
    phrases = []
    for low, high in intervals:
        inside_another = any(a <= low and high <= b and (a, b) != (low, high) for a, b in intervals)
        if not inside_another:
            phrases.append(show(low) if show(low) == show(high) else f"{show(low)} to {show(high)}")
    return either(dict.fromkeys(phrases))


def describe_difference(
    actual: Array, criterion: Criterion, comparison: Comparison, *, got: str = "got", expected: str = "expected"
) -> str:
    """Count the wrong elements and quote the worst. `got` and `expected` are the words before its two values."""
    worst = comparison.worst
    verb = "differs" if comparison.wrong_count == 1 else "differ"
    return (
        f"{comparison.wrong_count:,} of {plural(actual.size, 'element')} {verb}; "
        f"worst {element_name(criterion.output, worst)}: "
        f"{got} {show(actual.flat[worst])}, {expected} {show(criterion.expected[worst])} "
        f"({_describe_allowed(criterion, worst)})"
    )


def _describe_allowed(criterion: Criterion, element: int) -> str:
    if np.isnan(criterion.expected[element]) and not criterion.output.allow_nan:
        return "allowNaN is false"
    if criterion.has_open_elements and criterion.open_mask().flat[element]:
        answers = describe_right_answers(criterion, element)
        return "must be exact" if answers == show(criterion.expected[element]) else f"allowed {answers}"
    limit = criterion.allowed_error(element)
    if not limit and criterion.expectation.narrow_precision:  # A copy may have been narrowed, so it need not be exact.
        answers = describe_right_answers(criterion, element)
        if answers != show(criterion.expected[element]):
            return f"allowed {answers}"
    return f"allowed ±{two_digits(limit)}" if limit else "must be exact"


@dataclass(frozen=True)
class PinRemark:
    text: str
    cause: str = ""  # Set if the failure needs no fault of the kernel's to explain it.


def remark_on_pin(actual: Array, criterion: Criterion, comparison: Comparison, oracle: BackendId) -> PinRemark | None:
    """The pin is suspect only if the oracle misses it too, and agrees with the backend."""
    if not criterion.pinned:
        return None
    worst, wrong = np.array([comparison.worst]), np.flatnonzero(comparison.wrong)
    oracles_value = criterion.expectation.values.flat[worst]
    unpinned = replace(criterion, output=criterion.output.without_pin())
    shape = criterion.output.shape
    questions = [each.text for each in unpinned.questions if np.broadcast_to(each.mask, shape).flat[comparison.worst]]
    oracle_misses = criterion.rejects(oracles_value, worst)[0]
    if not (oracle_misses or questions):
        return None

    shown = show(oracles_value[0])
    if not _accepts(unpinned, actual.reshape(-1)[wrong], wrong):
        text = f"the oracle ({oracle}) gives {shown}, but the backend does not agree with that either"
        return PinRemark(text) if oracle_misses else None
    if questions and _accepts(unpinned, criterion.expected[worst], worst):
        text = f"the pin settles an open question, and without it this would pass: {all_of(questions)}"
        # Where any value is accepted, passing without the pin says nothing about the kernel.
        return PinRemark(text, "" if unpinned.unjudged_mask().flat[wrong].any() else "another answer than the pin's")
    return PinRemark(
        f"the pin is suspect: the oracle ({oracle}) contradicts it too, and gives {shown}", "a suspect pin"
    )


def _accepts(criterion: Criterion, values: Array, elements: Array) -> bool:
    """A stated tolerance may be tighter than rounding, and two answers that differ only by rounding agree."""
    missed = criterion.rejects(values, elements)
    return not replace(criterion, mode=ToleranceMode.AUTO).rejects(values[missed], elements[missed]).any()
