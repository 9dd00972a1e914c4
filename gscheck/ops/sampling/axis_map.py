"""The axis map: all that an operator says about where it samples one axis of an image. The taps follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.filters import Filter, normalised

#: The offset of a tap that reads no pixel. It stays past the image whatever offsets are added to it.
NOWHERE = 1 << 56
#: Under this padding, a point outside the image reads nothing, and takes the sampler's fill value.
EXTRAPOLATION = "extrapolation"
#: No tap of a position that is this many pixels outside the image lies inside it, unless the filter is stretched.
_REACH = 3


class Taps(NamedTuple):
    """Along one axis, the pixels that n points read. Each array is (taps, n)."""

    indices: Array  # They may lie outside the image.
    offsets: Array  # Where the padding sends each index, counted in elements from the image's start, or NOWHERE.
    weights: Array


class AxisMap(NamedTuple):
    number: int  # The innermost axis, x, is number 0.
    size: int
    stride: int
    filter: Filter
    padding: str  # "zeros", "border", "reflection" or EXTRAPOLATION.
    #: Whether the image ends at its outer pixels' centres, and not at their edges. That is where it is mirrored.
    aligned: bool = False
    #: The operator leaves this axis as it is.
    is_copied: bool = False
    #: The axis is left as it is because it holds channels, so no kernel reads a neighbour along it.
    holds_channels: bool = False
    #: A position is outside the image once it lies more than this far beyond the centres of the outer pixels.
    margin: float = 0.0
    #: Where each of n points samples the axis, in pixels. The first pixel's centre is 0.
    position: Array = np.zeros(0)

    def at(self, position: Array) -> "AxisMap":
        return self._replace(position=position)

    def with_filter(self, **changes: str | float | bool) -> "AxisMap":
        return self._replace(filter=self.filter._replace(**changes))  # type: ignore[arg-type]

    def taps(self) -> Taps:
        indices, weights = self.filter.around(self.near())
        return self.padded(indices, self.without_outside(indices, weights))

    def without_outside(self, indices: Array, weights: Array) -> Array:
        """The weights that remain if the filter leaves out the taps outside the image."""
        if not self.filter.excludes_outside or self.filter.mode == "nearest":
            return weights
        return normalised(np.where(self.is_inside(indices), weights, 0))

    def padded(self, indices: Array, weights: Array) -> Taps:
        return Taps(indices, self.pad(indices), weights)

    def near(self) -> Array:
        """The positions in float64. A far one is swapped for a near one that samples the same, to fit an integer."""
        position = self.position.astype(np.float64, copy=False)
        reach = 0 if self.padding == EXTRAPOLATION else _REACH * max(self.filter.stretch, 1)
        clamped = np.fmin(np.fmax(position, -reach), self.size - 1 + reach)  # NaN goes to the low side.
        if self.padding != "reflection":
            return np.asarray(clamped)
        # The period is even, so a tie still rounds to the same pixel after whole periods are taken away.
        return np.where(np.isfinite(position), np.fmod(position, self.period), np.clip(clamped, 0, self.size - 1))

    def pad(self, index: Array) -> Array:
        """The offsets of the pixels that taps with these indices read."""
        if self.padding == "zeros":
            return np.where(self.is_inside(index), index * self.stride, NOWHERE)
        if self.padding == "reflection":
            period = self.period
            index = index - index // period * period  # NumPy computes this several times faster than `%`.
            index = np.minimum(index, period - index - (0 if self.aligned else 1))
        return np.asarray(np.minimum(np.maximum(index, 0), self.size - 1) * self.stride)

    def fold(self, position: Array) -> Array:
        """Move positions into the image as the padding would. Many kernels do so before they take the taps."""
        if self.padding == "reflection":
            edge = 0.0 if self.aligned else 0.5
            phase = (position + edge) % self.period
            position = np.minimum(phase, self.period - phase) - edge
        return np.asarray(np.clip(position, 0, self.size - 1))

    def is_inside(self, index: Array) -> Array:
        return index.view(np.uint64) < self.size  # Seen as unsigned, a negative index is too large as well.

    def is_outside(self) -> Array:
        return (self.position < -self.margin) | (self.position > self.size - 1 + self.margin)

    def is_extrapolated(self) -> Array:
        return self.is_outside() & (self.padding == EXTRAPOLATION)

    def is_tie(self) -> Array:
        """Whether nearest changes from one pixel to the next at each position."""
        fraction = self.position - np.floor(self.position)
        if self.filter.mode == "nearest" and self.filter.nearest_rule in ("floor", "ceil"):
            return np.asarray((fraction == 0) & (not self.is_copied))
        return np.asarray(fraction == 0.5)

    @property
    def period(self) -> int:
        """The length after which the reflected image repeats."""
        return max(2 * span(self.size, self.aligned), 2)


def spatial_axes(sizes: Sequence[int], filter: Filter, padding: str, *, aligned: bool = False) -> list[AxisMap]:
    """The axes of a row-major image with these spatial sizes, innermost first. They have no positions yet."""
    axes = []
    stride = 1
    for number, size in enumerate(reversed(sizes)):
        axes.append(AxisMap(number, size, stride, filter, padding, aligned))
        stride *= size
    return axes


def combine_axes(per_axis: Sequence[Array], combine: np.ufunc = np.add) -> Array:
    """Combine one (taps, n) array for each axis into one (combinations of taps, n) array."""
    combined, *others = per_axis
    for taps in others:
        combined = combine(combined[:, None], taps).reshape(len(combined) * len(taps), taps.shape[1])
    return combined


def span(size: int, align_corners: int) -> int:
    """The distance in pixels between the two ends of an axis: its outer pixels' centres, or else their outer edges."""
    return size - 1 if align_corners else size
