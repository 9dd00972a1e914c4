"""The reference of an operator that pools: it says where each place samples the image, and how to combine the samples.

A *place* is one spatial position of the output, with all its channels. Places are numbered through the whole output.
Each *sample* is interpolated by an ordinary `Sampler`, in all the channels of its image.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks
from gscheck.core.dtypes import Array
from gscheck.core.policy import WorkingPrecision
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.rounding import ElementBounds, RoundingModel
from gscheck.ops.sampling.sampler import PixelTable, Sampler


class Samples(NamedTuple):
    """Those of some places, one place after another. Of the lists, the innermost axis comes first."""

    items: Array  # The batch item that each one reads.
    positions: Sequence[Array]  # They are exact, or as near as float64 comes.
    drifts: Sequence[Array]  # How far a correct kernel's position can be from that.


class PoolSampler(Sampler):
    """Its points are the samples of some places, and its elements are numbered channel by channel within each."""

    def __init__(self, pool: "Pool", places: Array) -> None:
        self.samples = pool.samples(places)
        self.points = np.arange(len(self.samples.items))
        super().__init__(pool.x, [len(self.points)], pool.axes, pool.precision)
        self.table = pool.table

    @cached_property
    def elements(self) -> Array:
        return np.arange(len(self.points) * self.channels)

    def position(self, points: Array, axis: AxisMap) -> Array:
        return np.asarray(self.samples.positions[axis.number][points])

    def image_start(self, points: Array) -> Array:
        return np.asarray(self.samples.items[points] * self.plane)

    def elements_of(self, points: Array) -> Array:
        return np.asarray(points[:, None] * self.channels + np.arange(self.channels))

    def split(self, elements: Array) -> tuple[Array, Array]:
        points, channel = np.divmod(elements, self.channels)
        return points, self.samples.items[points] * self.channels + channel


class PoolRounding(RoundingModel):
    sampler: PoolSampler

    def drift(self, points: Array, axis: AxisMap) -> Array:
        return np.asarray(self.sampler.samples.drifts[axis.number][points])


class Pool(ABC):
    """One call. An operator's pool is a frozen dataclass, so that a fault can be a copy with other fields."""

    x: Array  # (batch, channels, spatial axes...)
    output_shape: Shape  # (items, channels, spatial axes...)
    precision: WorkingPrecision

    # What each operator supplies

    @property
    @abstractmethod
    def axes(self) -> Sequence[AxisMap]:
        """They have no positions, and the innermost comes first."""

    @abstractmethod
    def sample_counts(self, places: Array) -> Array: ...

    @abstractmethod
    def samples(self, places: Array) -> Samples: ...

    @abstractmethod
    def combine(self, values: Array, places: Array) -> Array:
        """From (samples, channels of the image) to (places, channels of the output), in float64."""

    @abstractmethod
    def spread(self, dy: Array, places: Array) -> Array:
        """The transpose of `combine`, where that is linear: from (places, channels) to (samples, channels)."""

    @abstractmethod
    def term_counts(self, places: Array) -> Array:
        """How many values `combine` adds up for one element of each place."""

    @abstractmethod
    def terms(self, values: Array, place: Array, channel: int) -> Array:
        """What each sample of one place gives to one element."""

    @abstractmethod
    def describe(self, place: int) -> str:
        """Such as "bin (1, 2) of box 0"."""

    # What it may refine

    #: Whether `combine` compares values. It then has no defined result for NaN.
    compares = False
    #: Whether it takes a mean, whose sum may be far larger than the result.
    averages = False
    #: Whether all that `combine` multiplies by or adds is below a million.
    has_ordinary_factors = True

    #: How many elements of the output one channel of one sample is added to.
    readers_of_a_sample = 1

    def with_absolute_factors(self, plus: float) -> "Pool":
        """With the absolute value of each input that `combine` multiplies by, and something added to that."""
        return self

    def weigh(self, sizes: Array, places: Array) -> Array:
        """The most by which `combine`'s result can move if each value moves by so much. No value weighs exactly 0."""
        return self.combine(sizes, places)

    def error_of_factors(self, magnitudes: Array, places: Array) -> Array | float:
        """What rounding does to the operator's other inputs, and to their products, beyond one relative error each."""
        return 0.0

    def values(self, sampler: PoolSampler) -> Array:
        """Of its samples, as (samples, channels), and even of those that are extrapolated."""
        return sampler.sample_without_cast(sampler.points)

    def bounds(self, rounding: PoolRounding) -> ElementBounds:
        """Of those values, flat."""
        return rounding.bound(rounding.sampler.elements)

    def other_readings(self) -> Iterator[tuple[str, "Pool"]]:
        """The pools that are as right as this one, each with the question that it answers otherwise."""
        return iter(())

    # Where the samples lie

    def where_they_matter(self, positions: Sequence[Array], drifts: Sequence[Array]) -> list[Array]:
        """The drifts, with 0 for a sample that is 0 wherever it drifts to. One that is not finite has no limit."""
        with np.errstate(invalid="ignore"):
            ends = zip(self.axes, positions, drifts, strict=True)
            is_far = np.any([(p + drift < -2) | (p - drift > axis.size + 1) for axis, p, drift in ends], axis=0)
        is_finite = np.isfinite(positions).all(axis=0)
        return [np.where(is_finite, np.where(is_far, 0, drift), np.inf) for drift in drifts]

    def outside_counts(self, places: Array, *, margin: float) -> Array:
        """For each place, how many of its samples lie more than `margin` beyond the centres of the outer pixels."""
        axes = [axis._replace(margin=margin) for axis in self.axes]
        is_outside = np.any(
            [axis.at(p).is_outside() for axis, p in zip(axes, self.samples(places).positions, strict=True)], 0
        )
        return np.bincount(np.arange(len(places)).repeat(self.sample_counts(places)), is_outside, len(places))

    # The output

    @property
    def declared_shape(self) -> Shape:
        return self.output_shape

    @property
    def channels(self) -> int:
        return self.output_shape[1]

    @property
    def points_per_item(self) -> int:
        return math.prod(self.output_shape[2:])

    @property
    def all_places(self) -> Array:
        return np.arange(self.output_shape[0] * self.points_per_item)

    @cached_property
    def table(self) -> PixelTable:
        return PixelTable(self.x, as_float64=False)

    def split(self, elements: Array) -> tuple[Array, Array]:
        """The place and the channel of each element."""
        image, place_in_item = np.divmod(elements, self.points_per_item)
        item, channel = np.divmod(image, self.channels)
        return item * self.points_per_item + place_in_item, channel

    def at(self, places: Array) -> Array:
        """As (places, channels), before the final cast."""
        return self.combine(self.filled_values(PoolSampler(self, places)), places)

    def filled_values(self, sampler: PoolSampler) -> Array:
        """The `values`, with 0 for the samples that are extrapolated."""
        return sampler.with_fill(self.values(sampler), sampler.axis_maps(sampler.points))

    def run(self) -> Array:
        """The whole output, before its final cast."""
        if not math.prod(self.output_shape):
            return np.zeros(self.output_shape)
        self.table.build()  # Otherwise each thread might build its own.
        by_place = self.in_blocks(self.at, self.all_places)
        by_item = by_place.reshape(self.output_shape[0], self.points_per_item, self.channels)
        return by_item.transpose(0, 2, 1).reshape(self.output_shape)

    def in_blocks(self, work: Callable[[Array], Array], places: Array, cost: int = 1) -> Array:
        """`work` gives a row for each place. It gets a few at a time, and fewer the higher its `cost`."""
        return np.concatenate(map_blocks(work, self.blocks(places, cost)))

    def blocks(self, places: Array, cost: int = 1) -> list[Array]:
        ends = np.cumsum(np.maximum(self.sample_counts(places), 1) * max(self.x.shape[1], 1) * cost)
        return np.split(places, np.flatnonzero(np.diff(ends // BLOCK_ELEMENTS)) + 1)

    def for_elements(self, work: Callable[[Array], Array], elements: Array, cost: int = 1) -> Array:
        """Pick some elements from `work`, which gives (places, channels, ...)."""
        places, channels = self.split(elements)
        distinct, rows = np.unique(places, return_inverse=True)
        return np.asarray(self.in_blocks(work, distinct, cost)[rows, channels])
