"""Find the condition under which a bug shows, and confirm it with new cases on both sides.

The run's own cases suggest a condition: a few terms that hold for every failure and rule out many passes. Most such
terms hold by chance. So each is put to the test, with variations of the failures that break this term and no other. If
one of them fails, it joins the failures, and the search starts again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gscheck.core.result import FailureKind, Result, Status
from gscheck.diagnose.cases import MAX_ALTERNATIVES, MAX_PASSES, SMALL_SIZE, Cases, Check
from gscheck.diagnose.replay import Failure, Likeness, Replay
from gscheck.ops.fault import FaultForm
from gscheck.ops.space import Class, Dimension, Point, SizeDimension, pick
from gscheck.text import either

#: So many new cases must pass that break a term. Of as many that meet all terms, a quarter must fail. If the term made
#: no difference, that would happen about once in a thousand times.
_PROBES = 24
#: A crash needs a new worker, which takes as long as this many calls.
_CALLS_PER_RESTART = 100
#: One search proposes at most this many conditions.
_MAX_PROPOSALS = 12
#: At most this many variations are built for each one that is needed, since most break the wrong terms.
_TRIES_PER_PROBE = 12
#: A new case has at most so many taps for each element. With more, its rounding bound takes long.
_MAX_TERMS = 128
#: A term must rule out this share of the passes that the terms before it leave.
_MIN_SHARE = 0.1
#: There are many statements about a size, and a limit or a list is fitted to the failures. Either makes a term look
#: better than it is, so each scales its merit by this.
_DISCOUNT = 0.85
#: A kernel may have code for just one size up to this. Failures at one larger size more likely lie there by chance.
_MAX_EXACT_SIZE = 4
_VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256)

#: A new case that ends so would cost a whole time limit, or says nothing about the kernel.
NOT_PROBED = (FailureKind.TIMEOUT, FailureKind.OUT_OF_MEMORY, FailureKind.GIVEN_UP, FailureKind.INVALID_INPUT_ACCEPTED)


@dataclass(frozen=True)
class Term:
    text: str
    dimension: Dimension
    test: Callable[[Class], bool] = field(compare=False)
    is_fitted: bool = False
    #: For a limit, the sizes at which cases must pass. Any that lie further off would leave the limit in doubt.
    #: New cases take the first four, since a bug at the limit itself may need a size that is or is not a round one.
    beside: range | None = None

    @property
    def worth(self) -> float:
        return _DISCOUNT ** (self.is_fitted + isinstance(self.dimension, SizeDimension))

    def holds(self, point: Point) -> bool:
        return self.dimension in point and self.test(point[self.dimension])

    def is_missed_at(self, point: Point) -> bool:
        if self.dimension not in point:
            return False
        return not self.holds(point) if self.beside is None else point[self.dimension] in self.beside


class _Probe(NamedTuple):
    replay: Replay
    fails: bool


class ConditionSearch:
    """For the failures that have one cause. If that is a fault, only cases that the fault would fail are evidence."""

    def __init__(self, cases: Cases, failures: Sequence[int], form: FaultForm | None, check: Check) -> None:
        self._cases = cases
        self._places = failures
        self._first = cases.results[failures[0]]
        self._form = form
        self._check = check
        self._rng = np.random.default_rng(0)
        self._probes: list[_Probe] = []
        #: However slow the backend is, diagnosis then takes no longer than the run.
        self._calls_left = len(cases.places)

    def confirmed_terms(self) -> tuple[str, ...]:
        cost_of_a_failure = _CALLS_PER_RESTART if self._first.failure is FailureKind.CRASH else 1
        if self._calls_left < _PROBES * (1 + cost_of_a_failure):
            return ()
        like = self._cases.passes_like(self._places, on_their_paths=True)[:MAX_PASSES]
        passes = [replay.point for replay in map(self._cases.replay, like) if self._is_evidence(replay)]
        if not passes:
            return ()
        smallest = sorted(self._places, key=lambda place: self._cases.results[place].facts.size)[:_PROBES]
        for number in range(_PROBES):
            seed = self._cases.replay(smallest[number % len(smallest)])
            self._probe(self._variation(seed, seed.point))
        if len(self._seeds()) < _PROBES / 4:
            return ()  # The bug needs something that the case space does not describe.

        failures = [self._cases.replay(place).point for place in self._places]
        unconfirmed: set[Term] = set()
        for _ in range(_MAX_PROPOSALS):
            failing = [*failures, *(seed.point for seed in self._seeds())]
            terms = propose(failing, passes, without=unconfirmed)
            doubtful = next((term for term in reversed(terms) if not self._is_confirmed(term, terms)), None)
            if doubtful is None:
                return tuple(term.text for term in terms)
            unconfirmed.add(doubtful)
        return ()

    def _seeds(self) -> list[Replay]:
        return [probe.replay for probe in self._probes if probe.fails]

    def _is_evidence(self, replay: Replay) -> bool:
        return self._form is None or replay.would_fail_with(self._form)

    def _is_confirmed(self, term: Term, terms: Sequence[Term]) -> bool:
        def is_near_miss(point: Point) -> bool:
            return term.is_missed_at(point) and all(other.holds(point) for other in terms if other != term)

        for _ in range(_TRIES_PER_PROBE * _PROBES):
            near_misses = [probe.fails for probe in self._probes if is_near_miss(probe.replay.point)]
            if any(near_misses) or len(near_misses) >= _PROBES or self._calls_left <= 0:
                return not any(near_misses) and len(near_misses) >= _PROBES
            seed = pick(self._rng, self._seeds())
            variation = self._variation(seed, self._moved(seed, term))
            if variation and is_near_miss(variation.point):
                self._probe(variation)
        return False

    def _moved(self, seed: Replay, term: Term) -> Point:
        """The seed's point with another value in the term's dimension, or in one from which that may follow."""
        space, point, rng = seed.operator.space, seed.point, self._rng
        assert space is not None
        if rng.random() < 1 / 4 and space.twins.keys() <= point.keys():
            return {**point, **{one: point[other] for one, other in space.twins.items()}}
        sizes = _free_sizes(seed)
        dimension = term.dimension if term.dimension in space.free_dimensions else pick(rng, sizes)
        if not isinstance(dimension, SizeDimension):
            return {**point, dimension: pick(rng, dimension.classes)}

        size = int(point[dimension])
        value = pick(
            rng, pick(rng, [dimension.usual_values, [size + 1, max(size - 1, 1), math.ceil(size / 2), 2 * size]])
        )
        if term.beside and point[term.dimension]:
            value = math.ceil(size * pick(rng, term.beside[:4]) / int(point[term.dimension]))
        # The bug may need two sizes to be equal, so in some variations they stay so.
        equal = [each for each in sizes if point[each] == size and rng.random() < 1 / 3]
        return {**point, **dict.fromkeys([dimension, *equal], value)}

    def _variation(self, seed: Replay, point: Point) -> Replay | None:
        """None if the case would be far costlier than the seed, or cannot stand in for it."""
        assert seed.operator.space is not None
        sizes = _free_sizes(seed)
        growth = math.prod(int(point[each]) / max(int(seed.point[each]), 1) for each in sizes)
        size = sum(tensor.size for tensor in seed.node.tensors)
        if not size or growth * size > max(SMALL_SIZE, 2 * size):
            return None
        case = seed.operator.in_place_of(seed.case, seed.operator.space.build(seed.path, point, self._rng))
        replay = Replay(case, None, seed.policy) if case else None
        return replay if replay and replay.simulator.terms <= _MAX_TERMS else None

    def _probe(self, replay: Replay | None) -> None:
        """Run a case, and keep the outcome unless it is no evidence, as a failure from another bug is not."""
        if replay is None or self._calls_left <= 0 or not self._is_evidence(replay):
            return
        result = self._check(replay.case)
        self._calls_left -= 1
        if result is None or result.failure in NOT_PROBED:
            self._calls_left = 0
        elif result.status is Status.PASS:
            if result.counts.elements > result.counts.unchecked and (
                not self._first.variant or self._first.variant in result.variants
            ):
                self._probes.append(_Probe(replay, fails=False))
        elif result.broken and self._has_the_bug(replay, result):
            self._probes.append(_Probe(replay, fails=True))

    def _has_the_bug(self, replay: Replay, result: Result) -> bool:
        if self._form and result.errors.sample:
            answered = Replay.of(result, replay.case, replay.policy)
            return Failure(answered, result.errors.sample).compare([self._form]).likeness is not Likeness.NONE
        # A bug that gives wrong values on one case may read stray memory on the next.
        return result.status is self._first.status


def _free_sizes(seed: Replay) -> list[SizeDimension]:
    assert seed.operator.space is not None
    return [
        each for each in seed.operator.space.free_dimensions if isinstance(each, SizeDimension) and each in seed.point
    ]


def propose(failures: Sequence[Point], passes: Sequence[Point], without: set[Term]) -> list[Term]:
    """Terms that hold for every failure. Each in turn rules out the most of the passes that remain.

    There are none unless they rule out at least half of the passes between them.
    """
    dimensions = [each for each in failures[0] if each.subject and all(each in point for point in failures)]
    candidates = [term for each in dimensions for term in _terms(each, sorted({point[each] for point in failures}))]
    holds = {term: np.array(list(map(term.holds, passes))) for term in candidates if term not in without}
    terms: list[Term] = []
    left = np.ones(len(passes), bool)
    while holds and left.any():
        merits = {term: np.mean(~mask[left]) * term.worth for term, mask in holds.items()}
        best = max(merits, key=merits.__getitem__)
        if merits[best] < _MIN_SHARE:
            break
        terms.append(best)
        left &= holds.pop(best)
    return terms if left.mean() <= 1 / 2 else []


def _terms(dimension: Dimension, values: Sequence[Class]) -> Iterator[Term]:
    """The statements about one dimension that are true of all these values, which are sorted and distinct."""
    if dimension.negation:
        if len(values) == 1:
            yield Term(dimension.statement(values[0]), dimension, values.__contains__)
    elif isinstance(dimension, SizeDimension):
        yield from _terms_of_sizes(dimension, list(map(int, values)))
    elif len(values) <= MAX_ALTERNATIVES:
        yield Term(f"{dimension.subject} is {either(values)}", dimension, values.__contains__, len(values) > 1)


def _terms_of_sizes(dimension: Dimension, sizes: Sequence[int]) -> Iterator[Term]:
    def term(predicate: str, test: Callable[[int], object], beside: range | None = None) -> Term:
        text = f"{dimension.subject} is {predicate}"
        return Term(text, dimension, lambda size: bool(test(int(size))), beside is not None, beside)

    def of_width(width: int) -> Iterator[Term]:
        if all(size % width == 0 for size in sizes):
            yield term("even" if width == 2 else f"a multiple of {width}", lambda size: size % width == 0)
        elif all(size % width for size in sizes):
            yield term("odd" if width == 2 else f"not a multiple of {width}", lambda size: size % width)

    def over(limit: int) -> Term:
        return term(f"over {limit:,}", lambda size: size > limit, range(max(limit - 3, 1), sizes[0]))

    lowest, highest = sizes[0], sizes[-1]
    if lowest == highest and lowest <= _MAX_EXACT_SIZE:
        yield term(str(lowest), lambda size: size == lowest)
    for width in _VECTOR_WIDTHS:
        yield from of_width(width)
    # A kernel's limits are powers of two. If no case can be made just below the failures, a lower limit may still do.
    below = 1 << (lowest - 1).bit_length() >> 1
    yield from (over(limit) for limit in (below, below // 2) if limit)
    above = 1 << (highest - 1).bit_length()
    yield term(f"{above:,} or less", lambda size: size <= above, range(above + 1, 2 * above + 1))
