"""Open the cases of a table again as diagnosis needs them, and keep the recent ones open."""

from collections.abc import Callable
from functools import lru_cache

from gscheck.core.case import Case
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.core.traits import Traits
from gscheck.diagnose.budget import Budget
from gscheck.diagnose.cases import CaseTable
from gscheck.diagnose.replay import Replay
from gscheck.ops import find_operator
from gscheck.ops.fault import FaultForm

# This many cases stay open for the next fault, unless they have more elements than this.
_MAX_OPEN_CASES = 128
_MAX_OPEN_SIZE = 200_000


class Cases:
    """A case is named by its row in the table. All of them share one budget."""

    def __init__(
        self, table: CaseTable, case_of: Callable[[Result], Case], policy_for: Callable[[Case], Policy]
    ) -> None:
        self.table = table
        self._case_of = case_of
        self._policy_for = policy_for
        self._budget = Budget(result.size for result in table.results)
        self._open_small_case = lru_cache(_MAX_OPEN_CASES)(self._open_case)
        self._open_large_case = lru_cache(1)(self._open_case)
        self._traits_by_labels: dict[tuple[str, ...], Traits] = {}

    def open(self, row: int) -> Replay:
        is_small = self.table.results[row].size <= _MAX_OPEN_SIZE
        return self._open_small_case(row) if is_small else self._open_large_case(row)

    def traits(self, row: int) -> Traits:
        result = self.table.results[row]
        labels = tuple(result.traits.values())
        if labels not in self._traits_by_labels:
            case = self._case_of(result)
            assert case.node is not None
            self._traits_by_labels[labels] = find_operator(case.op).traits(case.node)
        return self._traits_by_labels[labels]

    def applies(self, variant: FaultForm, row: int) -> bool:
        return variant.fault.applies(self.traits(row))

    def can_try(self, variant: FaultForm, row: int) -> bool:
        return self.applies(variant, row) and self.open(row).can_afford()

    def _open_case(self, row: int) -> Replay:
        result = self.table.results[row]
        case = self._case_of(result)
        return Replay(case, result, self._policy_for(case), self._budget)
