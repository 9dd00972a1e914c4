"""What the rounding bounds of all operators share about kernels that flush subnormals to zero."""

import numpy as np

from gscheck.model.dtypes import Array, Precision, smallest_normal


def is_subnormal(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray((values != 0) & (abs(values) < smallest_normal(values.dtype)))


def underflow_error(magnitude: Array, intermediate_count: int, precision: Precision) -> Array:
    """How far flushed intermediate values can move a sum whose terms' absolute values add up to `magnitude`.

    Each of them loses less than the smallest normal number. Where that is below the square of the unit roundoff,
    relative to the sum, it is left out, as all errors of that order are.
    """
    error = intermediate_count * precision.smallest_normal
    matters = (magnitude > 0) & (magnitude < error / precision.unit**2)
    return np.where(matters, error, 0.0)
