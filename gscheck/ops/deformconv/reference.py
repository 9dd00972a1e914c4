"""DeformConv in NumPy. A place is one output pixel, with a sample for each offset group and kernel point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, name_of, smallest_normal
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import DEFAULT_POLICY, Policy, WorkingPrecision
from gscheck.core.tensor import Shape
from gscheck.ops.axes import pad_with_none
from gscheck.ops.inexact import underflow_limit
from gscheck.ops.sampling.axis_map import AxisMap, spatial_axes
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.pools.pool import Pool, Samples

#: What stands for a factor of 0 in `weigh`. The product of two is still above 0.
_LEAST_FACTOR = 1e-100


class Geometry(NamedTuple):
    """Where the kernel lies before any offset. Each field has the outermost axis first."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    pads_before: Shape
    pads_after: Shape

    @staticmethod
    def of(kernel: Shape, keywords: Attrs) -> "Geometry":
        count = len(kernel)
        strides, dilations = (tuple(keywords.get(name) or [1] * count) for name in ("strides", "dilations"))
        pads = tuple(keywords.get("pads") or [0] * 2 * count)
        return Geometry(kernel, strides, dilations, pads[:count], pads[count:])

    def output_sizes(self, sizes: Shape) -> Shape:
        return tuple(
            (size + before + after - dilation * (kernel - 1) - 1) // stride + 1
            for size, kernel, stride, dilation, before, after in zip(sizes, *self, strict=True)
        )


@dataclass(frozen=True, eq=False)
class DeformPool(Pool):
    x: Array  # Each offset group of each batch item is an item here.
    output_shape: Shape
    precision: WorkingPrecision
    geometry: Geometry
    weights: Array  # (groups, filters of a group, channels of a group times kernel points), in float64.
    offsets: Array  # (batch, offset groups, kernel points, axes with the outermost first, output pixels)
    mask: Array | None  # (batch, offset groups, kernel points, output pixels)
    bias: Array

    @cached_property
    def axes(self) -> list[AxisMap]:
        return spatial_axes(self.x.shape[2:], Filter("linear"), "zeros")

    @cached_property
    def has_ordinary_factors(self) -> bool:  # type: ignore[override]
        sizes = [
            abs(np.asarray(each, np.float64)).max(initial=0)
            for each in (self.weights, self.bias, self.mask)
            if each is not None
        ]
        return bool(np.max(sizes) < 1e6)

    def sample_counts(self, places: Array) -> Array:
        return np.full(len(places), math.prod(self.offsets.shape[1:3]))

    def term_counts(self, places: Array) -> Array:
        return np.full(len(places), self.weights.shape[2])

    def samples(self, places: Array) -> Samples:
        item, pixel = np.divmod(places, self.points_per_item)
        offset_groups, points = self.offsets.shape[1:3]
        offsets = self.offsets[item, ..., pixel].astype(np.float64)
        pixel_index = np.unravel_index(pixel, self.output_shape[2:])
        point_index = np.unravel_index(np.arange(points), self.geometry.kernel)
        unit = PRECISION[self.precision.positions].unit * (2 if self.precision.positions == "float64" else 1)
        positions, drifts = [], []
        for axis, (_, stride, dilation, pad, _) in reversed(list(enumerate(zip(*self.geometry, strict=True)))):
            corner, inside = (pixel_index[axis] * stride)[:, None, None], point_index[axis] * dilation
            offset = offsets[..., axis]
            positions.append((corner - pad + inside + offset).reshape(-1))
            # A kernel may add the four parts in any order, or go by way of coordinates from -1 to 1.
            parts = corner + pad + inside + abs(offset) + self.x.shape[2 + axis]
            drifts.append((4 * unit * (1 + unit) ** 8 * parts).reshape(-1))
        items = (item[:, None] * offset_groups + np.arange(offset_groups)).repeat(points)
        return Samples(items, positions, self.where_they_matter(positions, drifts))

    def _mask_at(self, places: Array) -> Array:
        """With one row for each sample."""
        if self.mask is None:
            return np.ones((1, 1))
        item, pixel = np.divmod(places, self.points_per_item)
        return self.mask[item, ..., pixel].astype(np.float64).reshape(-1, 1)

    def _columns(self, values: Array, count: int) -> Array:
        """The samples of so many places as (groups, places, channels of a group times kernel points)."""
        groups, _, length = self.weights.shape
        by_point = values.reshape(count, *self.offsets.shape[1:3], self.x.shape[1])
        return by_point.swapaxes(2, 3).reshape(count, groups, length).swapaxes(0, 1)

    def _convolved(self, values: Array, weights: Array, count: int) -> Array:
        products = self._columns(values, count) @ weights.swapaxes(1, 2)
        return np.asarray(products.swapaxes(0, 1).reshape(count, self.channels))

    def combine(self, values: Array, places: Array) -> Array:
        return self._convolved(values * self._mask_at(places), self.weights, len(places)) + self.bias

    def spread(self, dy: Array, places: Array) -> Array:
        count, (offset_groups, points) = len(places), self.offsets.shape[1:3]
        columns = dy.reshape(count, *self.weights.shape[:2]).swapaxes(0, 1) @ self.weights
        by_point = columns.swapaxes(0, 1).reshape(count, offset_groups, self.x.shape[1], points).swapaxes(2, 3)
        return np.asarray(by_point.reshape(-1, self.x.shape[1]) * self._mask_at(places))

    @property
    def readers_of_a_sample(self) -> int:  # type: ignore[override]
        return int(self.weights.shape[1])

    def with_absolute_factors(self, plus: float) -> Pool:
        mask = None if self.mask is None else abs(self.mask.astype(np.float64)) + plus
        return replace(self, weights=abs(self.weights) + plus, mask=mask)

    def weigh(self, sizes: Array, places: Array) -> Array:
        mask, weights = (np.maximum(abs(each), _LEAST_FACTOR) for each in (self._mask_at(places), self.weights))
        return self._convolved(sizes * mask, weights, len(places))

    def error_of_factors(self, magnitudes: Array, places: Array) -> Array:
        """Any product on the way may underflow, and so may a factor. The factors that follow enlarge what is lost."""
        lost = max(PRECISION[self.precision.kernel].smallest_normal, smallest_normal(self.x.dtype))
        mask, weights, count = abs(self._mask_at(places)), abs(self.weights), len(places)
        products = (magnitudes > 0) * (1 + mask) * 2 ** len(self.axes)
        error = underflow_limit(self.precision) * self._convolved(products, weights + 1, count)
        if self.precision.has_narrow_values or self.precision.arithmetic.flushes_subnormals:
            small_mask, small_weights, small_bias = (each * (each < lost) for each in (mask, weights, abs(self.bias)))
            error += self._convolved(magnitudes * small_mask, weights, count) + small_bias
            error += self._convolved(magnitudes * mask, small_weights, count)
        return np.asarray(error)

    def terms(self, values: Array, place: Array, channel: int) -> Array:
        group, filter_ = divmod(channel, self.weights.shape[1])
        weights = np.zeros(self.weights.shape[::2])
        weights[group] = self.weights[group, filter_]
        by_channel = weights.reshape(self.offsets.shape[1], self.x.shape[1], self.offsets.shape[2])
        by_sample = by_channel.swapaxes(1, 2).reshape(values.shape)
        return np.asarray(np.where(by_sample == 0, 0, by_sample * values * self._mask_at(place)).sum(axis=1))

    def describe(self, place: int) -> str:
        item, *index = np.unravel_index(place, (self.output_shape[0], *self.output_shape[2:]))
        return f"output pixel ({', '.join(map(str, index[::-1]))}) of batch item {item}"


def named_inputs(inputs: Sequence[Array | None]) -> tuple[Array, Array, Array, Array | None, Array | None]:
    x, w, offset, bias, mask = pad_with_none(inputs, 5)
    assert x is not None
    assert w is not None
    assert offset is not None
    return x, w, offset, bias, mask


def pool_for(call: Call, policy: Policy = DEFAULT_POLICY) -> DeformPool:
    x, w, offset, bias, mask = named_inputs(call.inputs)
    groups, offset_groups = call.keywords["group"], call.keywords["offset_group"]
    (batch, channels, *sizes), (filters, _, *kernel) = x.shape, w.shape
    by_point, pixels = (batch, offset_groups, math.prod(kernel)), math.prod(offset.shape[2:])
    return DeformPool(
        x=np.ascontiguousarray(x).reshape(batch * offset_groups, channels // offset_groups, *sizes),
        output_shape=(batch, filters, *offset.shape[2:]),
        precision=policy.working_precision(name_of(x.dtype)),
        geometry=Geometry.of(tuple(kernel), call.keywords),
        weights=w.astype(np.float64).reshape(groups, filters // groups, math.prod(w.shape[1:])),
        offsets=offset.reshape(*by_point, len(sizes), pixels),
        mask=None if mask is None else mask.reshape(*by_point, pixels),
        bias=np.zeros(filters) if bias is None else bias.astype(np.float64),
    )
