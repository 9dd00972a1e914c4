"""Resize in NumPy, for any rank and any axes. Along each axis, a `Line` gives every output pixel its position."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import compress

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, map_blocks, slices
from gscheck.core.dtypes import Array, DType, round_to
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import DEFAULT_POLICY, Policy, WorkingPrecision
from gscheck.ops.resize.attributes import CROP, SHIFTED, TRANSFORMATION
from gscheck.ops.resize.scaling import IDENTITY, Line, Scaling, line_of, named_inputs, output_shape, scalings_of
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, AxisMap, Taps, spatial_axes
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.sampler import Sampler

#: Runtimes take a tensor of a lower rank as one image, and so may read neighbours along any of its axes.
_LOWEST_RANK_WITH_CHANNELS = 4
_FLOAT_ATTRIBUTES = ("cubic_coeff_a", "extrapolation_value")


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

    #: A model holds a float attribute as float32, whatever digits a fixture gives.
    attribute_type: type = np.float32

    def __init__(self, x: Array, scalings: Sequence[Scaling], keywords: Attrs, precision: WorkingPrecision) -> None:
        self._arguments = x, scalings, keywords
        outer_count = count_outer_axes(scalings)
        #: The scaling of each spatial axis, by the axis's number.
        self.scalings = scalings[outer_count:][::-1]
        self.transformation: str = keywords[TRANSFORMATION]
        self.antialias = bool(keywords["antialias"])
        with np.errstate(over="ignore"):
            coefficient, self.fill_value = (float(self.attribute_type(keywords[name])) for name in _FLOAT_ATTRIBUTES)

        excludes_outside = bool(keywords["exclude_outside"])
        filter = Filter(keywords["mode"], coefficient, keywords["nearest_mode"], excludes_outside=excludes_outside)
        axes = spatial_axes(x.shape[outer_count:], filter, EXTRAPOLATION if self.transformation == CROP else "border")
        # Channels that come last stay among the spatial axes, so that flat indices stay the same.
        axes[0] = axes[0]._replace(holds_channels=outer_count == 1 and scalings[-1].is_identity)
        axes = [self.scaled(axis, self.scaling(axis)) for axis in axes]
        super().__init__(_as_images(x, scalings), output_shape(scalings[outer_count:]), axes, precision)
        self.declared_shape = output_shape(scalings)

    def with_attributes(self, changes: Attrs) -> "Resizer":
        x, scalings, keywords = self._arguments
        return Resizer(x, scalings, {**keywords, **changes}, self.precision)

    def scaling(self, axis: AxisMap) -> Scaling:
        return self.scalings[axis.number]

    def scaled(self, axis: AxisMap, scaling: Scaling) -> AxisMap:
        """The axis with the filter that a scaling gives it."""
        is_stretched = self.antialias and axis.filter.mode != "nearest" and 0 < scaling.scale < 1
        axis = axis._replace(is_copied=scaling.is_identity)
        return axis.with_filter(stretch=float(1 / scaling.scale) if is_stretched else 1.0)

    def length(self, scaling: Scaling) -> Fraction:
        """The output's length, as align_corners and tf_crop_and_resize use it."""
        return Fraction(scaling.output_size)

    def line(self, scaling: Scaling) -> Line:
        # Even tf_half_pixel_for_nn leaves such an axis alone. Otherwise it would mix the channels.
        return IDENTITY if scaling.is_identity else line_of(self.transformation, scaling, self.length(scaling))

    @cached_property
    def whole_axes(self) -> list[AxisMap]:
        """Each axis with the position of every output pixel along it."""
        return [axis.at(self.line(self.scaling(axis)).positions(self.scaling(axis).output_size)) for axis in self.axes]

    def position(self, points: Array, axis: AxisMap) -> Array:
        return np.asarray(self.whole_axes[axis.number].position[self.output_index(points, axis)])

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
        self, dtype: DType, cast: Callable[[Array], Array] | None = None, order: Sequence[AxisMap] = ()
    ) -> Array:
        y = np.zeros(self.output_shape, dtype)
        if y.size == 0:
            return y
        images, resized = self.x.reshape(-1, *self.x.shape[2:]), y.reshape(-1, *y.shape[2:])
        with np.errstate(all="ignore"):
            taps = [axis.taps() for axis in self.whole_axes]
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

    def _resize_axis(self, values: Array, taps: Taps, axis: AxisMap) -> Array:
        along = values.ndim - 1 - axis.number
        if self.mode == "nearest":
            return np.asarray(values.take(taps.indices[0], along, mode="clip"))
        total: Array = np.zeros(())
        for index, weight in zip(taps.indices, taps.weights, strict=True):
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


# The other ways to read the specification. Each is as right as the reference.


class FractionalLength(Resizer):
    """The length is the scale times the input's size. Older releases of onnx took it so, and pinned it in tests."""

    def length(self, scaling: Scaling) -> Fraction:
        return scaling.scale * scaling.size


class OwnRatio(Resizer):
    """The specification defines the scale twice: as the policy's common one, and as the ratio of an axis's lengths."""

    def scaling(self, axis: AxisMap) -> Scaling:
        return super().scaling(axis).with_own_ratio()


class ShiftedAtScaleOne(Resizer):
    """The formula moves even an axis that is not resized, but runtimes leave such an axis alone."""

    def line(self, scaling: Scaling) -> Line:
        return line_of(self.transformation, scaling, self.length(scaling))


@cache
def _as_written(reading: type[Resizer]) -> type[Resizer]:
    """A function is given the fixture's own digits, and in float64 it shows whether it rounds them."""
    return type(reading.__name__, (reading,), {"attribute_type": np.float64})


def other_readings(call: Call) -> list[tuple[str, type[Resizer]]]:
    """Those that may differ from the reference on this call, each with the question that it answers."""
    transformation = call.keywords[TRANSFORMATION]
    keeps_ratio = call.keywords["keep_aspect_ratio_policy"] != "stretch"
    readings: list[tuple[str, type[Resizer]]] = []
    if transformation in ("align_corners", CROP):
        readings.append(
            ("whether the resized length is rounded before positions are computed from it", FractionalLength)
        )
    if keeps_ratio and named_inputs(call.input_tensors, call.opset).sizes:
        readings.append(("whether an axis has the policy's scale or the ratio of its own sizes", OwnRatio))
    if transformation == SHIFTED:
        readings.append((f"whether {SHIFTED} moves an axis whose scale is 1", ShiftedAtScaleOne))
    if call.present_inputs[0].dtype == np.float64 and _has_inexact_attribute(call.keywords):
        each_reading = [Resizer, *(reading for _, reading in readings)]
        readings += [("whether an attribute is rounded to float32", _as_written(each)) for each in each_reading]
    return readings


@np.errstate(over="ignore")
def _has_inexact_attribute(keywords: Attrs) -> bool:
    is_used = (keywords["mode"] == "cubic", keywords[TRANSFORMATION] == CROP)
    return any(
        abs(float(np.float32(keywords[name])) - keywords[name]) > 0 for name in compress(_FLOAT_ATTRIBUTES, is_used)
    )
