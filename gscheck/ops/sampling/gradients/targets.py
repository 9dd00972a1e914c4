"""Which elements of dX the taps of some points add to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps, combine_axes
from gscheck.ops.sampling.sampler import Sampler


class Block(NamedTuple):
    """Some points, and the gradient of what each of them sampled. Those three arrays are (points, channels)."""

    sampler: Sampler
    points: Array
    values: Array
    sizes: Array  # The most that the absolute values of a value's own terms can sum to.
    underflow: Array  # How much of a value can be lost because something on its way is too small for its type.


class Targets(NamedTuple):
    """Some taps of a block, and the elements of dX that they add to."""

    taps: Array
    rows: Array  # The number of each tap's point in the block.
    addresses: Array  # (chosen taps, channels)

    @staticmethod
    def of(block: Block, offsets: Array, is_chosen: Array) -> "Targets":
        """`offsets` and `is_chosen` are (taps, points). The points stay in their order, as in a plain loop."""
        sampler = block.sampler
        rows, taps = np.nonzero((is_chosen & (offsets < NOWHERE // 2)).T)
        first_channel = sampler.image_start(block.points[rows]) * sampler.channels + offsets[taps, rows]
        return Targets(taps, rows, first_channel[:, None] + np.arange(sampler.channels) * sampler.plane)

    def terms(self, weights: Array, values: Array) -> Array:
        """From (taps, points) and (points, channels) to the shape of `addresses`."""
        return np.asarray(weights[self.taps, self.rows, None] * values[self.rows], np.float64)

    def add(self, total: Array, weights: Array, values: Array) -> None:
        np.add.at(total, self.addresses.reshape(-1), self.terms(weights, values).reshape(-1))


def weighted_targets(block: Block, axes: Sequence[AxisMap], taps: Sequence[Taps]) -> tuple[Targets, Array]:
    """The taps that have weight, and the weights of all taps. A point that is extrapolated has none."""
    weights = combine_axes([each.weights for each in taps], np.multiply)
    is_extrapolated = np.any([axis.is_extrapolated() for axis in axes], axis=0)
    return Targets.of(block, combine_axes([each.offsets for each in taps]), (weights != 0) & ~is_extrapolated), weights


def right_targets(block: Block) -> tuple[Targets, Array]:
    axes = block.sampler.axis_maps(block.points)
    return weighted_targets(block, axes, [axis.taps() for axis in axes])


def by_point(dy: Array, batch: int, channels: int) -> Array:
    """dY, which is not empty, as (points of all batch items, channels)."""
    return dy.reshape(batch, channels, -1).transpose(0, 2, 1).reshape(-1, channels)
