"""Relates GridSample's output elements to the image: where each one samples it, and where the wrong ones lie."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.gridsample.derivation import derive
from gscheck.ops.gridsample.reference import GridSampler, sampler_for
from gscheck.ops.parts import Derivation, Explainer, Region, SamplePoints
from gscheck.ops.sampling.locating import listed, place, regions_of, sample_points_of


class GridSampleExplainer(Explainer):
    def locate(self, call: Call, element: int) -> str:
        sampler = sampler_for(call)
        point, _ = sampler.split(np.array(element))
        position = _positions(sampler, point).tolist()
        coordinates = sampler.coordinates[point].astype(np.float64)
        return f"at grid ({listed(coordinates)}) → pixel ({listed(position)}), {place(sampler, position)}"

    def regions(self, call: Call, wrong: Array) -> Iterator[Region]:
        sampler = sampler_for(call)
        return regions_of(sampler, partial(_positions, sampler), wrong)

    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        sampler = sampler_for(call, policy)
        if sampler.x.size == 0:
            return Derivation(["The image is empty, so it samples as zeros."], [], [])
        with np.errstate(all="ignore"):
            return derive(sampler, element, first_step=self.locate(call, element))

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        sampler = sampler_for(call)
        return sample_points_of(sampler, partial(_positions, sampler), elements)


def _positions(sampler: GridSampler, points: Array) -> Array:
    """The exact positions of some points in pixels, as (points, axes)."""
    with np.errstate(all="ignore"):
        g = sampler.coordinates[points].astype(np.float64)
        return np.stack([sampler.exact_position(g[..., axis.number], axis) for axis in sampler.axes], axis=-1)
