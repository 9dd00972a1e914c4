"""GridSample in NumPy, for any number of spatial axes. Each grid coordinate becomes a position along its axis."""

import numpy as np

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.inexact import is_subnormal
from gscheck.ops.sampling.axis_map import AxisMap, span, spatial_axes
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.sampler import Sampler

MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")


def unnormalise(g: Array, size: int, *, aligned: bool) -> Array:
    """Coordinates as positions in pixels. -1 and 1 are the end pixels' centres if aligned, else their outer edges."""
    if aligned:
        return np.asarray((g + 1) / 2 * (size - 1))
    return np.asarray(((g + 1) * size - 1) / 2)


class GridSampler(Sampler):
    """One call of GridSample."""

    def __init__(
        self,
        x: Array,
        grid: Array,
        *,
        mode: str = "linear",
        padding_mode: str = "zeros",
        align_corners: int = 0,
        policy: Policy = DEFAULT_POLICY,
    ) -> None:
        axes = spatial_axes(x.shape[2:], Filter(mode), padding_mode, aligned=bool(align_corners))
        super().__init__(x, grid.shape[1:-1], axes, policy.working_precision(name_of(x.dtype), name_of(grid.dtype)))
        self.grid = np.ascontiguousarray(grid)
        self.padding_mode = padding_mode
        self.align_corners = align_corners
        self.policy = policy
        #: The grid as (points, axes), with the innermost axis first.
        self.coordinates = self.grid.reshape(self.batch * self.points_per_item, len(self.axes))

    def coordinate(self, points: Array, number: int) -> Array:
        """The points' coordinates along one axis, in the type in which the reference works out positions."""
        return np.asarray(self.coordinates[points, number], self.precision.reference_positions)

    def position(self, points: Array, axis: AxisMap) -> Array:
        return unnormalise(self.coordinate(points, axis.number), axis.size, aligned=axis.aligned)

    def exact_position(self, points: Array, axis: AxisMap) -> Array:
        g = self.coordinates[points, axis.number].astype(np.float64)
        return np.asarray(g * (span(axis.size, axis.aligned) / 2) + (axis.size - 1) / 2)

    def with_attributes(self, changes: Attrs) -> "GridSampler":
        return GridSampler(self.x, self.grid, **{**self.attributes, **changes}, policy=self.policy)

    def with_flushed_grid(self) -> "GridSampler | None":
        """With subnormal coordinates read as 0. None if there are none, or if a correct kernel may not do that.

        A subnormal float16 coordinate can be a whole pixel from 0 on a wide image, so this is more than a drift.
        """
        if not self.precision.arithmetic.flushes_subnormals or not self.x.size or not is_subnormal(self.grid).any():
            return None
        grid = np.where(is_subnormal(self.grid), np.zeros_like(self.grid), self.grid)
        return GridSampler(self.x, grid, **self.attributes, policy=self.policy)

    @property
    def attributes(self) -> Attrs:
        return {"mode": self.mode, "padding_mode": self.padding_mode, "align_corners": self.align_corners}


def sampler_for(call: Call, policy: Policy = DEFAULT_POLICY) -> GridSampler:
    x, grid = call.present_inputs
    return GridSampler(x, grid, **call.keywords, policy=policy)
