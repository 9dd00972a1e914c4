"""DeformConvGrad: the gradient of DeformConv's image."""

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.deformconv.operator import DeformConv
from gscheck.ops.deformconv.reference import pool_for
from gscheck.ops.fault import Catalogue
from gscheck.ops.sampling.gradients.explainer import GradientExplainer
from gscheck.ops.sampling.gradients.image import PoolGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.space import GradientSpace
from gscheck.ops.sampling.sums import Sums


class DeformConvGrad(GradientOperator):
    catalogue = Catalogue("gscheck.ops.deformconv.gradient_faults", suites=("gradients",))

    def __init__(self) -> None:
        super().__init__(DeformConv())
        self.space = GradientSpace(self)
        self.explainer = GradientExplainer(self)

    def gradient(self, forward: Call, dy: Array, position: int, policy: Policy) -> Sums:
        return PoolGradient(pool_for(forward, policy), dy)
