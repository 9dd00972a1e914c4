"""The properties of a GridSample case by which an optimised kernel may choose its code."""

from gscheck.core.node import Call
from gscheck.core.profile import Factor, FactorValue, Profile
from gscheck.ops.gridsample.grid_kinds import grid_kind
from gscheck.ops.gridsample.reach import reach
from gscheck.ops.parts import Factors
from gscheck.ops.sampling.factors import LARGEST_PIXEL, PIXEL_KIND, image_factors, shape_factors
from gscheck.ops.sampling.pixel_kinds import extremes

LARGEST_COORDINATE = Factor("largest coordinate", "the largest coordinate")
NONFINITE_GRID = Factor("non-finite grid", "a coordinate is NaN or infinite", "every coordinate is finite")
GRID_KIND = Factor("grid kind", "the grid")
REACH = Factor("reach", "the grid")
_DATA_FACTORS = (LARGEST_PIXEL, PIXEL_KIND, LARGEST_COORDINATE, NONFINITE_GRID, GRID_KIND, REACH)
_LOWEST_RANK = 3


class GridSampleFactors(Factors):
    def profile(self, call: Call) -> Profile:
        x, grid = call.present_inputs
        align_corners = call.keywords["align_corners"]
        coordinates = extremes(grid)
        data: dict[Factor, FactorValue] = {
            **image_factors(x),
            LARGEST_COORDINATE: coordinates.magnitude,
            NONFINITE_GRID: coordinates.has_nan or coordinates.has_infinity,
            GRID_KIND: grid_kind(grid, align_corners),
            REACH: reach(grid, coordinates, x.shape[2:], align_corners),
        }
        return Profile((x.shape, grid.shape), {factor.name: value for factor, value in data.items()})

    def accepts(self, profile: Profile) -> bool:
        ranks = [len(shape) for shape in profile.shapes]
        return len(ranks) == 2 and ranks[0] == ranks[1] >= _LOWEST_RANK

    def values(self, profile: Profile) -> dict[Factor, FactorValue]:
        x, grid = profile.shapes
        plain_sizes, products = shape_factors(x, grid[1:-1])
        data = {factor: profile.data[factor.name] for factor in _DATA_FACTORS if factor.name in profile.data}
        return {**plain_sizes, **data, **products}
