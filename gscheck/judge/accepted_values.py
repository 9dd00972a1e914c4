"""What a criterion accepts, as plain intervals that can be stored and checked without gscheck.

Intervals are only proposed here. `Criterion.rejects` decides which of them hold, so its rules are not stated twice.
"""

from collections.abc import Iterator

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, integer_range, is_float, name_of, round_to
from gscheck.judge.compare import Criterion, allowance, distance
from gscheck.ops.expectation import AcceptedRange

_Interval = tuple[Array, Array]
#: The share of a float64 interval that is given up at each end, if the whole does not hold.
_FLOAT64_MARGIN = 1 / 16


def accepted_values(criterion: Criterion) -> AcceptedRange:
    """The intervals of each element of the flat output. Where an element needs fewer, the rest run from 1 to 0."""
    expected = criterion.expected
    zero, one = np.zeros_like(expected), np.ones_like(expected)
    accepted = AcceptedRange(one[None][:0], zero[None][:0])
    with np.errstate(all="ignore"):
        for low, high in _proposals(criterion) if expected.size else ():
            holds = ~_covers(accepted, low, high)
            for values in (low, high, _middle(low, high)):
                if holds.any():
                    holds[holds] = ~criterion.rejects(values[holds], np.flatnonzero(holds))
            if holds.any():
                accepted |= AcceptedRange(np.where(holds, low, one)[None], np.where(holds, high, zero)[None])
    return accepted


def _proposals(criterion: Criterion) -> Iterator[_Interval]:
    """Every interval that the criterion may have a reason to accept. Wide ones come first, as they cover the others."""
    expected = criterion.expected
    elements = np.arange(expected.size)
    answers = criterion.accepted_range(elements, open_answers=not criterion.pinned)

    def everywhere(value: float) -> Array:
        return np.full(expected.size, value, expected.dtype)

    lowest, highest = _finite_range(expected)
    yield everywhere(lowest), everywhere(highest)
    yield _around(expected, allowance(expected, criterion.tolerance))
    yield from zip(answers.low, answers.high, strict=True)
    if criterion.pinned:
        yield _around(expected, answers.spread(criterion.expectation.values.reshape(-1)))
    if expected.dtype == np.float64:
        # The last bits of such an end depend on which elements are computed together, so the criterion may reject it.
        margin = (answers.high - answers.low) * _FLOAT64_MARGIN
        yield from zip(answers.low + margin, answers.high - margin, strict=True)
    others = [answer.reshape(-1) for answer in criterion.expectation.other_answers]
    for answer in others if criterion.allows_rounding else (*answers.low, *answers.high):
        yield _around(answer, allowance(answer, criterion.tolerance))
    if is_float(expected.dtype):
        for value in (0.0, -np.inf, np.inf, np.nan):
            yield everywhere(value), everywhere(value)


def _finite_range(values: Array) -> tuple[float, float]:
    dtype = name_of(values.dtype)
    return (-PRECISION[dtype].largest, PRECISION[dtype].largest) if is_float(values.dtype) else integer_range(dtype)


def _around(centre: Array, radius: Array | float) -> _Interval:
    """The lowest and the highest value of the centre's type that are no further from it than the radius."""
    dtype = centre.dtype
    if is_float(dtype):
        low, high = (round_to(centre.astype(np.float64) + step, dtype) for step in (-radius, radius))
        low, high = (np.where(distance(end, centre) > radius, np.nextafter(end, centre), end) for end in (low, high))
        return low, high

    # float64 would round 64-bit integers. As unsigned integers they wrap, and every difference comes out exact.
    reach = round_to(np.floor(np.zeros(centre.shape) + radius), np.dtype(np.uint64))
    lowest, highest = (np.array([end], dtype).astype(np.uint64) for end in integer_range(name_of(dtype)))
    unsigned = centre.astype(np.uint64)
    low = unsigned - np.minimum(reach, unsigned - lowest)
    high = unsigned + np.minimum(reach, highest - unsigned)
    return low.astype(dtype), high.astype(dtype)


def _middle(low: Array, high: Array) -> Array:
    """Two separate answers may happen to be the ends of a proposal, so a value between them is tried too."""
    middle = round_to(low.astype(np.float64) / 2 + high.astype(np.float64) / 2, low.dtype)
    return np.where((low <= middle) & (middle <= high), middle, low)


def _covers(accepted: AcceptedRange, low: Array, high: Array) -> Array:
    """A mask of the elements at which one of the accepted intervals holds the whole of this one."""
    inside = (accepted.low <= low) & (high <= accepted.high)
    return np.asarray((inside | (np.isnan(accepted.low) & np.isnan(low))).any(axis=0))
