"""The reference of a sampling operator: the taps of its axis maps, applied to the image.

A *point* is one spatial place of the output, with all its channels. Points are numbered through the whole output,
batch item after batch item. An *image* is one channel of one batch item of the input.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.core.dtypes import Array, DType, is_float, round_to
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, AxisMap, Taps, combine_axes

#: With this many channels, NumPy is faster looping over the channels of a pixel than over the pixels of a channel.
_MANY_CHANNELS = 16

#: Up to this many pixel values are read in one step. For more, reading tap by tap keeps them in the processor's cache.
_MAX_VALUES_READ_AT_ONCE = 1 << 13


class PixelTable:
    """The table is a copy of the image, so it is built only when it is first needed."""

    def __init__(self, x: Array, *, as_float64: bool) -> None:
        self._x = x
        self._dtype = np.float64 if as_float64 else x.dtype
        self._rows: Array | None = None

    def build(self) -> Array:
        """The image as (pixels of all batch items, channels), with one row of zeros at the end. It is built once."""
        if self._rows is None:
            self._rows = self._copy_image()
        return self._rows

    def _copy_image(self) -> Array:
        batch, channels, *sizes = self._x.shape
        plane = math.prod(sizes)
        rows = np.zeros((batch * plane + 1, channels), self._dtype, order="C" if channels >= _MANY_CHANNELS else "F")
        image = self._x.reshape(batch, channels, plane).transpose(0, 2, 1)
        rows[:-1].reshape(image.shape)[...] = image
        return rows

    @cached_property
    def finite(self) -> bool:
        """Whether the image has no Inf or NaN."""
        return not is_float(self._x.dtype) or bool(np.isfinite(self._x).all())

    def read(self, offset: Array) -> Array:
        """All channels of n pixels, as (n, channels). An offset past the image reads zeros."""
        rows = self.build()
        if rows.flags.c_contiguous:
            return rows.take(offset, axis=0, mode="clip")
        return rows.T.take(offset, axis=1, mode="clip").T


class Sampler(ABC):
    """One call of an operator. `x` is (batch, channels, spatial axes...)."""

    #: What an extrapolated point gets.
    fill_value = 0.0

    def __init__(
        self, x: Array, output_sizes: Sequence[int], axes: Sequence[AxisMap], precision: WorkingPrecision
    ) -> None:
        """`axes` have no positions, and the innermost comes first."""
        self.x = x
        self.axes = axes
        self.precision = precision
        self.mode = axes[0].filter.mode
        self.batch, self.channels, *sizes = x.shape
        #: The number of pixels in one image.
        self.plane: int = math.prod(sizes)
        self.points_per_item = math.prod(output_sizes)
        self.output_shape = (self.batch, self.channels, *output_sizes)
        #: The output's shape in the call, where that has other axes than a batch, channels and spatial ones.
        self.declared_shape: Sequence[int] = self.output_shape
        # If most pixels are read several times, it pays to convert them once.
        self.table = PixelTable(x, as_float64=self.mode != "nearest" and self.points_per_item >= self.plane)

    # What each operator supplies

    @abstractmethod
    def position(self, points: Array, axis: AxisMap) -> Array:
        """Where each point samples an axis, in pixels."""

    def exact_position(self, points: Array, axis: AxisMap) -> Array:
        """The same as `position`, unless the reference rounds that as the operator's usual kernels do."""
        return self.position(points, axis)

    # From points to values

    @property
    def tap_count(self) -> int:
        """How many pixels have weight in one sample."""
        return math.prod(axis.filter.tap_count for axis in self.axes if not axis.is_copied)

    def axis_maps(self, points: Array) -> list[AxisMap]:
        return [axis.at(self.position(points, axis)) for axis in self.axes]

    def sample(self, points: Array) -> Array:
        """All channels of the given points, as (points, channels)."""
        start, axes = self.image_start(points), self.axis_maps(points)
        taps = [axis.taps() for axis in axes]
        if self.mode == "nearest":  # The pixel is only copied, which keeps 64-bit integers exact.
            values = self.table.read(start + sum(each.offsets[0] for each in taps)).astype(self.x.dtype, copy=False)
        else:
            values = round_to(self.blend(start, taps), self.x.dtype)
        return self.with_fill(values, axes)

    def sample_without_cast(self, points: Array) -> Array:
        """The weighted sums in float64, even of the points that are extrapolated."""
        return self.blend(self.image_start(points), [axis.taps() for axis in self.axis_maps(points)])

    def with_fill(self, values: Array, axes: Sequence[AxisMap]) -> Array:
        """Overwrite the values of the points that are extrapolated. `values` has one row for each point."""
        for axis in axes:
            if axis.padding == EXTRAPOLATION:
                values[axis.is_outside()] = self.fill()
        return values

    def fill(self) -> Array:
        return round_to(np.array([self.fill_value]), self.x.dtype)

    def is_extrapolated(self, points: Array) -> Array:
        is_outside = np.zeros(points.shape, bool)
        for axis in self.axes:
            if axis.padding == EXTRAPOLATION:
                is_outside |= axis.at(self.position(points, axis)).is_outside()
        return is_outside

    def image_start(self, points: Array) -> Array:
        """The offset at which each point's batch item begins in the pixel table."""
        return np.asarray(points // self.points_per_item * self.plane)

    def blend(self, start: Array, taps: Sequence[Taps]) -> Array:
        """The weighted sum over all taps in float64, one axis at a time. The taps' offsets count from `start`."""
        if not taps:
            return self.table.read(start).astype(np.float64, copy=False)
        if math.prod(len(each.offsets) for each in taps) * len(start) * self.channels <= _MAX_VALUES_READ_AT_ONCE:
            return self._blend_at_once(start, taps)
        *inner, outermost = taps
        terms = (self.blend(start + offset, inner) for offset in outermost.offsets)
        return self._weighted_sum(terms, outermost.weights)

    def _blend_at_once(self, start: Array, taps: Sequence[Taps]) -> Array:
        """The same sums in the same order, but with a few NumPy calls for each axis and not for each of its pixels."""
        offsets = start + combine_axes([each.offsets for each in taps])
        pixels = self.table.read(offsets.reshape(-1)).astype(np.float64, copy=False)
        values = pixels.reshape(*(len(each.offsets) for each in taps), len(start), self.channels)
        for each in taps:
            values = self._weighted_sum(values, each.weights)
        return values

    def _weighted_sum(self, terms: Iterable[Array], weights: Array) -> Array:
        """Each term is (..., points, channels), and is overwritten. Each weight has one value for every point."""
        total = None
        for term, weight in zip(terms, weights, strict=True):
            term *= weight[:, None]
            if not self.table.finite:
                term[..., weight == 0, :] = 0  # A pixel with no weight takes no part, even an infinite one.
            if total is None:
                total = term
            else:
                total += term
        assert total is not None
        return total

    # The whole output

    def run(self) -> Array:
        """The whole output."""
        return self._run_in_blocks(self.sample, self.x.dtype)

    def run_without_cast(self) -> Array:
        """The whole output in float64, before its final cast."""
        return self._run_in_blocks(self.sample_without_cast, np.dtype(np.float64))

    def _run_in_blocks(self, sample: Callable[[Array], Array], dtype: DType) -> Array:
        """Working block by block keeps the taps from taking more memory than the output does."""
        y = np.zeros((self.batch, self.channels, self.points_per_item), dtype)
        if y.size == 0 or self.x.size == 0:
            return y.reshape(self.output_shape)

        def fill(block: tuple[slice, slice]) -> None:
            items, span = block
            first_points = np.arange(items.start, items.stop) * self.points_per_item
            points = first_points[:, None] + np.arange(span.start, span.stop)
            values = sample(points.ravel())
            y[items, :, span] = values.reshape(*points.shape, self.channels).transpose(0, 2, 1)

        # A block is either several whole batch items or a span of the points of one.
        block_points = max(2 * BLOCK_ELEMENTS // self.channels, 1)
        item_groups = slices(self.batch, block_points // self.points_per_item)
        spans = slices(self.points_per_item, block_points)
        self.table.build()  # Otherwise each thread might build its own.
        map_blocks(fill, [(items, span) for items in item_groups for span in spans])
        return y.reshape(self.output_shape)

    # Output elements, which are named by their flat indices

    def split(self, elements: Array) -> tuple[Array, Array]:
        """The point of each element, and the number of its image among all batch items and channels."""
        image, point_in_item = np.divmod(elements, self.points_per_item)
        return image // self.channels * self.points_per_item + point_in_item, image

    def output_index(self, points: Array, axis: AxisMap) -> Array:
        """Where each point lies along one axis of the output."""
        size, *inner_sizes = self.output_shape[-1 - axis.number :]
        return np.asarray(points // math.prod(inner_sizes) % size)

    def elements_of(self, points: Array) -> Array:
        """The element of every channel of each point, as (points, channels)."""
        item, point_in_item = np.divmod(points[:, None], self.points_per_item)
        image = item * self.channels + np.arange(self.channels)
        return np.asarray(image * self.points_per_item + point_in_item)
