"""A fault: a named way for a kernel to be wrong, which gscheck can run to see what such a kernel would return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gscheck.core.dtypes import Array
from gscheck.core.policy import KernelPrecision
from gscheck.core.traits import Traits


@dataclass(frozen=True, eq=False, kw_only=True)
class Fault(ABC):
    name: str
    kind: str  # The family that it belongs to, such as "reflection". Two faults of one kind may be named together.
    description: str
    fix: str
    #: How many variants it has, such as one for each tile width. Variant 0 is the most common one.
    variant_count: int = 1
    #: Only tensors of many millions of elements show it.
    needs_large: bool = False
    #: A kernel can have it on just one of its specialised paths.
    per_path: bool = True
    #: It changes the output's type, and not its values.
    changes_type: bool = False
    #: In a case that has no input of this type, the fault is named only if no other fault fits.
    usual_type: str | None = None
    #: For a fault that rounds at every step, which no simulation can follow to the last bit: how far a real kernel
    #: may be from the simulation, as a fraction of the largest value.
    noise: float = 0.0
    #: For a fault that is nothing but arithmetic in a narrow type: the precision that makes such a kernel correct.
    narrows_to: KernelPrecision | None = None

    def is_allowed_at(self, precision: KernelPrecision) -> bool:
        return self.narrows_to is not None and precision.allows(self.narrows_to)

    @abstractmethod
    def applies(self, traits: Traits) -> bool:
        """Whether it can show at all in a case with these traits."""

    def path_taken(self, traits: Traits, variant: int) -> Traits:
        """The path on which a kernel with this fault runs a case. It differs if the fault replaces an attribute."""
        return traits


class FaultForm(NamedTuple):
    """One form of a fault."""

    fault: Fault
    number: int


class SimulatedOutput(NamedTuple):
    """What a kernel with a fault returns for some elements."""

    values: Array
    #: A mask of the elements that hold whatever was in memory. `values` has a placeholder there.
    garbage: Array
    #: The garbage is the whole value. Otherwise it is one pixel of a sum, and may be too slight to show.
    is_unwritten: bool = False


#: Runs a kernel that has all of these faults at once.
Simulate = Callable[[Sequence[FaultForm]], SimulatedOutput]


class FaultSimulator(ABC):
    """Runs faults on one call."""

    @abstractmethod
    def at(self, elements: Array, reference: Array) -> Simulate:
        """Choose the elements of the first output to simulate, and give their correct values.

        A whole output would take too long.
        """
