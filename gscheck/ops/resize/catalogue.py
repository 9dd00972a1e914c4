"""Resize's fault catalogue. The faults are imported on first use, because a run with no failure needs none."""

import math
from collections.abc import Sequence

from gscheck.core.node import Call, Node
from gscheck.core.traits import Traits
from gscheck.ops.fault import Fault, FaultSimulator
from gscheck.ops.parts import FaultCatalogue
from gscheck.ops.resize.attributes import DEFAULTS, paths_of
from gscheck.ops.resize.reference import count_outer_axes
from gscheck.ops.resize.scaling import Scaling, named_inputs, read_scalings
from gscheck.ops.sampling.taps import TAPS_PER_AXIS

#: Nearly all kernels are written for these ranks and types.
RANKS_AND_TYPES = ((4, "float32"), (4, "float16"), (3, "float32"), (5, "float32"))


class ResizeCatalogue(FaultCatalogue):
    suites = ("resize",)

    @property
    def faults(self) -> Sequence[Fault]:
        from gscheck.ops.resize.faults import CATALOGUE

        return CATALOGUE

    def paths(self) -> list[Traits]:
        return [path for rank, dtype in RANKS_AND_TYPES for path in paths_of(rank, dtype)]

    def simulator(self, call: Call) -> FaultSimulator:
        from gscheck.ops.resize.faults.base import ResizeSimulator

        return ResizeSimulator(call)

    def terms_per_point(self, node: Node) -> int:
        keywords = {**DEFAULTS, **node.attrs}
        scalings = _scalings(node)
        is_stretched = keywords["antialias"] and keywords["mode"] != "nearest"
        terms = 1
        for scaling in scalings[count_outer_axes(scalings) :]:
            stretch = math.ceil(1 / scaling.scale) if is_stretched and scaling.scale else 1
            terms *= TAPS_PER_AXIS[keywords["mode"]] * stretch
        return terms

    def values_per_point(self, node: Node) -> int:
        scalings = _scalings(node)
        return scalings[1].size if count_outer_axes(scalings) == 2 else 1


def _scalings(node: Node) -> list[Scaling]:
    return read_scalings(named_inputs(node.inputs, node.opset), {**DEFAULTS, **node.attrs})
