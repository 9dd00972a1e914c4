"""Find the faults of the catalogue that reproduce what a backend returned for one case."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.judge.compare import Criterion, spaced_indices
from gscheck.judge.diagnosis.evidence import Evidence
from gscheck.model.dtypes import Array, name_of
from gscheck.model.node import Call, Node
from gscheck.model.result import Suspect
from gscheck.ops import operator_of
from gscheck.ops.fault import Fault, FaultSimulator
from gscheck.ops.operator import Operator

#: A fault must reproduce up to this many wrong elements, and as many right ones.
_SAMPLE_SIZE = 96
#: Most faults can be ruled out on this many wrong elements, which is much quicker.
_SCREEN_SIZE = 6


class _Fit(NamedTuple):
    """A fault that explains the whole sample."""

    fault: Fault
    weak: bool  # The sample is too little evidence to name the fault by itself.


def type_suspects(operator: Operator, node: Node) -> tuple[Suspect, ...]:
    """The faults that explain an output of the right shape and the wrong type."""
    return tuple(_as_suspect(fault) for fault in _possible_faults(operator, node) if fault.changes_type)


def find_suspects(node: Node, call: Call, actual: Array, criterion: Criterion, wrong: Array) -> tuple[Suspect, ...]:
    """Every fault that fits, in the catalogue's order. If none fits alone, two that fit together, or else none."""
    operator = operator_of(call)
    faults = [fault for fault in _possible_faults(operator, node) if not fault.changes_type]
    if operator.catalogue is None or not faults:
        return ()
    search = _Search(operator.catalogue.simulator(call, criterion.expectation.values), actual, criterion, wrong)
    for fault in faults:
        if not fault.noise:
            search.try_exact_fault(fault)
    if not search.has_clear_fit:
        for fault in faults:
            if fault.noise:
                search.try_noisy_fault(fault)
    if search.fits:
        return _most_likely(search.fits, call)
    return search.pair_that_fits()


def _possible_faults(operator: Operator, node: Node) -> list[Fault]:
    if operator.catalogue is None:
        return []
    traits = operator.traits(node)
    return [fault for fault in operator.catalogue.faults if fault.applies(traits)]


class _Search:
    """Tries faults on one failed output, and keeps those that fit."""

    def __init__(self, simulator: FaultSimulator, actual: Array, criterion: Criterion, wrong: Array) -> None:
        is_open = criterion.expectation.open_mask().reshape(-1)
        wrong_elements = spaced_indices(wrong, _SAMPLE_SIZE)
        right_elements = spaced_indices(~wrong & ~is_open, _SAMPLE_SIZE)
        screen_elements = wrong_elements[:: math.ceil(len(wrong_elements) / _SCREEN_SIZE)]

        self._screen = Evidence(actual, criterion, wrong, screen_elements)
        self._sample = Evidence(actual, criterion, wrong, np.concatenate([wrong_elements, right_elements]))
        self._simulate_screen = simulator.at(self._screen.elements)
        self._simulate_sample = simulator.at(self._sample.elements)
        self._weak = self._sample.is_weak

        self.fits: list[_Fit] = []
        #: The variants that spoil no right element but explain only some wrong ones, each with a mask of those.
        self._partial_fits: list[tuple[Fault, Array]] = []

    @property
    def has_clear_fit(self) -> bool:
        return any(not fit.weak for fit in self.fits)

    def try_exact_fault(self, fault: Fault) -> None:
        for variant in range(fault.variant_count):
            if not self._passes_screen(fault, variant):
                continue
            simulated = self._simulate_sample(fault, variant)
            explained = self._sample.explained_by(simulated)
            if explained.all():
                # An output that is garbage all over does not point at one tile width rather than another, and it
                # must not compete with a fault that has reproduced the very values.
                unspecific = bool(simulated.garbage.all()) and (fault.variant_count > 1 or self.has_clear_fit)
                self.fits.append(_Fit(fault, weak=self._weak or unspecific))
                return
            if not simulated.garbage.any() and explained[~self._sample.wrong].all():
                self._partial_fits.append((fault, explained))

    def _passes_screen(self, fault: Fault, variant: int) -> bool:
        """Whether a variant is worth trying on the whole sample.

        One that gives definite values must reproduce at least one screened element; it may be half of a pair. One
        that leaves garbage is never half of a pair, so each screened element must be garbage or be reproduced.
        """
        simulated = self._simulate_screen(fault, variant)
        matches = self._screen.matches(simulated)
        if simulated.garbage.any():
            return bool((simulated.garbage | matches).all())
        return bool(matches.any())

    def try_noisy_fault(self, fault: Fault) -> None:
        if self._sample.is_near(self._simulate_sample(fault, 0), fault.noise):
            self.fits.append(_Fit(fault, weak=self._weak))

    def pair_that_fits(self) -> tuple[Suspect, ...]:
        """Two different faults of one kind that between them explain every element."""
        for (first, by_first), (second, by_second) in itertools.combinations(self._partial_fits, 2):
            if first is not second and first.kind == second.kind and (by_first | by_second).all():
                return _as_suspect(first, together=True), _as_suspect(second, together=True)
        return ()


def _most_likely(fits: Sequence[_Fit], call: Call) -> tuple[Suspect, ...]:
    """Leave out faults that are unusual for the case's types, unless nothing else fits."""
    dtypes = {name_of(array.dtype) for array in call.present_inputs}
    likely = [fit for fit in fits if fit.fault.usual_type is None or fit.fault.usual_type in dtypes]
    return tuple(_as_suspect(fit.fault, weak=fit.weak) for fit in likely or fits)


def _as_suspect(fault: Fault, *, together: bool = False, weak: bool = False) -> Suspect:
    return Suspect(fault.name, fault.description, fault.fix, together=together, weak=weak)
