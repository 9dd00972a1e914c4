"""Try every fault of the catalogue on one failure. This is slow, so it is done for only a few failures of a run."""

import itertools
from collections.abc import Collection, Sequence

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.policy import Policy
from gscheck.core.result import Result, Suspect
from gscheck.core.traits import Traits
from gscheck.diagnose.budget import Budget
from gscheck.diagnose.evidence import Fit
from gscheck.diagnose.replay import Replay
from gscheck.ops.fault import Fault, FaultForm

#: Most faults can be ruled out on this many wrong elements, which is much quicker than the whole sample.
_SCREEN_SIZE = 6


def can_search(failure: Replay) -> bool:
    return failure.can_afford(len(_variants(failure.faults, failure.traits)), _SCREEN_SIZE)


def find_fits(failure: Replay) -> list[Fit]:
    """Every variant that fits, in the catalogue's order. If none fits alone, two that fit together, or else none."""
    variants = _variants(failure.faults, failure.traits)
    search = _Search(failure)
    for variant in variants:
        if not variant.fault.noise:
            search.try_exact_fault(variant)
    if not search.has_clear_fit:
        for variant in variants:
            if variant.fault.noise:
                search.try_noisy_fault(variant)
    fits = search.fits
    if failure.result.node:
        # What is wrong with one node of a model need not be wrong with the others, as a wrong default would be.
        fits = [fit for fit in fits if fit.variant.fault.per_path] or fits
    return _most_likely(fits, failure.traits) or search.pair_that_fits()


def suspects_among(names: Collection[str], case: Case, result: Result, policy: Policy) -> tuple[Suspect, ...]:
    """Of a few faults that are already known, those that reproduce one failure."""
    if result.sample is None:
        return tuple(suspect for suspect in result.suspects if suspect.name in names)
    failure = Replay(result.as_answered(case), result, policy, Budget([result.size]))
    faults = [fault for fault in failure.faults if fault.name in names]
    fitting = [variant for variant in _variants(faults, failure.traits) if failure.is_reproduced_by([variant])]
    return tuple(dict.fromkeys(Fit(variant).as_suspect() for variant in fitting))


def _variants(faults: Sequence[Fault], traits: Traits) -> list[FaultForm]:
    possible = [fault for fault in faults if fault.applies(traits) and not fault.changes_type]
    return [FaultForm(fault, number) for fault in possible for number in range(fault.variant_count)]


class _Search:
    """Tries faults on one failed output, and keeps those that fit."""

    def __init__(self, failure: Replay) -> None:
        sample = failure.result.sample
        assert sample is not None
        self._screen, self._simulate_screen = failure.prepare(sample.thinned(wrong=_SCREEN_SIZE, right=0))
        self._evidence, self._simulate = failure.prepare(sample)

        self.fits: list[Fit] = []
        #: The variants that spoil no right element but explain only some wrong ones, each with a mask of those.
        self._partial_fits: list[tuple[FaultForm, Array]] = []

    @property
    def has_clear_fit(self) -> bool:
        return any(not fit.weak for fit in self.fits)

    def try_exact_fault(self, variant: FaultForm) -> None:
        if not self._passes_screen(variant):
            return
        simulated = self._simulate([variant])
        explained = self._evidence.explained_by(simulated)
        if explained.all():
            # An output that is garbage all over does not point at one tile width rather than another, and it must
            # not compete with a fault that has reproduced the very values.
            unspecific = bool(simulated.garbage.all()) and (variant.fault.variant_count > 1 or self.has_clear_fit)
            vague = self._evidence.is_vague(simulated)
            self.fits.append(Fit(variant, weak=unspecific or self._evidence.is_weak, vague=vague))
        elif not simulated.garbage.any() and explained[~self._evidence.sample.wrong].all():
            self._partial_fits.append((variant, explained))

    def _passes_screen(self, variant: FaultForm) -> bool:
        """Whether a variant is worth trying on the whole sample.

        One that gives definite values must reproduce at least one screened element; it may be half of a pair. One
        that leaves garbage is never half of a pair, so each screened element must be garbage or be reproduced.
        """
        simulated = self._simulate_screen([variant])
        matches = self._screen.matches(simulated)
        if simulated.garbage.any():
            return bool((simulated.garbage | matches).all())
        return bool(matches.any())

    def try_noisy_fault(self, variant: FaultForm) -> None:
        if self._evidence.is_reproduced_by(self._simulate([variant]), variant.fault.noise):
            self.fits.append(Fit(variant, weak=self._evidence.is_weak, vague=True))

    def pair_that_fits(self) -> list[Fit]:
        """Two different faults of one kind that between them explain every element."""
        for (first, by_first), (second, by_second) in itertools.combinations(self._partial_fits, 2):
            are_related = first.fault is not second.fault and first.fault.kind == second.fault.kind
            if are_related and (by_first | by_second).all():
                return [Fit(first, together=True), Fit(second, together=True)]
        return []


def _most_likely(fits: list[Fit], traits: Traits) -> list[Fit]:
    """Leave out faults that are unusual for the case's types, unless nothing else fits."""
    return [fit for fit in fits if fit.variant.fault.usual_type in (None, *traits.dtypes)] or fits
