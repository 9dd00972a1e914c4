"""Every answer that GridSample's specification allows: the reference's, its roundings, and open ones."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.model.dtypes import PRECISION, Array, integer_range, is_float, name_of, round_outward, round_to
from gscheck.model.node import Call
from gscheck.model.policy import Policy
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.gridsample.reference import Sampler, sampler_for
from gscheck.ops.gridsample.rounding import Bound, Rounding
from gscheck.ops.parts import RoundingBound


class GridSampleExpectation(Expectation):
    def __init__(self, sampler: Sampler, values: Array) -> None:
        super().__init__(values)
        self.sampler = sampler
        self.rounding = Rounding(sampler)
        self._point_shape = (sampler.batch, 1, *sampler.shape[2:])
        self.interpolates = sampler.mode != "nearest"
        if self.interpolates and is_float(values.dtype):
            # The sum of absolute terms is at least |value|, and the reference has itself been rounded.
            least = self.rounding.roundings * self.rounding.precision.unit
            self.sure_relative_error = max(least - 2 * PRECISION[name_of(values.dtype)].unit, 0.0)

    # Open questions

    def find_questions(self) -> Iterator[OpenQuestion]:
        sampler = self.sampler
        if self.values.size == 0 or sampler.x.size == 0:
            return
        if not np.isfinite(sampler.grid).all():
            nonfinite = np.reshape(~np.isfinite(sampler.grid).all(axis=-1), self._point_shape)
            yield OpenQuestion("a NaN or infinite coordinate", nonfinite, any_value=True)
        if sampler.padding_mode == "reflection":
            yield from self._reflection_questions()
        if self._flat_axes():
            yield OpenQuestion("a coordinate outside an aligned axis of size 1", self._by_point(self._off_flat_axis))
        if self.interpolates and not sampler.finite:
            doubtful = self._by_element(lambda bound: bound.maybe_nonfinite)
            yield OpenQuestion("an Inf or NaN pixel with no weight", doubtful)
        if self.interpolates and not is_float(self.values.dtype):
            yield from self._cast_questions()

    def _reflection_questions(self) -> Iterator[OpenQuestion]:
        sampler = self.sampler
        lost = self._by_point(self.rounding.lost)
        if lost.any():
            text = "reflection so far out that rounding loses the phase"
            bounded = np.isfinite(sampler.x).all(axis=tuple(range(2, sampler.x.ndim)), keepdims=True)
            yield OpenQuestion(text, lost & bounded)
            yield OpenQuestion(text, lost & ~bounded, any_value=True)
        if not self.interpolates:
            yield OpenQuestion("a nearest tie in a reflected copy of the image", self._by_point(self._on_open_tie))

    def _cast_questions(self) -> Iterator[OpenQuestion]:
        exact = self.unrounded()
        low, high = integer_range(name_of(self.values.dtype))
        undefined = (np.rint(exact) < low) | (np.rint(exact) > high)
        if self.values.dtype == bool:
            undefined = (exact != 0) & (exact != 1)
        yield OpenQuestion("a value that its integer type cannot hold", undefined, any_value=True)
        yield OpenQuestion("the cast to an integer", abs(exact - np.trunc(exact)) >= 0.5)

    def unrounded(self) -> Array:
        """The output before its final cast."""
        sampler = self.sampler
        wide = Sampler(
            sampler.x.astype(np.float64),
            sampler.grid,
            sampler.mode,
            sampler.padding_mode,
            sampler.align_corners,
        )
        wide.position_type = sampler.position_type
        return wide.run()

    def _flat_axes(self) -> list[int]:
        if self.sampler.align_corners and self.sampler.padding_mode == "zeros":
            return [axis.number for axis in self.sampler.axes if axis.size == 1]
        return []

    def _off_flat_axis(self, points: Array) -> Array:
        return np.asarray((abs(self.sampler.coordinates[points][:, self._flat_axes()]) > 1).any(axis=1))

    def _on_open_tie(self, points: Array) -> Array:
        rounding = self.rounding
        ties = [rounding.tie_depends_on_order(rounding.placed(points, a)[0], a) for a in self.sampler.axes]
        return np.asarray(np.any(ties, axis=0))

    def _by_point(self, test: Callable[[Array], Array]) -> Array:
        blocks = map_blocks(lambda block: test(np.r_[block]), slices(len(self.sampler.coordinates)))
        return np.concatenate(blocks).reshape(self._point_shape)

    def _by_element(self, test: Callable[[Bound], Array]) -> Array:
        blocks = self._blocks(self.values.size)
        masks = map_blocks(lambda block: test(self.rounding.bound(np.r_[block])), blocks)
        return np.concatenate(masks).reshape(self.values.shape)

    def _blocks(self, count: int) -> list[slice]:
        window = (2 * self.rounding.support + 1) ** len(self.sampler.axes)
        return slices(count, BLOCK_ELEMENTS // window)

    # AcceptedRange

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        if self.sampler.x.size == 0 or elements.size == 0:
            return super().accepted_range(elements, open_answers=open_answers)
        parts = map_blocks(lambda b: self._accepted_range(elements[b], open_answers), self._blocks(len(elements)))
        low, high = np.hstack([part.low for part in parts]), np.hstack([part.high for part in parts])
        return AcceptedRange(low, high, is_range=self.interpolates)

    def widest_error(self) -> float:
        if not (self.interpolates and self.sampler.finite and self.sampler.x.size and is_float(self.values.dtype)):
            return np.inf
        largest = max(float(abs(end).max()) for end in self.rounding.hulls)
        output = PRECISION[name_of(self.values.dtype)]
        return self.rounding.widest(largest) + 4 * (output.unit * largest + output.tiny)

    def _accepted_range(self, elements: Array, open_answers: bool) -> AcceptedRange:
        points, image = self.rounding.split(elements)
        reference = self.values.flat[elements]

        def where(applies: Array, low: Array | float, high: Array | float) -> AcceptedRange:
            low, high = (np.where(applies, np.asarray(end).astype(reference.dtype), reference) for end in (low, high))
            return AcceptedRange(low[None], high[None])

        if self.interpolates:
            bound = self.rounding.bound(elements)
            low, high = self._cast(bound.value, bound.total, open_answers)
            accepted = where(~bound.surely_nonfinite, low, high)
            if is_float(reference.dtype):
                unsure = np.isinf(bound.total) | (bound.maybe_nonfinite & open_answers)
                for special in (np.nan, np.inf, -np.inf):
                    accepted |= where(unsure, special, special)
        else:
            accepted = AcceptedRange.among(self.rounding.neighbours(elements, either_order=open_answers))

        # Far reflection is an open question. Elsewhere, only an axis of millions of pixels loses a position.
        if open_answers or self.sampler.padding_mode != "reflection":
            lost = self.rounding.lost(points)
            low, high = (end[image] for end in self.rounding.hulls) if lost.any() else np.zeros((2, 1))
            accepted |= where(lost, self._cast(low, 0.0, True)[0], self._cast(high, 0.0, True)[1])
        if open_answers and self._flat_axes():
            accepted |= where(self._off_flat_axis(points), 0, 0)
        return accepted

    def _cast(self, value: Array, radius: Array | float, open_answers: bool) -> tuple[Array, Array]:
        """The ends of `value ± radius` after a correct kernel's final cast."""
        dtype, low, high = self.values.dtype, value - radius, value + radius
        if is_float(dtype):
            finite = np.isfinite(radius)
            return round_outward(np.where(finite, low, -np.inf), np.where(finite, high, np.inf), dtype)
        truncates = open_answers | (np.trunc(value) == np.rint(value))
        low = np.minimum(np.ceil(low - 0.5), np.where(truncates, np.trunc(low), np.inf))
        high = np.maximum(np.floor(high + 0.5), np.where(truncates, np.trunc(high), -np.inf))
        return round_to(low, dtype), round_to(high, dtype)


class GridSampleBound(RoundingBound):
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (GridSampleExpectation(sampler_for(call, policy), outputs[0]),)
