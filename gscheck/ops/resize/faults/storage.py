"""Faults in how values are stored: wrong casts, narrow types, wrong offsets and unwritten tails."""

from dataclasses import replace

import numpy as np

from gscheck.core.dtypes import INTEGERS, Array
from gscheck.ops.resize.faults.base import ResizeFaulty
from gscheck.ops.sampling.faults import memory, precision
from gscheck.ops.sampling.faults.registry import INTERPOLATING, MULTI_AXIS, Condition, FaultRegistry

faults = FaultRegistry()


@faults.add(
    "overshoot_wraps",
    precision.KIND,
    "Where cubic overshoots the range of an integer type, the value wraps around, so 256 becomes 0.",
    "Clamp the value to the type's range before each cast.",
    when=Condition(modes=["cubic"], dtypes=INTEGERS),
)
class OvershootWraps(ResizeFaulty):
    def cast(self, total: Array) -> Array:
        return np.rint(total).astype(np.int64).astype(self.x.dtype)


@faults.add(
    "integer_result_biased",
    precision.KIND,
    "Integer results are rounded up, or are one too high or too low.",
    "Add half a unit, once, before the shift or the cast.",
    variants=[1, -1, "up"],
    when=Condition(modes=INTERPOLATING, dtypes=INTEGERS),
)
class IntegerResultBiased(ResizeFaulty):
    def cast(self, total: Array) -> Array:
        return super().cast(np.ceil(total) if self.variant == "up" else total + self.variant)


faults.include(precision.faults, list(precision.faults.members), base=ResizeFaulty)
# `input_copied` stands earlier, among the short cuts.
faults.include(memory.faults, [name for name in memory.faults.members if name != "input_copied"], base=ResizeFaulty)

# Below rank 4 the reference takes the whole tensor as one image, so it has no batch or channels to get wrong.
for _name in ("first_image_reused", "channels_repeated", "input_channels_last", "output_channels_last"):
    faults.members[_name] = replace(faults.members[_name], condition=Condition(ranks=MULTI_AXIS))
