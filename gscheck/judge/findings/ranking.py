"""Turn each result's suspects into a diagnosis, using the evidence of the whole run.

One small case often fits several faults. The best explanation is the one that needs the fewest faults for all of a
backend's failures.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gscheck.model.result import Result

_CLEAR_WEIGHT = 2
_WEAK_WEIGHT = 1


class _Candidate(NamedTuple):
    backend: str
    fault: str


#: One result's candidates, in the catalogue's order, each with the weight of that result's evidence for it.
_Votes = dict[_Candidate, int]


def with_diagnoses(results: Sequence[Result]) -> list[Result]:
    shown_clearly = {
        _Candidate(result.backend, suspect.name)
        for result in results
        for suspect in result.suspects
        if not suspect.weak
    }
    votes = [_votes(result, shown_clearly) for result in results]
    ranks = _rank(votes)

    diagnosed = []
    for result, candidates in zip(results, votes, strict=True):
        if result.suspects:
            best_first = sorted(candidates, key=lambda candidate: ranks.get(candidate, len(ranks)))
            result = replace(result, diagnosis=tuple(candidate.fault for candidate in best_first))
        diagnosed.append(result)
    return diagnosed


def _votes(result: Result, shown_clearly: set[_Candidate]) -> _Votes:
    votes = {}
    for suspect in result.suspects:
        candidate = _Candidate(result.backend, suspect.name)
        if candidate in shown_clearly:
            votes[candidate] = _WEAK_WEIGHT if suspect.weak else _CLEAR_WEIGHT
    return votes


def _rank(votes: Sequence[_Votes]) -> dict[_Candidate, int]:
    """A greedy set cover: take the fault with the most evidence, set its results aside, and repeat."""
    ranks: dict[_Candidate, int] = {}
    unexplained = [candidates for candidates in votes if candidates]
    while unexplained:
        best = _best_supported(unexplained)
        ranks[best] = len(ranks)
        unexplained = [candidates for candidates in unexplained if best not in candidates]
    return ranks


def _best_supported(votes: Sequence[_Votes]) -> _Candidate:
    """Of two faults with equal evidence, the one that stands earlier in the results' lists wins."""
    weights: Counter[_Candidate] = Counter()
    positions: Counter[_Candidate] = Counter()
    for candidates in votes:
        for position, (candidate, weight) in enumerate(candidates.items()):
            weights[candidate] += weight
            positions[candidate] += position
    return min(weights, key=lambda candidate: (-weights[candidate], positions[candidate], candidate))
