"""Relates the elements of an operator that pools to its samples, for failure messages, pictures and `explain`."""

from collections.abc import Iterator

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.parts import Derivation, Explainer, Reads, Region, SamplePoints
from gscheck.ops.sampling.explainer import axis_name, index_region, listed, plane_with_points
from gscheck.ops.sampling.gradients.targets import Block, right_targets
from gscheck.ops.sampling.pools.expectation import PoolFor, PoolSums
from gscheck.ops.sampling.pools.pool import Pool, PoolSampler
from gscheck.text import plural, two_digits

#: `explain` lists at most this many samples.
_MAX_ROWS = 64


class PoolExplainer(Explainer):
    def __init__(self, pool_for: PoolFor, item_noun: str) -> None:
        """`item_noun` says what the output's first axis counts."""
        self._pool_for = pool_for
        self._item_noun = item_noun

    def locate(self, call: Call, element: int) -> str:
        pool = self._pool_for(call, DEFAULT_POLICY)
        place, _ = pool.split(np.array([element]))
        count, beyond = int(pool.sample_counts(place)[0]), int(pool.outside_counts(place, margin=0)[0])
        where = f", {beyond:,} at or beyond the edge of the image" if beyond else " inside the image" * bool(count)
        return f"at {pool.describe(int(place[0]))}, with {plural(count, 'sample')}{where}"

    def regions(self, call: Call, wrong: Array) -> Iterator[Region]:
        pool = self._pool_for(call, DEFAULT_POLICY)
        wrong = wrong.reshape(len(wrong), pool.channels, pool.points_per_item)
        is_wrong = np.reshape(wrong.any(axis=1), -1)
        at_edge = pool.in_blocks(lambda places: pool.outside_counts(places, margin=0), pool.all_places) > 0
        for description, mask in (
            ("only where a sample is at or beyond the edge of the image", at_edge),
            ("only where every sample is inside the image", ~at_edge),
        ):
            if mask[is_wrong].all():
                yield Region(description, float(mask.mean()), int(is_wrong.sum()))
        yield index_region(self._item_noun, np.asarray(wrong.any(axis=(1, 2))), int(wrong.sum()))
        yield index_region("channel", np.asarray(wrong.any(axis=(0, 2))), int(wrong.sum()))

    def reads(self, call: Call, elements: Array) -> list[Reads] | None:
        pool = self._pool_for(call, DEFAULT_POLICY)
        return None if pool.compares else [_reads(pool, element) for element in elements]

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        """Each element is drawn at its middle sample."""
        pool = self._pool_for(call, DEFAULT_POLICY)
        places, channels = pool.split(elements)
        counts = pool.sample_counts(places)
        if not pool.x.size or not counts.all():
            return None
        samples, middles = pool.samples(places), np.cumsum(counts) - (counts + 1) // 2
        image = pool.x[samples.items[-1], channels[-1] % pool.x.shape[1]]
        return plane_with_points(image, np.array(samples.positions).T[middles])

    @np.errstate(all="ignore")
    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        pool = self._pool_for(call, policy)
        place, (channel,) = pool.split(np.array([element]))
        sampler = PoolSampler(pool, place)
        values = pool.filled_values(sampler)
        terms = pool.terms(values, place, int(channel))
        table = [[f"sample ({', '.join(map(axis_name, pool.axes))})", "term"]]
        positions = np.array(sampler.samples.positions).T[:_MAX_ROWS]
        table += [[f"({listed(each)})", f"{term + 0:.9g}"] for each, term in zip(positions, terms, strict=False)]
        if len(terms) > _MAX_ROWS:
            table.append([f"{len(terms) - _MAX_ROWS:,} more", ""])

        facts = [("largest" if pool.compares else "sum", f"{pool.combine(values, place)[0, channel]:.17g}")]
        if bias := pool.combine(np.zeros_like(values), place)[0, channel]:
            facts.insert(0, ("bias", show(bias)))
        radius = PoolSums(pool).bounds(np.array([element])).radius[0]
        facts.append(("rounding bound", f"±{two_digits(radius)} before the final cast"))
        return Derivation([self.locate(call, element)], table, facts)


@np.errstate(all="ignore")
def _reads(pool: Pool, element: int) -> Reads:
    """An element's weights are its gradient, so they come from sending a 1 back from it."""
    place, channel = pool.split(np.array([element]))
    sampler = PoolSampler(pool, place)
    if not len(sampler.points):
        return Reads(np.zeros(0, int), np.zeros(0))
    shares = pool.spread(np.eye(1, pool.channels, channel[0]), place)
    targets, weights = right_targets(Block(sampler, sampler.points, shares, shares, shares))
    return Reads.of(targets.addresses, targets.terms(weights, shares))
