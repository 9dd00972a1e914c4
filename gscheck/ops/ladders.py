"""Ladders, which sort cases into classes, and the combinations of classes that a set of cases should cover.

A kernel that chooses its code by some property of a case is taken to treat all cases of one class alike.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

Option = TypeVar("Option")

#: A class is a name, such as "multiple of 8", or a single value, such as the rank 4.
Class = str | int


@dataclass(frozen=True, eq=False)
class Ladder:
    """The classes into which one property of a case falls. The most ordinary class comes first."""

    name: str
    classes: Sequence[Class]


#: A class for each of some ladders. It describes a case, or as much of one as has been decided.
Row: TypeAlias = Mapping[Ladder, Class]


@dataclass(frozen=True)
class Goal:
    """A set of targets. A target is a short row, and a case covers it if the case has all its classes."""

    title: str
    targets: Sequence[Row]


def combinations(*ladders: Ladder, only: Mapping[Ladder, Sequence[Class]] | None = None) -> Iterator[Row]:
    """Every combination of the ladders' classes. The ladders in `only` take part too, with just the listed classes."""
    choices = {ladder: ladder.classes for ladder in ladders} | dict(only or {})
    for classes in itertools.product(*choices.values()):
        yield dict(zip(choices, classes, strict=True))


def pairs(ladders: Sequence[Ladder]) -> Iterator[Row]:
    for first, second in itertools.combinations(ladders, 2):
        yield from combinations(first, second)


def describe_row(row: Row) -> str:
    return "; ".join(f"{ladder.name}: {value}" for ladder, value in row.items())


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
        # Targets are grouped by their ladders, so that a row needs one lookup for each group. The inner dictionaries
        # serve as sets that keep their order.
        self._groups: dict[tuple[Ladder, ...], dict[tuple[Class | None, ...], Row]] = {}
        for target in targets:
            ladders = _ladders_of(target)
            self._groups.setdefault(ladders, {})[tuple(map(target.get, ladders))] = target
        self.total = sum(map(len, self._groups.values()))

    def missing(self) -> list[Row]:
        return [target for group in self._groups.values() for target in group.values()]

    def lacks(self, target: Row) -> bool:
        ladders = _ladders_of(target)
        return tuple(map(target.get, ladders)) in self._groups[ladders]

    def tick(self, row: Row) -> None:
        """Strike off the targets that a case with this row covers."""
        for ladders, group in self._groups.items():
            group.pop(tuple(map(row.get, ladders)), None)

    def counter(self, involving: Ladder | None = None) -> Callable[[Row], int]:
        """A function that counts the missing targets that a row covers: all of them, or those with one ladder."""
        groups = [
            (ladders, group)
            for ladders, group in self._groups.items()
            if group and (involving is None or involving in ladders)
        ]
        return lambda row: sum(tuple(map(row.get, ladders)) in group for ladders, group in groups)


def _ladders_of(target: Row) -> tuple[Ladder, ...]:
    return tuple(sorted(target, key=lambda ladder: ladder.name))
