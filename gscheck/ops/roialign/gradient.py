"""RoiAlignGrad: the gradient of RoiAlign's image."""

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.fault import Catalogue
from gscheck.ops.roialign.operator import RoiAlign
from gscheck.ops.roialign.reference import pool_for
from gscheck.ops.sampling.gradients.explainer import GradientExplainer
from gscheck.ops.sampling.gradients.image import PoolGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.space import GradientSpace
from gscheck.ops.sampling.sums import Sums


class RoiAlignGrad(GradientOperator):
    catalogue = Catalogue("gscheck.ops.roialign.gradient_faults", suites=("gradients",))

    def __init__(self) -> None:
        # Runtimes take max over different things, so it has no one gradient.
        super().__init__(RoiAlign(), only={"mode": ("avg",)})
        self.space = GradientSpace(self)
        self.explainer = GradientExplainer(self)

    def gradient(self, forward: Call, dy: Array, position: int, policy: Policy) -> Sums:
        return PoolGradient(pool_for(forward, policy), dy)
