"""The catalogue of wrong GridSample kernels. Each overrides one stage of the reference.

Where several faults fit a failure equally, the earlier one is named first. So the narrower of two comes first.
"""

import itertools
from collections.abc import Sequence

from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.traits import Traits
from gscheck.ops.fault import Fault, FaultSimulator
from gscheck.ops.gridsample.faults import attributes, far, interpolation, memory, padding, position, precision
from gscheck.ops.gridsample.faults.base import SamplerSimulator
from gscheck.ops.gridsample.reference import MODES, PADDINGS, sampler_for
from gscheck.ops.parts import FaultCatalogue

CATALOGUE = tuple(
    fault
    for module in (far, interpolation, attributes, padding, position, precision, memory)
    for fault in module.faults.members
)


class GridSampleCatalogue(FaultCatalogue):
    @property
    def faults(self) -> Sequence[Fault]:
        return CATALOGUE

    def paths(self) -> list[Traits]:
        combinations = itertools.product(
            (3, 4, 5), ("float32", "float16", "float64"), MODES, PADDINGS, ("unaligned", "aligned")
        )
        return [
            Traits(rank, dtype, choices=(("mode", mode), ("padding", padding_mode), ("alignment", alignment)))
            for rank, dtype, mode, padding_mode, alignment in combinations
        ]

    def simulator(self, call: Call, reference: Array) -> FaultSimulator:
        return SamplerSimulator(sampler_for(call), call, reference)
