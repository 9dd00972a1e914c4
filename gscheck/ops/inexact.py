"""What all rounding bounds share about kernels that flush subnormals or hold values in a narrow type."""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.core.dtypes import (
    PRECISION,
    Array,
    DType,
    Precision,
    integer_range,
    is_float,
    name_of,
    numpy_dtype,
    round_outward,
    round_to,
    smallest_normal,
)
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.expectation import AcceptedRange, OpenQuestion


def is_subnormal(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray((values != 0) & (abs(values) < smallest_normal(values.dtype)))


def underflow_error(magnitude: Array, intermediate_count: Array | int, precision: Precision) -> Array:
    """How far flushed intermediate values can move a sum whose terms' absolute values add up to `magnitude`.

    Each of them loses less than the smallest normal number. Where that is below the square of the unit roundoff,
    relative to the sum, it is left out, as all errors of that order are.
    """
    error = intermediate_count * precision.smallest_normal
    matters = (magnitude > 0) & (magnitude < error / precision.unit**2)
    return np.where(matters, error, 0.0)


def overflow_question(mask: Array, precision: WorkingPrecision) -> OpenQuestion:
    """Hardware gives an infinity or saturates, and a later step may make NaN of that, so no value is wrong."""
    return OpenQuestion(f"values that may overflow in {precision.kernel}", mask, any_value=True, from_precision=True)


def swamped_question(mask: Array, precision: WorkingPrecision) -> OpenQuestion:
    """Even 0 is accepted at these elements, so a value that is accepted proves nothing."""
    return OpenQuestion(f"rounding as large as the data, with {precision}", mask, from_precision=True)


def underflow_limit(precision: WorkingPrecision) -> float:
    """A value below this size may become 0 in the kernel's type."""
    limits = PRECISION[precision.kernel]
    return limits.smallest_normal if precision.arithmetic.flushes_subnormals else limits.tiny


def vanishing_limit(dtype: DType, precision: WorkingPrecision) -> float:
    """An input of this type may become 0 below this size, by being flushed or by being converted."""
    return max(underflow_limit(precision), smallest_normal(dtype) * precision.arithmetic.flushes_subnormals)


def lost_to_underflow(sizes: Array, dtype: DType, precision: WorkingPrecision) -> Array:
    """How much an input with these absolute values can lose on its way into the kernel, beyond a relative error."""
    return np.where(sizes < vanishing_limit(dtype, precision), sizes, PRECISION[precision.kernel].tiny)


def narrowed_ends(values: Array, precision: WorkingPrecision) -> tuple[Array, Array]:
    """The lowest and the highest that values can become by being stored in the kernel's type and read back.

    A conversion may give either neighbour in that type. The ends have the values' own type.
    """
    with np.errstate(all="ignore"):
        exact = values.astype(np.float64)
        low, high = (end.astype(np.float64) for end in round_outward(exact, exact, numpy_dtype(precision.kernel)))
        may_vanish = abs(exact) < underflow_limit(precision)
        low = np.where(may_vanish, np.minimum(low, 0), low)
        high = np.where(may_vanish, np.maximum(high, 0), high)
        if is_float(values.dtype):
            low, high = round_outward(low, high, values.dtype)
        else:
            low, high = round_to(low, values.dtype), round_to(high, values.dtype)
        # A kernel need not narrow anything, and float64 has already rounded the largest 64-bit integers.
        return np.minimum(low, values), np.maximum(high, values)


def narrowed_range(accepted: AcceptedRange, precision: WorkingPrecision) -> AcceptedRange:
    """For an output that is a copy of its input: widen each accepted value to its neighbours in the kernel's type."""
    low, _ = narrowed_ends(accepted.low, precision)
    _, high = narrowed_ends(accepted.high, precision)
    return AcceptedRange(low, high)


def overflows(values: Array, precision: WorkingPrecision) -> Array:
    """A mask of the finite values that the kernel's type cannot hold, or that it may round out of an integer type."""
    limits = PRECISION[precision.kernel]
    with np.errstate(all="ignore"):
        exact = values.astype(np.float64)
        mask: Array = np.isfinite(exact) & (abs(exact) > limits.largest)
        if not is_float(values.dtype):
            # For example, float16 rounds 32,767 up to 32,768. The lowest integer is 0 or a power of two, and is exact.
            _, highest = integer_range(name_of(values.dtype))
            _, rounded_up = round_outward(exact, exact, numpy_dtype(precision.kernel))
            mask |= rounded_up.astype(np.float64) >= float(highest + 1)
    return mask


def underflows(values: Array, precision: WorkingPrecision) -> Array:
    with np.errstate(all="ignore"):
        sizes = abs(values.astype(np.float64))
        return np.asarray((sizes > 0) & (sizes < underflow_limit(precision)))


def copy_questions(answers: Sequence[Array], precision: WorkingPrecision) -> Iterator[OpenQuestion]:
    """For an output that is a copy of its input. Each answer is a whole output, and the first is the reference's."""
    yield overflow_question(np.any([overflows(answer, precision) for answer in answers], axis=0), precision)
    yield swamped_question(underflows(answers[0], precision), precision)
