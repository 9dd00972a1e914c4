"""Decide which elements of one output are wrong. `Criterion.rejects` is the only place that does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import Array, is_float, smallest_normal
from gscheck.core.policy import FULL_PRECISION, IEEE_ARITHMETIC, Arithmetic, KernelPrecision, ToleranceMode
from gscheck.core.tensor import Output, Tolerance
from gscheck.ops.expectation import AcceptedRange, Expectation, Lean, OpenQuestion, touched_by
from gscheck.ops.inexact import narrowed_range

#: These apply where a fixture states no tolerance, to data of size 1 or more. Integers must be exact.
DEFAULT_TOLERANCES = {
    "bfloat16": Tolerance(8e-3, 8e-3),
    "float16": Tolerance(1e-3, 1e-3),
    "float32": Tolerance(1e-5, 1e-5),
    "float64": Tolerance(1e-12, 1e-12),
}
#: From this many misses of the tolerance on, it always pays to compute one ceiling on the rounding bound for them all.
_MANY_MISSES = 4096
#: The rounding bound takes much memory, so it is computed for at most this many elements at a time.
_BOUND_BLOCK = 1 << 20
_NONFINITE_IN_WGSL = "a NaN or infinite result, for which WGSL allows any value"


def distance(actual: Array, expected: Array) -> Array:
    """|actual - expected| in float64. It is 0 for two NaNs or two equal infinities, and infinite for one alone."""
    if not is_float(expected.dtype):
        # The difference of two 64-bit integers always fits an unsigned 64-bit integer.
        high = np.maximum(actual, expected).astype(np.uint64)
        low = np.minimum(actual, expected).astype(np.uint64)
        return np.asarray(high - low, np.float64)
    with np.errstate(all="ignore"):
        gap: Array = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
        undefined = np.isnan(gap)
        if undefined.any():
            same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            gap[undefined] = np.where(same[undefined], 0.0, np.inf)
    return gap


def allowance(expected: Array, tolerance: Tolerance) -> Array | float:
    """How far a tolerance lets each element be from its expected value."""
    if not tolerance.relative:
        return tolerance.absolute
    with np.errstate(all="ignore"):
        size = np.abs(expected.astype(np.float64))
        size[~np.isfinite(size)] = 0  # An infinity must match, however wide the tolerance is.
        return np.asarray(tolerance.absolute + tolerance.relative * size)


def default_tolerance(dtype: str, expectation: Expectation) -> Tolerance:
    """The type's default, with an absolute part that shrinks with the data.

    It shrinks only where a rounding bound applies too, because then no correct kernel can be blamed.
    """
    unscaled = DEFAULT_TOLERANCES.get(dtype)
    if unscaled is None:
        return Tolerance()
    if not expectation.bounds_rounding:
        narrow = expectation.narrow_precision
        return _wider(unscaled, DEFAULT_TOLERANCES[narrow.kernel]) if narrow else unscaled
    return Tolerance(unscaled.absolute * min(1.0, expectation.scale), unscaled.relative)


def _wider(first: Tolerance, second: Tolerance) -> Tolerance:
    return Tolerance(max(first.absolute, second.absolute), max(first.relative, second.relative))


@dataclass(frozen=True)
class Comparison:
    wrong: Array  # A flat mask.
    wrong_count: int
    worst: int  # The flat index of the wrong element that is furthest off, or 0 if none is wrong.
    open_count: int  # The elements that have more than one right answer.
    judged_count: int  # The elements at which a right value is evidence of a correct kernel.


@dataclass(frozen=True)
class Criterion:
    """What one output must satisfy. Elements are named by their flat, row-major indices."""

    output: Output
    expectation: Expectation
    mode: ToleranceMode = ToleranceMode.FIXTURE
    arithmetic: Arithmetic = IEEE_ARITHMETIC
    precision: KernelPrecision = FULL_PRECISION
    lean: Lean | None = None  # Only once it has been fitted to a backend's output.

    @property
    def by_bound_alone(self) -> bool:
        """Whether the bound replaces the tolerances. Those were chosen for kernels that compute at full precision."""
        return self.expectation.bounds_rounding and (self.mode is ToleranceMode.AUTO or bool(self.precision))

    @property
    def pinned(self) -> bool:
        return self.output.pinned

    @cached_property
    def expected(self) -> Array:
        """The pin if there is one, and otherwise the oracle's values. It is flat."""
        values = self.output.array() if self.pinned else self.expectation.values
        return values.reshape(-1)

    @property
    def allows_rounding(self) -> bool:
        """Whether a value inside the rounding bound is accepted. A stated tolerance is obeyed to the letter instead."""
        return self.mode is ToleranceMode.AUTO or self.output.tolerance is None or self.by_bound_alone

    @cached_property
    def questions(self) -> tuple[OpenQuestion, ...]:
        """A pin settles every question that the operator leaves open, but none that WGSL or a precision does."""
        questions: tuple[OpenQuestion, ...] = ()
        if not self.pinned:
            questions = self.expectation.questions
        elif self.expectation.narrow_precision:
            questions = tuple(question for question in self.expectation.questions if question.from_precision)
        if self.arithmetic.assumes_finite and not np.isfinite(self.expected).all():
            nonfinite = ~np.isfinite(self.expected).reshape(self.output.shape)
            return (*questions, OpenQuestion(_NONFINITE_IN_WGSL, nonfinite, any_value=True))
        return questions

    @property
    def has_open_elements(self) -> bool:
        return bool(self.questions)

    def open_mask(self) -> Array:
        """A mask of the elements that have more than one right answer."""
        return touched_by(self.questions, self.output.shape)

    def unjudged_mask(self) -> Array:
        """A mask of the open elements at which no value is wrong."""
        return touched_by([question for question in self.questions if question.any_value], self.output.shape)

    def inconclusive_mask(self) -> Array:
        """A mask of the open elements at which so much is accepted that a right value proves nothing."""
        questions = [question for question in self.questions if question.any_value or question.from_precision]
        return touched_by(questions, self.output.shape)

    @property
    def _flushed_below(self) -> float:
        """A result below this size may be flushed to zero. It is 0 if none may."""
        return smallest_normal(self.expected.dtype) if self.arithmetic.flushes_subnormals else 0.0

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        """The operator's accepted range, and zero too where the result may be flushed."""
        accepted = self.expectation.accepted_range(elements, open_answers=open_answers)
        return accepted.or_zero_below(self._flushed_below) if self._flushed_below else accepted

    @cached_property
    def tolerance(self) -> Tolerance:
        if self.by_bound_alone:
            # Only the bound counts. This tolerance lies inside it, and spares computing it for most elements.
            return Tolerance(0.0, 0.0 if self.pinned else self.expectation.sure_relative_error)
        stated = self.output.tolerance if self.mode is ToleranceMode.FIXTURE else None
        if stated is None:
            return default_tolerance(self.output.dtype, self.expectation)
        if narrow := self.expectation.narrow_precision:
            # There is no bound to replace the stated tolerance, so the working type's default is the least allowed.
            return _wider(stated, DEFAULT_TOLERANCES[narrow.kernel])
        return stated

    def compare(self, actual: Array) -> Comparison:
        """Judge a whole output, which has the right shape and type."""
        actual = actual.reshape(-1)
        wrong = self.rejects(actual)
        wrong_count = int(np.count_nonzero(wrong))
        open_count = inconclusive_count = 0
        if self.has_open_elements:
            open_count = int(self.open_mask().sum())
            inconclusive_count = int(self.inconclusive_mask().sum())
        worst = self._worst(actual, wrong) if wrong_count else 0
        return Comparison(wrong, wrong_count, worst, open_count, actual.size - inconclusive_count)

    def rejects(self, values: Array, elements: Array | None = None) -> Array:
        """A mask of the wrong ones among `values`, which are those of `elements`, or else of the whole flat output.

        The tolerance is cheap and accepts most values. Only the rest are tested against the rounding bound and the
        open questions, which cost far more.
        """
        expected = self.expected if elements is None else self.expected[elements]
        wrong = self._misses_tolerance(values, expected)
        if not wrong.any():
            return wrong
        if not (self.allows_rounding or self.has_open_elements or self.arithmetic.flushes_subnormals):
            return wrong  # Only the tolerance counts.

        for block in slices(len(values), _BOUND_BLOCK):
            misses = np.flatnonzero(wrong[block]) + block.start
            missed_elements = misses if elements is None else elements[misses]
            wrong[misses] = ~self._accepts_miss(values[misses], missed_elements)
        return wrong

    def _misses_tolerance(self, values: Array, expected: Array) -> Array:
        misses = np.zeros(len(values), bool)
        tolerance = self.tolerance

        def test(block: slice) -> None:
            if np.array_equal(values[block], expected[block]):
                return
            misses[block] = distance(values[block], expected[block]) > allowance(expected[block], tolerance)
            if not self.output.allow_nan:
                misses[block] |= np.isnan(expected[block])

        map_blocks(test, slices(len(values)))
        return misses

    @cached_property
    def _ceiling(self) -> float:
        """No element's rounding bound is above this. It is cheap, and spares computing the bound for gross errors."""
        return np.inf if self.pinned else self.expectation.widest_error() + self._flushed_below

    def _accepts_miss(self, values: Array, elements: Array) -> Array:
        """Which of these values, which all miss the tolerance, are right all the same."""
        accepted = np.zeros(len(elements), bool)
        worth_testing = np.zeros(len(elements), bool)
        if self.allows_rounding:
            # The ceiling looks at every point, so it does not pay for a few misses in a large output.
            ceiling = self._ceiling if len(elements) >= min(self.expected.size / 4, _MANY_MISSES) else np.inf
            worth_testing = distance(values, self.expected[elements]) <= ceiling
        if self.has_open_elements:
            accepted = self.unjudged_mask().flat[elements]
            worth_testing = (worth_testing | self.open_mask().flat[elements]) & ~accepted
        if worth_testing.any():
            accepted[worth_testing] = self._in_accepted_range(values[worth_testing], elements[worth_testing])
        if self.arithmetic.flushes_subnormals and not self.allows_rounding:
            expected = self.expected[elements]
            reach = self._ceiling * (1 + self.tolerance.relative) + allowance(expected, self.tolerance)
            near = ~accepted & (distance(values, expected) <= reach)
            accepted[near] = self._meets_tolerance_if_flushed(values[near], elements[near])
        if self.pinned and self.precision and self.by_bound_alone:
            accepted[~accepted] = self._fits_pin_at_precision(values[~accepted], elements[~accepted])
        elif self.pinned and self._has_shrunk_tolerance:
            accepted |= self._fits_rounded_pin(values, elements)
        return accepted

    @property
    def _has_shrunk_tolerance(self) -> bool:
        is_default = self.mode is ToleranceMode.FIXTURE and self.output.tolerance is None
        return is_default and self.tolerance != DEFAULT_TOLERANCES.get(self.output.dtype, Tolerance())

    def _fits_rounded_pin(self, values: Array, elements: Array) -> Array:
        """Which values would be right without the pin, and lie within the type's unshrunk default of it.

        People round pins, say to six decimals. On small data that is further off than the shrunk tolerance allows,
        and it is no fault of the kernel's.
        """
        pins = self.expected[elements]
        fits: Array = distance(values, pins) <= allowance(pins, DEFAULT_TOLERANCES[self.output.dtype])
        fits &= ~np.isnan(values)  # A NaN misses a pin of NaN only if the fixture forbids NaN.
        if fits.any():
            without_pin = replace(self, output=self.output.without_pin())
            fits[fits] = ~without_pin.rejects(values[fits], elements[fits])
        return fits

    def _fits_pin_at_precision(self, values: Array, elements: Array) -> Array:
        """Which values are right although the pin lies outside the accepted range.

        If the pin agrees with the oracle by the fixture's own tolerance, it was only rounded when it was written, and
        the range around the oracle's value holds. Otherwise it chooses another answer, which the kernel may narrow.
        """
        pins = self.expected[elements]
        tolerance = self.output.tolerance or DEFAULT_TOLERANCES.get(self.output.dtype, Tolerance())
        agrees = distance(self.expectation.values.flat[elements], pins) <= allowance(pins, tolerance)
        fits: Array = agrees & self.accepted_range(elements, open_answers=False).admits(values)
        narrow = self.expectation.narrow_precision
        if narrow and narrow.has_narrow_values:
            fits |= narrowed_range(AcceptedRange.among([pins]), narrow).admits(values)
        return fits & ~np.isnan(values)  # A NaN misses a pin of NaN only if the fixture forbids NaN.

    def _meets_tolerance_if_flushed(self, values: Array, elements: Array) -> Array:
        """Apply a stated tolerance around each value that flushing can turn the expected one into.

        Where nothing is subnormal, that is only the expected value itself, so the tolerance is no wider than on a CPU.
        """
        flushed = self.expectation.flushed_range(elements)
        reference = self.expectation.values.flat[elements]
        is_moved = np.any([distance(end, reference) > 0 for end in (*flushed.low, *flushed.high)], axis=0)
        with np.errstate(all="ignore"):
            expected = self.expected[elements].astype(np.float64)
            # Flushing moves a pin as far as it moves the oracle's value.
            to_pin = np.where(distance(expected, reference) == 0, 0.0, expected - reference.astype(np.float64))
            low = flushed.low.astype(np.float64) + to_pin
            high = flushed.high.astype(np.float64) + to_pin
            tolerated = AcceptedRange(low - allowance(low, self.tolerance), high + allowance(high, self.tolerance))
        if self._flushed_below:
            tolerated = tolerated.or_zero_below(self._flushed_below)
        # Any other element has missed the tolerance already. Testing it again in float64 would round 64-bit integers.
        may_be_flushed = is_moved | (values == 0)
        inside: Array = may_be_flushed & tolerated.admits(values.astype(np.float64))
        if not self.output.allow_nan:
            inside &= ~np.isnan(values)
        return inside

    def _in_accepted_range(self, values: Array, elements: Array) -> Array:
        """Whether rounding explains each value or, where nothing is pinned, an open question does."""
        accepted_range = self.accepted_range(elements, open_answers=not self.pinned)
        inside = accepted_range.admits(values)
        if self.arithmetic.assumes_finite:
            # Where another kernel may overflow or meet an infinite pixel, this one may give anything.
            inside |= accepted_range.admits_nonfinite()
        if self.pinned:
            # The range lies around the oracle's value. If the pin lies outside it, move the range to the pin.
            pins = self.expected[elements]
            radius = accepted_range.spread(self.expectation.values.flat[elements])
            inside = np.where(accepted_range.admits(pins), inside, distance(values, pins) <= radius)
        elif not self.allows_rounding:
            # A stated tolerance applies around each of the open answers.
            for end in (*accepted_range.low, *accepted_range.high):
                inside |= distance(values, end) <= allowance(end, self.tolerance)
        elif not self.expectation.bounds_rounding:
            # So does the default tolerance, where it stands in for a bound.
            for answer in self.expectation.other_answers:
                inside |= distance(values, answer.flat[elements]) <= allowance(answer.flat[elements], self.tolerance)
        if not self.output.allow_nan:
            inside &= ~np.isnan(values)
        return inside

    def _worst(self, actual: Array, wrong: Array) -> int:
        """The wrong element that is furthest off. Among equals, the first."""
        expected = self.expected

        def worst_in(block: slice) -> tuple[float, int]:
            gaps = np.where(wrong[block], distance(actual[block], expected[block]), -1.0)
            return float(gaps.max()), block.start + int(gaps.argmax())

        _, element = max(map_blocks(worst_in, slices(actual.size)), key=lambda candidate: candidate[0])
        return element

    def rounding_bound(self, elements: Array) -> Array:
        """How far rounding alone can move each of these elements from the oracle's value."""
        accepted_range = self.accepted_range(elements, open_answers=False)
        return accepted_range.spread(self.expectation.values.flat[elements])

    def allowed_error(self, element: int) -> float:
        elements = np.array([element])
        allowed = float(np.max(allowance(self.expected[elements], self.tolerance)))
        if self.allows_rounding:
            allowed = max(allowed, float(self.rounding_bound(elements)[0]))
        return allowed

    def _is_gross(self, value: Array, element: Array) -> bool:
        """Whether one value is so far from both the oracle's value and the pin that no bound need be computed."""
        if self.expectation.questions and self.expectation.open_mask().flat[element].any():
            return False
        gap = distance(value, self.expected[element])
        if self.pinned:
            gap = min(gap, distance(value, self.expectation.values.flat[element]))
        return bool(gap > self.expectation.widest_error() + self._flushed_below)

    def rounding_explains(self, actual: Array, comparison: Comparison) -> bool:
        """Whether every miss of a stated tolerance lies inside the rounding bound."""
        if self.allows_rounding:
            return False
        by_bound = replace(self, mode=ToleranceMode.AUTO)
        actual = actual.reshape(-1)

        def inside(elements: Array) -> bool:
            return bool(by_bound._in_accepted_range(actual[elements], elements).all())

        # The worst element goes first, as it nearly always settles the matter.
        worst = np.array([comparison.worst])
        if self._is_gross(actual[worst], worst) or not inside(worst):
            return False
        return all(inside(np.flatnonzero(comparison.wrong[block]) + block.start) for block in slices(actual.size))
