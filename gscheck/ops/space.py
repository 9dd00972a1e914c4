"""A case space: the ways in which two cases of an operator differ, as named dimensions with classes.

A kernel that chooses its code by some property of a case is taken to treat all cases of one class alike. A suite is a
covering array over the space, `audit` measures suites in it, `fuzz` draws from it, and a finding's condition is stated
in it.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from gscheck.core.node import Call, Node
from gscheck.core.traits import Traits

Option = TypeVar("Option")
#: A size, a yes or no, or the name of a kind. A class is such a name, as "multiple of 8" is, or a single value.
Class = str | int


@dataclass(frozen=True, eq=False)
class Dimension:
    name: str
    #: The most ordinary class comes first. A dimension with none is only measured, and is no goal of a suite.
    classes: Sequence[Class] = ()
    #: The subject of a condition on its value, such as "the batch". For a yes or no, the whole sentence for yes.
    subject: str = ""
    #: For a yes or no, the sentence for no.
    negation: str = ""

    def class_of(self, value: Class) -> Class | None:
        return value if self.classes else None

    def statement(self, value: Class) -> str:
        if self.negation:
            return self.subject if value else self.negation
        return f"{self.name}: {value}"


class SizeClass(NamedTuple):
    name: str
    holds: Callable[[int], bool]
    examples: tuple[int, ...]  # The cheapest or commonest comes first.


class SizeDimension(Dimension):
    """A size belongs to the first class that holds it."""

    def __init__(self, name: str, size_classes: Sequence[SizeClass] = (), subject: str = "") -> None:
        super().__init__(name, [each.name for each in size_classes], subject)
        self._size_classes = size_classes
        self.examples: dict[Class, tuple[int, ...]] = {each.name: each.examples for each in size_classes}

    def class_of(self, value: Class) -> str | None:
        return next((each.name for each in self._size_classes if int(value) > 0 and each.holds(int(value))), None)

    @property
    def usual_values(self) -> list[int]:
        return [size for each in self._size_classes for size in each.examples]


#: One case's value in each dimension that applies to it.
Point: TypeAlias = Mapping[Dimension, Class]
#: A class in each of some dimensions. It describes a case, or as much of one as has been decided.
Row: TypeAlias = Mapping[Dimension, Class]


class CaseSpace(ABC):
    #: The dimensions whose values `build` takes. Those of the others follow from them.
    free_dimensions: Sequence[Dimension]
    #: Each of these is swapped with its twin if a case is transposed. What is said of one may be true of the other.
    twins: Mapping[Dimension, Dimension]

    @abstractmethod
    def paths(self) -> list[Traits]:
        """The code paths that a complete kernel has."""

    @abstractmethod
    def measure(self, path: Traits, call: Call) -> Point:
        """The simplest dimensions come first, as a condition prefers those."""

    def classes_at(self, point: Point) -> Row:
        """The classes that a case counts for."""
        classes = {dimension: dimension.class_of(value) for dimension, value in point.items()}
        return {dimension: value for dimension, value in classes.items() if value is not None}

    @abstractmethod
    def goals(self) -> Mapping[str, Sequence[Row]]:
        """What a thorough set of cases covers, under titles. A case covers a row if it has all the row's classes."""

    @abstractmethod
    def build(self, path: Traits, point: Point, rng: np.random.Generator) -> Node:
        """A new case with fresh data. It comes as near to the point as it can, so measure it to know where it lies."""

    @abstractmethod
    def drawn_paths(self) -> Mapping[Traits, float]:
        """The paths of random cases, each with a weight that says how often it should be drawn."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, path: Traits | None = None) -> Node:
        """A random case on one of those paths. With no path, it is a small case on any."""

    @abstractmethod
    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        """Smaller and rounder versions of a node, the largest change first."""


def combinations(*dimensions: Dimension, only: Mapping[Dimension, Sequence[Class]] | None = None) -> Iterator[Row]:
    """Every combination of the dimensions' classes. Those in `only` take part too, with just the listed classes."""
    choices = {dimension: dimension.classes for dimension in dimensions} | dict(only or {})
    for classes in itertools.product(*choices.values()):
        yield dict(zip(choices, classes, strict=True))


def pairs(dimensions: Sequence[Dimension]) -> Iterator[Row]:
    for first, second in itertools.combinations(dimensions, 2):
        yield from combinations(first, second)


def describe_row(row: Row) -> str:
    return "; ".join(dimension.statement(value) for dimension, value in row.items())


class Chance(Protocol):
    """A random generator, either Python's or NumPy's."""

    def random(self) -> float: ...


def pick(chance: Chance, options: Sequence[Option]) -> Option:
    return options[int(chance.random() * len(options))]


def pick_early(chance: Chance, options: Sequence[Option]) -> Option:
    """Each option is less likely than the one before it."""
    return options[int(min(chance.random(), chance.random()) * len(options))]


class Checklist:
    """The targets that no case has covered yet."""

    def __init__(self, targets: Iterable[Row]) -> None:
        # Targets are grouped by their dimensions, so that a row needs one lookup for each group. The inner dictionaries
        # serve as sets that keep their order.
        self._groups: dict[tuple[Dimension, ...], dict[tuple[Class | None, ...], Row]] = {}
        for target in targets:
            dimensions = _dimensions_of(target)
            self._groups.setdefault(dimensions, {})[tuple(map(target.get, dimensions))] = target
        self.total = sum(map(len, self._groups.values()))

    def missing(self) -> list[Row]:
        return [target for group in self._groups.values() for target in group.values()]

    def lacks(self, target: Row) -> bool:
        dimensions = _dimensions_of(target)
        return tuple(map(target.get, dimensions)) in self._groups[dimensions]

    def tick(self, row: Row) -> None:
        """Strike off the targets that a case with this row covers."""
        for dimensions, group in self._groups.items():
            group.pop(tuple(map(row.get, dimensions)), None)

    def counter(self, involving: Dimension | None = None) -> Callable[[Row], int]:
        """A function that counts the missing targets that a row covers: all of them, or those with one dimension."""
        groups = [
            (dimensions, group)
            for dimensions, group in self._groups.items()
            if group and (involving is None or involving in dimensions)
        ]
        return lambda row: sum(tuple(map(row.get, dimensions)) in group for dimensions, group in groups)


def _dimensions_of(target: Row) -> tuple[Dimension, ...]:
    return tuple(sorted(target, key=lambda dimension: dimension.name))
