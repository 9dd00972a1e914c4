"""Resize in NumPy, for any rank and any axes.

`Sampler` describes the stages that all sampling operators share. Resize adds those that come before them: along every
axis a `line` gives each output pixel a position, and `axis_taps` makes taps of it. A point that lies outside the image
under tf_crop_and_resize gets the `fill` value in place of the sum.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.core.dtypes import Array, DType, round_to
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import DEFAULT_POLICY, Policy, WorkingPrecision
from gscheck.ops.resize.attributes import CROP, TRANSFORMATION
from gscheck.ops.resize.scaling import Scaling, named_inputs, output_shape, scalings_of
from gscheck.ops.resize.transformations import IDENTITY, Line, line_of
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.taps import Axis, Taps, cubic_weights

#: Runtimes take a tensor of a lower rank as one image, and so may read neighbours along any of its axes.
_LOWEST_RANK_WITH_CHANNELS = 4


def count_outer_axes(scalings: Sequence[Scaling]) -> int:
    """How many of the first two axes are left alone, and so are the batch and the channels."""
    if len(scalings) < _LOWEST_RANK_WITH_CHANNELS or not scalings[0].is_identity:
        return 0
    return 2 if scalings[1].is_identity else 1


def _as_images(x: Array, scalings: Sequence[Scaling]) -> Array:
    """The input as (batch, channels, spatial axes...). Only axes of size 1 are added, so flat indices stay the same."""
    outer_count = count_outer_axes(scalings)
    batch, channels, *_ = (*x.shape[:outer_count], 1, 1)
    return np.ascontiguousarray(x).reshape(batch, channels, *x.shape[outer_count:])


class Resizer(Sampler):
    """One call of Resize. `x` and `scalings` have the call's own axes."""

    def __init__(self, x: Array, scalings: Sequence[Scaling], keywords: Attrs, precision: WorkingPrecision) -> None:
        spatial = scalings[count_outer_axes(scalings) :]
        super().__init__(_as_images(x, scalings), output_shape(spatial), keywords["mode"], precision)
        #: The scaling of each spatial axis, by the axis's number.
        self.scalings = spatial[::-1]
        self._has_channels_last = count_outer_axes(scalings) == 1 and scalings[-1].is_identity
        self.transformation: str = keywords[TRANSFORMATION]
        self.nearest_mode: str = keywords["nearest_mode"]
        self.antialias = bool(keywords["antialias"])
        self.exclude_outside = bool(keywords["exclude_outside"])
        # A model holds these two as float32, whatever digits a fixture gives.
        with np.errstate(over="ignore"):
            self.filter = Filter(self.mode, float(np.float32(keywords["cubic_coeff_a"])))
            self.extrapolation_value = float(np.float32(keywords["extrapolation_value"]))

    @property
    def pads_with_zeros(self) -> bool:
        return False

    def holds_channels(self, axis: Axis) -> bool:
        """Channels that come last stay among the spatial axes, so that flat indices stay the same."""
        return self._has_channels_last and axis.number == 0

    # The stages

    def scaling(self, axis: Axis) -> Scaling:
        return self.scalings[axis.number]

    def length(self, axis: Axis) -> Fraction:
        """The output's length, as align_corners and tf_crop_and_resize use it."""
        return Fraction(self.scaling(axis).output_size)

    def line(self, axis: Axis) -> Line:
        # Even tf_half_pixel_for_nn leaves such an axis alone. Otherwise it would mix the channels.
        if self.scaling(axis).is_identity:
            return IDENTITY
        return line_of(self.transformation, self.scaling(axis), self.length(axis))

    def positions(self, axis: Axis) -> Array:
        """The position of every output pixel along an axis."""
        return self.line(axis).positions(self.scalings[axis.number].output_size)

    def is_outside(self, position: Array, axis: Axis) -> Array:
        """Whether tf_crop_and_resize extrapolates there."""
        return (position < 0) | (position > axis.size - 1)

    def nearest_index(self, position: Array) -> Array:
        """The index that nearest reads, as a float. It may lie outside the image."""
        if self.nearest_mode == "floor":
            return np.floor(position)
        if self.nearest_mode == "ceil":
            return np.ceil(position)
        floor = np.floor(position)
        fraction = position - floor
        return np.asarray(floor + (fraction > 0.5 if self.nearest_mode == "round_prefer_floor" else fraction >= 0.5))

    def is_tie(self, position: Array, axis: Axis) -> Array:
        if self.mode == "nearest" and self.nearest_mode in ("floor", "ceil"):
            return np.asarray((position == np.floor(position)) & (not self.scaling(axis).is_identity))
        return super().is_tie(position, axis)

    def stretch(self, axis: Axis) -> float:
        """How many times wider than usual the filter is. Only antialiasing widens it."""
        scale = self.scaling(axis).scale
        return float(1 / scale) if self.antialias and self.mode != "nearest" and 0 < scale < 1 else 1.0

    def weights(self, t: Array) -> list[Array]:
        return cubic_weights(t, self.filter.coefficient) if self.mode == "cubic" else super().weights(t)

    def taps(self, position: Array) -> Taps:
        if self.mode == "nearest":
            return Taps([self.nearest_index(position).astype(np.int64)], [np.ones_like(position)])
        return super().taps(position)

    def stretched_taps(self, position: Array, stretch: float) -> Taps:
        """The taps of a filter that is wider than usual. Their weights sum to 1."""
        reach = math.ceil(self.filter.support * stretch)
        indices = np.floor(position) + np.arange(1 - reach, reach + 1)[:, None]
        weights = self.filter.weight(abs(indices - position) / stretch)
        return Taps(list(indices.astype(np.int64)), self.normalised(weights))

    def without_outside(self, taps: Taps, axis: Axis) -> Taps:
        indices = np.array(taps.indices)
        is_inside = (indices >= 0) & (indices < axis.size)
        return Taps(taps.indices, self.normalised(np.where(is_inside, taps.weights, 0)))

    def normalised(self, weights: Array) -> list[Array]:
        """Scale (taps, n) weights so that they sum to 1, unless they sum to 0."""
        total = weights.sum(axis=0)
        return list(weights / np.where(total == 0, 1, total))

    def pad(self, index: Array, axis: Axis) -> Array:
        """A tap outside the image reads the nearer edge."""
        return np.asarray(np.minimum(np.maximum(index, 0), axis.size - 1) * axis.stride)

    def fill(self) -> Array:
        return round_to(np.array([self.extrapolation_value]), self.x.dtype)

    # The stages put together

    def bring_near(self, position: Array, axis: Axis) -> Array:
        """A region may lie far outside the image. Its points are extrapolated, but their taps must fit an integer."""
        return position.clip(0, axis.size - 1) if self.transformation == CROP else position

    def axis_taps(self, position: Array, axis: Axis) -> Taps:
        """The taps of some positions along one axis, before padding."""
        position = self.bring_near(position, axis)
        stretch = self.stretch(axis)
        taps = self.taps(position) if stretch == 1 else self.stretched_taps(position, stretch)
        if self.exclude_outside and self.mode != "nearest":
            return self.without_outside(taps, axis)
        return taps

    @cached_property
    def axis_positions(self) -> list[Array]:
        return [self.positions(axis) for axis in self.axes]

    def output_index(self, points: Array, axis: Axis) -> Array:
        """Where each point lies along one axis of the output."""
        stride = math.prod(scaling.output_size for scaling in self.scalings[: axis.number])
        return np.asarray(points // stride % self.scalings[axis.number].output_size)

    def position_of(self, points: Array, axis: Axis) -> Array:
        return np.asarray(self.axis_positions[axis.number][self.output_index(points, axis)])

    def all_taps(self, points: Array) -> list[Taps]:
        all_taps = []
        for axis in self.axes:
            indices, weights = self.axis_taps(self.position_of(points, axis), axis)
            all_taps.append(Taps([self.pad(index, axis) for index in indices], weights))
        return all_taps

    def is_extrapolated(self, points: Array) -> Array:
        if self.transformation != CROP:
            return np.zeros(points.shape, bool)
        return np.asarray(np.any([self.is_outside(self.position_of(points, axis), axis) for axis in self.axes], axis=0))

    def sample(self, points: Array) -> Array:
        values = super().sample(points)
        values[self.is_extrapolated(points)] = self.fill()
        return values

    # The whole output. It is resized one axis at a time, which computes each partial sum once and not for every point.

    def run(self) -> Array:
        y = self._run_axis_by_axis(self.x.dtype)
        if self.transformation == CROP and y.size:
            by_point = y.reshape(-1, self.points_per_item)
            by_point[:, self.is_extrapolated(np.arange(self.points_per_item))] = self.fill()
        return y

    def run_without_cast(self) -> Array:
        return self._run_axis_by_axis(np.dtype(np.float64))

    def runs_with_casts(self, cast: Callable[[Array], Array]) -> list[Array]:
        """Like `run_without_cast`, for kernels that cast after each axis. They begin at the first axis or the last."""
        return [self._run_axis_by_axis(np.dtype(np.float64), cast, order) for order in (self.axes, self.axes[::-1])]

    def _run_axis_by_axis(
        self, dtype: DType, cast: Callable[[Array], Array] | None = None, order: Sequence[Axis] = ()
    ) -> Array:
        y = np.zeros(self.output_shape, dtype)
        if y.size == 0:
            return y
        images, resized = self.x.reshape(-1, *self.x.shape[2:]), y.reshape(-1, *y.shape[2:])
        with np.errstate(all="ignore"):
            taps = [self.axis_taps(self.axis_positions[axis.number], axis) for axis in self.axes]
        # The axes that shrink go first, so that no step is larger than both the input and the output.
        shrinking_first = sorted(self.axes, key=lambda axis: self.scalings[axis.number].output_size > axis.size)

        def resize(block: slice) -> None:
            values = images[block] if self.mode == "nearest" else images[block].astype(np.float64)
            for axis in order or shrinking_first:
                values = self._resize_axis(values, taps[axis.number], axis)
                if cast:
                    values = cast(values)
            resized[block] = values if self.mode == "nearest" else round_to(values, dtype)

        map_blocks(resize, slices(len(images), BLOCK_ELEMENTS // max(self.plane, self.points_per_item)))
        return y

    def _resize_axis(self, values: Array, taps: Taps, axis: Axis) -> Array:
        along = values.ndim - 1 - axis.number
        if self.mode == "nearest":
            return values.take(taps.indices[0], along, mode="clip")
        total: Array = np.zeros(())
        for index, weight in zip(*taps, strict=True):
            if weight.any():
                broadcast_weight = weight.reshape(-1, *[1] * axis.number)
                term = values.take(index, along, mode="clip") * broadcast_weight
                # A pixel with no weight takes no part, even an infinite one.
                total = total + (term if self.table.finite else np.where(broadcast_weight == 0, 0, term))
        return np.broadcast_to(total, (*values.shape[:along], len(taps.indices[0]), *values.shape[along + 1 :]))


def precision_of(call: Call, policy: Policy) -> WorkingPrecision:
    """`sizes` is exact, but a kernel may compute in the type of `scales`, or of a `roi` that it uses."""
    x, roi, scales, _ = named_inputs(call.input_tensors, call.opset)
    if call.keywords[TRANSFORMATION] != CROP:
        roi = None
    return policy.working_precision(*(tensor.dtype for tensor in (x, roi, scales) if tensor))


def resizer_for(call: Call, policy: Policy = DEFAULT_POLICY, reading: type[Resizer] = Resizer) -> Resizer:
    return reading(call.present_inputs[0], scalings_of(call), call.keywords, precision_of(call, policy))
