"""How a Resize point gets its positions, in words."""

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.reference import Resizer, resizer_for
from gscheck.ops.resize.rounding import ResizeRounding
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.explainer import SamplingExplainer


class ResizeExplainer(SamplingExplainer[Resizer]):
    coordinate_names = ("output pixel", "i")

    def coordinate(self, sampler: Resizer, points: Array, axis: AxisMap) -> Array:
        return sampler.output_index(points, axis).astype(float)

    def sampler(self, call: Call, policy: Policy = DEFAULT_POLICY) -> Resizer:
        return resizer_for(call, policy)

    def rounding(self, sampler: Resizer) -> ResizeRounding:
        return ResizeRounding(sampler)

    def origin(self, sampler: Resizer, point: Array) -> str:
        pixel = ", ".join(str(sampler.output_index(point, axis)[0]) for axis in sampler.axes)
        return f"output pixel ({pixel}) → input pixel"

    def formula(self, sampler: Resizer, point: Array, axis: AxisMap) -> str:
        index = int(sampler.output_index(point, axis)[0])
        if axis.is_copied:
            return f"{index}, as this axis {'holds the channels' if axis.holds_channels else 'is not resized'}"

        scaling = sampler.scaling(axis)
        line = sampler.line(scaling)
        formula = f"({index} + 0.5)" if line.lead else str(index)
        formula += f" * {float(line.step):.9g}"
        if line.base:
            formula += f" {'-' if line.base < 0 else '+'} {abs(float(line.base)):.9g}"

        how = f"{sampler.transformation} from {scaling.size} to {scaling.output_size} pixels"
        if sampler.transformation == CROP:
            how += f", roi {float(scaling.start):.7g} to {float(scaling.end):.7g}"
        elif sampler.transformation != "align_corners":
            how += f", scale {float(scaling.scale):.9g}"
        if axis.filter.stretch != 1:
            how += f", with a filter {axis.filter.stretch:.7g} times as wide"
        return f"{formula} = {float(line.exact(index)):.9g} ({how})"
