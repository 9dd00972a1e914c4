"""Compute chosen elements as a faulty kernel of an operator that pools would.

The stages of a `Change` from `axis` to `summing` act on each sample, and the others on the output.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.ops.fault import FaultForm, Simulate, SimulatedOutput
from gscheck.ops.sampling.faults.simulator import Change, Site, sampled, through_stage
from gscheck.ops.sampling.pools.expectation import PoolFor
from gscheck.ops.sampling.pools.pool import Pool, PoolSampler


def with_input(position: int, wrong: Callable[[Array, Call], Array | None]) -> Change:
    """The kernel acts as if one input, where the call has it, were another array."""

    def inputs(call: Call) -> list[Array | None]:
        return [
            wrong(each, call) if number == position and each is not None else each
            for number, each in enumerate(call.inputs)
        ]

    return Change(inputs=inputs)


class PoolSimulator:
    def __init__(self, call: Call, pool_for: PoolFor, usual: Callable[[Pool], Change] = lambda pool: Change()) -> None:
        """`usual` gives the stages in which even a correct kernel differs from a plain weighted sum."""
        self._call = call
        self._pool_for = pool_for
        self._usual = usual
        self._pool = pool = pool_for(call, DEFAULT_POLICY)
        # A place is simulated in all its channels, and so its elements share the work.
        samples = float(pool.sample_counts(pool.all_places).mean()) if math.prod(pool.output_shape) else 0
        self.terms = max(round(samples * 2 ** len(pool.axes) * math.sqrt(pool.x.shape[1])), 1)

    def at(self, elements: Array) -> Simulate:
        return partial(self._simulate, elements)

    @np.errstate(all="ignore")
    def _simulate(self, elements: Array, forms: Sequence[FaultForm]) -> SimulatedOutput:
        changes: list[Change] = [form.change for form in forms]
        call, unwritten = self._call, np.zeros(len(elements), bool)
        if not elements.size:
            return SimulatedOutput(np.zeros(0, self._pool.x.dtype), unwritten, unwritten)
        for change in changes:
            if change.unwritten:
                unwritten |= change.unwritten(Site(self._pool, elements))
            if change.attributes:
                call = replace(call, keywords={**call.keywords, **change.attributes(self._call.attrs)})
            if change.inputs:
                call = replace(call, inputs=tuple(change.inputs(call)))
        pool: Pool = self._pool if call is self._call else self._pool_for(call, DEFAULT_POLICY)
        pool = through_stage(changes, "pool", pool)
        elements = through_stage(changes, "elements", elements, pool)

        total, stray = pool.for_elements(partial(_pooled, pool, [*changes, self._usual(pool)]), elements).T
        values = round_to(through_stage(changes, "result", total, Site(pool, elements)), pool.x.dtype)
        values[stray > 0] = 1
        values[unwritten] = 0
        return SimulatedOutput(values, unwritten, stray > 0)


def _pooled(pool: Pool, changes: Sequence[Change], places: Array) -> Array:
    """The values, and how much stray memory weighs in them, as (places, channels, 2)."""
    sampler = PoolSampler(pool, places)
    values = stray = np.zeros(len(sampler.elements))
    if sampler.elements.size:
        axes, values, stray = sampled(Site(sampler, sampler.elements), changes)
        values, stray = (sampler.with_fill(each.astype(np.float64), axes) for each in (values, stray))
    shape = (len(sampler.points), sampler.channels)
    weight_of_stray = pool.weigh(stray.reshape(shape), places)
    return np.stack([pool.combine(values.reshape(shape), places), np.nan_to_num(weight_of_stray)], axis=-1)
