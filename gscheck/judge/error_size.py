"""How large the errors of a failed output are, so that a baseline can tell when they grow."""

from typing import NamedTuple

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.judge.compare import Comparison, Criterion, distance
from gscheck.model.dtypes import Array


class ErrorSize(NamedTuple):
    deviation: float  # The largest finite error.
    nonfinite: int  # The wrong elements whose error is not finite, because of a NaN or an infinity.


def error_size(actual: Array, criterion: Criterion, comparison: Comparison) -> ErrorSize:
    values = actual.reshape(-1)

    def size_in(block: slice) -> ErrorSize:
        wrong = comparison.wrong[block]
        errors = distance(values[block][wrong], criterion.expected[block][wrong])
        finite = np.isfinite(errors)
        return ErrorSize(float(errors[finite].max(initial=0)), int(np.count_nonzero(~finite)))

    sizes = map_blocks(size_in, slices(values.size))
    return ErrorSize(max(size.deviation for size in sizes), sum(size.nonfinite for size in sizes))
