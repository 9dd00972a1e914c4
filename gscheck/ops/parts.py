"""The optional parts of an operator. A command checks that an operator has a part before it uses it.

Output elements are named by their flat, row-major indices.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node
from gscheck.core.policy import Policy
from gscheck.core.profile import Factor, FactorValue, Profile
from gscheck.core.traits import Traits
from gscheck.ops.expectation import Expectation
from gscheck.ops.fault import Fault, FaultSimulator
from gscheck.ops.ladders import Goal, Row


class RoundingBound(ABC):
    """Knows which values besides the reference's a correct kernel may return."""

    @abstractmethod
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        """Wrap each of the reference's outputs with its rounding bound and its open questions."""

    def excerpt(self, call: Call, elements: Array) -> tuple[Call, Array]:
        """A call that computes some elements of the first output and few others, and where they lie in its output.

        `elements` are in order. An operator whose outputs are slow to judge overrides this.
        """
        return call, elements


class FaultCatalogue(ABC):
    """The known ways in which kernels get the operator wrong. Diagnosis and `audit` use it."""

    #: The bundled suites that catch these faults. `audit -o` copies cases from them.
    suites: Sequence[str]

    @property
    @abstractmethod
    def faults(self) -> Sequence[Fault]:
        """Where several faults fit a failure equally well, the earlier one is named first."""

    @abstractmethod
    def paths(self) -> list[Traits]:
        """The traits of each code path that a complete kernel has."""

    @abstractmethod
    def simulator(self, call: Call) -> FaultSimulator:
        """Prepare to run the faults on one call."""

    @abstractmethod
    def terms_per_point(self, node: Node) -> int:
        """How many weighted pixels are summed for one value. Diagnosis estimates its own cost from this."""

    def values_per_point(self, node: Node) -> int:
        """To simulate one value, the simulator computes this many: one for each channel."""
        return node.outputs[0].shape[1]


class Factors(ABC):
    """Measures the properties of a case, beyond its path, by which a kernel may choose a fast path."""

    @abstractmethod
    def profile(self, call: Call) -> Profile:
        """Summarise a valid call. This is done for every case of a run, so it must be quick."""

    @abstractmethod
    def accepts(self, profile: Profile) -> bool:
        """Whether a profile that was read from a report is one that `profile` could have made."""

    @abstractmethod
    def values(self, profile: Profile) -> Mapping[Factor, FactorValue]:
        """The value of each factor that applies to the case. The simplest factors come first."""


class CoverageGoals(ABC):
    """The combinations of the factors' classes that a thorough set of cases covers. `audit` reports on them."""

    @abstractmethod
    def measure(self, traits: Traits, call: Call) -> Row:
        """The classes of a case."""

    @abstractmethod
    def goals(self) -> Sequence[Goal]: ...


class Fuzzer(ABC):
    """Draws random cases for `fuzz`, and proposes smaller versions of one that fails."""

    @abstractmethod
    def paths(self) -> Mapping[Traits, float]:
        """The paths on which cases can be drawn, each with a weight that says how often it should be."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, path: Traits | None = None) -> Node:
        """A case on one of the paths. With no path, it is a small case on any."""

    @abstractmethod
    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        """Smaller and rounder versions of a drawn node, the largest change first."""


@dataclass(frozen=True)
class Region:
    """A part of an output that holds all its wrong elements."""

    description: str  # Such as "only outside the image".
    share: float  # The fraction of the output that it covers.
    independent_errors: int  # How many of the errors could each have fallen outside it.


@dataclass(frozen=True)
class Derivation:
    """How the reference computes one element, as `explain` prints it."""

    steps: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # The first row holds the headings.
    facts: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class SamplePoints:
    """Where some output elements sample an input image."""

    image: Array  # One 2-D plane of the input.
    positions: Array  # Each element's (x, y) on that plane, in pixels.


class Explainer(ABC):
    """Relates elements of the first output to the inputs, for failure messages, pictures and `explain`."""

    @abstractmethod
    def locate(self, call: Call, element: int) -> str:
        """Say in a few words where in the inputs an element comes from."""

    @abstractmethod
    def regions(self, call: Call, wrong: Array) -> Iterable[Region]:
        """The regions that hold every wrong element. `wrong` is a mask with the output's shape."""

    @abstractmethod
    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation: ...

    @abstractmethod
    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        """The plane is the one that the last element samples. None if the input is empty."""
