"""Which faults of the catalogue reproduce what a backend returned. With none, where the errors lie."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gscheck.dtypes import PRECISION, Array, name_of
from gscheck.judge.compare import Comparison, Standard, distance, spread
from gscheck.node import Call
from gscheck.ops import operator_of
from gscheck.ops.expectation import Region
from gscheck.ops.fault import Fault, Imitation
from gscheck.result import Result, Suspect

#: A fault is tried on a few wrong elements first, and only if it gets one right on the whole sample.
_FIRST_LOOK, _SAMPLE = 6, 96
#: A region is named only if errors placed at random would all lie in it less often than this.
_BY_CHANCE = 0.05


class _Evidence:
    """Some of a failure's elements, and whether an imitation gives the same there."""

    def __init__(self, actual: Array, standard: Standard, wrong: Array, elements: Array) -> None:
        self.elements, self.wrong = elements, wrong[elements]
        self.actual = actual.reshape(-1)[elements]
        self.reference = standard.expectation.values.flat[elements]
        self.error = distance(self.actual, self.reference)
        leeway = standard.expectation.leeway(elements, open_answers=not standard.pinned)
        self.rounding = 2 * leeway.spread(self.reference)
        self.standard = standard
        self._matches: dict[bytes, Array] = {}

    def matches(self, imitation: Imitation) -> Array:
        values = imitation.values
        if (known := self._matches.get(key := values.tobytes())) is None:  # many faults give the same
            known = self._matches[key] = self._match(values)
        return known

    def _match(self, values: Array) -> Array:
        gap = distance(self.actual, values)
        # The faulty kernel rounds too, and it may sample where the image is steeper than here.
        unit = PRECISION[name].unit if (name := name_of(values.dtype)) in PRECISION else 0.0
        with np.errstate(all="ignore"):
            size = np.nan_to_num(abs(values.astype(np.float64)), posinf=0)
            own = np.minimum(self.error / 16, min(unit * 2048, 1e-4) * size.max() + 2 * unit * size)
            close = gap <= np.minimum(self.rounding + own + (unit == 0) * (self.error > 4), self.error / 2)
        return np.asarray(np.where(self.wrong, close & (self.error > 0), (gap <= self.rounding) | self._passes(values)))

    def _passes(self, values: Array) -> Array:
        doubtful = ~self.wrong & (values != self.reference)
        passes: Array = ~doubtful
        if doubtful.any():
            passes[doubtful] = ~self.standard.rejects(values[doubtful], self.elements[doubtful])
        return passes

    def explains(self, imitation: Imitation) -> Array:
        """Stray memory can hold anything, so it explains elements only where other evidence points at it."""
        garbage, matches = imitation.garbage, self.matches(imitation)
        if not garbage.any():
            return matches
        telling = garbage & (self.reference != 0)
        mostly_wrong = 4 * (telling & ~self.wrong).sum() <= telling.sum()
        seen = self.actual[garbage & self.wrong]
        blank = bool(((seen == 0) | np.isnan(seen)).all())
        return np.where(garbage, mostly_wrong and (blank or (~garbage & matches).sum() >= 8), matches)


def suspects(faults: Sequence[Fault], call: Call, actual: Array, standard: Standard, wrong: Array) -> list[Suspect]:
    """Every fault that fits, in the catalogue's order; or else two that fit together; or else none."""
    if not faults:
        return []
    wrong_ones = spread(wrong, _SAMPLE)
    right_ones = spread(~wrong & ~standard.expectation.open_mask().reshape(-1), _SAMPLE)
    first = _Evidence(actual, standard, wrong, wrong_ones[:: -(-len(wrong_ones) // _FIRST_LOOK)])
    whole = _Evidence(actual, standard, wrong, np.concatenate([wrong_ones, right_ones]))
    at_first, in_full = (operator_of(call).imitator(call, standard.expectation, e.elements) for e in (first, whole))
    fitting: list[Fault] = []
    partial: list[tuple[Fault, Array]] = []
    for fault in faults:
        for variant in range(0 if fault.changes_type else fault.variants):
            glance = at_first(fault, variant)
            # Stray memory must account for all that the fault does not; exact values, for at least something.
            seen = glance.garbage | first.matches(glance)
            if not (seen.all() if glance.garbage.any() else seen.any()):
                continue
            imitation = in_full(fault, variant)
            if (explained := whole.explains(imitation)).all():
                fitting.append(fault)
                break
            if not imitation.garbage.any() and explained[~whole.wrong].all():
                partial.append((fault, explained))
    if fitting:
        types = {"", *(name_of(array.dtype) for array in call.arrays)}
        return list(map(as_suspect, [fault for fault in fitting if fault.usual_type in types] or fitting))
    for (one, its), (other, others) in itertools.combinations(partial, 2):
        if one is not other and one.kind == other.kind and (its | others).all():
            return [as_suspect(one, together=True), as_suspect(other, together=True)]
    return []


def as_suspect(fault: Fault, *, together: bool = False) -> Suspect:
    return Suspect(fault.name, fault.wrong, fault.fix, together)


def pattern(standard: Standard, comparison: Comparison) -> str:
    """Where the errors lie, if that is more than chance."""
    wrong = comparison.wrong
    start = int(wrong.argmax())
    past = Region(f"only from flat index {start:,} on", 1 - start / wrong.size, comparison.wrong_count - 1)
    dense = 2 * comparison.wrong_count >= wrong.size - start  # any errors have a first one
    regions = [*standard.expectation.regions(wrong.reshape(standard.output.shape)), *[past] * dense]
    chances = [(region.share**region.draws, region) for region in regions]
    telling = [region for chance, region in chances if chance < _BY_CHANCE and region.share < 0.99]
    # The smallest region says the most. A flat index must do clearly better than a region with a name.
    return min(telling, key=lambda region: region.share * (1.1 if region is past else 1)).text if telling else ""


def rank_across(results: Sequence[Result]) -> list[Result]:
    """Order each result's diagnosis so that as few faults as possible explain each backend's failures."""
    places: dict[tuple[str, str], int] = {}
    unexplained = [result for result in results if result.suspects]
    while unexplained:
        counts: Counter[tuple[str, str]] = Counter()
        lateness: Counter[tuple[str, str]] = Counter()
        for result in unexplained:
            for place, suspect in enumerate(result.suspects):
                counts[result.backend, suspect.name] += 1
                lateness[result.backend, suspect.name] += place
        best = min(counts, key=lambda key: (-counts[key], lateness[key], key))
        places[best] = len(places)
        unexplained = [r for r in unexplained if all((r.backend, s.name) != best for s in r.suspects)]

    def ranked(result: Result) -> Result:
        names = sorted(
            (s.name for s in result.suspects), key=lambda name: places.get((result.backend, name), len(places))
        )
        return replace(result, diagnosis=tuple(names)) if names else result

    return list(map(ranked, results))
