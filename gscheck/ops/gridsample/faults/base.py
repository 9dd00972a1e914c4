"""How a variation on the reference becomes an entry of the catalogue."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.traits import Traits
from gscheck.ops.fault import Fault, FaultSimulator, Simulate, SimulatedOutput
from gscheck.ops.gridsample.reference import Sampler
from gscheck.ops.gridsample.rounding import Rounding

SMOOTH = ("linear", "cubic")
MULTI_AXIS = range(4, 11)


class Faulty(Sampler):
    """A sampler that knows which form of its fault it is, and how the case was spelled."""

    variant: Any

    def __init__(self, right: Sampler, call: Call, variant: Any) -> None:
        vars(self).update(vars(right))  # with the table of pixels, which is costly for a large image
        self.call, self.variant = call, variant
        self.misread()

    def misread(self) -> None:
        """Change the attributes or the inputs before anything is computed."""

    def garbage(self, points: Array) -> Array | bool:
        """Where the result is whatever was in memory. It broadcasts to (points, channels)."""
        return False


class Unwritten(Faulty):
    """Right wherever it writes at all, so nothing needs computing again."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SamplerFault(Fault):
    sampler: type[Faulty] = Faulty
    forms: Sequence[Any] = (None,)
    only: Mapping[str, Collection[str | int]] = field(default_factory=dict)

    def applies(self, traits: Traits) -> bool:
        actual: dict[str, set[Any]] = {"rank": {traits.rank}, "type": traits.dtypes}
        actual |= {name: {value} for name, value in traits.choices}
        return all(not actual[trait].isdisjoint(values) for trait, values in self.only.items())


@dataclass
class SamplerSimulator(FaultSimulator):
    right: Sampler
    call: Call
    reference: Array

    def at(self, elements: Array) -> Simulate:
        return _simulate(self.right, self.call, self.reference.flat[elements], elements)


def _simulate(right: Sampler, call: Call, expected: Array, elements: Array) -> Simulate:
    if right.x.size == 0 or elements.size == 0:
        return lambda fault, variant: SimulatedOutput(expected, np.zeros(len(elements), bool))
    _ = right.pixels, right.finite  # made once, for every fault
    point, image = Rounding(right).split(elements)
    (points, row), channel = np.unique(point, return_inverse=True), image % right.channels

    def imitate(fault: Fault, variant: int) -> SimulatedOutput:
        assert isinstance(fault, SamplerFault)
        faulty, garbage = (
            fault.sampler(right, call, fault.forms[variant]),
            np.empty((len(points), right.channels), bool),
        )
        with np.errstate(all="ignore"):
            values = expected.copy() if isinstance(faulty, Unwritten) else faulty.sample(points)[row, channel]
            garbage[...] = faulty.garbage(points)
        values[garbage[row, channel]] = 0 if isinstance(faulty, Unwritten) else 1
        return SimulatedOutput(values, garbage[row, channel])

    return imitate


class FaultRegistry:
    """The faults of one module, in order."""

    def __init__(self) -> None:
        self.members: list[Fault] = []

    def add(
        self,
        name: str,
        kind: str,
        wrong: str,
        fix: str,
        *,
        forms: Sequence[Any] = (None,),
        needs_large: bool = False,
        per_path: bool = True,
        changes_type: bool = False,
        usual_type: str | None = None,
        noise: float = 0.0,
        only: Mapping[str, str | Collection[str | int]] | None = None,
        **traits: str | Collection[str | int],
    ) -> Callable[[type[Faulty]], type[Faulty]]:
        """`traits`, or `only`, says what a case must be for the fault to show, such as mode="cubic"."""
        limits = {trait: (values,) if isinstance(values, str) else values for trait, values in (only or traits).items()}

        def register(sampler: type[Faulty]) -> type[Faulty]:
            self.members.append(
                SamplerFault(
                    name=name,
                    kind=kind,
                    description=wrong,
                    fix=fix,
                    variant_count=len(forms),
                    needs_large=needs_large,
                    per_path=per_path and not needs_large,
                    changes_type=changes_type,
                    usual_type=usual_type,
                    noise=noise,
                    sampler=sampler,
                    forms=forms,
                    only=limits,
                )
            )
            return sampler

        return register


def each(*options: Sequence[Any]) -> list[tuple[Any, ...]]:
    return list(itertools.product(*options))
