"""GridSample in NumPy, for any number of spatial axes.

Each output point is made in stages. Along every axis, its grid coordinate becomes a `position` in pixels,
the position gives a few `taps` with their weights, and `pad` says which pixel each tap reads. Then `blend`
takes one weighted sum over every combination of the axes' taps, and `cast` rounds it once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.model.dtypes import Array, DType, is_float, name_of, round_to
from gscheck.model.node import Call
from gscheck.model.policy import DEFAULT_POLICY, Policy

MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")
KEYS_COEFFICIENT = -0.75
#: No tap of a position this many pixels outside the image lies inside it.
REACH = 3
#: The index of a tap that reads no pixel. It stays past the image whatever offsets are added to it.
NOWHERE = 1 << 56


class Axis(NamedTuple):
    number: int  # 0 is the innermost axis, which the grid lists first
    size: int
    stride: int


class Taps(NamedTuple):
    """Along one axis, the pixels that n points read, and their weights: one array of n for each tap."""

    indices: Sequence[Array]
    weights: Sequence[Array]


def keys_inner(distance: Array, a: float = KEYS_COEFFICIENT) -> Array:
    """Keys' cubic kernel, for distances up to 1."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def keys_outer(distance: Array, a: float = KEYS_COEFFICIENT) -> Array:
    """Keys' cubic kernel, for distances from 1 to 2."""
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


@dataclass
class Sampler:
    """One GridSample. Points are numbered through the whole grid, batch item after batch item."""

    x: Array
    grid: Array
    mode: str = "linear"
    padding_mode: str = "zeros"
    align_corners: int = 0
    policy: Policy = DEFAULT_POLICY

    def __post_init__(self) -> None:
        self.batch, self.channels, *sizes = self.x.shape
        self.axes = [Axis(n, size, math.prod(sizes[len(sizes) - n :])) for n, size in enumerate(sizes[::-1])]
        self.plane = math.prod(sizes)
        self.points = math.prod(self.grid.shape[1:-1])  # in each batch item
        self.shape = (self.batch, self.channels, *self.grid.shape[1:-1])
        self.coordinates = self.grid.reshape(self.batch * self.points, len(sizes))
        self.precision = self.policy.working_precision(name_of(self.x.dtype), name_of(self.grid.dtype))
        self.position_type: DType = np.dtype(self.precision.reference_positions)

    # The stages

    def position(self, coordinate: Array, axis: Axis) -> Array:
        """Un-normalise: -1 and 1 are the centres of the end pixels if aligned, else their outer edges."""
        g = coordinate.astype(self.position_type)
        pixel: Array = (g + 1) / 2 * (axis.size - 1) if self.align_corners else ((g + 1) * axis.size - 1) / 2
        return pixel

    def bring_near(self, position: Array, axis: Axis) -> Array:
        """Swap a far position for a near one that samples the same, so that it fits an integer."""
        position = position.astype(np.float64)
        edge = np.fmin(np.fmax(position, -REACH), axis.size - 1 + REACH)  # NaN goes to the low side
        if self.padding_mode != "reflection":
            return np.asarray(edge)
        # The period is even, so taking it away leaves the tie rule alone.
        in_period = np.fmod(position, self.period(axis))
        return np.where(np.isfinite(position), in_period, np.clip(edge, 0, axis.size - 1))

    def period(self, axis: Axis) -> int:
        """The length after which the reflected image repeats."""
        return max(2 * (axis.size - self.align_corners), 2)

    def taps(self, position: Array) -> Taps:
        if self.mode == "nearest":
            return Taps([np.rint(position).astype(np.int64)], [np.ones_like(position)])
        floor = np.floor(position)
        weights = self.weights(position - floor)
        first = floor.astype(np.int64) - (len(weights) // 2 - 1)
        return Taps([first + step for step in range(len(weights))], weights)

    def weights(self, t: Array) -> list[Array]:
        """For a position that lies the fraction t past a pixel, the weights of the pixels around it."""
        if self.mode == "linear":
            return [1 - t, t]
        return [keys_outer(1 + t), keys_inner(t), keys_inner(1 - t), keys_outer(2 - t)]

    def pad(self, index: Array, axis: Axis) -> Array:
        """The offset, within a channel, of the pixel that a tap reads along this axis."""
        if self.padding_mode == "zeros":
            # Seen as unsigned, a negative index is too large as well.
            return np.where(index.view(np.uint64) < axis.size, index * axis.stride, NOWHERE)
        if self.padding_mode == "reflection":
            period = self.period(axis)
            index = index % period
            mirrored = period - index - (0 if self.align_corners else 1)
            index = np.minimum(index, mirrored)
        return np.asarray(np.minimum(np.maximum(index, 0), axis.size - 1) * axis.stride)

    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        indices, weights = self.taps(self.bring_near(self.position(coordinate, axis), axis))
        return Taps([self.pad(index, axis) for index in indices], weights)

    def read(self, offset: Array) -> Array:
        """All channels of n pixels, as (n, channels). An offset past the image reads zeros."""
        if self.pixels.flags.c_contiguous:
            return self.pixels.take(offset, axis=0, mode="clip")
        return self.pixels.T.take(offset, axis=1, mode="clip").T

    def blend(self, start: Array, taps: Sequence[Taps]) -> Array:
        """The weighted sum over all taps, one axis at a time. `start` is where each point's image begins."""
        if not taps:
            return self.read(start).astype(np.float64, copy=False)
        *inner, (offsets, weights) = taps
        terms = self._terms(start, inner, offsets, weights)
        total = next(terms)
        for term in terms:
            total += term
        return total

    def _terms(
        self, start: Array, inner: Sequence[Taps], offsets: Sequence[Array], weights: Sequence[Array]
    ) -> Iterator[Array]:
        for offset, weight in zip(offsets, weights, strict=True):
            term = self.blend(start + offset, inner)
            term *= weight[:, None]
            if not self.finite:
                term[weight == 0] = 0  # a pixel with no weight takes no part, even an infinite one
            yield term

    def cast(self, total: Array) -> Array:
        return round_to(total, self.x.dtype)

    # The stages put together

    def image_start(self, points: Array) -> Array:
        return np.asarray(points // self.points * self.plane)

    def all_taps(self, points: Array) -> list[Taps]:
        coordinates = self.coordinates.take(points, axis=0)
        return [self.padded_taps(coordinates[:, axis.number], axis) for axis in self.axes]

    def sample(self, points: Array) -> Array:
        """All channels of the given points, as (points, channels)."""
        start, taps = self.image_start(points), self.all_taps(points)
        if self.mode == "nearest":  # a copy, which keeps 64-bit integers exact
            return self.read(start + sum(offsets[0] for offsets, _ in taps)).astype(self.x.dtype, copy=False)
        return self.cast(self.blend(start, taps))

    def run(self) -> Array:
        """The whole output, block by block, so that the taps never take more memory than one block."""
        y = np.zeros((self.batch, self.channels, self.points), self.x.dtype)
        if y.size == 0 or self.x.size == 0:
            return y.reshape(self.shape)
        block_points = max(2 * BLOCK_ELEMENTS // self.channels, 1)

        def fill(block: tuple[slice, slice]) -> None:
            items, span = block
            points = np.arange(items.start, items.stop)[:, None] * self.points + np.arange(span.start, span.stop)
            values = self.sample(points.ravel())
            y[items, :, span] = values.reshape(*points.shape, self.channels).transpose(0, 2, 1)

        _ = self.pixels, self.finite  # made once, before the threads start
        batches = slices(self.batch, block_points // self.points)
        map_blocks(fill, [(items, span) for items in batches for span in slices(self.points, block_points)])
        return y.reshape(self.shape)

    @cached_property
    def pixels(self) -> Array:
        """The image as (pixels of all batch items, channels), with one row of zeros at the end.

        The longer of the two directions that NumPy will loop over is the one kept together in memory.
        """
        rows = self.batch * self.plane
        reread = self.mode != "nearest" and self.points >= self.plane  # then converting once pays
        dtype = np.float64 if reread else self.x.dtype
        table = np.zeros((rows + 1, self.channels), dtype, order="C" if self.channels >= 16 else "F")
        image = self.x.reshape(self.batch, self.channels, self.plane).transpose(0, 2, 1)
        table[:rows].reshape(image.shape)[...] = image
        return table

    @cached_property
    def finite(self) -> bool:
        return not is_float(self.x.dtype) or bool(np.isfinite(self.x).all())


def sampler_for(call: Call, policy: Policy = DEFAULT_POLICY) -> Sampler:
    x, grid = call.arrays
    return Sampler(x, grid, **call.keywords, policy=policy)
