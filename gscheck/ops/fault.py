"""A fault: a named way for a kernel to be wrong, which gscheck can run to see what such a kernel would return."""

import importlib
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Protocol

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import KernelPrecision
from gscheck.core.traits import Traits

#: Whether a fault can show at all on a path.
PathTest = Callable[[Traits], bool]


def on(*, ranks: Collection[int] = (), dtypes: Collection[str] = (), **attributes: Collection[object]) -> PathTest:
    """The paths that have one of the ranks, an input of one of the types, and one of the values of each attribute."""

    @cache
    def holds(traits: Traits) -> bool:
        if (ranks and traits.rank not in ranks) or (dtypes and traits.dtypes.isdisjoint(dtypes)):
            return False
        return all(traits.attributes().get(name) in values for name, values in attributes.items())

    return holds


EVERY_PATH = on()


@dataclass(frozen=True, eq=False)
class Fault:
    name: str
    description: str
    fix: str
    #: What it does to a kernel, as its operator's simulator takes that: one change for each form, the commonest first.
    changes: Sequence[Any] = field(repr=False)
    applies: PathTest = EVERY_PATH
    #: Only tensors of many millions of elements show it.
    needs_large: bool = False
    #: A kernel can have it on just one of its specialised paths.
    per_path: bool = True
    #: It changes the output's type, and not its values.
    changes_type: bool = False
    #: It rounds at every step, so no simulation can follow a real kernel to the last bit.
    is_noisy: bool = False
    #: For a fault that is nothing but arithmetic in a narrow type: the precision that makes such a kernel correct.
    narrows_to: KernelPrecision | None = None

    @property
    def forms(self) -> list["FaultForm"]:
        return [FaultForm(self, number) for number in range(len(self.changes))]

    def is_allowed_at(self, precision: KernelPrecision) -> bool:
        return self.narrows_to is not None and precision.allows(self.narrows_to)

    def but(self, **fields: Any) -> "Fault":
        """A shared fault as one operator has it."""
        return replace(self, **fields)


class FaultForm(NamedTuple):
    """One form of a fault, such as an unwritten tail for one width of tile."""

    fault: Fault
    number: int

    @property
    def change(self) -> Any:
        return self.fault.changes[self.number]


def fault(description: str, fix: str, *options: Sequence[Any], **fields: Any) -> Callable[[Callable[..., Any]], Fault]:
    """Make a `Fault`, with these further fields, of a function that returns a change. It takes the function's name.

    The function has one parameter for each list of `options`, and the fault has one form for each combination of them.
    """

    def make(function: Callable[..., Any]) -> Fault:
        changes = [function(*chosen) for chosen in itertools.product(*options)]
        return Fault(function.__name__, description, fix, changes, **fields)

    return make


class SimulatedOutput(NamedTuple):
    """What a kernel with a fault returns for some elements."""

    values: Array
    #: A mask of the elements that the kernel never writes. `values` has 0 there.
    unwritten: Array
    #: A mask of the elements to which it adds memory from outside the image. `values` has 1 there.
    stray: Array

    @property
    def garbage(self) -> Array:
        """A mask of the elements that may hold anything."""
        return self.unwritten | self.stray


#: Runs a kernel that has all of these faults at once.
Simulate = Callable[[Sequence[FaultForm]], SimulatedOutput]


class FaultSimulator(Protocol):
    """Runs faults on one call, which asks for one output."""

    @property
    def terms(self) -> int:
        """How many weighted pixels make one value, which is what a simulation's time depends on."""

    def at(self, elements: Array) -> Simulate:
        """Choose the elements to simulate. A whole output would take too long."""


@dataclass(frozen=True)
class Catalogue:
    """The known ways in which kernels get an operator wrong. Diagnosis and `audit` use it."""

    #: It has `FAULTS` and `simulator(call)`. It is imported on first use, since a run with no failure needs neither.
    module: str
    #: The bundled suites that catch these faults. `audit -o` copies cases from them.
    suites: Sequence[str]

    @property
    def faults(self) -> Sequence[Fault]:
        """Where several fit the failures equally well, the earlier one is named."""
        faults: Sequence[Fault] = importlib.import_module(self.module).FAULTS
        return faults

    def simulator(self, call: Call) -> FaultSimulator:
        simulator: FaultSimulator = importlib.import_module(self.module).simulator(call)
        return simulator
