"""The known wrong backward passes of RoiAlign."""

from gscheck.core.node import Call
from gscheck.ops.roialign import faults as forward
from gscheck.ops.roialign.gradient import RoiAlignGrad
from gscheck.ops.sampling.gradients import faults as shared
from gscheck.ops.sampling.gradients.simulator import GradientSimulator, in_backward

_OPERATOR = RoiAlignGrad()


def simulator(call: Call) -> GradientSimulator:
    return GradientSimulator(_OPERATOR, call)


FAULTS = (*shared.FAULTS, *in_backward(forward.FAULTS, without=["avg_as_max", "max_as_avg"]))
