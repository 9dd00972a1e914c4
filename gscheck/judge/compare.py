"""Which elements of one output are wrong.

A cheap test settles most elements. Only the rest are put to the operator, whose answer costs far more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.model.dtypes import Array, is_float
from gscheck.model.tensor import Output, Tolerance
from gscheck.ops.expectation import Expectation

#: Where a fixture states none. Integers have none.
DEFAULT_TOLERANCES = {
    "bfloat16": Tolerance(8e-3, 8e-3),
    "float16": Tolerance(1e-3, 1e-3),
    "float32": Tolerance(1e-5, 1e-5),
    "float64": Tolerance(1e-12, 1e-12),
}
#: With more doubtful elements than this, it pays to rule out first those that no rounding could explain.
_MANY = 4096


class Comparison(NamedTuple):
    wrong: Array  # a flat mask
    wrong_count: int
    judged: int
    open: int
    worst: int  # the flat index of the wrong element that is furthest off


def distance(actual: Array, expected: Array) -> Array:
    """|actual - expected| in float64: 0 for the same infinity or two NaNs, and infinite for one alone."""
    if not is_float(expected.dtype):
        # The difference of two 64-bit integers always fits an unsigned one.
        high, low = (pick(actual, expected).astype(np.uint64) for pick in (np.maximum, np.minimum))
        return np.asarray(high - low, np.float64)
    with np.errstate(all="ignore"):
        gap: Array = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
        if (unordered := np.isnan(gap)).any():
            same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            gap[unordered] = np.where(same[unordered], 0.0, np.inf)
    return gap


def spread(mask: Array, most: int) -> Array:
    """The indices of up to `most` of a flat mask's true elements, from its first to its last."""
    found = np.flatnonzero(mask)
    return found if len(found) <= most else found[np.linspace(0, len(found) - 1, most).astype(int)]


def allowance(expected: Array, tolerance: Tolerance) -> Array | float:
    if not tolerance.relative:
        return tolerance.absolute
    with np.errstate(all="ignore"):
        size = np.abs(expected.astype(np.float64))
        size[~np.isfinite(size)] = 0  # an infinity must match, however wide the tolerance
        return np.asarray(tolerance.absolute + tolerance.relative * size)


@dataclass
class Criterion:
    """What one output is held to."""

    output: Output
    expectation: Expectation
    auto: bool = False  # judge by the rounding bound alone

    def __post_init__(self) -> None:
        self.pinned = self.output.pinned
        self.expected = (self.output.array() if self.pinned else self.expectation.values).reshape(-1)
        self.by_rounding = self.auto or self.output.tolerance is None
        if self.output.tolerance and not self.auto:
            self.tolerance = self.output.tolerance
        elif self.auto and self.expectation.bounds_rounding:
            self.tolerance = Tolerance(0.0, 0.0 if self.pinned else self.expectation.sure_relative_error)
        else:
            self.tolerance = DEFAULT_TOLERANCES.get(self.output.dtype, Tolerance())

    def compare(self, actual: Array) -> Comparison:
        actual = actual.reshape(-1)
        wrong = np.empty(actual.size, bool)
        blocks = slices(actual.size)
        map_blocks(lambda block: wrong.__setitem__(block, self._misses(actual[block], block)), blocks)

        open_count = unjudged = 0
        is_open = None
        if not self.pinned and self.expectation.questions:
            is_open = self.expectation.open_mask().reshape(-1)
            anything = self.expectation.open_mask(any_value=True).reshape(-1)
            open_count, unjudged = int(is_open.sum()), int(anything.sum())
            wrong &= ~anything

        doubtful = int(np.count_nonzero(wrong))
        if doubtful and (self.by_rounding or is_open is not None):
            widest = self.expectation.widest_error() if doubtful > _MANY and not self.pinned else np.inf
            for block in slices(actual.size, 1 << 20):
                elements = np.flatnonzero(wrong[block]) + block.start
                ask = self.by_rounding & (distance(actual[elements], self.expected[elements]) <= widest)
                elements = elements[ask if is_open is None else ask | is_open[elements]]
                wrong[elements] = ~self.excuses(actual[elements], elements)

        count = int(np.count_nonzero(wrong)) if doubtful else 0
        worst = max(map_blocks(lambda b: self._worst(actual, wrong, b), blocks))[1] if count else 0
        return Comparison(wrong, count, actual.size - unjudged, open_count, -worst)

    def rejects(self, actual: Array, elements: Array) -> Array:
        """`compare`, for the values of some elements only."""
        wrong = self._misses(actual, elements)
        excusable = np.full(len(elements), self.by_rounding)
        if not self.pinned and self.expectation.questions:
            wrong &= ~self.expectation.open_mask(any_value=True).flat[elements]
            excusable |= self.expectation.open_mask().flat[elements]
        if (ask := wrong & excusable).any():
            wrong[ask] = ~self.excuses(actual[ask], elements[ask])
        return wrong

    def _misses(self, actual: Array, block: slice | Array) -> Array:
        expected = self.expected[block]
        if np.array_equal(actual, expected):
            return np.zeros(len(actual), bool)
        misses = distance(actual, expected) > allowance(expected, self.tolerance)
        return np.asarray(misses if self.output.allow_nan else misses | np.isnan(expected))

    def _worst(self, actual: Array, wrong: Array, block: slice) -> tuple[float, int]:
        gaps = np.where(wrong[block], distance(actual[block], self.expected[block]), -1.0)
        return float(gaps.max()), -(block.start + int(gaps.argmax()))

    def excuses(self, actual: Array, elements: Array) -> Array:
        """Whether rounding, or where nothing is pinned an open question, explains each of these values."""
        accepted = self.expectation.accepted_range(elements, open_answers=not self.pinned)
        expected = self.expected[elements]
        excused = accepted.admits(actual)
        if self.pinned:
            # The accepted lies around the oracle's value. It moves with a pin that lies somewhere else.
            reach = accepted.spread(self.expectation.values.flat[elements])
            excused = np.where(accepted.admits(expected), excused, distance(actual, expected) <= reach)
        elif not self.by_rounding:
            for end in (*accepted.low, *accepted.high):  # a stated tolerance holds around every open answer
                excused |= distance(actual, end) <= allowance(end, self.tolerance)
        return excused if self.output.allow_nan else excused & ~np.isnan(actual)

    def allowed(self, element: int) -> float:
        """How far off that element may be."""
        elements = np.array([element])
        allowed = float(np.max(allowance(self.expected[elements], self.tolerance)))
        if self.by_rounding:
            accepted = self.expectation.accepted_range(elements, open_answers=False)
            reach = accepted.spread(self.expectation.values.flat[elements])
            allowed = max(allowed, float(reach[0]))
        return allowed

    def rounding_explains(self, actual: Array, comparison: Comparison) -> bool:
        """Whether every miss of a stated tolerance lies inside the rounding bound."""
        if self.by_rounding:
            return False
        fair, flat = Criterion(self.output, self.expectation, auto=True), actual.reshape(-1)
        groups = (np.flatnonzero(comparison.wrong[block]) + block.start for block in slices(flat.size))
        worst = np.array([comparison.worst])
        return bool(fair.excuses(flat[worst], worst)[0]) and all(fair.excuses(flat[g], g).all() for g in groups)
