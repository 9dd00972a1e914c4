"""The wrong element is read, or some elements are never written."""

import math

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.ops.gridsample.faults.base import MULTI_AXIS, FaultRegistry, Faulty, Unwritten, each
from gscheck.ops.gridsample.reference import NOWHERE, Taps

faults = FaultRegistry()
INDEXING, TILING = "indexing", "tiling"
TILES = (4, 8, 16, 32, 64, 128, 256)


class Misaddressed(Faulty):
    """Reads X as flat memory, from wherever `address` says."""

    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        return np.asarray((item * self.channels + channel) * self.plane + pixel)

    def read(self, offset: Array) -> Array:
        item, pixel = np.divmod(offset[:, None], self.plane)
        address = np.broadcast_to(self.address(item, np.arange(self.channels), pixel), (len(offset), self.channels))
        values = self.x.reshape(-1).take(address, mode="clip")
        values[offset >= NOWHERE] = 0
        return np.asarray(values)


@faults.add(
    "offset_in_16_bits",
    INDEXING,
    "A pixel's flat offset is held in 16 bits, and wraps round in a large image.",
    "Compute offsets in 32 or 64 bits, whatever the type of the data.",
    forms=["within a channel", "within the tensor", "signed"],
)
class OffsetIn16Bits(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        if self.variant == "within the tensor":
            return super().address(item, channel, pixel) % (1 << 16)
        return super().address(item, channel, pixel % (1 << 16))

    def garbage(self, points: Array) -> Array | bool:
        if self.variant != "signed" or self.plane <= 1 << 15:
            return False
        offsets = np.zeros((1, len(points)), np.int64)
        for axis_offsets, _ in self.all_taps(points):
            offsets = (offsets[:, None] + axis_offsets).reshape(-1, len(points))
        return np.asarray(((offsets < NOWHERE) & (offsets & (1 << 15) > 0)).any(axis=0))[:, None]


@faults.add(
    "offset_in_float32",
    INDEXING,
    "A pixel's flat offset is held in float32, which cannot name odd pixels past 2^24.",
    "Compute offsets in integers.",
    forms=["within a channel", "within the tensor"],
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
    "first_grid_reused",
    INDEXING,
    "Every batch item uses the first item's grid.",
    "Add the batch stride to the offset into the grid.",
)
class FirstGridReused(Faulty):
    def all_taps(self, points: Array) -> list[Taps]:
        return super().all_taps(points % self.points)


@faults.add(
    "channels_repeated",
    INDEXING,
    "The first channel, or the first block of channels, is read again in place of the later ones.",
    "Add the channel stride, and the block's, to the offset into X.",
    forms=[1, 4, 8, 16],
)
class ChannelsRepeated(Faulty):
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
    "Y is laid out as batch, channels, then the grid's spatial axes.",
)
class OutputChannelsLast(Faulty):
    def sample(self, points: Array) -> Array:
        item, point = np.divmod(points[:, None], self.points)
        source, channel = np.divmod(np.arange(self.channels) * self.points + point, self.channels)
        needed, row = np.unique(item * self.points + source, return_inverse=True)
        return np.asarray(super().sample(needed)[row.reshape(channel.shape), channel])


@faults.add(
    "grid_planar",
    INDEXING,
    "The grid is read as one plane for each axis, with all the x before all the y.",
    "A point's coordinates lie side by side, along the grid's last axis.",
    rank=MULTI_AXIS,
)
class GridPlanar(Faulty):
    def all_taps(self, points: Array) -> list[Taps]:
        planes, (item, point) = self.grid.reshape(self.batch, -1, self.points), np.divmod(points, self.points)
        return [self.padded_taps(planes[item, axis.number, point], axis) for axis in self.axes]


@faults.add(
    "row_stride_wrong",
    INDEXING,
    "Rows are taken to be as long as the image is high.",
    "The stride of y is the width.",
    rank=MULTI_AXIS,
)
class RowStrideWrong(Misaddressed):
    def address(self, item: Array, channel: Array, pixel: Array) -> Array:
        width, height = self.axes[0].size, self.axes[1].size
        return super().address(item, channel, pixel + pixel // width % height * (height - width))

    def garbage(self, points: Array) -> Array | bool:
        # Rows that are taken as too long can run off the end of the last image.
        last = (points // self.points == self.batch - 1)[:, None] & (np.arange(self.channels) == self.channels - 1)
        return np.asarray(last & (self.axes[1].size > self.axes[0].size) & (self.batch * self.channels > 1))


def _in_tail(index: Array, count: int, tile: int) -> Array:
    return index >= count - count % tile


@faults.add(
    "channel_tail_unwritten",
    TILING,
    "The channels after the last whole tile are never written.",
    "Round the number of tiles up, and guard the last one.",
    forms=TILES,
)
class ChannelTailUnwritten(Unwritten):
    def garbage(self, points: Array) -> Array:
        return _in_tail(np.arange(self.channels), self.channels, self.variant)


@faults.add(
    "point_tail_unwritten",
    TILING,
    "The points or elements after the last whole tile are never written.",
    "Round the number of tiles or workgroups up, and guard the last one.",
    forms=each(["of a batch item", "of a row", "of the grid", "of the output"], TILES),
)
class PointTailUnwritten(Unwritten):
    def garbage(self, points: Array) -> Array:
        span, tile = self.variant
        if span == "of the output":
            return _in_tail(_elements(self, points), math.prod(self.shape), tile)
        count = {"of a batch item": self.points, "of a row": self.shape[-1], "of the grid": self.batch * self.points}
        return _in_tail(points % count[span], count[span], tile)[:, None]


@faults.add(
    "past_dispatch_limit",
    TILING,
    "Everything past 65,535 workgroups is never written.",
    "Spread the workgroups over a second dimension, or loop in the kernel.",
    forms=each(["elements", "points"], [256, 128, 64]),
    needs_large=True,
)
class PastDispatchLimit(Unwritten):
    def garbage(self, points: Array) -> Array:
        unit, workgroup = self.variant
        return np.asarray((_elements(self, points) if unit == "elements" else points[:, None]) >= 65_535 * workgroup)


@faults.add("nothing_written", TILING, "The output is never written.", "Check the dispatch, and the output's binding.")
class NothingWritten(Unwritten):
    def garbage(self, points: Array) -> bool:
        return True


def _elements(sampler: Faulty, points: Array) -> Array:
    """The flat index of every channel of each point."""
    item, point = np.divmod(points[:, None], sampler.points)
    return np.asarray((item * sampler.channels + np.arange(sampler.channels)) * sampler.points + point)
