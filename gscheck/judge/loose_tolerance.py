"""Notice a stated tolerance or a working precision so loose that the case would pass a kernel that computes nothing."""

import numpy as np

from gscheck.blocks import slices
from gscheck.judge.compare import Criterion, allowance, distance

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
