"""The gradient of the image: each point sends its dY back along its taps."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, slices
from gscheck.core.dtypes import Array
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.inexact import lost_to_underflow, vanishing_limit
from gscheck.ops.sampling.gradients.bound import bounds_of_all, leaves_nothing_open
from gscheck.ops.sampling.gradients.targets import Block, by_point, right_targets
from gscheck.ops.sampling.pools.pool import Pool, PoolRounding, PoolSampler
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.sums import SumBounds, Sums


class ImageGradient(Sums):
    doubt = "a point that rounding can move to another pixel, or out of the image"

    @property
    @abstractmethod
    def x(self) -> Array:
        """The image, as (batch, channels, spatial axes...)."""

    @property
    def terms_of_a_value(self) -> int:
        """How many terms a value of a block is itself the sum of."""
        return 0

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """All the points, a few at a time. There are none if dY or the image is empty."""

    @abstractmethod
    def rounding(self, block: Block) -> RoundingModel: ...

    @np.errstate(all="ignore")
    def run(self) -> Array:
        total = np.zeros(self.x.size)
        for block in self.blocks():
            targets, weights = right_targets(block)
            targets.add(total, weights, block.values)
        return total

    @np.errstate(all="ignore")
    def is_ordinary(self) -> bool:
        return all(leaves_nothing_open(block, self.rounding(block)) for block in self.blocks())

    def bounds(self, elements: Array) -> SumBounds:
        return SumBounds(*(field[elements] for field in self._all_bounds))

    @cached_property
    def _all_bounds(self) -> SumBounds:
        blocks = ((block, self.rounding(block)) for block in self.blocks())
        return bounds_of_all(blocks, self.x, self.precision, self.terms_of_a_value)


@dataclass(frozen=True, eq=False)
class SamplerGradient(ImageGradient):
    """Of an operator whose output elements are single samples."""

    sampler: Sampler
    dy: Array
    rounding_of: Callable[..., RoundingModel]
    #: The samplers that are as right as this one, each with the question that it answers otherwise.
    others: Callable[[], Iterator[tuple[str, Sampler]]]

    @property
    def x(self) -> Array:
        return self.sampler.x

    @property
    def precision(self) -> WorkingPrecision:
        return self.sampler.precision

    def blocks(self) -> Iterator[Block]:
        sampler = self.sampler
        if self.dy.size and self.x.size:
            rows = by_point(self.dy, sampler.batch, sampler.channels)
            for span in slices(len(rows), 16 * BLOCK_ELEMENTS // (sampler.tap_count * sampler.channels)):
                values = rows[span].astype(np.float64)
                underflow = lost_to_underflow(abs(values), self.dy.dtype, self.precision)
                yield Block(sampler, np.arange(span.start, span.stop), values, abs(values), underflow)

    @cached_property
    def _rounding(self) -> RoundingModel:
        return self.rounding_of(self.sampler)

    def rounding(self, block: Block) -> RoundingModel:
        return self._rounding

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        for question, sampler in self.others() if self.dy.size else ():
            yield question, SamplerGradient(sampler, self.dy, self.rounding_of, self.others)


@dataclass(frozen=True, eq=False)
class PoolGradient(ImageGradient):
    """Of an operator that pools. Its points are the samples."""

    pool: Pool
    dy: Array

    @property
    def x(self) -> Array:
        return self.pool.x

    @property
    def precision(self) -> WorkingPrecision:
        return self.pool.precision

    @property
    def terms_of_a_value(self) -> int:
        return self.pool.readers_of_a_sample

    def blocks(self) -> Iterator[Block]:
        pool = self.pool
        if not (self.dy.size and self.x.size):
            return
        rows = by_point(self.dy, *pool.output_shape[:2])
        least = vanishing_limit(self.dy.dtype, self.precision)
        for places in pool.blocks(pool.all_places):
            sampler, dy = PoolSampler(pool, places), rows[places].astype(np.float64)
            if len(sampler.points):
                sizes = pool.with_absolute_factors(0).spread(abs(dy), places)
                # Any factor or product may underflow, and the factors that follow enlarge what is lost.
                underflow = least * (pool.with_absolute_factors(1).spread(abs(dy) + 1, places) + 1) * (sizes > 0)
                yield Block(sampler, sampler.points, pool.spread(dy, places), sizes, underflow)

    def rounding(self, block: Block) -> RoundingModel:
        return PoolRounding(block.sampler)

    def other_readings(self) -> Iterator[tuple[str, Sums]]:
        return ((question, PoolGradient(pool, self.dy)) for question, pool in self.pool.other_readings())
