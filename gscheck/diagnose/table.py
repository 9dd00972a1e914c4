"""Fill in the table of faults and cases, and write its cells into the results.

The whole table would take far longer than the run, so only the promising rows are filled. One failure that nothing
reproduces yet is tried against the whole catalogue. The faults that fit it, and fit a few others best, are then tried
on all the failures and on many passes. That is repeated until no failure is left, or until it finds nothing more.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import FailureKind, Result, Suspect
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import MAX_PASSES, Cases, Path, path_of, symptoms, varied
from gscheck.diagnose.cover import tolerated_refutations
from gscheck.diagnose.replay import CLEARLY, Cell, Failure, Likeness, Replay
from gscheck.ops.fault import Fault, FaultForm

#: The search ends once it has found nothing new for this many failures in a row.
_PATIENCE = 6
#: Of the forms that fit equally well, this many get a row.
_MAX_RIVALS = 6
#: With more failures than this, a cell is presumed from those of failures that have the same symptoms.
_MAX_SIMULATED = 400
#: The cap on cost, in units of about 10 ns, which is what it takes to build one element. Work is counted and never
#: timed, so that the same failures get the same diagnosis on every machine. A larger run adds twice its own size.
_BUDGET = 200_000_000
# What a simulation costs however small it is, and for each term of each value.
_OVERHEAD = 15_000
_PER_TERM = 4

_TOO_COSTLY = "no fault was tried, because simulating this case would take too long"


@dataclass(eq=False)
class Row:
    """One form of a fault, or several that act together."""

    forms: tuple[FaultForm, ...]
    cells: dict[int, Cell] = field(default_factory=dict)  # For the failures.
    refuted_by: list[int] = field(default_factory=list)  # The passes that it would have failed.

    @property
    def hits(self) -> list[int]:
        return [place for place, cell in self.cells.items() if cell.likeness is Likeness.REPRODUCES]

    @property
    def weight(self) -> int:
        return sum(map(_weight, self.cells.values()))


def _weight(cell: Cell) -> int:
    return 0 if cell.likeness is not Likeness.REPRODUCES else 1 if cell.partial or cell.vague else 2


class Table:
    def __init__(self, cases: Cases, faults: Sequence[Fault]) -> None:
        self._cases = cases
        self._results = cases.results
        self._faults = faults
        self._failures = cases.shuffled({place for place in cases.places if cases.results[place].errors.sample})
        self._rows: dict[tuple[FaultForm, ...], Row] = {}
        self._traits: dict[Path, Traits] = {}
        self._too_costly: set[int] = set()
        self._budget = _BUDGET + 2 * sum(cases.results[place].facts.size for place in cases.places)

    def fill(self, is_known: Callable[[Result], bool]) -> None:
        """There is time for only so much, so the failures that are not known are searched first."""
        known = {place for place in self._failures if is_known(self._results[place])}
        for failures in (set(self._failures) - known, known):
            searched: list[int] = []
            fruitless = 0
            while self._faults and fruitless < _PATIENCE and self._budget > 0:
                unexplained = self._unexplained()
                left = [place for place in unexplained if place in failures and place not in searched]
                if not left:
                    break
                searched.append(next(varied(self._results, left, searched)))
                self._search(searched[-1])
                self._combine()
                fruitless = 0 if len(self._unexplained()) < len(unexplained) - 1 else fruitless + 1

    def best_rows(self) -> dict[str, Row]:
        """For each fault that reproduces a failure, its best form's row. They are in the catalogue's order."""
        rows = [row for row in self._rows.values() if len(row.forms) == 1 and row.hits]
        rows.sort(key=lambda row: (self._faults.index(row.forms[0].fault), -row.weight, len(row.refuted_by)))
        by_name = itertools.groupby(rows, key=lambda row: row.forms[0].fault.name)
        return {name: next(its_rows) for name, its_rows in by_name}

    def with_evidence(self) -> Iterator[tuple[int, Result]]:
        """The results that the table says something about, with their `suspects`, `overlaps` and `refutes`."""
        best = self.best_rows()
        suspects: dict[int, list[Suspect]] = defaultdict(list)
        overlaps, refutes = defaultdict(list), defaultdict(list)
        for name, row in best.items():
            for place, cell in row.cells.items():
                if cell.likeness is Likeness.REPRODUCES:
                    suspects[place] += _suspects(row.forms, cell)
            for place in row.refuted_by:
                refutes[place].append(name)
        for row in self._rows.values():
            if len(row.forms) == 1 and row.forms[0].fault.name in best:
                for place in (place for place, cell in row.cells.items() if cell.likeness is not Likeness.NONE):
                    overlaps[place].append(row.forms[0].fault.name)
            elif len(row.forms) > 1 and all(best[form.fault.name].forms == (form,) for form in row.forms):
                suspects |= {place: _suspects(row.forms, row.cells[place]) for place in row.hits if not suspects[place]}

        for place in self._cases.places:
            result = self._results[place]
            if result.failure is FailureKind.WRONG_TYPE:
                forms = [fault.forms[0] for fault in self._faults if fault.changes_type]
                suspects[place] = _suspects(forms, Cell(Likeness.REPRODUCES))
            if place in self._too_costly and not suspects[place]:
                result = result.with_detail(_TOO_COSTLY)
            names = {suspect.name for suspect in suspects[place]}
            others = tuple(name for name in dict.fromkeys(overlaps[place]) if name not in names)
            if names or others or refutes[place] or place in self._too_costly:
                yield (
                    place,
                    result.changed(suspects=tuple(suspects[place]), overlaps=others, refutes=tuple(refutes[place])),
                )

    # The search

    def _unexplained(self) -> list[int]:
        hits = {place for row in self._rows.values() for place in row.hits}
        return [place for place in self._failures if place not in hits]

    def _search(self, place: int) -> None:
        """Try the whole catalogue on one failure, and give rows to the faults that fit best."""
        forms = forms_of(self._faults, self._cases.replay(place).path)
        if len(forms) * self._cost(place) > self._budget:
            self._too_costly.add(place)
            return
        fits = {form: cell for form in forms if (cell := self._cell((form,), place)).likeness is Likeness.REPRODUCES}
        if self._results[place].in_model.node:
            # What is wrong with one node of a model need not be wrong with the others, as a wrong default would be.
            fits = {form: cell for form, cell in fits.items() if form.fault.per_path} or fits

        # One small case often fits many faults. A few other cases, on its path and elsewhere, tell them apart.
        scores = Counter({form: _weight(cell) for form, cell in fits.items()})
        if len(fits) > 1:
            alike = [
                other for other in self._failures if path_of(self._results[other]) == path_of(self._results[place])
            ]
            for other in {*alike[: CLEARLY // 2], *self._failures[: CLEARLY // 2]} - {place}:
                scores.update({form: _weight(self._cell((form,), other)) for form in fits})
        best = [form for form in fits if scores[form] == max(scores.values())]
        best = list(filter(self._cases.failure(place).is_given_exactly_by, best)) or best
        if len(best) > _MAX_RIVALS:
            best.sort(key=lambda form: len(self._refuting(form, [place], CLEARLY)))
        for form in best[:_MAX_RIVALS]:
            if (form,) not in self._rows:
                self._rows[form,] = row = self._row((form,), [place, *self._failures])
                row.refuted_by = self._refuting(form, row.hits, MAX_PASSES)
            self._rows[form,].cells[place] = fits[form]

    def _combine(self) -> None:
        """Try the unrefuted faults in twos and threes, on the failures that none of them reproduces alone."""
        sound = sorted((row for row in self.best_rows().values() if not row.refuted_by), key=lambda row: -len(row.hits))
        for count in (2, 3):
            for rows in itertools.combinations(sound[:_MAX_RIVALS], count):
                forms = tuple(row.forms[0] for row in rows)
                if forms not in self._rows and self._budget > 0:
                    spoilt = {
                        place for row in rows for place, cell in row.cells.items() if cell.likeness is Likeness.OVERLAPS
                    }
                    self._rows[forms] = self._row(forms, [place for place in self._unexplained() if place in spoilt])

    # One row

    def _row(self, forms: tuple[FaultForm, ...], failures: Sequence[int]) -> Row:
        row = Row(forms)
        seen: dict[tuple[object, ...], list[Cell]] = defaultdict(list)
        for place in dict.fromkeys(failures):
            earlier = seen[symptoms(self._results[place])]
            likenesses = {cell.likeness for cell in earlier}
            is_plain = likenesses == {Likeness.REPRODUCES} or (len(likenesses) == 1 and len(earlier) > 1)
            if len(failures) > _MAX_SIMULATED and is_plain:
                row.cells[place] = earlier[0]._replace(presumed=True)
            elif self._budget > 0 or not row.cells:
                row.cells[place] = self._cell(forms, place)
                earlier.append(row.cells[place])
        if len(row.hits) > len(row.cells) / 2:  # It then most likely spoils those too that there was no time for.
            row.cells |= {
                place: Cell(Likeness.OVERLAPS)
                for place in failures
                if place not in row.cells and all(self._applies(form, place) for form in forms)
            }
        return row

    def _cell(self, forms: Sequence[FaultForm], place: int) -> Cell:
        if not all(self._applies(form, place) for form in forms) or self._cost(place) > _BUDGET:
            return Cell(Likeness.NONE)
        self._budget -= self._cost(place)
        return self._cases.failure(place).compare(forms)

    def _refuting(self, form: FaultForm, hits: Collection[int], count: int) -> list[int]:
        """The passes that refute a form, among so many on its own paths and a quarter as many elsewhere.

        This is done even when the budget is spent, as a fault that has not been tested must not be named.
        """
        refuting: list[int] = []
        for on_their_paths, limit in ((True, count), (False, count // 4)):
            passes = self._cases.passes_like(hits, on_their_paths=on_their_paths)
            for tried, place in enumerate(
                itertools.islice((each for each in passes if self._applies(form, each)), limit)
            ):
                # Rivals are compared by their counts, so each is tried on the same few passes at least.
                if tried >= CLEARLY and len(refuting) > tolerated_refutations(len(hits)):
                    break
                refuting += [place] if self._refutes(place, form) else []
        return refuting

    def _refutes(self, place: int, form: FaultForm) -> bool:
        self._budget -= _OVERHEAD
        return self._cases.replay(place).would_fail_with(form)

    def _applies(self, form: FaultForm, place: int) -> bool:
        path = path_of(self._results[place])
        if path not in self._traits:  # This spares opening most cases.
            self._traits[path] = self._cases.replay(place).path
        return form.fault.applies(self._traits[path])

    def _cost(self, place: int) -> int:
        return _OVERHEAD + _PER_TERM * self._cases.failure(place).terms


def forms_of(faults: Iterable[Fault], path: Traits) -> list[FaultForm]:
    """The forms that can give wrong values on a path."""
    return [form for fault in faults if fault.applies(path) and not fault.changes_type for form in fault.forms]


def suspects_among(names: Collection[str], case: Case, result: Result, policy: Policy) -> tuple[Suspect, ...]:
    """Of a few faults that are already known, those that reproduce one failure."""
    replay = Replay.of(result, case, policy)
    faults = (
        [fault for fault in replay.operator.catalogue.faults if fault.name in names]
        if replay.operator.catalogue
        else []
    )
    if result.errors.sample is None:
        forms = [fault.forms[0] for fault in faults if fault.changes_type and result.failure is FailureKind.WRONG_TYPE]
    else:
        failure = Failure(replay, result.errors.sample)
        forms = [
            each for each in forms_of(faults, replay.path) if failure.compare([each]).likeness is Likeness.REPRODUCES
        ]
    return tuple(dict.fromkeys(_suspects([form], Cell(Likeness.REPRODUCES))[0] for form in forms))


def _suspects(forms: Sequence[FaultForm], cell: Cell) -> list[Suspect]:
    faults = [form.fault for form in forms]
    return [Suspect(fault.name, fault.description, fault.fix, len(forms) > 1, *cell[1:]) for fault in faults]
