"""What ties the shared fault machinery to GridSample: the base of its faulty samplers, and their conditions."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs, Call
from gscheck.core.traits import Traits
from gscheck.ops.gridsample.reference import GridSampler, sampler_for
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.faults.registry import Condition
from gscheck.ops.sampling.faults.simulator import SamplerSimulator
from gscheck.ops.sampling.taps import Axis

#: From here on, float32 holds only whole numbers.
_FLOAT32_INTEGER_LIMIT = 1 << 24


class GridFaulty(Faulty, GridSampler):
    """GridSample with a fault."""


class KeepsSign(GridFaulty):
    """The base of faults that depend on a position's sign, which moving it by whole periods could change."""

    def bring_near(self, position: Array, axis: Axis) -> Array:
        is_near = abs(position) < _FLOAT32_INTEGER_LIMIT
        return np.where(is_near, position.astype(np.float64), super().bring_near(position, axis))


@dataclass(frozen=True, kw_only=True)
class GridCondition(Condition):
    """A condition that can ask about GridSample's own attributes too."""

    paddings: Collection[str] | None = None
    aligned: bool | None = None

    def holds(self, traits: Traits) -> bool:
        if self.paddings is not None and traits.padding_mode not in self.paddings:
            return False
        if self.aligned is not None and self.aligned != traits.align_corners:
            return False
        return super().holds(traits)


class GridSimulator(SamplerSimulator):
    correct: GridSampler

    def __init__(self, call: Call) -> None:
        super().__init__(call, sampler_for(call))

    def new_sampler(self, sampler_class: type[Faulty], keywords: Attrs) -> Faulty:
        assert issubclass(sampler_class, GridFaulty)
        return sampler_class(self.correct.x, self.correct.grid, **keywords, policy=self.correct.policy)
