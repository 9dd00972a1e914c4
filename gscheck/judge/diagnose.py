"""Which faults of the catalogue reproduce what a backend returned. With none, where the errors lie."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gscheck.judge.compare import Comparison, Criterion, distance, spread
from gscheck.model.dtypes import PRECISION, Array, name_of
from gscheck.model.node import Call
from gscheck.model.result import Result, Suspect
from gscheck.ops import operator_of
from gscheck.ops.fault import Fault, SimulatedOutput
from gscheck.ops.parts import Region

#: A fault is tried on a few wrong elements first, and only if it gets one right on the whole sample.
_FIRST_LOOK, _SAMPLE = 6, 96
#: A region is named only if errors placed at random would all lie in it less often than this.
_BY_CHANCE = 0.05
#: This many wrong elements, or one that is this many times its rounding bound off, are clear evidence.
_CLEAR = 16


class _Evidence:
    """Some of a failure's elements, and whether an imitation gives the same there."""

    def __init__(self, actual: Array, criterion: Criterion, wrong: Array, elements: Array) -> None:
        self.elements, self.wrong = elements, wrong[elements]
        self.actual = actual.reshape(-1)[elements]
        self.reference = criterion.expectation.values.flat[elements]
        self.error = distance(self.actual, self.reference)
        accepted = criterion.expectation.accepted_range(elements, open_answers=not criterion.pinned)
        self.rounding = 2 * accepted.spread(self.reference)
        self.criterion = criterion
        self._matches: dict[bytes, Array] = {}

    def matches(self, imitation: SimulatedOutput) -> Array:
        values = imitation.values
        if (known := self._matches.get(key := values.tobytes())) is None:  # many faults give the same
            known = self._matches[key] = self._match(values)
        return known

    def _match(self, values: Array) -> Array:
        gap = distance(self.actual, values)
        # However loose the rounding, an imitation must come much nearer than the right value does.
        close = gap <= np.minimum(self.rounding + self._own_rounding(values), self.error / 2)
        return np.asarray(np.where(self.wrong, close & (self.error > 0), (gap <= self.rounding) | self._passes(values)))

    def _own_rounding(self, values: Array) -> Array:
        """The faulty kernel rounds too, and it may sample where the image is steeper than at the right place."""
        if (precision := PRECISION.get(name_of(values.dtype))) is None:
            return np.asarray(1.0 * (self.error > 4))  # truncated or rounded, if the error is clearly more
        with np.errstate(all="ignore"):
            size = np.nan_to_num(abs(values.astype(np.float64)), posinf=0)
            slope_and_cast = min(2048 * precision.unit, 1e-4) * size.max() + 2 * precision.unit * size
        return np.asarray(np.minimum(slope_and_cast, self.error / 16))

    def _passes(self, values: Array) -> Array:
        doubtful = ~self.wrong & (values != self.reference)
        passes: Array = ~doubtful
        if doubtful.any():
            passes[doubtful] = ~self.criterion.rejects(values[doubtful], self.elements[doubtful])
        return passes

    def is_near(self, imitation: SimulatedOutput, noise: float) -> bool:
        """For a fault whose every step rounds, and which no imitation can follow to the last place."""
        with np.errstate(all="ignore"):
            largest = np.nan_to_num(abs(self.reference.astype(np.float64)), posinf=0).max()
        return bool((distance(self.actual, imitation.values) <= self.rounding + noise * largest).all())

    @property
    def faint(self) -> bool:
        """A few errors of a few roundings each would be matched by chance."""
        is_open = self.criterion.expectation.open_mask().flat[self.elements]  # their accepted is no rounding
        slight = (self.error <= _CLEAR * self.rounding / 2) & ~is_open
        return bool(self.wrong.sum() < _CLEAR and slight[self.wrong].all())

    def explains(self, imitation: SimulatedOutput) -> Array:
        """Stray memory can hold anything, so it explains elements only where other evidence points at it."""
        garbage, matches = imitation.garbage, self.matches(imitation)
        if not garbage.any():
            return matches
        telling = garbage & (self.reference != 0)
        mostly_wrong = 4 * (telling & ~self.wrong).sum() <= telling.sum()
        blank = bool((self.actual[garbage] == 0).all() or np.isnan(self.actual[garbage]).all())
        return np.where(garbage, mostly_wrong and (blank or (~garbage & matches).sum() >= 8), matches)


def suspects(faults: Sequence[Fault], call: Call, actual: Array, criterion: Criterion, wrong: Array) -> list[Suspect]:
    """Every fault that fits, in the catalogue's order; or else two that fit together; or else none."""
    if not faults:
        return []
    wrong_ones = spread(wrong, _SAMPLE)
    right_ones = spread(~wrong & ~criterion.expectation.open_mask().reshape(-1), _SAMPLE)
    first = _Evidence(actual, criterion, wrong, wrong_ones[:: -(-len(wrong_ones) // _FIRST_LOOK)])
    whole = _Evidence(actual, criterion, wrong, np.concatenate([wrong_ones, right_ones]))
    catalogue = operator_of(call).catalogue
    assert catalogue
    simulator = catalogue.simulator(call, criterion.expectation.values)
    at_first, in_full = simulator.at(first.elements), simulator.at(whole.elements)
    faint = whole.faint
    fitting: dict[Fault, bool] = {}  # with whether the fit is weak
    partial: list[tuple[Fault, Array]] = []
    for fault in faults:
        for variant in range(0 if fault.changes_type or fault.noise else fault.variant_count):
            glance = at_first(fault, variant)
            # Stray memory must account for all that the fault does not; exact values, for at least something.
            seen = glance.garbage | first.matches(glance)
            if not (seen.all() if glance.garbage.any() else seen.any()):
                continue
            imitation = in_full(fault, variant)
            if (explained := whole.explains(imitation)).all():
                # An output that is blank all over is no evidence for a tile width, nor against an exact fit.
                outdone = fault.variant_count > 1 or not all(fitting.values())
                fitting[fault] = faint or (outdone and bool(imitation.garbage.all()))
                break
            if not imitation.garbage.any() and explained[~whole.wrong].all():
                partial.append((fault, explained))
    if all(fitting.values()):
        fitting |= {fault: faint for fault in faults if fault.noise and whole.is_near(in_full(fault, 0), fault.noise)}
    if fitting:
        types = {None, *(name_of(array.dtype) for array in call.arrays)}
        likely = [fault for fault in fitting if fault.usual_type in types] or fitting
        return [as_suspect(fault, weak=fitting[fault]) for fault in likely]
    for (one, its), (other, others) in itertools.combinations(partial, 2):
        if one is not other and one.kind == other.kind and (its | others).all():
            return [as_suspect(one, together=True), as_suspect(other, together=True)]
    return []


def as_suspect(fault: Fault, *, together: bool = False, weak: bool = False) -> Suspect:
    return Suspect(fault.name, fault.description, fault.fix, together, weak)


def pattern(call: Call, criterion: Criterion, comparison: Comparison) -> str:
    """Where the errors lie, if that is more than chance."""
    wrong, explainer = comparison.wrong, operator_of(call).explainer
    start = int(wrong.argmax())
    past = Region(f"only from flat index {start:,} on", 1 - start / wrong.size, comparison.wrong_count - 1)
    dense = 2 * comparison.wrong_count >= wrong.size - start  # any errors have a first one
    regions = [*(explainer.regions(call, wrong.reshape(criterion.output.shape)) if explainer else ()), *[past] * dense]
    chances = [(region.share**region.independent_errors, region) for region in regions]
    telling = [region for chance, region in chances if chance < _BY_CHANCE and region.share < 0.99]
    # The smallest region says the most. A flat index must do clearly better than a region with a name.
    return min(telling, key=lambda region: region.share * (1.1 if region is past else 1)).description if telling else ""


def rank_across(results: Sequence[Result]) -> list[Result]:
    """Order each result's diagnosis so that as few faults as possible explain each backend's failures."""
    shown = {(result.backend, s.name) for result in results for s in result.suspects if not s.weak}
    # For each result, the weight of its evidence for each fault that some case shows clearly.
    evidence = [
        {key: 1 if s.weak else 2 for s in result.suspects if (key := (result.backend, s.name)) in shown}
        for result in results
    ]
    places: dict[tuple[str, str], int] = {}
    unexplained = list(filter(None, evidence))
    while unexplained:
        weights: Counter[tuple[str, str]] = Counter()
        lateness: Counter[tuple[str, str]] = Counter()
        for listed in unexplained:
            weights.update(listed)
            lateness.update({key: place for place, key in enumerate(listed)})
        best = min(weights, key=lambda key: (-weights[key], lateness[key], key))
        places[best] = len(places)
        unexplained = [listed for listed in unexplained if best not in listed]

    def ranked(result: Result, listed: Iterable[tuple[str, str]]) -> Result:
        best_first = sorted(listed, key=lambda key: places.get(key, len(places)))
        return replace(result, diagnosis=tuple(name for _, name in best_first)) if result.suspects else result

    return list(map(ranked, results, evidence))
