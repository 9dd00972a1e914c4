"""RoiAlign in NumPy. A place is one bin of one box."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, name_of
from gscheck.core.node import Attrs, Call
from gscheck.core.policy import DEFAULT_POLICY, Policy, WorkingPrecision
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, AxisMap, combine_axes, spatial_axes
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.pools.pool import Pool, PoolRounding, PoolSampler, Samples
from gscheck.ops.sampling.rounding import ElementBounds

TRANSFORMATION = "coordinate_transformation_mode"
#: The first moves a box by half a pixel. The second does not, and makes a box at least one pixel large.
TRANSFORMATIONS = ("half_pixel", "output_half_pixel")
MODES = ("avg", "max")

#: No position is rounded more often than this.
_POSITION_ROUNDINGS = 12


class Sides(NamedTuple):
    """The boxes along one axis, in pixels. Each array has one value for each box."""

    start: Array
    length: Array  # It is negative for a box that is inverted.
    bins: int
    samples: Array  # How many one bin has.
    is_adaptive: bool  # Whether that count follows from the length.
    #: The fewest and the most samples that a correct kernel can count, since it rounds the length first.
    count_range: tuple[Array, Array]
    drift: Array  # Of any position in the box.
    is_round: Array  # Every formula gives the start and the length with no rounding at all.


def _is_power_of_two(number: Array | int) -> Array:
    return np.asarray(number & (number - 1) == 0)


@np.errstate(all="ignore")
def sides_of(rois: Array, keywords: Attrs, precision: WorkingPrecision) -> list[Sides]:
    """Along x and along y."""
    scale = float(np.float32(keywords["spatial_scale"]))  # A model holds it as float32, whatever digits a case gives.
    is_shifted = keywords[TRANSFORMATION] == "half_pixel"
    unit = PRECISION[precision.positions].unit

    def along(number: int, bins: int) -> Sides:
        low, high = (rois[:, column].astype(np.float64) for column in (number, number + 2))
        first, last = low * scale, high * scale

        def stretched(length: Array) -> Array:
            return length if is_shifted else np.maximum(length, 1)

        def count(length: Array) -> Array:
            if keywords["sampling_ratio"]:
                return np.full(len(rois), keywords["sampling_ratio"])
            return np.nan_to_num(np.ceil(stretched(length) / bins)).clip(0, 2**31).astype(np.int64)

        length, size = last - first, abs(first) + abs(last) + 1
        drift = unit * (6 * size + 8 * abs(length)) * (1 + unit) ** _POSITION_ROUNDINGS
        drift *= 2 if precision.positions == "float64" else 1  # The reference then rounds as much as the kernel.
        drift += abs(scale - keywords["spatial_scale"]) * (abs(low) + abs(high))
        last_place = np.ldexp(unit, np.frexp(8 * size * bins * np.maximum(count(length), 1))[1])
        is_round = (np.fmod(first, last_place) == 0) & (np.fmod(last, last_place) == 0) & (last_place <= 0.5)
        is_round &= scale == keywords["spatial_scale"]
        # A GPU's division is not correctly rounded, so its quotient may miss a whole number.
        is_sure = is_round & (_is_power_of_two(bins) | (not precision.arithmetic.is_of_a_gpu))
        fewest, most = (count(length + np.where(is_sure, 0, step)) for step in (-drift, drift))
        start, is_adaptive = first - 0.5 * is_shifted, not keywords["sampling_ratio"]
        return Sides(start, stretched(length), bins, count(length), is_adaptive, (fewest, most), drift, is_round)

    return [along(0, keywords["output_width"]), along(1, keywords["output_height"])]


@dataclass(frozen=True, eq=False)
class RoiPool(Pool):
    x: Array
    output_shape: Shape
    precision: WorkingPrecision
    items: Array
    sides: Sequence[Sides]
    compares: bool = False
    #: Under `max`, whether a sample is its largest weighted tap, and not their sum.
    takes_largest_tap: bool = False
    #: Where a sample lies in its share of a bin.
    centre: float = 0.5

    @property
    def averages(self) -> bool:  # type: ignore[override]
        return not self.compares

    @cached_property
    def axes(self) -> list[AxisMap]:
        """A sample up to one pixel beyond the outer centres reads the edge, and one further out is 0."""
        return [axis._replace(margin=1) for axis in spatial_axes(self.x.shape[2:], Filter("linear"), EXTRAPOLATION)]

    def sample_counts(self, places: Array) -> Array:
        across, down = self.sides
        return np.asarray((across.samples * down.samples)[places // self.points_per_item])

    def term_counts(self, places: Array) -> Array:
        return np.ones(len(places), int) if self.compares else self.sample_counts(places)

    def samples(self, places: Array) -> Samples:
        counts = self.sample_counts(places)
        box, row, column = np.unravel_index(places.repeat(counts), (len(self.items), *self.output_shape[2:]))
        number_in_bin = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
        step_down, step_across = np.divmod(number_in_bin, self.sides[0].samples[box])
        positions, drifts = [], []
        for side, bin_, step in zip(self.sides, (column, row), (step_across, step_down), strict=True):
            steps = side.bins * side.samples[box]
            positions.append(
                side.start[box] + (bin_ * side.samples[box] + step + self.centre) * side.length[box] / steps
            )
            drifts.append(np.where(side.is_round[box] & _is_power_of_two(steps), 0, side.drift[box]))
        return Samples(self.items[box], positions, self.where_they_matter(positions, drifts))

    def combine(self, values: Array, places: Array) -> Array:
        """A bin with no samples is 0."""
        counts = self.sample_counts(places)
        pooled = np.zeros((len(places), self.channels))
        if counts.any():
            starts = (np.cumsum(counts) - counts)[counts > 0]
            pooled[counts > 0] = (np.maximum if self.compares else np.add).reduceat(values, starts, dtype=np.float64)
        return pooled if self.compares else pooled / np.maximum(counts, 1)[:, None]

    def spread(self, dy: Array, places: Array) -> Array:
        counts = self.sample_counts(places)
        return np.asarray((dy / np.maximum(counts, 1)[:, None]).repeat(counts, axis=0))

    def terms(self, values: Array, place: Array, channel: int) -> Array:
        return values[:, channel] / max(self.term_counts(place)[0], 1)

    def describe(self, place: int) -> str:
        box, row, column = np.unravel_index(place, (len(self.items), *self.output_shape[2:]))
        return f"bin ({column}, {row}) of box {box}, in batch item {self.items[box]}"

    def values(self, sampler: PoolSampler) -> Array:
        return _largest_taps(sampler, finite=False) if self.takes_largest_tap else super().values(sampler)

    def bounds(self, rounding: PoolRounding) -> ElementBounds:
        bounds, sampler = super().bounds(rounding), rounding.sampler
        if not self.takes_largest_tap:
            return bounds
        # A drift moves weight from one tap to another, which changes each term even if their pixels are equal.
        drift = np.sum(sampler.samples.drifts, axis=0).repeat(sampler.channels)
        error = drift * rounding.largest_pixel_in_reach(sampler.elements)
        return bounds._replace(value=_largest_taps(sampler, finite=True).reshape(-1), position=error)

    def other_readings(self) -> Iterator[tuple[str, Pool]]:
        readings = [self]
        if self.compares:
            readings.append(replace(self, takes_largest_tap=False))
            yield "whether max is taken over the interpolated samples or over their weighted taps", readings[-1]
        choices = [side.count_range if not np.array_equal(*side.count_range) else [side.samples] for side in self.sides]
        if any(len(counts) > 1 for counts in choices):
            for reading, counts in itertools.product(readings, itertools.product(*choices)):
                sides = [side._replace(samples=count) for side, count in zip(self.sides, counts, strict=True)]
                yield "a number of samples that depends on how a box's size is rounded", replace(reading, sides=sides)


def _largest_taps(sampler: PoolSampler, *, finite: bool) -> Array:
    """With `finite`, Inf and NaN pixels are taken as 0."""
    taps = [axis.taps() for axis in sampler.axis_maps(sampler.points)]
    offsets = sampler.image_start(sampler.points) + combine_axes([each.offsets for each in taps])
    weights = combine_axes([each.weights for each in taps], np.multiply)[..., None]
    pixels = sampler.table.read(offsets.reshape(-1)).astype(np.float64).reshape(*offsets.shape, sampler.channels)
    counts = np.isfinite(pixels) if finite else weights != 0
    return np.asarray(np.where(counts, weights * pixels, 0).max(axis=0))


def pool_for(call: Call, policy: Policy = DEFAULT_POLICY) -> RoiPool:
    x, rois, items = call.present_inputs
    keywords, precision = call.keywords, policy.working_precision(name_of(x.dtype))
    shape = (len(rois), x.shape[1], keywords["output_height"], keywords["output_width"])
    sides, compares = sides_of(rois, keywords, precision), keywords["mode"] == "max"
    return RoiPool(np.ascontiguousarray(x), shape, precision, items, sides, compares, takes_largest_tap=compares)
