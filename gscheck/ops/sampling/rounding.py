"""How far a correct kernel can be from the reference, whatever its order of operations.

docs/rounding.md derives the formulas and defines the terms. The *drift* of a position is how far rounding can move
it, and u is the unit roundoff of the type that the kernel works in.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, slices
from gscheck.model.dtypes import PRECISION, Array, DType, is_float, round_outward, round_to, smallest_normal
from gscheck.ops.flushing import underflow_error
from gscheck.ops.narrowing import narrowed_ends, underflow_limit
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.taps import NOWHERE, Axis, combine_axes, keys_inner, keys_outer

# The absolute error of one weight, in units of u: for linear, and for cubic's inner and outer taps.
LINEAR_WEIGHT_ERROR = 2
INNER_WEIGHT_ERROR = 8
OUTER_WEIGHT_ERROR = 48
#: Narrow values add this to each: the fraction is rounded by up to u/2, and no weight's slope is above 1.35.
FRACTION_ERROR = 1
#: The largest second derivative of Keys' kernel.
CUBIC_CURVATURE = 4.5
#: The largest sum of the absolute values of cubic's four weights.
CUBIC_GAIN = 1.375
#: `Rounding.ceiling` holds up to this drift, and for pixels that are this many times too small to overflow.
_CEILING_DRIFT = 0.01
_CEILING_HEADROOM = 2**12
#: `narrow_ceiling` holds below this drift, at which no tap's shift is more than so many times the drift.
_NARROW_CEILING_DRIFT = 0.25
_STEEPEST_SHIFT = 2


class Placement(NamedTuple):
    """Along one axis, the reference's position of each of n points, and how far a correct kernel's may drift."""

    position: Array
    drift: Array


class Window(NamedTuple):
    """Along one axis, every tap that a correct kernel may use. Each array is (taps, n)."""

    offset: Array
    weight: Array
    shift: Array  # How much the weight can change as the position drifts.
    error: Array  # How much the weight's own arithmetic can change it. It is 0 for a tap that no drift reaches.
    least_weight: float  # A product of smaller weights, one for each axis, may underflow to 0.

    @property
    def in_reach(self) -> Array:
        return self.error > 0

    @property
    def has_weight(self) -> Array:
        """The taps whose weight no rounding can make 0. All of them are in reach."""
        return np.asarray(abs(self.weight) > self.shift + self.error + self.least_weight)


class ElementBounds(NamedTuple):
    """The rounding bound of n elements."""

    value: Array  # The value before the final cast, with Inf and NaN pixels taken as 0.
    position: Array  # The error that comes from the drift.
    arithmetic: Array  # The error that comes from the weights and sums.
    flushing: Array  # The error that comes from flushed pixels and intermediate values, if the kernel may flush.
    may_overflow: Array  # An intermediate value may be too large for the working type.
    surely_nonfinite: Array  # An Inf or NaN pixel has weight.
    maybe_nonfinite: Array  # An Inf or NaN pixel has a weight within rounding of zero.

    @property
    def total(self) -> Array:
        return np.asarray(self.position + self.arithmetic + self.flushing)


class RoundingModel(ABC):
    """The rounding bound of one call. An operator says how its positions drift, and the rest follows from that."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self.in_float64 = sampler.precision.kernel == "float64"
        self.precision = PRECISION[sampler.precision.kernel]
        #: The number of taps on each side of a position.
        self.support = 2 if sampler.mode == "cubic" else 1
        tap_count = (2 * self.support) ** len(sampler.axes)
        #: A pixel is rounded when it is converted, in one product for each axis, and in the additions.
        self.roundings: int = 1 + len(sampler.axes) + tap_count
        #: The largest sum of the absolute values of all taps' weights.
        self._axis_gain = CUBIC_GAIN if sampler.mode == "cubic" else 1
        self._gain = math.pow(self._axis_gain, len(sampler.axes))
        self.flushes_subnormals = sampler.precision.arithmetic.flushes_subnormals
        #: A pixel below this size is subnormal in its own type or in the working type.
        self._subnormal_below = max(smallest_normal(sampler.x.dtype), self.precision.smallest_normal)
        #: The number of intermediate values: for each tap, one product for each axis, and one sum.
        self._intermediate_count: int = (len(sampler.axes) + 1) * tap_count

        # The errors below are too small to count in float32, and are left out unless the values are narrower.
        self._is_narrow = sampler.precision.has_narrow_values
        self._fraction_error = 0
        #: How much a product of weights can lose by underflow.
        self._weight_underflow: float = 0.0
        #: The relative error of a pixel's way into the sum.
        self._sum_error: float = self.roundings * self.precision.unit
        if self._is_narrow:
            self._fraction_error = FRACTION_ERROR
            self._weight_underflow = len(sampler.axes) * underflow_limit(sampler.precision)
            # The conversion may round either way, which counts twice. It and the products enlarge what is summed.
            self._sum_error += self.precision.unit
            self._sum_error *= (1 + self.precision.unit) ** (len(sampler.axes) + 2)

    def blocks(self, count: int, windows_each: int = 1) -> list[slice]:
        """Split some elements into blocks whose windows fit in the processor's cache."""
        window_pixels = (2 * self.support + 1) ** len(self.sampler.axes)
        return slices(count, BLOCK_ELEMENTS // (window_pixels * windows_each))

    # What each operator supplies

    @abstractmethod
    def interpolation_placement(self, points: Array, axis: Axis) -> Placement:
        """Where linear or cubic takes the points. The drift must be less than half a pixel."""

    @abstractmethod
    def nearest_placement(self, points: Array, axis: Axis, *, open_answers: bool) -> Placement:
        """Where nearest takes the points. Either end of the drift may be the one that is rounded to a pixel."""

    @abstractmethod
    def largest_drift(self) -> float:
        """A limit on the sum of the axes' drifts that holds for every point."""

    # Nearest

    def nearest_pixels(self, elements: Array, *, open_answers: bool) -> list[Array]:
        """The pixels that nearest may return: those on both sides of each tie that rounding can tip."""
        points, image = self.sampler.split(elements)
        choices = []
        for axis in self.sampler.axes:
            position, drift = self.nearest_placement(points, axis, open_answers=open_answers)
            ends = (position - drift, position + drift)
            choices.append([self.sampler.pad(np.rint(end).astype(np.int64), axis) for end in ends])
        return [self._read(image, np.sum(offsets, axis=0)) for offsets in itertools.product(*choices)]

    # Linear and cubic

    def window(self, points: Array, axis: Axis) -> Window:
        """A drift may cross into the next cell, so a window has one tap more than the kernel reads."""
        position, drift = self.interpolation_placement(points, axis)
        index = np.ceil(position - drift) + np.arange(-self.support, self.support + 1)[:, None]
        distance = abs(index - position)
        in_reach = distance <= self.support + drift
        if self.sampler.mode == "linear":
            weight = np.maximum(1 - distance, 0)
            shift = np.clip(1 + drift - distance, 0, drift)
            error = np.full_like(weight, LINEAR_WEIGHT_ERROR)
        else:
            distance = np.minimum(distance, 2)
            weight = np.where(distance <= 1, keys_inner(distance), keys_outer(distance))
            steepest_slope = abs(_keys_slope(distance)) + CUBIC_CURVATURE * drift / 2
            shift = np.where(in_reach, steepest_slope * drift, 0)
            error = np.where(distance < 1 - drift, INNER_WEIGHT_ERROR, OUTER_WEIGHT_ERROR)
        offset = self.sampler.pad(index.astype(np.int64), axis)
        error = np.where(in_reach, (error + self._fraction_error) * self.precision.unit, 0)
        return Window(offset, weight, shift, error, self._weight_underflow ** (1 / len(self.sampler.axes)))

    def bound(self, elements: Array) -> ElementBounds:
        points, image = self.sampler.split(elements)
        windows = [self.window(points, axis) for axis in self.sampler.axes]
        pixels = self._window_pixels(image, windows)
        surely_nonfinite = maybe_nonfinite = np.zeros(len(elements), bool)
        if not self.sampler.table.finite:
            nonfinite = ~np.isfinite(pixels)
            pixels[nonfinite] = 0
            surely_nonfinite, maybe_nonfinite = _nonfinite_masks(nonfinite, windows)
        drifted_weights = [abs(window.weight) + window.shift for window in windows]
        return ElementBounds(
            value=_contract(pixels, [window.weight for window in windows]),
            position=self._position_error(pixels, windows, drifted_weights),
            arithmetic=self._arithmetic_error(pixels, windows, drifted_weights),
            flushing=self._flushing_error(pixels, windows, drifted_weights),
            may_overflow=self._step_may_overflow(pixels, windows),
            surely_nonfinite=surely_nonfinite,
            maybe_nonfinite=maybe_nonfinite,
        )

    def largest_pixel_in_reach(self, elements: Array) -> Array:
        """For each element, the largest absolute value among the finite pixels that a correct kernel may read."""
        points, image = self.sampler.split(elements)
        windows = [self.window(points, axis) for axis in self.sampler.axes]
        pixels = _in_reach(self._window_pixels(image, windows), windows)
        return np.asarray(abs(pixels).max(axis=0, initial=0, where=np.isfinite(pixels)))

    def maybe_nonfinite(self, points: Array) -> Array:
        """That one field of `bound`, as (points, channels). It is far cheaper, as it reads only the taps in doubt."""
        sampler = self.sampler
        windows = [self.window(points, axis) for axis in sampler.axes]
        in_reach = combine_axes([window.in_reach for window in windows], np.logical_and)
        has_weight = combine_axes([window.has_weight for window in windows], np.logical_and)
        in_doubt = in_reach & ~has_weight
        offsets = sampler.image_start(points) + combine_axes([window.offset for window in windows])
        is_nonfinite = np.zeros((*in_doubt.shape, sampler.channels), bool)
        is_nonfinite[in_doubt] = ~np.isfinite(sampler.table.read(offsets[in_doubt]))
        return np.asarray(is_nonfinite.any(axis=0))

    def _window_pixels(self, image: Array, windows: Sequence[Window]) -> Array:
        """The pixel of every combination of the windows' taps, as (taps, ..., taps, n) in float64."""
        offsets = np.zeros(len(image), np.int64)
        for window in reversed(windows):
            offsets = np.expand_dims(window.offset, tuple(range(1, offsets.ndim))) + offsets
        return self._read(image, offsets).astype(np.float64)

    def _position_error(self, pixels: Array, windows: Sequence[Window], drifted_weights: Sequence[Array]) -> Array:
        """The weights sum to 1 wherever the position is, so a drift acts only on differences between pixels."""
        error = np.zeros(pixels.shape[-1])
        for number, window in enumerate(windows):
            differences = abs(pixels - pixels.take([self.support], axis=number))
            error += _contract(differences, _replaced(drifted_weights, number, window.shift))
        return error

    def _arithmetic_error(self, pixels: Array, windows: Sequence[Window], drifted_weights: Sequence[Array]) -> Array:
        sizes = abs(pixels)
        largest_weights = [weight + window.error for weight, window in zip(drifted_weights, windows, strict=True)]
        magnitude = _contract(sizes, largest_weights)
        underflow = np.where(magnitude > 0, self.precision.tiny, 0)
        error: Array = self.roundings * (self.precision.unit * magnitude + underflow)
        for number, window in enumerate(windows):
            error += _contract(sizes, _replaced(largest_weights, number, window.error))
        if self.in_float64:
            error *= 2  # The reference's own error is then as large as the kernel's.
        if self._is_narrow:
            error += (self._sum_error - self.roundings * self.precision.unit) * magnitude
            error += self._weight_underflow * _in_reach(sizes, windows).sum(axis=0)
            error[self._step_may_overflow(pixels, windows)] = np.inf
        else:
            error[~(magnitude < self.precision.largest / 2)] = np.inf
        return error

    def _flushing_error(self, pixels: Array, windows: Sequence[Window], drifted_weights: Sequence[Array]) -> Array:
        """A flushed pixel takes its whole term out of the sum."""
        if not self.flushes_subnormals:
            return np.zeros(pixels.shape[-1])
        sizes = abs(pixels)
        largest_weights = [weight + window.error for weight, window in zip(drifted_weights, windows, strict=True)]
        lost_terms = _contract(np.where(sizes < self._subnormal_below, sizes, 0), largest_weights)
        magnitude = _contract(sizes, largest_weights)
        return np.asarray(lost_terms + underflow_error(magnitude, self._intermediate_count, self.precision))

    def _step_may_overflow(self, pixels: Array, windows: Sequence[Window]) -> Array:
        """Whether `b - a` in `a + t * (b - a)`, or cubic's sum along one axis, may overflow.

        That spoils the result however little weight those pixels have in the end.
        """
        if not self.spans_too_much(pixels.min(), pixels.max()):  # This spares the rest for nearly every image.
            return np.zeros(pixels.shape[-1], bool)
        reached = _in_reach(pixels, windows)
        return self.spans_too_much(reached.min(axis=0), reached.max(axis=0))

    def spans_too_much(self, lowest: Array, highest: Array) -> Array:
        """Whether interpolating between pixels in this range may overflow the working type at some step."""
        if self._is_narrow:
            limit = self.precision.largest / self.computed_gain
        else:
            limit = self.precision.largest * (1 - 2 * self.relative_error) / self._gain
        # This is the range's width if it includes 0, and its largest absolute value if not. It is halved so that it
        # cannot overflow here.
        half_width = np.maximum(highest, 0) / 2 - np.minimum(lowest, 0) / 2
        return np.asarray(half_width > limit / 2)

    def _read(self, image: Array, offset: Array) -> Array:
        inside = offset < NOWHERE
        values = self.sampler.x.reshape(-1).take(np.where(inside, image * self.sampler.plane + offset, 0))
        values[~inside] = 0
        return np.asarray(values)

    # Limits that hold for many elements at once

    def max_bound(self, largest_pixel: float) -> float:
        """A limit on the bound of every element, if no pixel's absolute value is above `largest_pixel`."""
        if self.sampler.precision.is_narrow:
            share, floor = self.narrow_ceiling()
            may_overflow = self.spans_too_much(np.array(-largest_pixel), np.array(largest_pixel))
            return math.inf if may_overflow or math.isinf(share) else share * largest_pixel + floor
        drift = self.largest_drift()
        if drift > _CEILING_DRIFT or largest_pixel > self.precision.largest / _CEILING_HEADROOM:
            return math.inf
        # With so small a drift, an axis's absolute weights sum to under 1.5, and their slopes to under 4.
        gain = math.pow(1.5, len(self.sampler.axes))
        underflow = 2 * self.roundings * self.precision.tiny
        return gain * largest_pixel * (8 * drift + 4 * self.relative_error) + underflow + gain * self._largest_flush

    def narrow_ceiling(self) -> tuple[float, float]:
        """A share and a floor: no bound is above that share of the largest pixel in reach, plus the floor.

        It does not hold for elements that may overflow. It holds however large u is.
        """
        drift = self.largest_drift()
        if drift >= _NARROW_CEILING_DRIFT:
            return math.inf, math.inf
        axes, taps = len(self.sampler.axes), 2 * self.support + 1
        # Sums over one window. At worst, all of cubic's taps but the middle one count as outer ones.
        if self.sampler.mode == "cubic":
            errors = (4 * OUTER_WEIGHT_ERROR + INNER_WEIGHT_ERROR + taps * self._fraction_error) * self.precision.unit
        else:
            errors = taps * (LINEAR_WEIGHT_ERROR + self._fraction_error) * self.precision.unit
        shifts = taps * _STEEPEST_SHIFT * drift
        gain = self._axis_gain + shifts + errors
        share = axes * (2 * shifts + errors) * gain ** (axes - 1) + self._sum_error * gain**axes
        share += self._weight_underflow * taps**axes
        if self.in_float64:
            share *= 2
        return share, 2 * self.roundings * self.precision.tiny + gain**axes * self._largest_flush

    @cached_property
    def computed_gain(self) -> float:
        """The most by which a kernel's rounded weights and sums can enlarge a pixel."""
        axes = len(self.sampler.axes)
        weight_errors = (self._weight_errors + 2 * self.support * self._fraction_error) * self.precision.unit
        return math.pow(self._axis_gain + weight_errors, axes) * (1 + self._sum_error)

    @property
    def _largest_flush(self) -> float:
        """A limit on the error that comes from flushing, if the absolute weights sum to 1."""
        if not self.flushes_subnormals:
            return 0.0
        return self._subnormal_below + self._intermediate_count * self.precision.smallest_normal

    @cached_property
    def value_ranges(self) -> tuple[Array, Array]:
        """For each image, the lowest and the highest value that it can give at any position."""
        sampler = self.sampler
        images = sampler.x.reshape(-1, sampler.plane)
        low = images.min(axis=1).astype(np.float64)
        high = images.max(axis=1).astype(np.float64)
        if sampler.pads_with_zeros:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if sampler.mode == "nearest":
            if self._is_narrow:
                return narrowed_ends(low, sampler.precision)[0], narrowed_ends(high, sampler.precision)[1]
            return low, high
        gain = self._gain
        overshoot = (high - low) * (gain - 1) / 2
        rounding = self.relative_error * gain
        if self._is_narrow:
            rounding = self.computed_gain - gain + self._weight_underflow * (2 * self.support) ** len(sampler.axes)
        margin = overshoot + rounding * np.maximum(abs(low), abs(high))
        margin += self.roundings * self.precision.tiny + gain * self._largest_flush
        return low - margin, high + margin

    @property
    def relative_error(self) -> float:
        """The arithmetic part of the bound on a constant image, as a fraction of its value."""
        return (self.roundings + self._weight_errors * len(self.sampler.axes)) * self.precision.unit

    @property
    def _weight_errors(self) -> int:
        """The sum of the errors of one axis's weights, in units of u."""
        if self.sampler.mode == "cubic":
            return 2 * (INNER_WEIGHT_ERROR + OUTER_WEIGHT_ERROR)
        return 2 * LINEAR_WEIGHT_ERROR


def cast_interval(value: Array, radius: Array | float, dtype: DType, *, may_truncate: bool) -> tuple[Array, Array]:
    """The ends of `value ± radius` after a correct kernel's final cast.

    A cast to an integer rounds to nearest. It may truncate too, where that gives the same for `value` itself, or
    everywhere with `may_truncate`.
    """
    low, high = value - radius, value + radius
    if is_float(dtype):
        bounded = np.isfinite(radius)
        return round_outward(np.where(bounded, low, -np.inf), np.where(bounded, high, np.inf), dtype)
    truncates = may_truncate | (np.trunc(value) == np.rint(value))
    low = np.minimum(np.ceil(low - 0.5), np.where(truncates, np.trunc(low), np.inf))
    high = np.maximum(np.floor(high + 0.5), np.where(truncates, np.trunc(high), -np.inf))
    return round_to(low, dtype), round_to(high, dtype)


def _keys_slope(distance: Array) -> Array:
    """The derivative of Keys' kernel with a = -0.75, for distances up to 2."""
    inner = distance * (3.75 * distance - 4.5)
    outer = -0.75 * (distance - 2) * (3 * distance - 4)
    return np.where(distance <= 1, inner, outer)


def _nonfinite_masks(nonfinite: Array, windows: Sequence[Window]) -> tuple[Array, Array]:
    """Which elements surely give weight to an Inf or NaN pixel, and which reach one that may have no weight."""

    def count(among: Sequence[Array]) -> Array:
        return _contract(nonfinite.astype(np.float64), [taps.astype(np.float64) for taps in among])

    with_weight = count([window.has_weight for window in windows])
    in_reach = count([window.in_reach for window in windows])
    return with_weight > 0, in_reach > with_weight


def _in_reach(pixels: Array, windows: Sequence[Window]) -> Array:
    """A (taps, ..., taps, n) array as (combinations of taps, n), with 0 for the taps that no drift reaches."""
    in_reach = combine_axes([window.in_reach for window in windows], np.logical_and)
    return np.where(in_reach, pixels.reshape(in_reach.shape), 0)


def _contract(values: Array, weights: Sequence[Array]) -> Array:
    """Sum a (taps, ..., taps, n) array against one (taps, n) array of weights for each leading axis."""
    for weight in weights:
        values = np.einsum("k...n,kn->...n", values, weight)
    return values


def _replaced(arrays: Sequence[Array], number: int, replacement: Array) -> list[Array]:
    return [*arrays[:number], replacement, *arrays[number + 1 :]]
