"""Faults in which the wrong element is read, or some elements are never written."""

import math

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.faults.base import CorrectExceptGarbage, Faulty
from gscheck.ops.sampling.faults.registry import MULTI_AXIS, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import NOWHERE, combine_axes

faults = FaultRegistry()
INDEXING = "indexing"
TILING = "tiling"
#: The usual numbers of elements that a kernel handles in one vector, tile or workgroup.
TILES = (4, 8, 16, 32, 64, 128, 256)
#: The most workgroups that WebGPU is sure to dispatch along one dimension.
_MOST_WORKGROUPS = 65_535
_SIGN_BIT_16 = 1 << 15


class Misaddressed(Faulty):
    """Reads X as flat memory, from wherever `address` says."""

    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        """The flat index into X. `pixel` is an offset within one image. The three arguments broadcast."""
        return np.asarray((item * self.channels + channel) * self.plane + pixel)

    def read(self, offset: Array) -> Array:
        item, pixel = np.divmod(offset[:, None], self.plane)
        address = self.address(item, np.arange(self.channels), pixel)
        values = self.x.reshape(-1).take(np.broadcast_to(address, (len(offset), self.channels)), mode="clip")
        values[offset >= NOWHERE] = 0
        return np.asarray(values)


@faults.add(
    "offset_in_16_bits",
    INDEXING,
    "A pixel's flat offset is held in 16 bits, and wraps round in a large image.",
    "Compute offsets in 32 or 64 bits, whatever the type of the data.",
    variants=["within a channel", "within the tensor", "signed"],
)
class OffsetIn16Bits(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        if self.variant == "within the tensor":
            return super().address(item, channel, pixel) % (1 << 16)
        return super().address(item, channel, pixel % (1 << 16))

    def garbage(self, points: Array) -> Array | bool:
        """A signed offset turns negative, and reads what lies before the image."""
        if self.variant != "signed" or self.plane <= _SIGN_BIT_16:
            return False
        offsets = combine_axes([np.array(taps.indices) for taps in self.all_taps(points)])
        negative = (offsets < NOWHERE) & ((offsets & _SIGN_BIT_16) > 0)
        return np.asarray(negative.any(axis=0))[:, None]


@faults.add(
    "offset_in_float32",
    INDEXING,
    "A pixel's flat offset is held in float32, which cannot name odd pixels past 2^24.",
    "Compute offsets in integers.",
    variants=["within a channel", "within the tensor"],
    needs_large=True,
)
class OffsetInFloat32(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        if self.variant == "within the tensor":
            return super().address(item, channel, pixel).astype(np.float32).astype(np.int64)
        return super().address(item, channel, pixel.astype(np.float32).astype(np.int64))


@faults.add(
    "first_image_reused",
    INDEXING,
    "Every batch item samples the first item's image.",
    "Add the batch stride to the offset into X.",
)
class FirstImageReused(Faulty):
    def image_start(self, points: Array) -> Array:
        return np.zeros_like(points)


@faults.add(
    "channels_repeated",
    INDEXING,
    "The first channel, or the first block of channels, is read again in place of the later ones.",
    "Add the channel stride, and the block's, to the offset into X.",
    variants=[1, 4, 8, 16],
)
class ChannelsRepeated(Faulty):
    """The variant is the number of channels in a block."""

    def sample(self, points: Array) -> Array:
        return super().sample(points)[:, np.arange(self.channels) % self.variant]


@faults.add(
    "input_channels_last",
    INDEXING,
    "X is read as if its channels came last.",
    "X is laid out as batch, channels, then the spatial axes.",
)
class InputChannelsLast(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        return np.asarray((item * self.plane + pixel) * self.channels + channel)


@faults.add(
    "output_channels_last",
    INDEXING,
    "Y is written as if its channels came last.",
    "Y is laid out as batch, channels, then the spatial axes.",
)
class OutputChannelsLast(Faulty):
    def sample(self, points: Array) -> Array:
        item, point = np.divmod(points[:, None], self.points_per_item)
        offset_in_item = np.arange(self.channels) * self.points_per_item + point
        # These are the point and the channel whose value the kernel writes at that offset.
        source_point, source_channel = np.divmod(offset_in_item, self.channels)
        needed, row = np.unique(item * self.points_per_item + source_point, return_inverse=True)
        return np.asarray(super().sample(needed)[row.reshape(source_channel.shape), source_channel])


@faults.add(
    "row_stride_wrong",
    INDEXING,
    "Rows are taken to be as long as the image is high.",
    "The stride of y is the width.",
    when=Condition(ranks=MULTI_AXIS),
)
class RowStrideWrong(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        width, height = self.axes[0].size, self.axes[1].size
        row = pixel // width % height
        return super().address(item, channel, pixel + row * (height - width))

    def garbage(self, points: Array) -> Array | bool:
        """Rows that are taken as too long can run off the end of the last image."""
        width, height = self.axes[0].size, self.axes[1].size
        if height <= width or self.batch * self.channels == 1:
            return False
        in_last_item = points // self.points_per_item == self.batch - 1
        in_last_channel = np.arange(self.channels) == self.channels - 1
        return np.asarray(in_last_item[:, None] & in_last_channel)


@faults.add(
    "input_copied",
    INDEXING,
    "An output that has the input's size is a copy of the input.",
    "Equal sizes do not make the sampling an identity. Remove the short cut, or test every position exactly.",
    per_path=False,
)
class InputCopied(Faulty):
    def sample(self, points: Array) -> Array:
        if self.output_shape != self.x.shape:
            return super().sample(points)
        return np.asarray(self.x.reshape(-1)[self.elements_of(points)])


def _in_tail(index: Array, count: int, tile: int) -> Array:
    """Whether an index, out of `count`, comes after the last whole tile."""
    return index >= count - count % tile


@faults.add(
    "channel_tail_unwritten",
    TILING,
    "The channels after the last whole tile are never written.",
    "Round the number of tiles up, and guard the last one.",
    variants=TILES,
)
class ChannelTailUnwritten(CorrectExceptGarbage):
    def garbage(self, points: Array) -> Array:
        return _in_tail(np.arange(self.channels), self.channels, self.variant)


@faults.add(
    "point_tail_unwritten",
    TILING,
    "The points or elements after the last whole tile are never written.",
    "Round the number of tiles or workgroups up, and guard the last one.",
    variants=combinations(["of a batch item", "of a row", "of all batch items", "of the output"], TILES),
)
class PointTailUnwritten(CorrectExceptGarbage):
    """The variant says what the kernel cuts into tiles, and how long a tile is."""

    def garbage(self, points: Array) -> Array:
        span, tile = self.variant
        if span == "of the output":
            return _in_tail(self.elements_of(points), math.prod(self.output_shape), tile)
        points_in_span = {
            "of a batch item": self.points_per_item,
            "of a row": self.output_shape[-1],
            "of all batch items": self.batch * self.points_per_item,
        }
        count = points_in_span[span]
        return _in_tail(points % count, count, tile)[:, None]


@faults.add(
    "past_dispatch_limit",
    TILING,
    "Everything past 65,535 workgroups is never written.",
    "Spread the workgroups over a second dimension, or loop in the kernel.",
    variants=combinations(["elements", "points"], [256, 128, 64]),
    needs_large=True,
)
class PastDispatchLimit(CorrectExceptGarbage):
    """The variant says what one thread computes, and how many threads a workgroup has."""

    def garbage(self, points: Array) -> Array:
        unit, workgroup_size = self.variant
        thread = self.elements_of(points) if unit == "elements" else points[:, None]
        return np.asarray(thread >= _MOST_WORKGROUPS * workgroup_size)


@faults.add("nothing_written", TILING, "The output is never written.", "Check the dispatch, and the output's binding.")
class NothingWritten(CorrectExceptGarbage):
    def garbage(self, points: Array) -> bool:
        return True
