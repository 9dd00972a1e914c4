"""The tolerance to write into a fixture, and the test for one that is so loose that a kernel need compute nothing."""

import math

import numpy as np

from gscheck.blocks import slices
from gscheck.core.dtypes import PRECISION, name_of
from gscheck.judge.compare import Criterion, allowance, distance
from gscheck.ops.expectation import Expectation

LOOSE_TOLERANCE = "the tolerance is so loose that an output of zeros would pass"


def zeros_would_pass(criterion: Criterion) -> bool:
    """False for an output that really is all zeros."""
    if criterion.allows_rounding:
        return False  # No stated tolerance applies.
    expects_nonzero = False
    for block in slices(criterion.expected.size):  # In a large output, the first block nearly always settles it.
        expected = criterion.expected[block]
        if criterion.has_open_elements:
            expected = expected[~criterion.unjudged_mask().flat[block]]
        if (distance(np.zeros_like(expected), expected) > allowance(expected, criterion.tolerance)).any():
            return False
        expects_nonzero = expects_nonzero or bool(expected.any())
    return expects_nonzero


def precision_accepts_zeros(criterion: Criterion) -> bool:
    return criterion.expectation.narrow_precision is not None and accepts_zeros(criterion)


def accepts_zeros(criterion: Criterion) -> bool:
    """Whether the room for rounding takes in an output of zeros, although that is not the expected one."""
    expected = criterion.expected
    if not expected.any():
        return False
    # The largest value nearly always settles it, and spares computing the bound of the others.
    largest = np.array([abs(expected).argmax()])
    if criterion.rejects(np.zeros(1, expected.dtype), largest).any():
        return False
    return not criterion.rejects(np.zeros_like(expected)).any()


def fair_tolerance(expectation: Expectation) -> dict[str, float]:
    """The keys to add to a fixture's output.

    There are none if the operator has no rounding bound, or if no tolerance would be fair, as near a tie.
    """
    if not expectation.bounds_rounding:
        return {}
    values = expectation.values.reshape(-1)
    precision = PRECISION.get(name_of(values.dtype))
    relative: float = 0
    if precision and precision.unit > PRECISION["float32"].unit:
        # In a 16-bit type the final rounding dominates, and that grows with the value.
        relative = _round_up(2 * precision.unit)

    is_judged = ~expectation.open_mask().reshape(-1)
    absolute = 0.0
    must_be_exact = True
    for block in slices(values.size):
        elements = np.flatnonzero(is_judged[block]) + block.start
        expected = values[elements]
        accepted = expectation.accepted_range(elements, open_answers=False)
        radius = np.max([distance(end, expected) for end in (*accepted.low, *accepted.high)], axis=0, initial=0)
        if not radius.any():
            continue
        if precision is None or not accepted.is_range or np.isinf(radius).any():
            return {}
        magnitude = np.nan_to_num(abs(expected.astype(np.float64)), posinf=0)
        absolute = max(absolute, float((radius - relative * magnitude).max()))
        must_be_exact = False

    keys = {"tolerance": _round_up(absolute)}
    if relative and not must_be_exact:
        keys["relTolerance"] = relative
    return keys


def _round_up(number: float) -> float:
    """Round up to two significant digits."""
    if number <= 0:
        return 0
    digits, exponent = f"{number:.9e}".split("e")
    return float(f"{math.floor(float(digits) * 10) + 1}e{int(exponent) - 1}")
