"""Find the simplest condition that separates some failing cases from those that pass.

Every term of a condition is true of all the failures, so "only when ..." is always a true statement about the run. The
work is in choosing the terms that rule out many passes, and leaving out those that hold by chance.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import CaseTable, Column, ColumnKind
from gscheck.text import all_of, either, two_digits

_VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256)
#: A kernel may have code for one small size. Failures at one large size more likely lie beyond a limit.
_MAX_EXACT_SIZE = 256
#: A term lists at most this many alternatives, as in "linear or cubic".
_MAX_ALTERNATIVES = 3
#: A condition has at most this many terms besides those about traits.
_MAX_FACTOR_TERMS = 3

# A term is kept only if failures that fell at random would all satisfy it less often than this. There are only a few
# traits, but hundreds of possible terms about factors, so one of those would often hold by chance.
_MAX_CHANCE_FOR_TRAIT = 0.3
_MAX_CHANCE_FOR_FACTOR = 0.002
#: However many failures there are, a term must raise the share of cases that fail by this factor.
_MIN_GAIN = 1.15
#: A threshold can always be put just beyond the last failure, so it must do more.
_MIN_GAIN_IF_FITTED = 1.5

# A term's gain is multiplied by one of these, so that of two terms that separate about equally well, the simpler wins.
_SIMPLE = 1.0
_ORDINARY = 0.95
_FITTED = 0.88  # A threshold or a list is fitted to the failures, which makes it look better than it is.


@dataclass(frozen=True, eq=False)
class Term:
    text: str
    holds: Array  # A mask of the table's rows.
    is_trait: bool
    simplicity: float


@dataclass(frozen=True)
class Condition:
    terms: tuple[Term, ...]
    holds: Array
    #: Of the failures and the passes that satisfy the condition, the share that are failures.
    precision: float

    @property
    def is_about_paths_only(self) -> bool:
        return all(term.is_trait for term in self.terms)

    def __str__(self) -> str:
        texts = [term.text for term in self.terms]
        if len(texts) > 1 and any(", " in text for text in texts):
            return f"only when {'; '.join(texts[:-1])}; and {texts[-1]}"
        return f"only when {all_of(texts)}" if texts else ""


def separating_condition(table: CaseTable, rows: Sequence[int]) -> Condition:
    """The condition for the failures in `rows`. It has no terms if nothing separates them better than chance."""
    search = _Search(table, rows)
    terms: list[Term] = []
    if len(rows) > 1 and search.passes.any():
        candidates = [term for column in table.columns for term in _terms(column, column.values[rows])]
        terms = search.without_needless_terms(search.choose_greedily(candidates))
        terms.sort(key=lambda term: (term.is_trait, candidates.index(term)))
    return Condition(tuple(terms), satisfying(table, terms), search.precision(terms))


def satisfying(table: CaseTable, terms: Sequence[Term]) -> Array:
    """A mask of the rows in which all the terms hold."""
    mask = np.ones(len(table.results), bool)
    for term in terms:
        mask &= term.holds
    return mask


class _Search:
    def __init__(self, table: CaseTable, rows: Sequence[int]) -> None:
        self._table = table
        self.passes = table.passes_beside(rows)
        self._failure_count = len(rows)
        # A suite uses the same shapes on many paths. Such cases share most factors, and count as little more than one.
        shape_count = len({table.results[row].shapes for row in rows})
        self._independent_count = max(shape_count, math.sqrt(len(rows)))

    def precision(self, terms: Sequence[Term]) -> float:
        passes = int(np.count_nonzero(self.passes & satisfying(self._table, terms)))
        return self._failure_count / (self._failure_count + passes)

    def _merit(self, term: Term, others: Sequence[Term]) -> float:
        """How much the term adds to the others. It is 0 if that may be chance."""
        gain = self.precision([*others, term]) / self.precision(others)
        if term.is_trait:
            is_chance = gain**-self._failure_count > _MAX_CHANCE_FOR_TRAIT
        else:
            chance = min(gain**-self._independent_count, self._chance_of_exact_split(term, others))
            is_chance = chance > _MAX_CHANCE_FOR_FACTOR
        min_gain = _MIN_GAIN_IF_FITTED if term.simplicity == _FITTED and not term.is_trait else _MIN_GAIN
        return 0.0 if is_chance or gain < min_gain else term.simplicity * math.log(gain)

    def _chance_of_exact_split(self, term: Term, others: Sequence[Term]) -> float:
        """In a short run the gain is small even for a term that rules out every pass, but that is seldom chance."""
        if others or term.simplicity == _FITTED or (self.passes & term.holds).any():
            return 1.0
        passing_shapes = {self._table.results[row].shapes for row in np.flatnonzero(self.passes)}
        failing_count = int(self._independent_count)
        return 1 / math.comb(failing_count + len(passing_shapes), failing_count)

    def choose_greedily(self, candidates: Sequence[Term]) -> list[Term]:
        chosen: list[Term] = []
        while True:
            if sum(not term.is_trait for term in chosen) == _MAX_FACTOR_TERMS:
                candidates = [term for term in candidates if term.is_trait]
            merits = {term: self._merit(term, chosen) for term in candidates}
            if not any(merits.values()):
                return chosen
            chosen.append(max(merits, key=merits.__getitem__))

    def without_needless_terms(self, terms: list[Term]) -> list[Term]:
        """A term that was chosen early may add nothing once the later ones are there."""
        for term in sorted(terms, key=lambda term: term.simplicity):
            others = [other for other in terms if other is not term]
            if not self._merit(term, others):
                terms = others
        return terms


def _terms(column: Column, failing: Array) -> Iterator[Term]:
    """The statements about one column that are true of all the failures, whose values are `failing`."""
    if np.isnan(failing).any():
        return
    distinct = np.unique(failing)
    match column.kind:
        case ColumnKind.TRAIT | ColumnKind.NAME if len(distinct) <= _MAX_ALTERNATIVES:
            yield _term_of_names(column, distinct)
        case ColumnKind.YES_OR_NO if len(distinct) == 1:
            text = column.factor.subject if distinct[0] else column.factor.negation
            yield Term(text, column.values == distinct[0], is_trait=False, simplicity=_SIMPLE)
        case ColumnKind.SIZE | ColumnKind.MAGNITUDE:
            predicates = _about_sizes if column.kind is ColumnKind.SIZE else _about_magnitudes
            for predicate, holds, simplicity in predicates(column.values, distinct):
                yield Term(f"{column.factor.subject} is {predicate}", holds, is_trait=False, simplicity=simplicity)


def _term_of_names(column: Column, distinct: Array) -> Term:
    is_trait = column.kind is ColumnKind.TRAIT
    names = either(column.names[int(index)] for index in distinct)
    text = Traits.statement(column.factor.name, names) if is_trait else f"{column.factor.subject} is {names}"
    return Term(text, np.isin(column.values, distinct), is_trait, _SIMPLE if len(distinct) == 1 else _FITTED)


def _about_sizes(sizes: Array, failing: Array) -> Iterator[tuple[str, Array, float]]:
    """`failing` is sorted, and has no repeats."""
    lowest, highest = int(failing[0]), int(failing[-1])
    if lowest == highest and lowest <= _MAX_EXACT_SIZE:
        yield f"{lowest:,}", sizes == lowest, _ORDINARY
    elif lowest < highest:
        for width in _VECTOR_WIDTHS:
            if not (failing % width).any():
                yield "even" if width == 2 else f"a multiple of {width}", sizes % width == 0, _ORDINARY
            elif (failing % width).all():
                yield "odd" if width == 2 else f"not a multiple of {width}", sizes % width > 0, _ORDINARY
        if _is_power_of_two(failing).all():
            yield "a power of two", _is_power_of_two(sizes), _ORDINARY
        elif not _is_power_of_two(failing).any():
            yield "not a power of two", ~_is_power_of_two(sizes), _FITTED
    # The limit lies somewhere between the last size that passes and the first that fails, so the text gives both.
    if (below := sizes[sizes < lowest]).size:
        gap = f" (not {int(below.max()):,})" if below.max() < lowest - 1 else ""
        yield f"{lowest:,} or more{gap}", sizes >= lowest, _FITTED
    yield f"{highest:,} or less", sizes <= highest, _FITTED


def _is_power_of_two(sizes: Array) -> Array:
    fraction, _ = np.frexp(sizes)
    return np.asarray(fraction == 0.5)


def _about_magnitudes(magnitudes: Array, failing: Array) -> Iterator[tuple[str, Array, float]]:
    yield f"about {two_digits(failing[0])} or more", magnitudes >= failing[0], _FITTED
    yield f"about {two_digits(failing[-1])} or less", magnitudes <= failing[-1], _FITTED
