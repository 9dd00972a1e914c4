"""The reference of a sampling operator, from each output point's taps onwards.

A *point* is one spatial place of the output, with all its channels. Points are numbered through the whole output,
batch item after batch item. An *image* is one channel of one batch item of the input.

Each point is computed in stages, and each stage is a method, so that a fault can override just one. Along every axis
a position gives a few `taps` with their `weights`, and `pad` says which pixel each tap reads. Then `blend` takes one
weighted sum over every combination of the axes' taps, and `cast` rounds it once.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.core.dtypes import Array, DType, round_to
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.sampling.pixel_table import PixelTable
from gscheck.ops.sampling.taps import Axis, Taps, combine_axes, cubic_weights, linear_weights, spatial_axes

#: Up to this many pixel values are read in one step. For more, reading tap by tap keeps them in the processor's cache.
_MAX_VALUES_READ_AT_ONCE = 1 << 13


class Sampler(ABC):
    """One call of an operator. `x` is (batch, channels, spatial axes...), and `mode` is nearest, linear or cubic."""

    skips_weightless_taps = True

    def __init__(self, x: Array, output_sizes: Sequence[int], mode: str, precision: WorkingPrecision) -> None:
        self.x = x
        self.mode = mode
        self.precision = precision
        self.batch, self.channels, *sizes = x.shape
        self.axes = spatial_axes(sizes)
        #: The number of pixels in one image.
        self.plane: int = math.prod(sizes)
        self.points_per_item = math.prod(output_sizes)
        self.output_shape = (self.batch, self.channels, *output_sizes)
        # If most pixels are read several times, it pays to convert them once.
        self.table = PixelTable(x, as_float64=mode != "nearest" and self.points_per_item >= self.plane)

    # What each operator supplies

    @abstractmethod
    def all_taps(self, points: Array) -> list[Taps]:
        """For each axis, the taps of the given points. Their indices are offsets, as `pad` gives them."""

    @abstractmethod
    def pad(self, index: Array, axis: Axis) -> Array:
        """The offset, within an image, of the pixel that a tap reads along this axis, or NOWHERE if it reads zero."""

    @property
    @abstractmethod
    def pads_with_zeros(self) -> bool:
        """Whether `pad` may give NOWHERE."""

    # The stages

    def taps(self, position: Array) -> Taps:
        """The taps around positions that are given in pixels. Their indices may lie outside the image."""
        if self.mode == "nearest":
            return Taps([np.rint(position).astype(np.int64)], [np.ones_like(position)])
        floor = np.floor(position)
        weights = self.weights(position - floor)
        first = floor.astype(np.int64) - (len(weights) // 2 - 1)
        return Taps([first + step for step in range(len(weights))], weights)

    def is_tie(self, position: Array, axis: Axis) -> Array:
        """Whether nearest changes from one pixel to the next at each position."""
        return np.asarray(position - np.floor(position) == 0.5)

    def weights(self, t: Array) -> list[Array]:
        """For a position that lies the fraction t past a pixel, the weights of the pixels around it."""
        return linear_weights(t) if self.mode == "linear" else cubic_weights(t)

    def image_start(self, points: Array) -> Array:
        """The offset at which each point's batch item begins in the pixel table."""
        return np.asarray(points // self.points_per_item * self.plane)

    def read(self, offset: Array) -> Array:
        """All channels of n pixels, as (n, channels). An offset past the image reads zeros."""
        return self.table.read(offset)

    def blend(self, start: Array, taps: Sequence[Taps]) -> Array:
        """The weighted sum over all taps in float64, one axis at a time. The taps' offsets count from `start`."""
        if not taps:
            return self.read(start).astype(np.float64, copy=False)
        tap_count = math.prod(len(offsets) for offsets, _ in taps)
        if tap_count * len(start) * self.channels <= _MAX_VALUES_READ_AT_ONCE:
            return self._blend_at_once(start, taps)
        *inner_axes, (offsets, weights) = taps
        return self._weighted_sum((self.blend(start + offset, inner_axes) for offset in offsets), weights)

    def _blend_at_once(self, start: Array, taps: Sequence[Taps]) -> Array:
        """The same sums in the same order, but with a few NumPy calls for each axis and not for each of its pixels."""
        tap_counts = [len(offsets) for offsets, _ in taps]
        offsets = start + combine_axes([np.asarray(offsets) for offsets, _ in taps])
        pixels = self.read(offsets.reshape(-1)).astype(np.float64, copy=False)
        values = pixels.reshape(*tap_counts, len(start), self.channels)
        for _, weights in taps:
            values = self._weighted_sum(values, weights)
        return values

    def _weighted_sum(self, terms: Iterable[Array], weights: Sequence[Array]) -> Array:
        """Each term is (..., points, channels), and is overwritten. Each weight has one value for every point."""
        total = None
        for term, weight in zip(terms, weights, strict=True):
            term *= weight[:, None]
            if self.skips_weightless_taps and not self.table.finite:
                term[..., weight == 0, :] = 0  # A pixel with no weight takes no part, even an infinite one.
            if total is None:
                total = term
            else:
                total += term
        assert total is not None
        return total

    def cast(self, total: Array) -> Array:
        return round_to(total, self.x.dtype)

    # The stages put together

    def taps_at(self, position: Array, axis: Axis) -> Taps:
        """The taps around some positions, with each index padded."""
        indices, weights = self.taps(position)
        return Taps([self.pad(index, axis) for index in indices], weights)

    def sample(self, points: Array) -> Array:
        """All channels of the given points, as (points, channels)."""
        start = self.image_start(points)
        taps = self.all_taps(points)
        if self.mode == "nearest":  # The pixel is only copied, which keeps 64-bit integers exact.
            offset = start + sum(offsets[0] for offsets, _ in taps)
            return self.read(offset).astype(self.x.dtype, copy=False)
        return self.cast(self.blend(start, taps))

    def run(self) -> Array:
        """The whole output."""
        return self._run_in_blocks(self.sample, self.x.dtype)

    def run_without_cast(self) -> Array:
        """The whole output in float64, before its final cast."""

        def unrounded(points: Array) -> Array:
            return self.blend(self.image_start(points), self.all_taps(points))

        return self._run_in_blocks(unrounded, np.dtype(np.float64))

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

    def elements_of(self, points: Array) -> Array:
        """The element of every channel of each point, as (points, channels)."""
        item, point_in_item = np.divmod(points[:, None], self.points_per_item)
        image = item * self.channels + np.arange(self.channels)
        return np.asarray(image * self.points_per_item + point_in_item)
