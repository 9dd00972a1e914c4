"""Faults in which the wrong element is read, or some elements are never written."""

import math

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.fault import fault, on
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.faults.simulator import Change, Site
from gscheck.ops.sampling.faults.taps import MULTI_AXIS
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.sampler import Sampler

#: The usual numbers of elements that a kernel handles in one vector, tile or workgroup.
_TILES = (4, 8, 16, 32, 64, 128, 256)
#: The most workgroups that WebGPU is sure to dispatch along one dimension.
_MOST_WORKGROUPS = 65_535


@fault(
    "A pixel's flat offset is held in 16 bits, and wraps round in a large image.",
    "Compute offsets in 32 or 64 bits, whatever the type of the data.",
    ["within a channel", "within the tensor", "signed"],
)
def offset_in_16_bits(kind: str) -> Change:
    def addresses(right: Array, start: Array, sampler: Sampler) -> Array:
        if kind == "within the tensor":
            return right % (1 << 16)
        offset = (right - start) % (1 << 16)
        # A signed offset turns negative, and reads whatever lies before the image.
        return np.where((kind == "signed") & (offset >= 1 << 15), -1, start + offset)

    return Change(addresses=addresses)


@fault(
    "A pixel's flat offset is held in float32, which cannot name odd pixels past 2^24.",
    "Compute offsets in integers.",
    ["within a channel", "within the tensor"],
    needs_large=True,
    per_path=False,
)
def offset_in_float32(kind: str) -> Change:
    def addresses(right: Array, start: Array, sampler: Sampler) -> Array:
        origin = start if kind == "within a channel" else 0
        return np.asarray(origin + (right - origin).astype(np.float32).astype(np.int64))

    return Change(addresses=addresses)


@fault("Every batch item samples the first item's image.", "Add the batch stride to the offset into X.")
def first_image_reused() -> Change:
    return Change(addresses=lambda right, start, sampler: right % (sampler.channels * sampler.plane))


@fault(
    "The first channel, or the first block of channels, is read again in place of the later ones.",
    "Add the channel stride, and the block's, to the offset into X.",
    [1, 4, 8, 16],
)
def channels_repeated(block: int) -> Change:
    def addresses(right: Array, start: Array, sampler: Sampler) -> Array:
        channel = start // sampler.plane % sampler.channels
        return np.asarray(right - channel // block * block * sampler.plane)

    return Change(addresses=addresses)


@fault("X is read as if its channels came last.", "X is laid out as batch, channels, then the spatial axes.")
def input_channels_last() -> Change:
    def addresses(right: Array, start: Array, sampler: Sampler) -> Array:
        item, channel = np.divmod(start // sampler.plane, sampler.channels)
        return np.asarray((item * sampler.plane + right - start) * sampler.channels + channel)

    return Change(addresses=addresses)


@fault("Y is written as if its channels came last.", "Y is laid out as batch, channels, then the spatial axes.")
def output_channels_last() -> Change:
    def elements(places: Array, sampler: Sampler) -> Array:
        item, place = np.divmod(places, sampler.channels * sampler.points_per_item)
        point, channel = np.divmod(place, sampler.channels)
        return np.asarray((item * sampler.channels + channel) * sampler.points_per_item + point)

    return Change(elements=elements)


@fault(
    "Rows are taken to be as long as the image is high.", "The stride of y is the width.", applies=on(ranks=MULTI_AXIS)
)
def row_stride_wrong() -> Change:
    return Change(axis=lambda axis, site: axis._replace(stride=axis.size) if axis.number == 1 else axis)


@fault(
    "An output that has the input's size is a copy of the input.",
    "Equal sizes do not make the sampling an identity. Remove the short cut, or test every position exactly.",
    per_path=False,
)
def input_copied() -> Change:
    def axis(right: AxisMap, site: Site) -> AxisMap:
        if site.sampler.output_shape != site.sampler.x.shape:
            return right
        return right._replace(filter=Filter("nearest"), position=site.sampler.output_index(site.points, right))

    return Change(axis=axis)


def _in_tail(index: Array, count: int, tile: int) -> Array:
    """Whether an index, taken modulo `count`, comes after the last whole tile."""
    return index % count >= count - count % tile


@fault(
    "The channels after the last whole tile are never written.",
    "Round the number of tiles up, and guard the last one.",
    _TILES,
)
def channel_tail_unwritten(tile: int) -> Change:
    def unwritten(site: Site) -> Array | bool:
        shape = site.sampler.declared_shape
        return len(shape) > 2 and _in_tail(site.elements // math.prod(shape[2:]), shape[1], tile)

    return Change(unwritten=unwritten)


@fault(
    "The points or elements after the last whole tile are never written.",
    "Round the number of tiles or workgroups up, and guard the last one.",
    ["a batch item", "a row", "all batch items", "the output"],
    _TILES,
)
def point_tail_unwritten(tiled: str, tile: int) -> Change:
    def unwritten(site: Site) -> Array:
        shape, points = site.sampler.output_shape, site.sampler.points_per_item
        if tiled == "the output":
            return _in_tail(site.elements, math.prod(shape), tile)
        counts = {"a batch item": points, "a row": shape[-1], "all batch items": shape[0] * points}
        return _in_tail(site.points, counts[tiled], tile)

    return Change(unwritten=unwritten)


@fault(
    "Everything past 65,535 workgroups is never written.",
    "Spread the workgroups over a second dimension, or loop in the kernel.",
    ["elements", "points"],
    [256, 128, 64],
    needs_large=True,
    per_path=False,
)
def past_dispatch_limit(threads_are: str, workgroup_size: int) -> Change:
    return Change(unwritten=lambda site: getattr(site, threads_are) >= _MOST_WORKGROUPS * workgroup_size)


@fault("The output is never written.", "Check the dispatch, and the output's binding.")
def nothing_written() -> Change:
    return Change(unwritten=lambda site: True)


OFFSETS = (offset_in_16_bits, offset_in_float32, row_stride_wrong)
LAYOUTS = (first_image_reused, channels_repeated, input_channels_last, output_channels_last)
UNWRITTEN = (nothing_written, channel_tail_unwritten, point_tail_unwritten, past_dispatch_limit)
