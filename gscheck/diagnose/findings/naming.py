"""Decide which faults may be named, from the evidence that diagnosis has left in the results.

A wrong name sends the user to fix the wrong thing, so it is worse than none. A row of the table stands for a case.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from gscheck.core.result import Result, Suspect
from gscheck.diagnose.cases import CaseTable
from gscheck.diagnose.conditions import satisfying, separating_condition

_CLEAR_WEIGHT = 2
_WEAK_WEIGHT = 1
#: A fault that no case shows clearly must reproduce this many that no other fault explains clearly.
_MIN_WEAK_FITS = 8
#: A fault that reproduces this many cases clearly is no coincidence, even if no condition tells them from the passes.
_MIN_CLEAR_FITS = 4
#: A fault counts as vague if it gives exact values for at most this share of the failures that it fits.
_MAX_EXACT_SHARE_IF_VAGUE = 0.25
#: A vague fault may be refuted once for this many failures that it fits, as its simulation is never exact.
_VAGUE_FITS_PER_REFUTATION = 30


class Support(IntEnum):
    """How far the run bears a fault out. The best comes first."""

    OUTRIGHT = 0  # The backend passes no case that the fault would fail.
    ON_SOME_PATHS = 1  # It passes such cases, but only on paths where the fault never showed.
    IN_SOME_CASES = 2  # On the same paths it passes such cases, or often gives other wrong values.

    @property
    def is_firm(self) -> bool:
        """Whether the backend can be said to have the fault, and not just to act like it."""
        return self is not Support.IN_SOME_CASES


@dataclass(frozen=True)
class Name:
    suspect: Suspect
    support: Support


class Naming:
    """The faults that the run supports, and the failures that each of them explains."""

    def __init__(self, table: CaseTable) -> None:
        self._table = table
        reproduced: dict[str, dict[int, Suspect]] = defaultdict(dict)
        for row, result in enumerate(table.results):
            for suspect in result.suspects:
                reproduced[suspect.name][row] = suspect

        self._refuting_counts = Counter(fault for result in table.results for fault in result.refutes)
        self._names: dict[str, Name] = {}
        for fault, suspects in reproduced.items():
            if (support := self._support(fault, suspects)) is not None:
                self._names[fault] = Name(next(iter(suspects.values())), support)
        self._ranks = self._rank(self._usable_suspects(result) for result in table.results)

    def names_for(self, row: int) -> list[Name]:
        """The supported faults that reproduce a failure, best first."""
        faults = [suspect.name for suspect in self._usable_suspects(self._table.results[row])]
        faults.sort(key=lambda fault: self._ranks.get(fault, len(self._ranks)))
        return [self._names[fault] for fault in faults]

    def _support(self, fault: str, suspects: Mapping[int, Suspect]) -> Support | None:
        results = self._table.results
        # A vague fault gives no values to compare, so anything that spoils the same elements fits a single case.
        simulated = [suspect for suspect in suspects.values() if not suspect.presumed]
        is_vague = sum(not suspect.vague for suspect in simulated) <= _MAX_EXACT_SHARE_IF_VAGUE * len(simulated)
        if is_vague and len({results[row].shapes for row in suspects}) == 1:
            return None
        clear_count = sum(not suspect.weak for suspect in suspects.values())
        unclaimed_count = sum(all(each.weak for each in results[row].suspects) for row in suspects)
        if not clear_count and (is_vague or unclaimed_count < _MIN_WEAK_FITS):
            return None
        is_no_coincidence = not is_vague and clear_count >= _MIN_CLEAR_FITS
        if sum(fault in result.overlaps for result in results) > len(suspects):
            # Most of the time that the fault predicts an error, the backend gives another wrong value.
            return Support.IN_SOME_CASES if is_no_coincidence else None

        passes = self._table.passes_beside(suspects)
        refuting = [row for row, result in enumerate(results) if fault in result.refutes and passes[row]]
        if not refuting:
            return Support.OUTRIGHT
        if results[0].node and not is_vague:
            # A runtime converts, fuses and schedules each node of a model by itself, so each is a path of its own.
            return Support.ON_SOME_PATHS
        condition = separating_condition(self._table, list(suspects))
        on_its_paths = satisfying(self._table, [term for term in condition.terms if term.is_trait])
        if not on_its_paths[refuting].any() and (not is_vague or clear_count >= _MIN_CLEAR_FITS):
            return Support.ON_SOME_PATHS
        if is_vague:
            is_likely = clear_count >= _VAGUE_FITS_PER_REFUTATION * len(refuting)
        else:
            is_likely = is_no_coincidence or not condition.holds[refuting].any()
        return Support.IN_SOME_CASES if is_likely else None

    def _usable_suspects(self, result: Result) -> list[Suspect]:
        """Faults that reproduce a failure only together explain nothing once one of them is ruled out."""
        supported = [suspect for suspect in result.suspects if suspect.name in self._names]
        if len(supported) < len(result.suspects) and result.suspects[0].together:
            return []
        return supported

    def _rank(self, suspects_of_each: Iterable[Sequence[Suspect]]) -> dict[str, int]:
        """One small case often fits several faults. The best explanation needs the fewest faults for all the failures.

        This is a greedy set cover: take the fault with the most evidence, set its failures aside, and repeat.
        """
        ranks: dict[str, int] = {}
        unexplained = [suspects for suspects in suspects_of_each if suspects]
        while unexplained:
            best = self._best_supported(unexplained)
            ranks[best] = len(ranks)
            unexplained = [suspects for suspects in unexplained if all(each.name != best for each in suspects)]
        return ranks

    def _best_supported(self, suspects_of_each: Sequence[Sequence[Suspect]]) -> str:
        """Of two faults with equal evidence, the less refuted wins, and then the earlier in the results' lists."""
        weights: Counter[str] = Counter()
        positions: Counter[str] = Counter()
        for suspects in suspects_of_each:
            for position, suspect in enumerate(suspects):
                weights[suspect.name] += _WEAK_WEIGHT if suspect.weak else _CLEAR_WEIGHT
                positions[suspect.name] += position
        return min(weights, key=lambda fault: (-weights[fault], self._refuting_counts[fault], positions[fault], fault))
