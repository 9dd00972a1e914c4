"""The suites `core` and `edge` in full: designed cases, a covering array for what remains, and later cases."""

import functools

from scripts.suites import core, edge
from scripts.suites.builders import Suite, read_cases
from scripts.suites.combinations import GRID_SAMPLE, Combination, add_combination, combinations_beside
from scripts.suites.constant_grids import add_constant_grids
from scripts.suites.covering import classes_of
from scripts.suites.guards import add_guards
from scripts.suites.realistic import add_realistic
from scripts.suites.round_shapes import round_shapes


def build_core() -> Suite:
    suite = with_combinations(core.build(), extreme=False)
    # The covering array is released, and its search depends on all the cases before it. So later cases come after it.
    suite.revision = 3
    add_guards(suite)
    add_realistic(suite)
    add_constant_grids(suite)
    return suite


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
    covered = [
        classes_of(GRID_SAMPLE, case.node) for suite in suites for case in read_cases(suite.document(suite.cases))
    ]
    rounds = round_shapes()
    return rounds + combinations_beside(covered + [combination.classes for combination in rounds])
