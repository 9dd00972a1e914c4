"""How a faulty sampler becomes an entry of an operator's fault catalogue."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gscheck.core.policy import KernelPrecision
from gscheck.core.traits import Traits
from gscheck.ops.fault import Fault
from gscheck.ops.sampling.faults.base import Faulty

FaultyClass = TypeVar("FaultyClass", bound=type[Faulty])

#: The modes that take a weighted sum.
INTERPOLATING = ("linear", "cubic")
#: The ranks of inputs that have more than one spatial axis.
MULTI_AXIS = range(4, 11)


@dataclass(frozen=True, kw_only=True)
class Condition:
    """What a case must be like for a fault to show. A field that is None allows anything."""

    ranks: Collection[int] | None = None
    #: At least one of the inputs has one of these types.
    dtypes: Collection[str] | None = None
    modes: Collection[str] | None = None
    #: The values that some of the path's other attributes must have.
    attributes: Mapping[str, Collection[str | int]] | None = None

    def holds(self, traits: Traits) -> bool:
        if self.ranks is not None and traits.rank not in self.ranks:
            return False
        if self.dtypes is not None and traits.dtypes.isdisjoint(self.dtypes):
            return False
        if self.attributes is not None:
            present = traits.attributes()
            if any(present.get(name) not in values for name, values in self.attributes.items()):
                return False
        return self.modes is None or traits.mode in self.modes


ALWAYS = Condition()


@dataclass(frozen=True, eq=False, kw_only=True)
class SamplerFault(Fault):
    sampler: type[Faulty]
    variants: Sequence[Any]
    condition: Condition

    def applies(self, traits: Traits) -> bool:
        return self.condition.holds(traits)

    def path_taken(self, traits: Traits, variant: int) -> Traits:
        return traits.with_attributes(self.sampler.wrong_attributes(self.variants[variant], traits.attributes()))


class FaultRegistry:
    """The faults of one module, in the order in which they are added."""

    def __init__(self) -> None:
        self.members: dict[str, SamplerFault] = {}

    def add(
        self,
        name: str,
        kind: str,
        description: str,
        fix: str,
        *,
        variants: Sequence[Any] = (None,),
        when: Condition = ALWAYS,
        needs_large: bool = False,
        per_path: bool = True,
        changes_type: bool = False,
        usual_type: str | None = None,
        noise: float = 0.0,
        narrows_to: KernelPrecision | None = None,
    ) -> Callable[[FaultyClass], FaultyClass]:
        """A class decorator that registers a faulty sampler.

        The sampler is run once for each of `variants`, which it reads as `self.variant`. `when` says in which cases
        the fault can show. `Fault` describes the other arguments.
        """

        def register(sampler: FaultyClass) -> FaultyClass:
            self.members[name] = SamplerFault(
                name=name,
                kind=kind,
                description=description,
                fix=fix,
                variant_count=len(variants),
                needs_large=needs_large,
                per_path=per_path and not needs_large,
                changes_type=changes_type,
                usual_type=usual_type,
                noise=noise,
                narrows_to=narrows_to,
                sampler=sampler,
                variants=variants,
                condition=when,
            )
            return sampler

        return register

    def include(self, shared: "FaultRegistry", names: Sequence[str], *, base: type[Faulty]) -> None:
        """Add some of the shared faults, each as a mix-in over `base`, which is an operator's faulty sampler."""
        for name in names:
            fault = shared.members[name]
            mixed = type(fault.sampler.__name__, (fault.sampler, base), {})
            self.members[name] = replace(fault, sampler=mixed)


def combinations(*options: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Variants that take one value from each list. The last list varies fastest."""
    return list(itertools.product(*options))
