"""Find the classes that sum up many cases that were not judged, such as "every 3-D case is unsupported"."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gscheck.judge.baseline.entries import ClassEntry, ClassKey
from gscheck.model.result import Result

#: Fewer cases than this are clearer with an entry each.
_MIN_CLASS_SIZE = 5

_Traits = tuple[tuple[str, str], ...]


def find_classes(unjudged: Sequence[Result], ran: Sequence[Result], backend_name: str) -> dict[ClassKey, ClassEntry]:
    """Classes that cover many of `unjudged`, each for one reason. `ran` are the backend's results that did run.

    No class includes a case that ran. Otherwise the class would hide it if the backend stopped supporting that case.
    """
    ruled_out = {(result.fixture, result.asked_opset, traits) for result in ran for traits in _subsets(result)}
    by_reason: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in unjudged:
        by_reason[result.fixture, result.asked_opset, result.status, result.message].append(result)

    classes: dict[ClassKey, ClassEntry] = {}
    for remaining in by_reason.values():
        first = remaining[0]
        while True:
            sizes = Counter(traits for result in remaining for traits in _subsets(result))
            allowed = [traits for traits in sizes if (first.fixture, first.asked_opset, traits) not in ruled_out]
            # The class that covers most wins, and among those the one that is simplest to state.
            best = max(allowed, key=lambda traits: (sizes[traits], -len(traits)), default=None)
            if best is None or sizes[best] < _MIN_CLASS_SIZE:
                break
            key = ClassKey(first.fixture, backend_name, first.asked_opset, first.status, best)
            classes.setdefault(key, ClassEntry(first.message))
            remaining = [result for result in remaining if not key.includes(result, backend_name)]
    return classes


def _subsets(result: Result) -> Iterator[_Traits]:
    """The traits of every class that would include this result."""
    traits = sorted(result.traits.items())
    for size in range(len(traits) + 1):
        yield from itertools.combinations(traits, size)
