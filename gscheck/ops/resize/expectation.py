"""What Resize's specification leaves open, and which answers are then accepted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array, integer_range, is_float, name_of
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.expectation import AcceptedRange, Expectation, Lean, OpenQuestion, touched_by
from gscheck.ops.inexact import narrowed_range, overflow_question, overflows
from gscheck.ops.parts import RoundingBound
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.integers import lean_of
from gscheck.ops.resize.reference import Resizer, other_readings, resizer_for
from gscheck.ops.resize.rounding import ResizeRounding
from gscheck.ops.resize.scaling import FIRST_DEFINED_OPSET, fitted_to, output_shape, scalings_of
from gscheck.ops.sampling.expectation import FINAL_CAST, SamplerExpectation, interval_where
from gscheck.ops.sampling.rounding import cast_interval

_EVERYWHERE = np.ones((), bool)
#: From this relative error of a sum on, a value inside the bound says little. A narrow type is expected to err more.
_USELESS_SUM_ERROR = 0.01
_USELESS_NARROW_SUM_ERROR = 0.25
#: Kernels for 8-bit images have fixed-point weights. With 10 fractional bits, one axis errs by this share of a pixel.
_FIXED_POINT_ERROR = 2 / 1024
_IN_INTEGERS = "interpolation in integer arithmetic"


class _Extrapolation(NamedTuple):
    """Masks of an image's points, in the shape of the output's spatial axes."""

    possible: Array
    certain: Array


class ReadingExpectation(SamplerExpectation):
    """What is expected under one reading of the specification. The output is not empty."""

    sampler: Resizer
    rounding: ResizeRounding
    must_saturate = True

    def __init__(self, resizer: Resizer, values: Array) -> None:
        super().__init__(ResizeRounding(resizer), values)

    def on_any_axis(self, masks: Iterable[Array]) -> Array:
        """Join one mask for each axis into a mask of an image's points. It broadcasts to the output's shape."""
        joined = np.zeros((), bool)
        for number, mask in enumerate(masks):
            if mask.any():
                joined = joined | mask.reshape(-1, *[1] * number)
        return np.broadcast_to(joined, self.sampler.output_shape[2:]) if joined.any() else joined

    @cached_property
    def _extrapolation(self) -> _Extrapolation | None:
        if self.sampler.transformation != CROP:
            return None
        possible, certain = [], []
        for axis, rounding in zip(self.sampler.whole_axes, self.rounding.by_axis, strict=True):
            position, drift = axis.position, rounding.drift
            possible.append((position - drift < 0) | (position + drift > axis.size - 1))
            certain.append((position + drift < 0) | (position - drift > axis.size - 1))
        shape = self.sampler.output_shape[2:]
        return _Extrapolation(*(np.broadcast_to(self.on_any_axis(masks), shape) for masks in (possible, certain)))

    # Open questions

    def find_questions(self) -> Iterator[OpenQuestion]:
        if self._extrapolation is None:
            yield from super().find_questions()
            return
        possible, certain = self._extrapolation
        for question in super().find_questions():
            yield replace(question, mask=question.mask & ~certain)
        yield OpenQuestion("whether a position within rounding of the edge is extrapolated", possible & ~certain)
        if not is_float(self.values.dtype):
            lowest, highest = integer_range(name_of(self.values.dtype))
            if not lowest <= self.sampler.fill_value <= highest:
                yield OpenQuestion("an extrapolation_value that the integer type cannot hold", possible, any_value=True)
        precision = self.sampler.precision
        if precision.has_narrow_values:
            yield overflow_question(possible & overflows(self.sampler.fill(), precision).any(), precision)

    def position_questions(self) -> Iterator[OpenQuestion]:
        precision = self.sampler.precision
        lost = self.on_any_axis(axis.is_lost for axis in self.rounding.by_axis)
        text = f"positions that {precision.positions} may put half a pixel off"
        yield OpenQuestion(text, lost, any_value=True, from_precision=precision.has_narrow_positions)
        if not self.interpolates and not precision.has_narrow_positions:
            pixels = (axis.pad(self.rounding.nearest_choices[axis.number]) for axis in self.sampler.axes)
            yield OpenQuestion("a tie that rounding can tip", self.on_any_axis(low != high for low, high in pixels))
        weightless = self.on_any_axis(axis.is_weightless for axis in self.rounding.by_axis)
        yield OpenQuestion("weights whose sum may be 0", weightless, any_value=True, from_precision=precision.is_narrow)
        limit = _USELESS_NARROW_SUM_ERROR if precision.has_narrow_values else _USELESS_SUM_ERROR
        if self.interpolates and self.rounding.sum_error >= limit:
            yield OpenQuestion(f"a sum with too many terms for {precision.kernel}", _EVERYWHERE, from_precision=True)
        if self._may_use_integers:
            # An error of 1 is all that a bool can have.
            yield OpenQuestion(_IN_INTEGERS, _EVERYWHERE, any_value=self.values.dtype == bool)

    # Accepted ranges

    def block_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        accepted = super().block_range(elements, open_answers=open_answers)
        reference = self.values.flat[elements]
        if self.sampler.mode == "cubic" and self._has_infinite_pixel:
            # Taps that are clamped to one infinite pixel may have both signs. Adding their weights first avoids NaN.
            for infinity in (np.inf, -np.inf):
                accepted |= interval_where(np.isnan(reference), infinity, infinity, otherwise=reference)
        if open_answers and self._may_use_integers:
            accepted |= self._range_in_integers(elements)
        return self._with_extrapolation(accepted, elements, open_answers=open_answers)

    @cached_property
    def _has_infinite_pixel(self) -> bool:
        return not self.sampler.table.finite and bool(np.isinf(self.sampler.x).any())

    @cached_property
    def _saturated_early(self) -> list[Array]:
        lowest, highest = map(float, integer_range(name_of(self.values.dtype)))
        return self.sampler.runs_with_casts(lambda values: values.clip(lowest, highest))

    @cached_property
    def _resized_axes(self) -> int:
        return sum(not scaling.is_identity for scaling in self.sampler.scalings)

    @property
    def _may_use_integers(self) -> bool:
        """Whether a kernel may cast between two axes, or have fixed-point weights."""
        if not self.interpolates or is_float(self.values.dtype):
            return False
        return self._resized_axes > (0 if self.values.itemsize == 1 else 1)

    def _range_in_integers(self, elements: Array) -> AcceptedRange:
        """A cast after each axis may saturate too."""
        bound = self.rounding.bound(elements)
        largest = self.rounding.largest_pixel_in_reach(elements)
        # Each cast before the last errs by less than 1, and not at all where every pixel is 0.
        radius = bound.total + (self._resized_axes - 1) * self.rounding.computed_gain * (largest > 0)
        if self.values.itemsize == 1:
            radius += self._resized_axes * _FIXED_POINT_ERROR * largest
        centres = np.stack([bound.value, *(values.flat[elements] for values in self._saturated_early)])
        return AcceptedRange(*cast_interval(centres, radius, self.values.dtype, may_truncate=True))

    def _with_extrapolation(self, accepted: AcceptedRange, elements: Array, *, open_answers: bool) -> AcceptedRange:
        if self._extrapolation is None:
            return accepted
        points = elements % self.sampler.points_per_item
        if open_answers:
            possible, certain = (mask.flat[points] for mask in self._extrapolation)
        else:
            possible = certain = self.sampler.is_extrapolated(points)
        exact_fill = np.array([[self.sampler.fill_value]])
        fill = AcceptedRange(*cast_interval(exact_fill, 0.0, self.values.dtype, may_truncate=True))
        if self.sampler.precision.has_narrow_values:
            fill = narrowed_range(fill, self.sampler.precision)
        filled = interval_where(possible, fill.low[0], fill.high[0], otherwise=self.values.flat[elements])
        low, high = np.where(certain, filled.low, accepted.low), np.where(certain, filled.high, accepted.high)
        return AcceptedRange(low, high) | filled

    def flushed_range(self, elements: Array) -> AcceptedRange:
        flushed = super().flushed_range(elements)
        is_filled = self.sampler.is_extrapolated(elements % self.sampler.points_per_item)
        low, high = (np.where(is_filled, self.values.flat[elements], end) for end in (flushed.low, flushed.high))
        return replace(flushed, low=low, high=high)

    def widest_error(self) -> float:
        # The extrapolation value is rounded too, and may be far larger than any pixel.
        return super().widest_error() if self._extrapolation is None else np.inf


class _Alternative(NamedTuple):
    question: OpenQuestion
    expectation: ReadingExpectation


class ResizeExpectation(ReadingExpectation):
    """The reference's reading, together with the other readings and the other output shapes."""

    def __init__(self, call: Call, policy: Policy, values: Array) -> None:
        super().__init__(resizer_for(call, policy), values)
        self._call = call
        self._policy = policy

    @cached_property
    def _alternatives(self) -> list[_Alternative]:
        alternatives = []
        for text, reading in other_readings(self._call):
            resizer = resizer_for(self._call, self._policy, reading)
            differs = self.on_any_axis(self._differences(resizer))
            if differs.any():
                expectation = ReadingExpectation(resizer, resizer.run().reshape(self.values.shape))
                alternatives.append(_Alternative(OpenQuestion(text, differs), expectation))
        return alternatives

    def _differences(self, other: Resizer) -> Iterator[Array]:
        """For each axis, the output pixels that the other reading computes differently."""
        for ours, theirs in zip(self.sampler.whole_axes, other.whole_axes, strict=True):
            has_other_fill = ours.is_extrapolated() & (self.sampler.fill() != other.fill()) & ~np.isnan(other.fill())
            yield (ours.position != theirs.position) | (ours.filter != theirs.filter) | has_other_fill

    def find_questions(self) -> Iterator[OpenQuestion]:
        if self._call.opset < FIRST_DEFINED_OPSET:
            yield OpenQuestion(f"the positions, which {self._call.opset} does not define", _EVERYWHERE, any_value=True)
        yield from _size_questions(self._call)
        yield from super().find_questions()
        for question, expectation in self._alternatives:
            yield question
            yield from expectation.questions

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        accepted = super().accepted_range(elements, open_answers=open_answers)
        if open_answers:
            for _, expectation in self._alternatives:
                accepted |= expectation.accepted_range(elements, open_answers=True)
        return accepted

    def lean(self, actual: Array) -> Lean | None:
        if not self.interpolates or self.values.dtype.kind not in "iu" or self.narrow_precision:
            return None
        others = (question for question in self.questions if question.text not in (_IN_INTEGERS, FINAL_CAST))
        counted = ~touched_by(others, self.values.shape)
        if self._extrapolation:
            counted = counted & ~self._extrapolation.possible
        return lean_of(actual, self, counted) if counted.any() else None

    def reshaped(self, shape: tuple[int, ...]) -> Expectation | None:
        return _with_other_shape(self._call, self._policy, shape)


class EmptyExpectation(Expectation):
    """An empty output has nothing to round, but its size may be open."""

    def __init__(self, call: Call, policy: Policy, values: Array) -> None:
        super().__init__(values)
        self._call = call
        self._policy = policy

    def find_questions(self) -> Iterator[OpenQuestion]:
        return _size_questions(self._call)

    def reshaped(self, shape: tuple[int, ...]) -> Expectation | None:
        return _with_other_shape(self._call, self._policy, shape)


def _size_questions(call: Call) -> Iterator[OpenQuestion]:
    if any(scaling.other_sizes for scaling in scalings_of(call)):
        yield OpenQuestion("the output's size", _EVERYWHERE)


def _expectation(call: Call, policy: Policy, values: Array) -> Expectation:
    return ResizeExpectation(call, policy, values) if values.size else EmptyExpectation(call, policy, values)


def _with_other_shape(call: Call, policy: Policy, shape: tuple[int, ...]) -> Expectation | None:
    scalings = scalings_of(call)
    if shape == output_shape(scalings) or fitted_to(scalings, shape) is None:
        return None
    call = replace(call, outputs=(replace(call.outputs[0], shape=shape),))
    return _expectation(call, policy, resizer_for(call).run().reshape(shape))


class ResizeBound(RoundingBound):
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (_expectation(call, policy, outputs[0]),)
