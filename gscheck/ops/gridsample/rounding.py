"""How far a correct kernel can be from the reference, whatever its order of operations.

docs/rounding.md derives the formulas. The letters here are the same: u is the unit roundoff, g a grid
coordinate, S an axis's size and p a position in pixels.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.model.dtypes import PRECISION, Array
from gscheck.ops.gridsample.reference import NOWHERE, Axis, Sampler, keys_inner, keys_outer

#: From this drift on, a position no longer says which cell the point is in.
LOST = 0.5
#: Absolute errors of one weight, in units of u.
LINEAR_WEIGHT_ERROR, INNER_WEIGHT_ERROR, OUTER_WEIGHT_ERROR = 2, 8, 48
#: Of Keys' kernel: the largest second derivative, and the largest sum of absolute weights.
CUBIC_CURVATURE, CUBIC_GAIN = 4.5, 1.375


class Window(NamedTuple):
    """Along one axis, every tap that a correct kernel may use. Each array is (taps, n)."""

    offset: Array
    weight: Array
    shift: Array  # how much the weight can change as the position drifts
    error: Array  # how much it can be off through its own arithmetic; 0 for a tap that is out of reach


class Bound(NamedTuple):
    """For n elements: the unrounded value, taking non-finite pixels as 0, and the parts of the bound."""

    value: Array
    position: Array
    arithmetic: Array
    surely_nonfinite: Array  # an Inf or NaN pixel has weight
    maybe_nonfinite: Array  # an Inf or NaN pixel has a weight within rounding of zero

    @property
    def total(self) -> Array:
        return np.asarray(self.position + self.arithmetic)


def _contract(values: Array, weights: Sequence[Array]) -> Array:
    """Sum a (taps, ..., taps, n) array against one (taps, n) array of weights for each leading axis."""
    for weight in weights:
        values = np.einsum("k...n,kn->...n", values, weight)
    return values


class Rounding:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self.in_float64 = sampler.precision.kernel == "float64"
        self.precision = PRECISION[sampler.precision.kernel]
        self.support = 2 if sampler.mode == "cubic" else 1  # the taps on each side of a position
        self.tap_count = (2 * self.support) ** len(sampler.axes)
        #: Roundings on the way from a pixel to the sum: its conversion, a product for each axis, the adds.
        self.roundings: int = 1 + len(sampler.axes) + self.tap_count

    def split(self, elements: Array) -> tuple[Array, Array]:
        """The point of each output element, and the number of its image among all batches and channels."""
        image, point = np.divmod(elements, self.sampler.points)
        return image // self.sampler.channels * self.sampler.points + point, image

    # Positions

    def exact_position(self, g: Array, axis: Axis) -> Array:
        return g * ((axis.size - self.sampler.align_corners) / 2) + (axis.size - 1) / 2

    def drift(self, coordinate: Array, axis: Axis) -> Array:
        """How far a correct kernel's position can be from the reference's, where that can matter."""
        sampler = self.sampler
        g = coordinate.astype(np.float64)
        if axis.size == 1 and (sampler.align_corners or sampler.padding_mode != "zeros"):
            return np.zeros_like(g)  # every position reads the same
        p = self.exact_position(g, axis)
        steps = (abs(g + 1) + np.maximum(abs(g + 1), abs(g))) * (axis.size / 2) + abs(p) + 1
        if sampler.grid.dtype == np.float64 and not self.in_float64:
            steps += abs(g) * (axis.size / 2)  # the kernel may narrow the grid first
        if sampler.padding_mode == "reflection":
            steps += 2 * (abs(p) + axis.size)
        drift = steps * self.precision.unit
        drift += drift if self.in_float64 else abs(sampler.position(coordinate, axis) - p)
        matters = np.isfinite(g)
        if sampler.padding_mode != "reflection":
            matters &= abs(g) < 8  # beyond this no tap is inside any image, and the drift may overflow
            matters &= abs(p - (axis.size - 1) / 2) - drift < (axis.size - 1) / 2 + self.support
        return np.where(matters, np.nan_to_num(drift, nan=np.inf), 0.0)

    def is_exact(self, coordinate: Array, axis: Axis) -> Array:
        """Whether every usual formula gives the position with no rounding at all.

        They do if g is so coarse that all their intermediates, none above 4(|g| + 1)S, fit the type.
        """
        g = coordinate.astype(np.float64)
        grain = np.ldexp(self.precision.unit, np.frexp(4 * (abs(g) + 1) * axis.size)[1])
        return np.asarray((np.fmod(g, grain) == 0) & (grain <= 1))

    def fold(self, position: Array, axis: Axis) -> Array:
        """Move a position into the image as `border` or `reflection` would, before any taps are chosen."""
        if self.sampler.padding_mode == "reflection":
            period, edge = self.sampler.period(axis), 0.0 if self.sampler.align_corners else 0.5
            phase = (position + edge) % period
            position = np.minimum(phase, period - phase) - edge
        return np.asarray(np.clip(position, 0, axis.size - 1))

    def placed(self, points: Array, axis: Axis) -> tuple[Array, Array]:
        """The reference's position of each point, and its drift. A lost position is taken as it stands."""
        coordinate = self.sampler.coordinates[points, axis.number]
        drift = self.drift(coordinate, axis)
        position = self.sampler.bring_near(self.sampler.position(coordinate, axis), axis)
        return position, np.where(drift < LOST, drift, 0.0)

    def lost(self, points: Array) -> Array:
        coordinates = self.sampler.coordinates[points]
        drifts = [self.drift(coordinates[:, axis.number], axis) for axis in self.sampler.axes]
        return np.asarray(np.max(drifts, axis=0) >= LOST)

    # Nearest

    def tie_depends_on_order(self, position: Array, axis: Axis) -> Array:
        """Under `reflection`, whether folding first and rounding first pick different pixels."""
        rounded_first = self.sampler.pad(np.rint(position).astype(np.int64), axis)
        return np.asarray(np.rint(self.fold(position, axis)) * axis.stride != rounded_first)

    def neighbours(self, elements: Array, *, either_order: bool) -> list[Array]:
        """The pixels that `nearest` may return: both sides of each tie that rounding can tip."""
        points, image = self.split(elements)
        sides = []
        for axis in self.sampler.axes:
            position, drift = self.placed(points, axis)
            drift[self.is_exact(self.sampler.coordinates[points, axis.number], axis)] = 0
            if either_order and self.sampler.padding_mode == "reflection":
                drift[self.tie_depends_on_order(position, axis)] = 0.25
            ends = (np.rint(position + way * drift).astype(np.int64) for way in (-1, 1))
            sides.append([self.sampler.pad(index, axis) for index in ends])
        return [self._read(image, np.sum(offsets, axis=0)) for offsets in itertools.product(*sides)]

    # Linear and cubic

    def window(self, points: Array, axis: Axis) -> Window:
        position, drift = self.placed(points, axis)
        if self.sampler.mode == "linear" and self.sampler.padding_mode != "zeros":
            # The value is the same, but kernels that fold first touch other pixels with zero weight.
            position = self.fold(position, axis)
        index = np.ceil(position - drift) + np.arange(-self.support, self.support + 1)[:, None]
        distance = abs(index - position)
        in_reach = distance <= self.support + drift
        if self.sampler.mode == "linear":
            weight = np.maximum(1 - distance, 0)
            shift = np.clip(1 + drift - distance, 0, drift)
            error = np.full_like(weight, LINEAR_WEIGHT_ERROR)
        else:
            d = np.minimum(distance, 2)
            weight = np.where(d <= 1, keys_inner(d), keys_outer(d))
            slope = np.where(d <= 1, d * (3.75 * d - 4.5), -0.75 * (d - 2) * (3 * d - 4))
            shift = (abs(slope) + CUBIC_CURVATURE * drift / 2) * drift * in_reach
            error = np.where(d < 1 - drift, INNER_WEIGHT_ERROR, OUTER_WEIGHT_ERROR)
        offset = self.sampler.pad(index.astype(np.int64), axis)
        return Window(offset, weight, shift, error * self.precision.unit * in_reach)

    def bound(self, elements: Array) -> Bound:
        points, image = self.split(elements)
        windows = [self.window(points, axis) for axis in self.sampler.axes]
        offsets = np.zeros(len(elements), np.int64)
        for window in reversed(windows):
            offsets = np.expand_dims(window.offset, tuple(range(1, offsets.ndim))) + offsets
        pixels = self._read(image, offsets).astype(np.float64)

        surely = maybe = np.zeros(len(elements), bool)
        if not self.sampler.finite:
            bad = (~np.isfinite(pixels)).astype(np.float64)
            pixels[bad > 0] = 0
            weighty = _contract(bad, [1.0 * (abs(w.weight) > w.shift + w.error) for w in windows])
            surely, maybe = weighty > 0, _contract(bad, [1.0 * (w.error > 0) for w in windows]) > weighty

        # Weights sum to 1 wherever the position is, so a drift acts on differences between pixels.
        moved = [abs(w.weight) + w.shift for w in windows]
        position = np.zeros(len(elements))
        for number, window in enumerate(windows):
            slopes = abs(pixels - pixels.take([self.support], axis=number))
            position += _contract(slopes, [*moved[:number], window.shift, *moved[number + 1 :]])

        size = abs(pixels)
        worst = [weight + w.error for weight, w in zip(moved, windows, strict=True)]
        magnitude = _contract(size, worst)
        arithmetic = self.roundings * (self.precision.unit * magnitude + self.precision.tiny * (magnitude > 0))
        for number, window in enumerate(windows):
            arithmetic += _contract(size, [*worst[:number], window.error, *worst[number + 1 :]])
        if self.in_float64:
            arithmetic *= 2  # the reference's own error is then as large as the kernel's
        arithmetic[~(magnitude < self.precision.largest / 2)] = np.inf  # an intermediate may overflow
        return Bound(_contract(pixels, [w.weight for w in windows]), position, arithmetic, surely, maybe)

    def widest(self, largest: float) -> float:
        """A ceiling on `bound` for every element at once, if no pixel is above `largest` in size."""
        coordinates, axes = self.sampler.coordinates, self.sampler.axes

        def most_drift(block: slice) -> float:
            return float(sum(self.drift(coordinates[block, axis.number], axis).max() for axis in axes))

        drift: float = max(map_blocks(most_drift, slices(len(coordinates))))
        if drift > 0.01 or largest > self.precision.largest / 2**12:
            return math.inf
        # With so small a drift, an axis's absolute weights sum to under 1.5, and their slopes to under 4.
        gain = math.pow(1.5, len(axes))
        return gain * largest * (8 * drift + 4 * self.relative_error) + 2 * self.roundings * self.precision.tiny

    # Points that could be anywhere

    @cached_property
    def hulls(self) -> tuple[Array, Array]:
        """For each image, the lowest and the highest value that it can interpolate to."""
        sampler = self.sampler
        planes = sampler.x.reshape(-1, sampler.plane)
        low, high = planes.min(axis=1).astype(np.float64), planes.max(axis=1).astype(np.float64)
        if sampler.padding_mode == "zeros":
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if sampler.mode == "nearest":
            return low, high
        gain = math.pow(CUBIC_GAIN if sampler.mode == "cubic" else 1, len(sampler.axes))
        margin = (high - low) * (gain - 1) / 2 + self.relative_error * gain * np.maximum(abs(low), abs(high))
        margin += self.roundings * self.precision.tiny
        return low - margin, high + margin

    @property
    def relative_error(self) -> float:
        """The arithmetic part of the bound on a constant image, as a fraction of its value."""
        cubic = self.sampler.mode == "cubic"
        weights = 2 * (INNER_WEIGHT_ERROR + OUTER_WEIGHT_ERROR if cubic else LINEAR_WEIGHT_ERROR)
        return (self.roundings + weights * len(self.sampler.axes)) * self.precision.unit

    def _read(self, image: Array, offset: Array) -> Array:
        inside = offset < NOWHERE
        values = self.sampler.x.reshape(-1).take(np.where(inside, image * self.sampler.plane + offset, 0))
        values[~inside] = 0
        return np.asarray(values)
