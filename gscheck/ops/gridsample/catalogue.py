"""GridSample's fault catalogue. The faults are imported on first use, because a run with no failure needs none."""

import itertools
from collections.abc import Sequence

from gscheck.core.node import Call, Node
from gscheck.core.traits import Traits
from gscheck.ops.fault import Fault, FaultSimulator
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.parts import FaultCatalogue
from gscheck.ops.sampling.taps import TAPS_PER_AXIS

_PATH_RANKS = (3, 4, 5)
_PATH_DTYPES = ("float32", "float16", "float64")


class GridSampleCatalogue(FaultCatalogue):
    suites = ("core", "edge")

    @property
    def faults(self) -> Sequence[Fault]:
        from gscheck.ops.gridsample.faults import CATALOGUE

        return CATALOGUE

    def paths(self) -> list[Traits]:
        combinations = itertools.product(_PATH_RANKS, _PATH_DTYPES, MODES, PADDINGS, (False, True))
        return [
            Traits(rank, dtype, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
            for rank, dtype, mode, padding_mode, align_corners in combinations
        ]

    def simulator(self, call: Call) -> FaultSimulator:
        from gscheck.ops.gridsample.faults.base import GridSimulator

        return GridSimulator(call)

    def terms_per_point(self, node: Node) -> int:
        taps_per_axis = TAPS_PER_AXIS[node.attrs.get("mode", "linear")]
        terms: int = taps_per_axis ** (node.tensors[0].rank - 2)
        return terms
