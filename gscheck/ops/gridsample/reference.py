"""GridSample in NumPy, for any number of spatial axes.

`Sampler` describes the stages that all sampling operators share. GridSample adds those that come before them: along
every axis a grid coordinate becomes a `position` in pixels, and `pad` applies the padding mode to each tap.
"""

import numpy as np

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.taps import NOWHERE, Axis, Taps, span

MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")
#: No tap of a position this many pixels outside the image lies inside it.
REACH = 3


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
        precision = policy.working_precision(name_of(x.dtype), name_of(grid.dtype))
        super().__init__(x, grid.shape[1:-1], mode, precision)
        self.grid = np.ascontiguousarray(grid)
        self.padding_mode = padding_mode
        self.align_corners = align_corners
        self.policy = policy
        #: The grid as (points, axes), with the innermost axis first.
        self.coordinates = self.grid.reshape(self.batch * self.points_per_item, len(self.axes))
        self.position_type = np.dtype(precision.reference_positions)

    @property
    def pads_with_zeros(self) -> bool:
        return self.padding_mode == "zeros"

    # The stages

    def position(self, coordinate: Array, axis: Axis) -> Array:
        return unnormalise(coordinate.astype(self.position_type), axis.size, aligned=bool(self.align_corners))

    def bring_near(self, position: Array, axis: Axis) -> Array:
        """Swap a far position for a near one that samples the same, so that it fits an integer."""
        position = position.astype(np.float64)
        clamped = np.fmin(np.fmax(position, -REACH), axis.size - 1 + REACH)  # NaN goes to the low side.
        if self.padding_mode != "reflection":
            return np.asarray(clamped)
        # The period is even, so a tie still rounds to the same pixel after whole periods are taken away.
        in_period = np.fmod(position, self.period(axis))
        return np.where(np.isfinite(position), in_period, np.clip(clamped, 0, axis.size - 1))

    def period(self, axis: Axis) -> int:
        """The length after which the reflected image repeats."""
        return max(2 * span(axis.size, self.align_corners), 2)

    def pad(self, index: Array, axis: Axis) -> Array:
        if self.padding_mode == "zeros":
            # Seen as unsigned, a negative index is too large as well.
            return np.where(index.view(np.uint64) < axis.size, index * axis.stride, NOWHERE)
        if self.padding_mode == "reflection":
            period = self.period(axis)
            index = index - index // period * period  # NumPy computes this several times faster than `%`.
            mirrored = period - index - (0 if self.align_corners else 1)
            index = np.minimum(index, mirrored)
        return np.asarray(np.minimum(np.maximum(index, 0), axis.size - 1) * axis.stride)

    # The stages put together

    def near_position(self, coordinate: Array, axis: Axis) -> Array:
        return self.bring_near(self.position(coordinate, axis), axis)

    def padded_taps(self, coordinate: Array, axis: Axis) -> Taps:
        return self.taps_at(self.near_position(coordinate, axis), axis)

    def all_taps(self, points: Array) -> list[Taps]:
        coordinates = self.coordinates.take(points, axis=0)
        return [self.padded_taps(coordinates[:, axis.number], axis) for axis in self.axes]

    # Other ways to the same pixels, which the reference itself does not take

    def exact_position(self, g: Array, axis: Axis) -> Array:
        """The position of float64 coordinates, without the rounding of the reference's own position type."""
        return g * (span(axis.size, self.align_corners) / 2) + (axis.size - 1) / 2

    def fold(self, position: Array, axis: Axis) -> Array:
        """Move a position into the image as `border` or `reflection` would. Many kernels do so before taking taps."""
        if self.padding_mode == "reflection":
            period = self.period(axis)
            edge = 0.0 if self.align_corners else 0.5
            phase = (position + edge) % period
            position = np.minimum(phase, period - phase) - edge
        return np.asarray(np.clip(position, 0, axis.size - 1))


def sampler_for(call: Call, policy: Policy = DEFAULT_POLICY) -> GridSampler:
    x, grid = call.present_inputs
    return GridSampler(x, grid, **call.keywords, policy=policy)
