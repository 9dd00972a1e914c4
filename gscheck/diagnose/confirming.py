"""Once a search has found a fault, find the other failures that it explains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gscheck.core.result import Result
from gscheck.core.traits import Traits
from gscheck.diagnose.evidence import LIKE_ERROR_RATIO, Fit
from gscheck.diagnose.reopening import Cases

#: Failures are tried in order of their likeness to the searched one, until this many in a row are not reproduced.
_MAX_MISSES_IN_A_ROW = 24
#: With more failures than this, simulating a fault on every one would take longer than the run did.
_MAX_SIMULATED_IN_FULL = 400
#: It is then presumed for the rest of a path once it has reproduced this many there, and missed none.
_ENOUGH_ON_A_PATH = 2


def confirmations(fit: Fit, searched: int, failures: Sequence[int], cases: Cases) -> Iterator[tuple[int, Fit]]:
    """The rows among `failures` that the fit's variant explains too, each with its own fit."""
    results = cases.table.results
    rows = [row for row in failures if cases.applies(fit.variant, row)]
    rows.sort(key=cases.table.distances_from(searched).__getitem__)
    reproduced: dict[Traits, list[Result]] = defaultdict(list)
    reproduced_rows: list[int] = []
    paths_with_a_miss = set()
    misses = 0
    for row in rows:
        path = cases.traits(row)
        may_presume = len(rows) > _MAX_SIMULATED_IN_FULL and path not in paths_with_a_miss
        # A second bug on the same path usually needs an unusual case, or gives another kind of error.
        is_usual = may_presume and not cases.table.has_new_value(row, reproduced_rows)
        if is_usual and _resembles_reproduced(results[row], reproduced[path]):
            yield row, fit._replace(weak=True, presumed=True)
        elif cases.can_try(fit.variant, row) and (confirmed := cases.open(row).confirm(fit)):
            yield row, confirmed
            reproduced[path].append(results[row])
            reproduced_rows.append(row)
            misses = 0
        else:
            paths_with_a_miss.add(path)
            misses += 1
            if misses == _MAX_MISSES_IN_A_ROW:
                return


def _resembles_reproduced(failure: Result, reproduced: Sequence[Result]) -> bool:
    def has_a_like_error(other: Result) -> bool:
        smaller, larger = sorted([failure.relative, other.relative])
        return bool(failure.nonfinite) == bool(other.nonfinite) and larger <= LIKE_ERROR_RATIO * smaller

    return len(reproduced) >= _ENOUGH_ON_A_PATH and any(map(has_a_like_error, reproduced))
