"""The cases of one operator that one backend ran. A case is named by its result's place among the run's results."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import Result, Status
from gscheck.diagnose.replay import CLEARLY, Failure, Replay

#: An error below this share of the largest value looks like rounding, and a larger one like a wrong pixel.
_SLIGHT_ERROR = 1e-2
#: A case with more elements than this is costly to open again and to keep open.
SMALL_SIZE = 50_000
#: A fault or a condition is tested against at most this many of the passes.
MAX_PASSES = 256
#: A list of more values than this says little about a bug.
MAX_ALTERNATIVES = 3

Path = tuple[str, ...]
#: Judges a new case on the backend. It gives None if the backend takes no new cases.
Check = Callable[[Case], Result | None]


def by_backend_and_operator(results: Sequence[Result]) -> Iterator[list[int]]:
    """The cases that ran, for each backend and operator that has a failure."""
    groups = defaultdict(list)
    for place, result in enumerate(results):
        if result.broken or result.judged:
            groups[result.backend, result.op].append(place)
    return (places for places in groups.values() if any(results[place].broken for place in places))


def path_of(result: Result) -> Path:
    """A runtime converts, fuses and schedules each node of a model by itself, so each is a path of its own."""
    return (*result.facts.traits.values(), result.in_model.node)


def symptoms(result: Result) -> tuple[object, ...]:
    """Failures that agree in all these most likely have the same cause."""
    return (
        result.cause,
        result.variant,
        bool(result.errors.nonfinite),
        result.errors.relative < _SLIGHT_ERROR,
        *path_of(result),
    )


def passes_beside(results: Sequence[Result], places: Iterable[int], failures: Collection[int]) -> list[int]:
    """The cases whose values were compared and found right, on the code that gave these failures.

    A case that ran none of a kernel package's failing variants says nothing about their bug.
    """
    variants = {results[place].variant for place in failures}
    passes = [place for place in places if results[place].status is Status.PASS and results[place].counts.elements]
    return passes if "" in variants else [place for place in passes if variants.intersection(results[place].variants)]


def varied(results: Sequence[Result], failures: Iterable[int], after: Sequence[int] = ()) -> Iterator[int]:
    """Each failure is the least like those before it. Among equals, a small one with many wrong elements is first."""
    examples: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for place in sorted(failures, key=lambda place: (results[place].counts.wrong < CLEARLY, results[place].facts.size)):
        examples[symptoms(results[place])].append(place)
    kinds, queues = list(examples), list(examples.values())
    distances = np.full(len(kinds), np.inf)

    def note(place: int) -> None:
        seen = set(enumerate(symptoms(results[place])))
        np.minimum(distances, [len(set(enumerate(kind)) - seen) for kind in kinds], out=distances)

    for place in after:
        note(place)
    while any(queues):
        number = max((number for number, queue in enumerate(queues) if queue), key=distances.__getitem__)
        place = queues[number].pop(0)
        note(place)
        distances[number] -= 1  # Once every kind has had a turn, they take turns again.
        yield place


class Cases:
    """Opens the cases again as diagnosis needs them, and keeps the recent ones open."""

    def __init__(
        self,
        results: Sequence[Result],
        places: Sequence[int],
        case_of: Callable[[Result], Case],
        policy_for: Callable[[Case], Policy],
    ) -> None:
        self.results = results
        self.places = places
        self.policy_for = policy_for
        self._case_of = case_of
        self._open_small = lru_cache(4 * MAX_PASSES)(self._open)
        self._open_large = lru_cache(1)(self._open)
        # A regular step could keep to one sort of case. This order is random, but it is the same in every run.
        self._shuffled = random.Random(0).sample(places, len(places))

    def _open(self, place: int) -> tuple[Replay, Failure | None]:
        result = self.results[place]
        case, sample = self._case_of(result), result.errors.sample
        replay = Replay.of(result, case, self.policy_for(case))
        return replay, Failure(replay, sample) if sample and replay.operator.catalogue else None

    def _opened(self, place: int) -> tuple[Replay, Failure | None]:
        return (self._open_small if self.results[place].facts.size <= SMALL_SIZE else self._open_large)(place)

    def replay(self, place: int) -> Replay:
        return self._opened(place)[0]

    def failure(self, place: int) -> Failure:
        _, failure = self._opened(place)
        assert failure is not None, "only a failure that has a sample is compared with faults"
        return failure

    def shuffled(self, places: Collection[int]) -> list[int]:
        return [place for place in self._shuffled if place in places]

    def passes_like(self, failures: Collection[int], *, on_their_paths: bool) -> list[int]:
        """Passes that are no costlier than the failures. Those that have the shapes of one come first."""
        results = self.results
        paths, shapes = ({key(results[place]) for place in failures} for key in (path_of, lambda each: each.shapes))
        limit = max(SMALL_SIZE, 2 * min(results[place].facts.size for place in failures))
        passes = [
            place
            for place in passes_beside(results, self._shuffled, failures)
            if results[place].facts.size <= limit and (path_of(results[place]) in paths) == on_their_paths
        ]
        return sorted(passes, key=lambda place: results[place].facts.shapes not in shapes)
