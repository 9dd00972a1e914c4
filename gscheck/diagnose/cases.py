"""The cases of one operator that one backend ran, as a table with a row for each and a column for each property."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.profile import Factor, FactorValue, Profile
from gscheck.core.result import Result, Status
from gscheck.ops import find_operator

#: Two numbers are wholly unlike if one is this many times the other.
_UNLIKE_RATIO = 8


class ColumnKind(Enum):
    TRAIT = auto()
    NAME = auto()
    YES_OR_NO = auto()
    SIZE = auto()
    MAGNITUDE = auto()


@dataclass(frozen=True)
class Column:
    factor: Factor
    kind: ColumnKind
    #: NaN where the factor does not apply to a case. For a trait or a name, the value is an index into `names`.
    values: Array
    names: Sequence[str] = ()


class CaseTable:
    def __init__(self, results: Sequence[Result], positions: Sequence[int]) -> None:
        #: Where each row's result stands in the whole run's list.
        self.positions = positions
        self.results = [results[position] for position in positions]
        self._passing = np.array([result.status is Status.PASS and result.elements > 0 for result in self.results])
        self._distances: dict[int, Array] = {}

    def passes_beside(self, failures: Iterable[int]) -> Array:
        """A mask of the rows whose values were compared and found right, on the code that gave these failures.

        A case that ran none of a kernel package's failing variants says nothing about their bug.
        """
        variants = {self.results[row].variant for row in failures}
        if "" in variants:
            return self._passing
        return np.where([variants.isdisjoint(result.variants) for result in self.results], False, self._passing)

    @cached_property
    def columns(self) -> list[Column]:
        """The traits come first, and then the operator's factors, the simplest first."""
        names = dict.fromkeys(name for result in self.results for name in result.traits)
        columns = [
            _column_of_names(Factor(name, name), ColumnKind.TRAIT, [result.traits.get(name) for result in self.results])
            for name in names
        ]
        return columns + _factor_columns(self.results[0].op, tuple(result.profile for result in self.results))

    def distances_from(self, row: int) -> Array:
        """How unlike this case each row's is: roughly, the number of columns in which they differ."""
        if row not in self._distances:
            gaps = abs(self._places - self._places[:, [row]])
            self._distances[row] = np.fmin(gaps, 1).sum(axis=0)  # A factor that does not apply gives NaN, and so 1.
        return self._distances[row]

    def has_new_value(self, row: int, others: Sequence[int]) -> bool:
        """Whether, in some column, this case is wholly unlike every one of the others."""
        places = self._places[:, [row]]
        has_a_like_value = (abs(self._places[:, others] - places) < 1).any(axis=1)
        return not (has_a_like_value | np.isnan(places[:, 0])).all()

    @cached_property
    def _places(self) -> Array:
        """The columns' values, as (columns, rows), on a scale on which wholly unlike values are at least 1 apart."""
        places = []
        for column in self.columns:
            is_number = column.kind in (ColumnKind.SIZE, ColumnKind.MAGNITUDE)
            logarithms = np.log(column.values + np.finfo(float).tiny) / np.log(_UNLIKE_RATIO)
            places.append(logarithms if is_number else column.values)
        return np.array(places).reshape(len(places), len(self.results))


def tables_with_failures(results: Sequence[Result], leaving_out: Container[int] = ()) -> Iterator[CaseTable]:
    """One table for each backend and operator that has a failure. `leaving_out` holds positions in `results`."""
    positions = defaultdict(list)
    for position, result in enumerate(results):
        if (result.broken or result.judged) and position not in leaving_out:
            positions[result.backend, result.op].append(position)
    for group in positions.values():
        if any(results[position].broken for position in group):
            yield CaseTable(results, group)


@lru_cache(4)  # Repeating, diagnosing and summarising each make a table of the same cases.
def _factor_columns(op: str, profiles: tuple[Profile | None, ...]) -> list[Column]:
    if not any(profiles):
        return []
    factors = find_operator(op).factors
    rows = [factors.values(profile) if factors and profile else {} for profile in profiles]
    every_factor = max(rows, key=len)
    return [_column(factor, [row.get(factor) for row in rows]) for factor in every_factor]


def _column(factor: Factor, values: Sequence[FactorValue | None]) -> Column:
    types = set(map(type, values)) - {type(None)}
    if any(issubclass(each, str) for each in types):
        return _column_of_names(factor, ColumnKind.NAME, values)
    kind = ColumnKind.MAGNITUDE
    if types == {bool}:
        kind = ColumnKind.YES_OR_NO
    elif types == {int}:
        kind = ColumnKind.SIZE
    return Column(factor, kind, np.array(values, float))  # NumPy turns None into NaN.


def _column_of_names(factor: Factor, kind: ColumnKind, values: Sequence[FactorValue | None]) -> Column:
    names = sorted(set(values) - {None}, key=str)
    indices = {name: index for index, name in enumerate(names)}
    return Column(factor, kind, np.array([indices.get(value) for value in values], float), list(map(str, names)))
