"""Compute an output as a faulty backward pass would. Any point may add to any pixel, so it is computed whole."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gscheck.core.dtypes import Array, DType, round_to
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.ops.fault import Fault, FaultForm, Simulate, SimulatedOutput
from gscheck.ops.sampling.axis_map import AxisMap, Taps
from gscheck.ops.sampling.faults.simulator import Change, Site, through_stage, wrong_taps
from gscheck.ops.sampling.gradients.image import ImageGradient, PoolGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.targets import Targets, weighted_targets
from gscheck.ops.sampling.sampler import Sampler

#: The stages of a forward pass that decide its taps. A backward pass works those out again, and so can get them wrong.
_STAGES_OF_TAPS = ("attributes", "inputs", "pool", "axis", "taps", "addresses")


class BackwardChange(NamedTuple):
    """The stages of a backward pass, in order. Each function takes the right value first, and returns the wrong one."""

    #: The position of the one output that it spoils, if it leaves the other alone.
    only: int | None = None
    dy: Callable[[Array], Array] | None = None
    forward: Change = Change()
    #: For dX, a mask of the taps along an axis that are not dropped. It takes their indices.
    kept: Callable[[Array, AxisMap, Site], Array] | None = None
    #: For dGrid, the taps along the axis whose slope is taken.
    slopes: Callable[[Taps, AxisMap, Site], Taps] | None = None
    #: For dX, it takes the place of `add_all`. The last argument is the type of dX.
    adding: Callable[[Array, Targets, Array, DType], None] | None = None
    #: The whole output, before its final cast. The second argument is its `Sums`.
    result: Callable[[Array, Any], Array] | None = None
    is_unwritten: bool = False


def in_backward(faults: Iterable[Fault], *, without: Collection[str] = ()) -> list[Fault]:
    """Those faults of a forward pass that lie wholly in its taps."""

    def is_of_taps(change: Change) -> bool:
        return all(stage in _STAGES_OF_TAPS for stage, function in change._asdict().items() if function)

    chosen = [each for each in faults if each.name not in without and all(map(is_of_taps, each.changes))]
    return [
        each.but(changes=[BackwardChange(forward=change) for change in each.changes])
        for each in chosen
        if not each.needs_large
    ]


def add_all(total: Array, targets: Targets, terms: Array, dtype: DType) -> None:
    np.add.at(total, targets.addresses.reshape(-1), terms.reshape(-1))


def site_of(sampler: Sampler, points: Array) -> Site:
    """A point has the same taps in every channel, so the first stands for all."""
    return Site(sampler, sampler.elements_of(points)[:, 0])


def scattered(gradient: ImageGradient, changes: Sequence[BackwardChange]) -> Array:
    forward, total = [each.forward for each in changes], np.zeros(gradient.x.size)
    adding = next((each.adding for each in changes if each.adding), add_all)
    for block in gradient.blocks():
        site = site_of(block.sampler, block.points)
        axes, taps = wrong_taps(site, forward)
        for kept in filter(None, (each.kept for each in changes)):
            pairs = zip(axes, taps, strict=True)
            taps = [each._replace(weights=each.weights * kept(each.indices, axis, site)) for axis, each in pairs]
        targets, weights = weighted_targets(block, axes, taps)
        start = block.sampler.split(block.sampler.elements_of(block.points[targets.rows]))[1] * block.sampler.plane
        addresses = through_stage(forward, "addresses", targets.addresses, start, block.sampler)
        is_inside = (addresses >= 0) & (addresses < total.size)  # What is written elsewhere is lost.
        terms = np.where(is_inside, targets.terms(weights, block.values), 0)
        adding(total, targets._replace(addresses=addresses * is_inside), terms, gradient.x.dtype)
    return total


class GradientSimulator:
    def __init__(
        self,
        operator: GradientOperator,
        call: Call,
        compute: Callable[[Any, Sequence[BackwardChange]], Array] = scattered,
    ) -> None:
        """`compute` gives the whole output from its `Sums`."""
        self._operator, self._compute = operator, compute
        (self._position,) = call.output_positions
        self._forward, self._dy = operator.forward_call(call), call.present_inputs[0]
        assert operator.forward.catalogue is not None
        all_terms = operator.forward.catalogue.simulator(self._forward).terms * self._dy.size
        self.terms = max(all_terms // max(call.outputs[0].size, 1), 1)

    def at(self, elements: Array) -> Simulate:
        return partial(self._simulate, elements)

    @np.errstate(all="ignore")
    def _simulate(self, elements: Array, forms: Sequence[FaultForm]) -> SimulatedOutput:
        changes: list[BackwardChange] = [form.change for form in forms if form.change.only in (None, self._position)]
        gradient = self._gradient(changes)
        total = through_stage(changes, "result", self._compute(gradient, changes), gradient).reshape(-1)[elements]
        unwritten = np.full(len(elements), any(each.is_unwritten for each in changes))
        dtype = self._forward.present_inputs[self._position].dtype
        return SimulatedOutput(round_to(np.where(unwritten, 0, total), dtype), unwritten, np.zeros_like(unwritten))

    def _gradient(self, changes: Sequence[BackwardChange]) -> Any:
        call, forward = self._forward, [each.forward for each in changes]
        dy = through_stage(changes, "dy", self._dy)
        attributes = {
            name: value for each in forward if each.attributes for name, value in each.attributes(call.attrs).items()
        }
        gradient: Any = self._operator.gradient(call, dy, self._position, DEFAULT_POLICY)
        if not isinstance(gradient, PoolGradient):
            return replace(gradient, sampler=gradient.sampler.with_attributes(attributes)) if attributes else gradient
        call = replace(call, keywords={**call.keywords, **attributes})
        for each in forward:
            call = replace(call, inputs=tuple(each.inputs(call))) if each.inputs else call
        gradient = self._operator.gradient(call, dy, self._position, DEFAULT_POLICY)
        return replace(gradient, pool=through_stage(forward, "pool", gradient.pool))
