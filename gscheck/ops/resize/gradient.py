"""ResizeGrad: the gradient of Resize's image."""

from collections.abc import Iterator

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.fault import Catalogue
from gscheck.ops.resize.operator import Resize
from gscheck.ops.resize.reference import Resizer, other_readings, resizer_for
from gscheck.ops.resize.rounding import ResizeRounding
from gscheck.ops.sampling.gradients.explainer import GradientExplainer
from gscheck.ops.sampling.gradients.image import SamplerGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.space import GradientSpace
from gscheck.ops.sampling.sums import Sums


class ResizeGrad(GradientOperator):
    catalogue = Catalogue("gscheck.ops.resize.gradient_faults", suites=("gradients",))

    def __init__(self) -> None:
        super().__init__(Resize())
        self.space = GradientSpace(self)
        self.explainer = GradientExplainer(self)

    def gradient(self, forward: Call, dy: Array, position: int, policy: Policy) -> Sums:
        def others() -> Iterator[tuple[str, Resizer]]:
            return ((question, resizer_for(forward, policy, reading)) for question, reading in other_readings(forward))

        return SamplerGradient(resizer_for(forward, policy), dy, ResizeRounding, others)
