"""The known wrong backward passes of DeformConv."""

from gscheck.core.node import Call
from gscheck.ops.deformconv import faults as forward
from gscheck.ops.deformconv.gradient import DeformConvGrad
from gscheck.ops.sampling.gradients import faults as shared
from gscheck.ops.sampling.gradients.simulator import GradientSimulator, in_backward

_OPERATOR = DeformConvGrad()


def simulator(call: Call) -> GradientSimulator:
    return GradientSimulator(_OPERATOR, call)


FAULTS = (
    *shared.FAULTS,
    *in_backward(
        forward.FAULTS,
        without=[
            "bias_ignored",
            "first_bias_reused",
            "first_group_reused",
            "first_image_reused",
            "input_channels_last",
        ],
    ),
)
