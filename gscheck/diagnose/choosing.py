"""Choose the few cases on which diagnosis spends its time. Cases are named by their rows in the table."""

from collections.abc import Sequence

import numpy as np

from gscheck.diagnose.cases import CaseTable
from gscheck.diagnose.conditions import satisfying, separating_condition
from gscheck.diagnose.evidence import CLEAR_COUNT

#: A case with more elements than this is chosen only if there is no smaller one to choose.
_SMALL_SIZE = 30_000
_MODERATE_SIZE = 300_000
#: Rival faults are compared on this many failures that are like the searched one, and as many others.
_COMPARED_COUNT = 6
#: A fault is tried on this many passes of each sort that `passes_to_try` lists.
_PASSES_OF_EACH_SORT = 8


def next_to_search(table: CaseTable, candidates: Sequence[int], searched: Sequence[int]) -> int:
    """A small failure with many wrong elements. Failures unlike those searched so far may well have another cause."""
    small = _small_ones(table, candidates)
    clear = [row for row in small if table.results[row].wrong >= CLEAR_COUNT] or small
    if not searched:
        return min(clear, key=lambda row: table.results[row].size)
    novelty = np.min([table.distances_from(row) for row in searched], axis=0)
    # Faults that spoil only a few elements, and those that need a large image, must get their turn too.
    larger = [row for row in candidates if _SMALL_SIZE < table.results[row].size <= _MODERATE_SIZE] or small
    turns = (larger, clear, small)
    return max(turns[len(searched) % len(turns)], key=novelty.__getitem__)


def varied_failures(table: CaseTable, failures: Sequence[int], count: int) -> list[int]:
    """The smallest failure of each cause, and then those that are least like the ones chosen so far."""
    by_size = sorted(failures, key=lambda row: table.results[row].size)
    smallest_of_each_cause = {table.results[row].cause: row for row in reversed(by_size)}
    chosen = [row for row in by_size if row in smallest_of_each_cause.values()][:count]
    others = _small_ones(table, [row for row in by_size if row not in chosen], at_least=0)
    while others and len(chosen) < count:
        novelty = np.min([table.distances_from(row) for row in chosen], axis=0)
        chosen.append(max(others, key=novelty.__getitem__))
        others.remove(chosen[-1])
    return chosen


def failures_to_compare(table: CaseTable, failures: Sequence[int], searched: int) -> list[int]:
    others = _small_ones(table, [row for row in failures if row != searched], at_least=2 * _COMPARED_COUNT)
    by_likeness = sorted(others, key=table.distances_from(searched).__getitem__)
    return by_likeness[:_COMPARED_COUNT] + _some_of(by_likeness[_COMPARED_COUNT:], _COMPARED_COUNT)


def passes_to_try(table: CaseTable, passes: Sequence[int], reproduced: Sequence[int]) -> list[int]:
    """The passes that a fault is most likely to fail, if the kernel has it only in some of its code.

    They are those most like a failure that the fault reproduces, those that meet the condition of its failures, those
    that miss just one term of that condition, and some others at random. For example, if the failures all have far
    coordinates and 8 channels, passes with far coordinates and other channel counts are tried.
    """
    smallest = min(reproduced, key=lambda row: table.results[row].size)
    size_limit = max(4 * table.results[smallest].size, _MODERATE_SIZE)
    passes = [row for row in passes if table.results[row].size <= size_limit]
    by_likeness = sorted(passes, key=table.distances_from(smallest).__getitem__)
    chosen = by_likeness[:_PASSES_OF_EACH_SORT] + _some_of(_small_ones(table, passes), 2 * _PASSES_OF_EACH_SORT)

    terms = separating_condition(table, reproduced).terms
    for missed in (None, *terms):
        is_near_miss = satisfying(table, [term for term in terms if term is not missed])
        if missed:
            is_near_miss &= ~missed.holds
        chosen += _some_of(_small_ones(table, [row for row in passes if is_near_miss[row]]), _PASSES_OF_EACH_SORT)
    return list(dict.fromkeys(chosen))


def _small_ones(table: CaseTable, rows: Sequence[int], at_least: int = 3) -> list[int]:
    small = [row for row in rows if table.results[row].size <= _SMALL_SIZE]
    return small if len(small) >= at_least else sorted(rows, key=lambda row: table.results[row].size)[:at_least]


def _some_of(rows: Sequence[int], count: int) -> list[int]:
    """The choice is random, since a regular step could keep to one sort of case, but it is the same in every run."""
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[:count]]
