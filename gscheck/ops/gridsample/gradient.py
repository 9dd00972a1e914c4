"""GridSampleGrad: the gradients of GridSample's image and of its grid."""

from collections.abc import Iterable, Iterator

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.fault import Catalogue
from gscheck.ops.gridsample.explainer import GridSampleExplainer
from gscheck.ops.gridsample.operator import GridSample
from gscheck.ops.gridsample.reference import GridSampler, sampler_for
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.gridsample.slopes import GridGradient, pixels_per_coordinate
from gscheck.ops.parts import Derivation, Reads, Region, SamplePoints
from gscheck.ops.sampling.explainer import axis_name
from gscheck.ops.sampling.gradients.explainer import MAX_ROWS, GradientExplainer, facts_of
from gscheck.ops.sampling.gradients.image import SamplerGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.space import GradientSpace
from gscheck.ops.sampling.sums import Sums


class GridSampleGrad(GradientOperator):
    catalogue = Catalogue("gscheck.ops.gridsample.gradient_faults", suites=("gradients",))

    def __init__(self) -> None:
        super().__init__(GridSample(), gradients=2)
        self.space = GradientSpace(self)
        self.explainer = _Explainer(self)

    def gradient(self, forward: Call, dy: Array, position: int, policy: Policy) -> Sums:
        sampler = sampler_for(forward, policy)
        if position:
            return GridGradient(sampler, dy)

        def others() -> Iterator[tuple[str, GridSampler]]:
            if flushed := sampler.with_flushed_grid():
                yield "a subnormal coordinate", flushed

        return SamplerGradient(sampler, dy, GridRounding, others)


class _Explainer(GradientExplainer):
    """An element of dGrid belongs to a point, so most of what the forward pass says of that point holds for it."""

    _forward = GridSampleExplainer()

    def _at_points(self, call: Call, elements: Array) -> tuple[Call, Array] | None:
        """For dGrid: the forward call, and the elements of its output that lie at the same points."""
        if call.output_positions == [0]:
            return None
        forward = self.operator.forward_call(call)
        sampler = sampler_for(forward)
        return (forward, sampler.elements_of(elements // len(sampler.axes))[:, 0]) if sampler.channels else None

    def locate(self, call: Call, element: int) -> str:
        if found := self._at_points(call, np.array([element])):
            return self._forward.locate(found[0], int(found[1][0]))
        return super().locate(call, element) if call.output_positions == [0] else "with no channels"

    def regions(self, call: Call, wrong: Array) -> Iterable[Region]:
        if call.output_positions == [0]:
            yield from super().regions(call, wrong)
            return
        forward = self.operator.forward_call(call)
        if forward.outputs[0].size:
            at_points = np.broadcast_to(np.expand_dims(wrong.any(axis=-1), 1), forward.outputs[0].shape)
            yield from self._forward.regions(forward, at_points)
        for axis in sampler_for(forward).axes:
            if wrong[..., axis.number].sum() == wrong.sum():
                yield Region(f"only in the gradient of {axis_name(axis)}", 1 / wrong.shape[-1], int(wrong.sum()))

    @np.errstate(all="ignore")
    def reads(self, call: Call, elements: Array) -> list[Reads]:
        (gradient,) = self.operator.sums(call)
        if not isinstance(gradient, GridGradient):
            return super().reads(call, elements)
        sampler = gradient.sampler
        points, numbers = np.divmod(elements, len(sampler.axes))
        slopes = np.array([gradient.image_slopes(points, axis) for axis in sampler.axes])
        return list(map(Reads.of, sampler.elements_of(points), slopes[numbers, np.arange(len(points))]))

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        found = self._at_points(call, elements)
        return self._forward.sample_points(*found) if found else None

    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        (gradient,) = self.operator.sums(call, policy)
        if not isinstance(gradient, GridGradient):
            return super().derivation(call, element, policy)
        sampler, steps = gradient.sampler, [self.locate(call, element)]
        if sampler.mode == "nearest" or not sampler.x.size:
            return Derivation([*steps, "The sample does not change with the coordinate."])
        point, axis = np.array([element // len(sampler.axes)]), sampler.axes[element % len(sampler.axes)]
        name = axis_name(axis)
        steps.append(f"{name} = {self._forward.formula(sampler, point, axis)}")
        steps.append(f"It moves by {pixels_per_coordinate(axis):g} pixels as the coordinate grows by 1.")
        slopes, dy = gradient.image_slopes(point, axis)[0], gradient.dy.flat[sampler.elements_of(point)[0]]
        table = [["channel", "slope by the coordinate", "dY", "term"]]
        for channel, (slope, value) in enumerate(zip(slopes[:MAX_ROWS].tolist(), map(float, dy), strict=False)):
            table.append([str(channel), f"{slope:.9g}", f"{value:.9g}", f"{slope * value + 0:.9g}"])
        if len(slopes) > MAX_ROWS:
            table.append([f"{len(slopes) - MAX_ROWS:,} more", "", "", ""])
        return Derivation(steps, table, facts_of(gradient, element))
