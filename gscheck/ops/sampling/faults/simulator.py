"""Compute chosen elements as a faulty kernel would.

A fault is a `Change`: a function for each stage that it gets wrong. Several faults combine by applying their functions
one after another.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gscheck.blocks import BLOCK_ELEMENTS, slices
from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Attrs, Call
from gscheck.ops.fault import FaultForm, Simulate, SimulatedOutput
from gscheck.ops.sampling.axis_map import NOWHERE, AxisMap, Taps, combine_axes
from gscheck.ops.sampling.pools.pool import Pool
from gscheck.ops.sampling.sampler import Sampler


class Site:
    """The n elements that are being simulated, and what a correct kernel makes of them."""

    def __init__(self, sampler: Sampler | Pool, elements: Array) -> None:
        self.sampler: Any = sampler  # An operator's own faults use their own kind of sampler.
        self.elements = elements
        self.points, self.images = sampler.split(elements)

    @cached_property
    def axes(self) -> list[AxisMap]:
        return list(self.sampler.axis_maps(self.points))

    @cached_property
    def taps(self) -> list[Taps]:
        return [axis.taps() for axis in self.axes]


class Change(NamedTuple):
    """The stages of a kernel, in order. Each function takes the right value first, and returns the wrong one."""

    #: From the attributes that the case spells out, those that the kernel uses in place of the right ones.
    attributes: Callable[[Attrs], Attrs] | None = None
    #: For an operator that pools its samples: the arrays that the kernel takes for its inputs, and then its pool.
    inputs: Callable[[Call], Sequence[Array | None]] | None = None
    pool: Callable[[Any], Pool] | None = None
    #: The elements whose values are written in these elements' places.
    elements: Callable[[Array, Sampler], Array] | None = None
    axis: Callable[[AxisMap, Site], AxisMap] | None = None
    taps: Callable[[Taps, AxisMap], Taps] | None = None
    #: The flat indices into X, as (taps, n). The second argument holds the index at which each element's image starts.
    addresses: Callable[[Array, Array, Sampler], Array] | None = None
    pixels: Callable[[Array], Array] | None = None
    #: It takes the place of `weighted_sum`.
    summing: Callable[[Array, Array], Array] | None = None
    #: The values before the final cast. They are float64, or the pixels themselves under nearest.
    result: Callable[[Array, Site], Array] | None = None
    #: A mask of the elements that are never written. It may be one truth value for all.
    unwritten: Callable[[Site], Array | bool] | None = None


def terms_of(weights: Array, pixels: Array) -> Array:
    """A pixel with no weight takes no part, even an infinite one. All three are (taps, n)."""
    return np.where(weights == 0, 0.0, weights * pixels)


def weighted_sum(weights: Array, pixels: Array) -> Array:
    return np.asarray(terms_of(weights, pixels).sum(axis=0))


class SamplingSimulator:
    """A fault in the attributes needs a sampler that has `with_attributes(changes)`, which keeps the output's shape."""

    def __init__(self, sampler: Sampler, stated_attributes: Attrs) -> None:
        self._sampler = sampler
        self._stated = stated_attributes
        self.terms = sampler.tap_count

    def at(self, elements: Array) -> Simulate:
        if self._sampler.x.size == 0 or elements.size == 0:
            nowhere = np.zeros(len(elements), bool)
            return lambda forms: SimulatedOutput(np.zeros(len(elements), self._sampler.x.dtype), nowhere, nowhere)
        with np.errstate(all="ignore"):
            return partial(self._simulate, Site(self._sampler, elements))

    @np.errstate(all="ignore")
    def _simulate(self, site: Site, forms: Sequence[FaultForm]) -> SimulatedOutput:
        changes: list[Change] = [form.change for form in forms]
        unwritten = np.zeros(len(site.elements), bool)
        for change in changes:
            if change.unwritten:
                unwritten |= change.unwritten(site)
            if change.attributes and (replaced := change.attributes(self._stated)):
                site = Site(site.sampler.with_attributes(replaced), site.elements)
            if change.elements:
                site = Site(site.sampler, change.elements(site.elements, site.sampler))

        axes, total, stray = sampled(site, changes)
        total = through_stage(changes, "result", total, site)
        dtype = site.sampler.x.dtype
        values = site.sampler.with_fill(total if total.dtype == dtype else round_to(total, dtype), axes)
        values[stray] = 1
        values[unwritten] = 0
        return SimulatedOutput(values, unwritten, stray)


def wrong_taps(site: Site, changes: Sequence[Change]) -> tuple[list[AxisMap], list[Taps]]:
    axes = [through_stage(changes, "axis", axis, site) for axis in site.axes]
    taps = [
        through_stage(changes, "taps", site.taps[number] if axis is site.axes[number] else axis.taps(), axis)
        for number, axis in enumerate(axes)
    ]
    return axes, [_with_weight(each) if axis.is_copied else each for axis, each in zip(axes, taps, strict=True)]


def sampled(site: Site, changes: Sequence[Change]) -> tuple[list[AxisMap], Array, Array]:
    """The stages from the axis maps to the sums: the wrong axis maps, the sums, and a mask of the stray reads."""
    axes, taps = wrong_taps(site, changes)
    blocks = slices(len(site.elements), BLOCK_ELEMENTS // math.prod(len(each.offsets) for each in taps))
    totals, strays = zip(*(_read_and_sum(site, taps, block, changes) for block in blocks), strict=True)
    return axes, np.concatenate(totals), np.concatenate(strays)


def _with_weight(taps: Taps) -> Taps:
    """Leaving out the taps that never have any weight saves most of the work along an axis that is only copied."""
    has_weight = taps.weights.any(axis=1)
    return Taps(*(each[has_weight] for each in taps)) if has_weight.any() else taps


def through_stage(changes: Sequence[object], stage: str, value: Any, *context: object) -> Any:
    for change in changes:
        if function := getattr(change, stage):
            value = function(value, *context)
    return value


def _read_and_sum(site: Site, taps: Sequence[Taps], block: slice, changes: Sequence[Change]) -> tuple[Array, Array]:
    """The values of a block of elements, and a mask of those that read outside their image or outside X."""
    sampler = site.sampler
    outermost_first = taps[::-1]
    offsets = combine_axes([each.offsets[:, block] for each in outermost_first])
    reads = offsets < NOWHERE // 2
    offsets = np.where(reads, offsets, 0)
    start = site.images[block] * sampler.plane
    addresses = through_stage(changes, "addresses", start + offsets, start, sampler)
    stray = (reads & ((offsets >= sampler.plane) | (addresses < 0) | (addresses >= sampler.x.size))).any(axis=0)

    pixels = sampler.x.reshape(-1).take(addresses, mode="clip")
    pixels[~reads] = 0
    pixels = through_stage(changes, "pixels", pixels)
    if sampler.mode == "nearest":  # The pixel is only copied, which keeps 64-bit integers exact.
        return pixels[0], stray
    weights = combine_axes([each.weights[:, block] for each in outermost_first], np.multiply)
    summing = next((change.summing for change in changes if change.summing), weighted_sum)
    return summing(weights, pixels.astype(np.float64)), stray
