"""Notice a stated tolerance that is so loose that the case would pass a kernel that computes nothing."""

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
