"""How far a correct kernel can be from the reference, whatever its order of operations.

sampling/rounding.md derives the formulas and defines the terms. The *drift* of a position is how far rounding can move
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
from gscheck.core.dtypes import PRECISION, Array, DType, is_float, round_outward, round_to, smallest_normal
from gscheck.core.policy import WorkingPrecision
from gscheck.ops.inexact import narrowed_ends, underflow_error, underflow_limit
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, NOWHERE, AxisMap, combine_axes
from gscheck.ops.sampling.filters import INNER_WEIGHT_ERROR, LINEAR_WEIGHT_ERROR, OUTER_WEIGHT_ERROR, WeightBounds
from gscheck.ops.sampling.sampler import Sampler

#: From this drift on, a position is *lost*: it no longer says which cell the point is in.
LOST_DRIFT = 0.5
#: Rounding the distance to a tap changes its weight by up to this many u.
_DISTANCE_ERROR = 8
#: The error that marks a tap as one that a kernel may read, although its weight is surely 0.
_READ_WITHOUT_WEIGHT = 1e-300


def fraction_error(precision: WorkingPrecision) -> int:
    """What narrow values add to each weight's error, in units of u.

    The fraction is rounded by up to u/2, and no weight's slope is above 1.35.
    """
    return 1 if precision.has_narrow_values else 0


class FilterLimits(NamedTuple):
    """Limits on the taps that a kernel reads along one axis, which hold for every point."""

    taps: int
    gain: float  # The sum of the weights' absolute values.
    weight_errors: float  # The sum of the weights' errors, in units of u.


_LINEAR_LIMITS = FilterLimits(taps=2, gain=1, weight_errors=2 * LINEAR_WEIGHT_ERROR)
_CUBIC_LIMITS = FilterLimits(taps=4, gain=1.375, weight_errors=2 * (INNER_WEIGHT_ERROR + OUTER_WEIGHT_ERROR))


class WindowSums(NamedTuple):
    """Limits on the sums of a window's shifts and errors along one axis, which hold for every point."""

    shifts: float
    errors: float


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
    magnitude: Array  # The most that the absolute values of its terms can sum to.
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
    """The rounding bound of one call. An operator supplies the drift of each position, and the rest follows."""

    def __init__(self, sampler: Sampler, filters: Sequence[FilterLimits] = ()) -> None:
        """`filters` has the limits of each axis, if they are not those of plain linear or cubic."""
        filters = filters or [_CUBIC_LIMITS if sampler.mode == "cubic" else _LINEAR_LIMITS] * len(sampler.axes)
        self.sampler = sampler
        self.filters = filters
        self.in_float64 = sampler.precision.kernel == "float64"
        self.precision = PRECISION[sampler.precision.kernel]
        self._tap_count = math.prod(limits.taps for limits in filters)
        self._window_size = math.prod(limits.taps + 1 for limits in filters)
        #: A pixel is rounded when it is converted, in one product for each axis, and in the additions.
        self.roundings: int = 1 + len(sampler.axes) + self._tap_count
        #: The largest sum of the absolute values of all taps' weights.
        self._gain = math.prod(limits.gain for limits in filters)
        self.flushes_subnormals = sampler.precision.arithmetic.flushes_subnormals
        #: A pixel below this size is subnormal in its own type or in the working type.
        self._subnormal_below = max(smallest_normal(sampler.x.dtype), self.precision.smallest_normal)
        #: The number of intermediate values: for each tap, one product for each axis, and one sum.
        self._intermediate_count: int = (len(sampler.axes) + 1) * self._tap_count

        # The errors below are too small to count in float32, and are left out unless the values are narrower.
        self._is_narrow = sampler.precision.has_narrow_values
        #: How much a product of weights can lose by underflow.
        self._weight_underflow: float = 0.0
        #: The relative error of a pixel's way into the sum.
        self.sum_error: float = self.roundings * self.precision.unit
        if self._is_narrow:
            self._weight_underflow = len(sampler.axes) * underflow_limit(sampler.precision)
            # The conversion may round either way, which counts twice. It and the products enlarge what is summed.
            self.sum_error += self.precision.unit
            self.sum_error *= (1 + self.precision.unit) ** (len(sampler.axes) + 2)
        #: What each window has as its `least_weight`.
        self.least_weight: float = self._weight_underflow ** (1 / len(sampler.axes))

    def blocks(self, count: int, windows_each: int = 1) -> list[slice]:
        """Split some elements into blocks whose windows fit in the processor's cache."""
        return slices(count, BLOCK_ELEMENTS // (self._window_size * windows_each))

    # What each operator supplies, and what it may refine

    @abstractmethod
    def drift(self, points: Array, axis: AxisMap) -> Array:
        """How far a correct kernel's position of each point can be from the reference's."""

    def placement(self, points: Array, axis: AxisMap) -> tuple[AxisMap, Array]:
        """The positions and their drifts. A lost one gets no drift here, as the expectation has a rule for it."""
        drift = self.drift(points, axis)
        return axis.at(self.sampler.position(points, axis)), np.where(drift < LOST_DRIFT, drift, 0.0)

    def nearest_indices(self, points: Array, axis: AxisMap, *, open_answers: bool) -> list[Array]:
        """The indices that nearest may read along an axis, before padding: one for each end of the drift."""
        axis, drift = self.placement(points, axis)
        return [axis.filter.nearest(axis.near() + step).astype(np.int64) for step in (-drift, drift)]

    def window(self, points: Array, axis: AxisMap) -> Window:
        indices, bounds = weight_bounds(*self.placement(points, axis), self.sampler.precision)
        return Window(axis.pad(indices), *bounds, self.least_weight)

    def extrapolation(self, points: Array) -> tuple[Array, Array]:
        """Masks of the points that read nothing, and of those of which a correct kernel may decide that either way."""
        is_outside, surely, maybe = np.zeros((3, len(points)), bool)
        for axis in self.sampler.axes:
            if axis.padding == EXTRAPOLATION:
                position, drift = self.sampler.position(points, axis), self.drift(points, axis)
                ends = np.array([axis.at(position + step).is_outside() for step in (-drift, drift)])
                is_outside |= axis.at(position).is_outside()
                surely |= ends.all(axis=0)
                maybe |= ends.any(axis=0)
        return is_outside, maybe & ~surely

    def has_no_place(self, points: Array) -> Array:
        """A mask of the points of which nothing says which pixels a correct kernel reads."""
        is_placed = np.ones(len(points), bool)
        for axis in self.sampler.axes:
            is_placed &= (self.drift(points, axis) < LOST_DRIFT) & np.isfinite(
                self.sampler.exact_position(points, axis)
            )
        return ~is_placed

    def window_sums(self) -> Sequence[WindowSums]:
        """There is one for each axis. They only spare work, and are infinite if no limit is known."""
        return [WindowSums(math.inf, math.inf)] * len(self.sampler.axes)

    # Nearest

    def nearest_pixels(self, elements: Array, *, open_answers: bool) -> list[Array]:
        """The pixels that nearest may return: those on both sides of each tie that rounding can tip."""
        points, image = self.sampler.split(elements)
        choices = [
            [axis.pad(index) for index in self.nearest_indices(points, axis, open_answers=open_answers)]
            for axis in self.sampler.axes
        ]
        return [self._read(image, np.sum(offsets, axis=0)) for offsets in itertools.product(*choices)]

    # Linear and cubic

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
        largest_weights = [weight + window.error for weight, window in zip(drifted_weights, windows, strict=True)]
        magnitude = _contract(abs(pixels), largest_weights)
        return ElementBounds(
            value=_contract(pixels, [window.weight for window in windows]),
            magnitude=magnitude,
            position=self._position_error(pixels, windows, drifted_weights),
            arithmetic=self._arithmetic_error(pixels, windows, largest_weights, magnitude),
            flushing=self._flushing_error(pixels, largest_weights, magnitude),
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
            differences = abs(pixels - pixels.take([len(window.weight) // 2], axis=number))
            error += _contract(differences, _replaced(drifted_weights, number, window.shift))
        return error

    def _arithmetic_error(
        self, pixels: Array, windows: Sequence[Window], largest_weights: Sequence[Array], magnitude: Array
    ) -> Array:
        sizes = abs(pixels)
        underflow = np.where(magnitude > 0, self.precision.tiny, 0)
        error: Array = self.roundings * (self.precision.unit * magnitude + underflow)
        for number, window in enumerate(windows):
            error += _contract(sizes, _replaced(largest_weights, number, window.error))
        if self.in_float64:
            error *= 2  # The reference's own error is then as large as the kernel's.
        if self._is_narrow:
            error += (self.sum_error - self.roundings * self.precision.unit) * magnitude
            error += self._weight_underflow * _in_reach(sizes, windows).sum(axis=0)
            error[self._step_may_overflow(pixels, windows)] = np.inf
        else:
            error[~(magnitude < self.precision.largest / 2)] = np.inf
        return error

    def _flushing_error(self, pixels: Array, largest_weights: Sequence[Array], magnitude: Array) -> Array:
        """A flushed pixel takes its whole term out of the sum."""
        if not self.flushes_subnormals:
            return np.zeros(pixels.shape[-1])
        sizes = abs(pixels)
        lost_terms = _contract(np.where(sizes < self._subnormal_below, sizes, 0), largest_weights)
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
        share, floor = self.ceiling()
        may_overflow = self.spans_too_much(np.array(-largest_pixel), np.array(largest_pixel))
        return math.inf if may_overflow or math.isinf(share) else share * largest_pixel + floor

    def ceiling(self) -> tuple[float, float]:
        """A share and a floor: no bound is above that share of the largest pixel in reach, plus the floor.

        It does not hold for elements that may overflow. It holds however large u is.
        """
        sums = self.window_sums()
        gains = [limits.gain + shifts + errors for limits, (shifts, errors) in zip(self.filters, sums, strict=True)]
        gain = math.prod(gains)
        if math.isinf(gain):
            return math.inf, math.inf
        share = self.sum_error * gain + self._weight_underflow * self._window_size
        for (shifts, errors), own_gain in zip(sums, gains, strict=True):
            share += (2 * shifts + errors) * gain / own_gain
        if self.in_float64:
            share *= 2
        return share, 2 * self.roundings * self.precision.tiny + gain * self._largest_flush

    @cached_property
    def computed_gain(self) -> float:
        """The most by which a kernel's rounded weights and sums can enlarge a pixel."""
        per_tap = fraction_error(self.sampler.precision)
        gains = [gain + (errors + taps * per_tap) * self.precision.unit for taps, gain, errors in self.filters]
        return math.prod(gains) * (1 + self.sum_error)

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
        if sampler.axes[0].padding == "zeros":
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if sampler.mode == "nearest":
            if self._is_narrow:
                return narrowed_ends(low, sampler.precision)[0], narrowed_ends(high, sampler.precision)[1]
            return low, high
        gain = self._gain
        overshoot = (high - low) * (gain - 1) / 2
        rounding = self.relative_error * gain
        if self._is_narrow:
            rounding = self.computed_gain - gain + self._weight_underflow * self._tap_count
        margin = overshoot + rounding * np.maximum(abs(low), abs(high))
        margin += self.roundings * self.precision.tiny + gain * self._largest_flush
        return low - margin, high + margin

    @property
    def relative_error(self) -> float:
        """The arithmetic part of the bound on a constant image, as a fraction of its value."""
        return (self.roundings + sum(limits.weight_errors for limits in self.filters)) * self.precision.unit


def weight_bounds(
    axis: AxisMap, drift: Array, precision: WorkingPrecision, *, rounds_distance: bool = False
) -> tuple[Array, WeightBounds]:
    """The indices of a window, and its weights before any normalising. Here the errors are absolute.

    A drift may cross into the next cell, so there is one tap to spare. `rounds_distance` is for a kernel that works
    out each tap's distance in the type of the positions.
    """
    unit = PRECISION[precision.kernel].unit
    position, stretch, reach = axis.near(), axis.filter.stretch, axis.filter.support
    if axis.holds_channels:
        reach = 0
    elif stretch != 1:
        reach = math.ceil(reach * stretch) + 1
    elif axis.filter.mode == "linear" and axis.padding != "zeros":
        # The value is the same, but kernels that fold the position first touch other pixels with zero weight.
        position = axis.fold(position)
    index = np.ceil(position - drift) + np.arange(-reach, reach + 1)[:, None]
    weight, shift, error_in_units = axis.filter.bounds(abs(index - position) / stretch, drift / stretch)

    error = (error_in_units + fraction_error(precision)) * unit
    if stretch != 1 or rounds_distance:
        error = error + _DISTANCE_ERROR * max(unit, PRECISION[precision.positions].unit)
    if axis.is_copied and axis.filter.is_exact_on_a_pixel:
        error = np.where((drift == 0) & (weight == 0), _READ_WITHOUT_WEIGHT, error)
    # With a stretched filter, a kernel may give every window the same length, and fill it up with weights of 0.
    error = np.where(error_in_units > 0, error, 0 if stretch == 1 else _READ_WITHOUT_WEIGHT)
    return index.astype(np.int64), WeightBounds(weight, shift, error)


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
