"""Which axis of an output comes from which axis of the input, and which of them hold the image."""

import math
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.tensor import Shape

#: An axis that keeps a size of at most this holds channels or a batch. A longer one may be blurred, and is measured.
_MOST_CHANNELS = 4


class Layout(NamedTuple):
    input_shape: Shape
    output_shape: Shape
    #: The input's axes in the order in which the output has them. Axes of size 1 may be missing.
    order: tuple[int, ...]
    #: The output's size along each of the input's axes.
    sizes: Shape

    @staticmethod
    def between(input_shape: Shape, output_shape: Shape) -> "Layout | None":
        """A function may add or drop axes of size 1, and move the channels. None if it does more to the axes."""
        axes, sizes = list(range(len(input_shape))), list(output_shape)
        if len(axes) != len(sizes):
            axes, sizes = [axis for axis in axes if input_shape[axis] != 1], [size for size in sizes if size != 1]
        if len(axes) != len(sizes):
            return None
        orders = [axes]
        for front in range(min(len(axes) - 2, 2)):  # Channels that come first may stand behind a batch.
            batch, (first, *middle, last) = axes[:front], axes[front:]
            orders += [[*batch, last, first, *middle], [*batch, *middle, last, first]]

        def kept_channel_axes(order: list[int]) -> int:
            return sum(input_shape[axis] == size <= _MOST_CHANNELS for axis, size in zip(order, sizes, strict=True))

        order = max(orders, key=kept_channel_axes)
        by_axis = dict(zip(order, sizes, strict=True))
        all_sizes = tuple(by_axis.get(axis, 1) for axis in range(len(input_shape)))
        return Layout(input_shape, output_shape, tuple(order), all_sizes)

    @property
    def resized_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.input_shape) if size != self.sizes[axis]]

    @property
    def image_axes(self) -> list[int]:
        """There is at least one."""
        axes = [axis for axis, size in enumerate(self.input_shape) if size != self.sizes[axis] or size > _MOST_CHANNELS]
        return axes or [len(self.sizes) - 1]

    @property
    def channel_axis(self) -> int | None:
        others = [axis for axis, size in enumerate(self.sizes) if size > 1 and axis not in self.image_axes]
        return others[-1] if others else None

    @property
    def moves_channels(self) -> bool:
        return list(self.order) != sorted(self.order)

    def input_as_images(self, x: Array) -> Array:
        """As (batch, channels, image axes...). `x` has the input's axes, but may have the output's sizes."""
        channels = [] if self.channel_axis is None else [self.channel_axis]
        moved = np.moveaxis(x, channels + self.image_axes, range(-len(channels + self.image_axes), 0))
        channel_count = math.prod(x.shape[axis] for axis in channels)
        shape = (-1, channel_count, *(x.shape[axis] for axis in self.image_axes))
        return np.ascontiguousarray(moved).reshape(shape)

    def output_as_images(self, y: Array) -> Array:
        in_order = y.reshape([self.sizes[axis] for axis in self.order]).transpose(np.argsort(self.order))
        return self.input_as_images(in_order.reshape(self.sizes))

    def along(self, axis: int, values: Array) -> Array:
        """An input that has these values along one axis, and is the same along the others."""
        return np.broadcast_to(values.reshape(-1, *[1] * (len(self.sizes) - 1 - axis)), self.input_shape)
