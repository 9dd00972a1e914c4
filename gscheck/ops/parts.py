"""Two optional parts of an operator: its rounding bound and its explainer. `fault` and `space` have the other two.

Output elements are named by their flat, row-major indices.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.expectation import Expectation


class RoundingBound(ABC):
    """Knows which values besides the reference's a correct kernel may return."""

    @abstractmethod
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        """Wrap each of the reference's outputs with its rounding bound and its open questions."""

    def excerpt(self, call: Call, elements: Array) -> tuple[Call, Array]:
        """A call that computes some elements of its one output and few others, and where they lie in its output.

        `elements` are in order. An operator whose outputs are slow to judge overrides this.
        """
        return call, elements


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


class Reads(NamedTuple):
    """One output element as a weighted sum of some elements of the first input, which have these flat indices."""

    pixels: Array
    weights: Array

    @staticmethod
    def of(pixels: Array, weights: Array) -> "Reads":
        """The taps on one pixel become one, and those with no weight are left out."""
        distinct, places = np.unique(pixels, return_inverse=True)
        sums = np.bincount(places.reshape(-1), weights.reshape(-1), len(distinct))
        return Reads(distinct[sums != 0], sums[sums != 0])


class Explainer(ABC):
    """Relates the elements of a call's one output to the inputs, for failure messages, pictures and `explain`."""

    @abstractmethod
    def locate(self, call: Call, element: int) -> str:
        """Say in a few words where in the inputs an element comes from."""

    @abstractmethod
    def regions(self, call: Call, wrong: Array) -> Iterable[Region]:
        """The regions that hold every wrong element. `wrong` is a mask with the output's shape."""

    @abstractmethod
    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation: ...

    @abstractmethod
    def reads(self, call: Call, elements: Array) -> list[Reads] | None:
        """One for each element. None if the output is not linear in the first input, which must not be empty."""

    @abstractmethod
    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        """The plane is the one that the last element samples. None if the input is empty."""
