"""The suites `core` and `edge` in full: their designed cases, and then a covering array for the targets that remain."""

import functools

from scripts.suites import core, edge
from scripts.suites.builders import Suite, read_cases
from scripts.suites.combinations import Combination, add_combination, classes_of, combinations_beside
from scripts.suites.round_shapes import round_shapes


def build_core() -> Suite:
    return with_combinations(core.build(), extreme=False)


def build_edge() -> Suite:
    return with_combinations(edge.build(), extreme=True)


def with_combinations(suite: Suite, *, extreme: bool) -> Suite:
    for combination in combinations():
        if bool(combination.extreme_words) == extreme:
            add_combination(suite, combination)
    return suite


@functools.cache
def combinations() -> list[Combination]:
    suites = [core.build(), edge.build()]
    covered = [classes_of(case.node) for suite in suites for case in read_cases(suite.document(suite.cases))]
    rounds = round_shapes()
    return rounds + combinations_beside(covered + [combination.classes for combination in rounds])
