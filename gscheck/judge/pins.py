"""What the oracle has to say when a backend misses a pin."""

from dataclasses import dataclass, replace

import numpy as np

from gscheck.judge.compare import Comparison, Criterion
from gscheck.model.backend import BackendId
from gscheck.model.dtypes import Array
from gscheck.model.json_values import show
from gscheck.model.policy import ToleranceMode
from gscheck.text import all_of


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
