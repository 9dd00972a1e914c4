"""The known wrong backward passes of Resize. To add one, write its function and list it in `FAULTS`."""

import math

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.ops.fault import fault, on
from gscheck.ops.resize import faults as forward
from gscheck.ops.resize.attributes import TRANSFORMATION
from gscheck.ops.resize.gradient import ResizeGrad
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.faults.simulator import Site
from gscheck.ops.sampling.gradients import faults as shared
from gscheck.ops.sampling.gradients.image import SamplerGradient
from gscheck.ops.sampling.gradients.simulator import BackwardChange, GradientSimulator, in_backward

_OPERATOR = ResizeGrad()


def simulator(call: Call) -> GradientSimulator:
    return GradientSimulator(_OPERATOR, call)


@fault(
    "Each pixel gathers from too few elements of dY, because its window is sized from the plain ratio of the lengths.",
    "With align_corners, a pixel reaches (output - 1) / (input - 1) elements of dY to each side.",
    [1, 0, 2],
    applies=on(mode=["linear", "cubic"], **{TRANSFORMATION: ["align_corners"]}),  # type: ignore[arg-type]
    per_path=False,
)
def gather_window_too_short(spare: int) -> BackwardChange:
    def kept(taps: Array, axis: AxisMap, site: Site) -> Array:
        scaling = site.sampler.scaling(axis)
        centre = taps * (scaling.output_size - 1) / max(scaling.size - 1, 1)
        reach = axis.filter.support * math.ceil(scaling.output_size / scaling.size) + spare
        return np.asarray(abs(site.sampler.output_index(site.points, axis) - centre) <= reach)

    return BackwardChange(kept=kept)


@fault(
    "dX is the mean of what each pixel gets, as if dY were resized back to the input's size.",
    "Sum the terms. The backward pass is the transpose of the forward pass, and not its inverse.",
)
def mean_for_sum() -> BackwardChange:
    def result(total: Array, gradient: SamplerGradient) -> Array:
        return np.asarray(total * gradient.x.size / max(gradient.dy.size, 1))

    return BackwardChange(result=result)


#: Where several fit the failures equally well, the earlier one is named. So the narrower of two comes first.
FAULTS = (
    gather_window_too_short,
    mean_for_sum,
    *shared.FAULTS,
    *in_backward(forward.FAULTS, without=["extrapolation_value_ignored", "integer_weights"]),
)
