"""What GridSample's specification leaves open about positions, and which answers are then accepted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.gridsample.reference import GridSampler, sampler_for
from gscheck.ops.gridsample.rounding import GridRounding, tie_depends_on_order
from gscheck.ops.inexact import is_subnormal, overflows
from gscheck.ops.parts import RoundingBound
from gscheck.ops.sampling.expectation import SamplerExpectation, interval_where
from gscheck.ops.sampling.rounding import cast_interval


class GridSampleExpectation(SamplerExpectation):
    sampler: GridSampler
    rounding: GridRounding

    def __init__(self, sampler: GridSampler, values: Array) -> None:
        super().__init__(GridRounding(sampler), values)
        #: The shape of a mask that has one value for each point, and broadcasts over the channels.
        self._point_mask_shape = (sampler.batch, 1, *sampler.output_shape[2:])

    @cached_property
    def _on_flushed_grid(self) -> "GridSampleExpectation | None":
        """What is expected of a kernel that reads subnormal coordinates as 0, if a correct one may."""
        flushed = self.sampler.with_flushed_grid()
        if flushed is None:
            return None
        points = np.flatnonzero(is_subnormal(self.sampler.coordinates).any(axis=1))
        values = self.values.copy()
        with np.errstate(all="ignore"):
            values.flat[flushed.elements_of(points)] = flushed.sample(points)
        return GridSampleExpectation(flushed, values)

    # Open questions

    def maybe_nonfinite(self) -> Array:
        mask = super().maybe_nonfinite()
        if self._on_flushed_grid:
            mask |= self._on_flushed_grid.maybe_nonfinite()
        return mask

    def position_questions(self) -> Iterator[OpenQuestion]:
        finite = np.isfinite(self.sampler.grid)
        if not finite.all():
            nonfinite_points = np.reshape(~finite.all(axis=-1), self._point_mask_shape)
            yield OpenQuestion("a NaN or infinite coordinate", nonfinite_points, any_value=True)
        if self.sampler.precision.has_narrow_positions:
            yield from self._narrow_position_questions()
        elif self.sampler.padding_mode == "reflection":
            text = "reflection so far out that rounding loses the phase"
            yield from self._lost_questions(text, self._point_mask(self.rounding.is_lost), from_precision=False)
        if self.sampler.padding_mode == "reflection" and not self.interpolates:
            yield OpenQuestion("a nearest tie in a reflected copy of the image", self._point_mask(self._on_open_tie))
        if self.rounding.collapsed_axes:
            outside = self._point_mask(self.rounding.is_outside_collapsed_axis)
            yield OpenQuestion("a coordinate outside an aligned axis of size 1", outside)

    def _narrow_position_questions(self) -> Iterator[OpenQuestion]:
        dtype = self.sampler.precision.positions
        too_far = self._point_mask(self.rounding.position_may_overflow)
        yield OpenQuestion(f"positions that may overflow in {dtype}", too_far, any_value=True, from_precision=True)
        lost = self._point_mask(self.rounding.is_lost) & ~too_far
        yield from self._lost_questions(f"positions that {dtype} may put half a pixel off", lost, from_precision=True)

    def _lost_questions(self, text: str, lost: Array, *, from_precision: bool) -> Iterator[OpenQuestion]:
        if lost.any():
            stays_in_range = self._images_that_stay_finite()
            if self.interpolates and any(map(self.rounding.rounds_size, self.sampler.axes)):
                # floor(p) + 1 is then rounded too, so a weight that is computed from it may be 0 or 2 in place of 1.
                stays_in_range[...] = False
            yield OpenQuestion(text, lost & stays_in_range, from_precision=from_precision)
            yield OpenQuestion(text, lost & ~stays_in_range, any_value=True, from_precision=from_precision)

    def _images_that_stay_finite(self) -> Array:
        """A mask of the images that give a finite value at every position. It broadcasts to the output's shape."""
        x = self.sampler.x
        spatial_axes = tuple(range(2, x.ndim))
        stays_finite = np.asarray(np.isfinite(x).all(axis=spatial_axes, keepdims=True))
        if self.interpolates:
            with np.errstate(invalid="ignore"):
                lowest = x.min(axis=spatial_axes, keepdims=True).astype(np.float64)
                highest = x.max(axis=spatial_axes, keepdims=True).astype(np.float64)
            stays_finite &= ~self.rounding.spans_too_much(lowest, highest)
        elif self.sampler.precision.has_narrow_values:
            stays_finite &= ~overflows(x, self.sampler.precision).any(axis=spatial_axes, keepdims=True)
        return stays_finite

    def _on_open_tie(self, points: Array) -> Array:
        return np.asarray(np.any(list(map(tie_depends_on_order, self.sampler.axis_maps(points))), axis=0))

    def _point_mask(self, test: Callable[[Array], Array]) -> Array:
        """Apply a test to all points, block by block."""
        blocks = slices(len(self.sampler.coordinates))
        masks = map_blocks(lambda block: test(np.arange(block.start, block.stop)), blocks)
        return np.concatenate(masks).reshape(self._point_mask_shape)

    # Accepted ranges

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        accepted = super().accepted_range(elements, open_answers=open_answers)
        if self._on_flushed_grid:
            accepted |= self._on_flushed_grid.accepted_range(elements, open_answers=open_answers)
        return accepted

    def flushed_range(self, elements: Array) -> AcceptedRange:
        flushed = super().flushed_range(elements)
        if self._on_flushed_grid:
            flushed |= self._on_flushed_grid.flushed_range(elements)
        return flushed

    def widest_error(self) -> float:
        widest = super().widest_error()
        if np.isfinite(widest) and self._on_flushed_grid:
            shift = abs(self._on_flushed_grid.values.astype(np.float64) - self.values.astype(np.float64))
            widest = max(widest, float(shift.max()) + self._on_flushed_grid.widest_error())
        return widest

    def block_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        accepted = super().block_range(elements, open_answers=open_answers)
        points, images = self.sampler.split(elements)
        reference = self.values.flat[elements]
        # Under reflection a lost position is an open question. Under the other paddings it is plain rounding, which
        # takes an axis of millions of pixels, and so it is wherever positions are narrow.
        if open_answers or self.sampler.padding_mode != "reflection" or self.sampler.precision.has_narrow_positions:
            accepted |= self._range_if_lost(points, images, reference)
        if open_answers and self.rounding.collapsed_axes:
            accepted |= interval_where(self.rounding.is_outside_collapsed_axis(points), 0, 0, otherwise=reference)
        return accepted

    def _range_if_lost(self, points: Array, images: Array, reference: Array) -> AcceptedRange:
        """A point whose position is lost may have any value that its image can give."""
        lost = self.rounding.is_lost(points)
        if not lost.any():  # This spares a pass over the whole input.
            return AcceptedRange.among([reference])
        lowest, highest = self.rounding.value_ranges
        low, _ = cast_interval(lowest[images], 0.0, reference.dtype, may_truncate=True)
        _, high = cast_interval(highest[images], 0.0, reference.dtype, may_truncate=True)
        return interval_where(lost, low, high, otherwise=reference)


class GridSampleBound(RoundingBound):
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (GridSampleExpectation(sampler_for(call, policy), outputs[0]),)

    def excerpt(self, call: Call, elements: Array) -> tuple[Call, Array]:
        """Each image that the elements sample becomes a batch item, and its points become one row of the grid."""
        sampler = sampler_for(call)
        if sampler.x.size == 0:
            return call, elements
        points, images = sampler.split(elements)
        kept_images, firsts, items = np.unique(images, return_index=True, return_inverse=True)
        columns = np.arange(len(elements)) - firsts[items]
        width, axes = int(columns.max()) + 1, len(sampler.axes)

        x = sampler.x.reshape(-1, 1, *sampler.x.shape[2:])[kept_images]
        grid = np.zeros((len(x), width, axes), sampler.grid.dtype)
        grid[items, columns] = sampler.coordinates[points]
        sizes = (*[1] * (axes - 1), width)
        output = replace(call.outputs[0], shape=(len(x), 1, *sizes))
        smaller = replace(call, inputs=(x, grid.reshape(len(x), *sizes, axes)), outputs=(output,))
        return smaller, items * width + columns
