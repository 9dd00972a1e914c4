"""Choose the fewest faults that cover the failures, so that one bug is one group of them.

This reads only the cells that the results hold, so `merge` can do it again. A wrong name sends the user to fix the
wrong thing, so it is worse than none.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from gscheck.core.result import Result, Suspect
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import passes_beside, path_of
from gscheck.diagnose.replay import CLEARLY, MOST
from gscheck.judge.outputs import UNKNOWN_CAUSE

#: One failure is enough if a fault clearly reproduces it, and no pass on its path refutes that. Otherwise so many are.
_ENOUGH_UNCLEAR = 4
#: No simulation follows a real kernel into every corner. A fault may be refuted once for so many of its failures.
_RARELY = 50


class Support(Enum):
    """How far the run bears a fault out."""

    OUTRIGHT = auto()  # The backend passes no case that the fault would fail.
    ON_SOME_PATHS = auto()  # It passes such cases, but only on paths where the fault never showed.
    IN_SOME_CASES = auto()  # It passes such cases on the same paths, so it only acts like the fault.


@dataclass(frozen=True)
class Group:
    """The failures that have one cause."""

    places: list[int]
    suspect: Suspect | None = None
    support: Support | None = None
    rivals: tuple[str, ...] = ()  # The other faults that the run bears out just as well.


def groups_of(results: Sequence[Result], places: Sequence[int]) -> Iterator[Group]:
    """`places` are those of one operator's cases on one backend."""
    named = _cover(results, places)
    left = sorted({place for place in places if results[place].broken}.difference(*(each.places for each in named)))
    untouched = [results[place] for place in left if not any(_is_touched_by(each, results[place]) for each in named)]
    unknown = Counter(path_of(result) for result in untouched if result.cause == UNKNOWN_CAUSE)
    explained = [Counter(path_of(results[place]) for place in group.places) for group in named]
    inexact = [sum(_is_touched_by(group, results[place]) for place in left) for group in named]
    by_cause = defaultdict(list)
    for place in left:
        result, path = results[place], path_of(results[place])
        # The likeliest cause is a fault that spoils the very same elements. Next comes one that explains more failures
        # on this path than remain, or whose simulation has been inexact on more than remain in all.
        likely = [group for group in named if _is_touched_by(group, result)]
        if result.cause == UNKNOWN_CAUSE:
            likely += [
                group
                for group, counts, inexact_count in zip(named, explained, inexact, strict=True)
                if counts[path] > unknown[path] or inexact_count >= unknown.total()
            ]
        # That is only a guess, so a new bug must not hide in this way among failures that the baseline covers.
        if joined := next((group for group in likely if results[group.places[0]].known == result.known), None):
            joined.places.append(place)
        else:
            by_cause[result.failure, result.cause, result.known and result.cause == UNKNOWN_CAUSE].append(place)
    yield from named
    yield from map(Group, by_cause.values())


def _cover(results: Sequence[Result], places: Sequence[int]) -> list[Group]:
    """Take the fault with the most evidence, set its failures aside if the run bears it out, and repeat."""
    left = {place for place in places if results[place].broken}
    hits: dict[str, dict[int, Suspect]] = defaultdict(dict)
    positions = Counter[str]()
    for place in sorted(left):
        for position, suspect in enumerate(results[place].evidence.suspects):
            hits[suspect.name][place] = suspect
            positions[suspect.name] += position
    refuting = {name: _refuting(name, results, places, its_hits) for name, its_hits in hits.items()}
    supports = {name: _support(results, hits[name], refuting[name]) for name in hits}
    wrong = [
        results[place] for place in left if results[place].evidence.suspects or results[place].cause == UNKNOWN_CAUSE
    ]

    def merit(name: str) -> tuple[int, ...]:
        """Between two that reproduce as much and are borne out as far, the catalogue's order decides."""
        weight = sum(1 if suspect.partial else 2 for place, suspect in hits[name].items() if place in left)
        return weight, -supports[name].value, -positions[name]

    def fits_as_well(other: str, name: str, places: Collection[int]) -> bool:
        is_as_sound = supports[other] is supports[name] and len(refuting[other]) <= len(refuting[name])
        return bool(places) and is_as_sound and all(place in hits[other] for place in places)

    # What a kernel keeps from an earlier call can look like many a fault, in the cases where it shows.
    if any(results[place].is_unsteady for place in left):
        hits = {name: its_hits for name, its_hits in hits.items() if supports[name] is Support.OUTRIGHT}

    named: list[Group] = []
    while hits:
        name = max(hits, key=merit)
        own = {place: suspect for place, suspect in hits.pop(name).items() if place in left}
        fresh = {place: results[place] for place in left if _is_fresh(results[place], named)}
        evidence = [own[place] for place in own if place in fresh]
        types = _types_to_weigh([results[place] for place in own if not own[place].partial], wrong)
        others = [fresh[place] for place in fresh.keys() - own if _type_of(fresh[place]) in types]
        if _is_borne_out(name, supports[name], evidence, others, sum(_type_of(each) in types for each in wrong)):
            alone = [place for place, suspect in own.items() if not suspect.together]
            rivals = tuple(other for other in hits if fits_as_well(other, name, alone))
            named.append(Group(list(own), evidence[0], supports[name], rivals))
            left -= own.keys()
    return named


def _is_fresh(failure: Result, named: Sequence[Group]) -> bool:
    """A failure that an earlier name would spoil is no evidence for one more. Each node of a model stands alone."""
    return bool(failure.in_model.node) or not any(_is_touched_by(group, failure) for group in named)


def _types_to_weigh(reproduced: Sequence[Result], wrong: Sequence[Result]) -> set[str]:
    """Each type has code of its own, so several failures in one are not outweighed by many in another."""
    return set(map(_type_of, reproduced if len(reproduced) >= _ENOUGH_UNCLEAR else wrong))


def tolerated_refutations(hit_count: int) -> int:
    return min(hit_count // _RARELY, _ENOUGH_UNCLEAR)


def _refuting(name: str, results: Sequence[Result], places: Sequence[int], hits: Collection[int]) -> list[int]:
    return passes_beside(results, [place for place in places if name in results[place].evidence.refutes], hits)


def _support(results: Sequence[Result], hits: dict[int, Suspect], refuting: Sequence[int]) -> Support:
    if _are_partial(hits.values()):
        return Support.IN_SOME_CASES
    if len(refuting) <= tolerated_refutations(len(hits)):
        return Support.OUTRIGHT
    paths = {path_of(results[place]) for place in hits}
    is_refuted_there = any(path_of(results[place]) in paths for place in refuting)
    return Support.IN_SOME_CASES if is_refuted_there else Support.ON_SOME_PATHS


def _is_borne_out(
    name: str, support: Support, hits: Sequence[Suspect], others: Sequence[Result], wrong_count: int
) -> bool:
    """The less a fault stands by itself, the more it must reproduce.

    One that is not refuted needs a third of the failures that it would spoil, and one that is refuted a third of all
    that have no name yet. One that fits only in part fits much by chance, and needs most of the run's wrong values.
    """
    doubts = [not any(suspect.is_clear for suspect in hits), support is Support.IN_SOME_CASES]
    spoilt = [each for each in others if name in each.evidence.overlaps]
    # Where two faults each give some of the values of the same failures, the kernel most likely has neither.
    disputed = sum(any(suspect.is_clear for suspect in each.evidence.suspects) for each in spoilt)
    if all(doubts) or (any(doubts) and len(hits) - disputed < _ENOUGH_UNCLEAR):
        return False
    if _are_partial(hits):
        return len(hits) >= MOST * wrong_count
    is_refuted = support is not Support.OUTRIGHT
    if is_refuted and len(hits) * CLEARLY < wrong_count:
        return False  # These are strays from a far larger group.
    return 2 * len(hits) > sum(
        name in each.evidence.overlaps or (is_refuted and each.cause == UNKNOWN_CAUSE) for each in others
    )


def _type_of(result: Result) -> str:
    return result.facts.traits.get(Traits.TYPE_LABEL, "")


def _are_partial(hits: Collection[Suspect]) -> bool:
    return 2 * sum(suspect.partial for suspect in hits) > len(hits)


def _is_touched_by(group: Group, result: Result) -> bool:
    assert group.suspect is not None
    return group.suspect.name in (*result.evidence.overlaps, *(suspect.name for suspect in result.evidence.suspects))
