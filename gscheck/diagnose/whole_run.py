"""Gather the evidence for and against each fault, from all the cases that a backend ran.

Trying the whole catalogue on every failure would take far longer than the run. So diagnosis goes in rounds:

1. Search the catalogue for one failure that nothing explains yet.
2. Of the faults that fit, follow the one that also fits most of a few other failures.
3. Confirm that one fault on the remaining failures, which is cheap.
4. Simulate it on some cases that passed, and note those that it would have failed.

At the end, the faults that have been followed are tried in combination on the failures that are left. This module only
records the evidence in the results. judge/findings/ decides what may be named.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.core.run import RunLog
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import tables_with_failures
from gscheck.diagnose.choosing import failures_to_compare, next_to_search, passes_to_try
from gscheck.diagnose.confirming import confirmations
from gscheck.diagnose.evidence import Fit
from gscheck.diagnose.reopening import Cases
from gscheck.diagnose.search import can_search, find_fits
from gscheck.ops import find_operator
from gscheck.ops.fault import Fault, FaultForm

_MAX_SEARCHES = 24
#: Searching ends once it has found nothing for this many failures in a row.
_MAX_FRUITLESS_SEARCHES = 6
#: Of the faults that fit equally well, this many are kept.
_MAX_RIVALS = 5
#: The rivals of a refuted fault are compared on this many of the passes that refute it.
_MAX_PASSES_FOR_RIVALS = 6
#: A vague fault fits many failures by chance. If this many passes refute it, those failures are searched further.
_REFUTATIONS_TO_DISCREDIT = 8
#: Up to this many faults are combined.
_MAX_COMBINED = 3
#: The unexplained failures are examined in random order, until this many in a row have nothing to do with any fault.
_MAX_LEFTOVERS_MISSED = 48

_TOO_COSTLY = "no fault was tried, because simulating this case would take too long"

CaseOf = Callable[[Result], Case]


def with_evidence(log: RunLog, case_of: CaseOf, policy: Policy, is_known: Callable[[Result], bool]) -> list[Result]:
    """The results with their `suspects`, `overlaps` and `refutes`, and without their samples."""
    results = list(log.results)
    for table in tables_with_failures(log.results):
        sampled = [row for row, result in enumerate(table.results) if result.sample]
        if sampled and find_operator(table.results[0].op).catalogue is None:
            for row in sampled:
                results[table.positions[row]] = table.results[row].changed(sample=None)
        elif sampled:
            info = log.backend(table.results[0].backend).info
            diagnosis = _Diagnosis(Cases(table, case_of, partial(policy.for_backend, info)))
            diagnosis.run(new={row for row in sampled if not is_known(table.results[row])})
            for row, result in diagnosis.changed_results():
                results[table.positions[row]] = result
    return results


class _Diagnosis:
    """For the cases of one operator on one backend. They are named by their rows in the table."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._table = cases.table
        self._failures = [row for row, result in enumerate(self._table.results) if result.sample]

        self._followed: dict[FaultForm, Fit] = {}
        self._discredited: set[FaultForm] = set()
        self._too_costly: set[int] = set()
        self._fits: dict[int, list[Fit]] = defaultdict(list)
        self._overlaps: dict[int, list[FaultForm]] = defaultdict(list)
        self._refuted: dict[int, list[FaultForm]] = defaultdict(list)

    def run(self, new: set[int]) -> None:
        """The `new` failures are searched first."""
        searched: list[int] = []
        fruitless = 0
        while len(searched) < _MAX_SEARCHES and fruitless < _MAX_FRUITLESS_SEARCHES:
            candidates = [row for row in self._unexplained() if row not in searched]
            if not candidates:
                break
            row = next_to_search(self._table, [row for row in candidates if row in new] or candidates, searched)
            searched.append(row)
            fruitless = 0 if self._explain(row) else fruitless + 1
        self._examine_leftovers()

    def changed_results(self) -> Iterator[tuple[int, Result]]:
        results = self._table.results
        for row in self._failures:
            suspects = tuple(fit.as_suspect() for fit in _first_of_each_fault(self._fits[row]))
            result = results[row].changed(sample=None, suspects=suspects, overlaps=_names(self._overlaps[row]))
            if row in self._too_costly and not suspects:
                result = replace(result, details=(*result.details, _TOO_COSTLY))
            yield row, result
        for row, variants in self._refuted.items():
            yield row, replace(results[row], refutes=_names(variants))

    # One round

    def _explain(self, row: int) -> bool:
        """Return whether anything fits the failure."""
        failure = self._cases.open(row)
        if self._try_followed_faults(row):
            for fit in self._fits[row]:
                self._confirm_on_others(fit, row)  # Confirming has stopped too early for cases like this one.
            return True
        if not can_search(failure):
            self._too_costly.add(row)
            return False

        fits = [fit for fit in find_fits(failure) if fit.variant not in self._discredited]
        if fits and fits[0].together:
            self._fits[row] = fits
            for fit in fits:
                self._follow(fit._replace(together=False), row)
        elif fits:
            self._follow_the_best(fits, row)
        return bool(fits)

    def _follow_the_best(self, fits: Sequence[Fit], row: int) -> None:
        """Of the faults that fit most other failures too, follow the first.

        If passes refute it, follow the rival that the fewest of those passes refute, and so on.
        """
        others = failures_to_compare(self._table, self._failures, row)
        fitted = {fit: [other for other in others if self._reproduces([fit.variant], other)] for fit in fits}
        best_score = max((len(rows), not fit.weak) for fit, rows in fitted.items())
        rivals = [fit for fit, rows in fitted.items() if (len(rows), not fit.weak) == best_score]

        while rivals:
            fit, *rivals = rivals
            self._fits[row].append(fit)
            passes = self._follow(fit, row)
            refuting = [each for each in passes if fit.variant in self._refuted.get(each, ())]
            if not refuting:
                break
            refuting = refuting[:_MAX_PASSES_FOR_RIVALS]
            counts = {rival: sum(self._refutes(each, rival.variant) for each in refuting) for rival in rivals}
            rivals = sorted((rival for rival in rivals if counts[rival] < len(refuting)), key=counts.__getitem__)
        # The run cannot tell these from the fault that was followed, so reports mention them too.
        for rival in _first_of_each_fault([fit, *rivals])[1 : 1 + _MAX_RIVALS]:
            if not any(self._refutes(each, rival.variant) for each in passes):
                for each in (row, *fitted[rival]):
                    if self._has_fit(each, fit.variant):
                        self._fits[each].append(rival)

    def _follow(self, fit: Fit, row: int) -> list[int]:
        """Gather the evidence for and against one variant. Returns the passes on which it was tried."""
        variant = fit.variant
        self._followed.setdefault(variant, fit)
        self._confirm_on_others(fit, row)
        reproduced = [each for each in self._failures if self._has_fit(each, variant)]
        all_passes = np.flatnonzero(self._table.passes_beside(reproduced)).tolist()
        possible = [each for each in all_passes if self._cases.applies(variant, each)]
        passes = passes_to_try(self._table, possible, reproduced)
        for each in passes:
            if self._refutes(each, variant):
                self._refuted[each].append(variant)
        refuting_count = sum(variant in self._refuted.get(each, ()) for each in passes)
        if fit.vague and not variant.fault.noise and refuting_count >= _REFUTATIONS_TO_DISCREDIT:
            self._discredited.add(variant)
            del self._followed[variant]
        return passes

    def _confirm_on_others(self, fit: Fit, row: int) -> None:
        if not fit.together:
            others = [other for other in self._failures if not self._has_fit(other, fit.variant)]
            for other, confirmed in confirmations(fit, row, others, self._cases):
                self._fits[other].append(confirmed)

    # The faults that have been followed, alone and together

    def _examine_leftovers(self) -> None:
        misses = 0
        for row in np.random.default_rng(0).permutation(self._unexplained()).tolist():
            if not self._followed or misses == _MAX_LEFTOVERS_MISSED:
                return
            is_explained = self._try_followed_faults(row)
            if not is_explained:
                possible = [variant for variant in self._followed if self._cases.can_try(variant, row)]
                self._overlaps[row] = [each for each in possible if self._cases.open(row).is_overlapped_by(each)]
            misses = 0 if is_explained or self._overlaps[row] else misses + 1

    def _try_followed_faults(self, row: int) -> bool:
        for variants in self._combinations(self._cases.traits(row)):
            if self._cases.open(row).can_afford() and self._cases.open(row).is_reproduced_by(variants):
                fits = (self._followed[variant] for variant in variants)
                self._fits[row] = [fit._replace(together=len(variants) > 1) for fit in fits]
                return True
        return False

    def _combinations(self, traits: Traits) -> Iterator[Sequence[FaultForm]]:
        """The smallest come first. A fault may apply only because another has sent the case down its path."""
        for count in range(1, _MAX_COMBINED + 1):
            for variants in itertools.combinations(self._followed, count):
                if len({variant.fault for variant in variants}) < count:
                    continue
                paths = [traits]
                for variant in variants:
                    if variant.fault.applies(traits):
                        paths.append(variant.fault.path_taken(paths[-1], variant.number))
                if all(any(map(variant.fault.applies, paths)) for variant in variants):
                    yield variants

    # Single cases

    def _unexplained(self) -> list[int]:
        return [row for row in self._failures if all(fit.variant in self._discredited for fit in self._fits[row])]

    def _has_fit(self, row: int, variant: FaultForm) -> bool:
        return any(fit.variant == variant for fit in self._fits[row])

    def _reproduces(self, variants: Sequence[FaultForm], row: int) -> bool:
        return self._cases.can_try(variants[0], row) and self._cases.open(row).is_reproduced_by(variants)

    def _refutes(self, row: int, variant: FaultForm) -> bool:
        """This is done even when the budget is spent, as a fault that has not been tested must not be named."""
        return self._cases.applies(variant, row) and self._cases.open(row).refutes(variant)


def _first_of_each_fault(fits: Iterable[Fit]) -> list[Fit]:
    """Several variants of one fault may fit. The first stands for them all."""
    by_fault: dict[Fault, Fit] = {}
    for fit in fits:
        by_fault.setdefault(fit.variant.fault, fit)
    return list(by_fault.values())


def _names(variants: Iterable[FaultForm]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(variant.fault.name for variant in variants))
