"""How a GridSample point gets its positions, in words."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.gridsample.reference import GridSampler, sampler_for
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.explainer import SamplingExplainer, listed


class GridSampleExplainer(SamplingExplainer[GridSampler]):
    coordinate_names = ("unit of the grid", "g")

    def coordinate(self, sampler: GridSampler, points: Array, axis: AxisMap) -> Array:
        return np.asarray(sampler.coordinates[points, axis.number], np.float64)

    def sampler(self, call: Call, policy: Policy = DEFAULT_POLICY) -> GridSampler:
        return sampler_for(call, policy)

    def rounding(self, sampler: GridSampler) -> GridRounding:
        return GridRounding(sampler)

    def origin(self, sampler: GridSampler, point: Array) -> str:
        return f"grid ({listed(sampler.coordinates[point[0]].astype(np.float64))}) → pixel"

    def formula(self, sampler: GridSampler, point: Array, axis: AxisMap) -> str:
        g = show(sampler.coordinates[point[0], axis.number])
        formula = f"({g} + 1) / 2 * {axis.size - 1}" if axis.aligned else f"(({g} + 1) * {axis.size} - 1) / 2"
        axis = axis.at(sampler.position(point, axis))
        position, near = axis.position[0], axis.near()[0]
        return f"{formula} = {show(position)}" + (
            f", which samples the same as {show(near)}" if near != position else ""
        )
