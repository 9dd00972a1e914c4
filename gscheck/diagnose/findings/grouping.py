"""Group the failures of one operator on one backend, so that one bug is one finding.

Failures start in groups by the fault that explains them. Wrong values that no fault explains form one pool. Groups are
then joined where one condition separates them all from the passes about as well as each group's own does.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.result import FailureKind, Result
from gscheck.diagnose.cases import CaseTable
from gscheck.diagnose.conditions import Condition, separating_condition
from gscheck.diagnose.findings.naming import Name, Naming
from gscheck.judge.outputs import UNKNOWN_CAUSE

#: Two groups are joined if their common condition keeps this share of the precision.
_MIN_PRECISION_KEPT = 0.8
#: A few failures that have no condition of their own must not wipe out that of a larger group.
_MIN_PRECISION_OF_LARGER = 0.5
# A joined group keeps a name only if the fault accounts for this share of its failures.
_MIN_SHARE_FOR_FIRM_NAME = 0.5
_MIN_SHARE_FOR_OTHER_NAME = 0.8
# A group that has at most this share of another's failures is taken to be strays from it, unless this share of the
# cases that meet a simple condition of its own fail.
_MAX_SHARE_OF_STRAYS = 0.1
_MIN_PRECISION_APART = 0.8
#: A fault that explains more failures than this has not fitted them by chance.
_MAX_NAMED_STRAYS = 4


@dataclass(frozen=True, eq=False)
class Group:
    table: CaseTable
    rows: Sequence[int]
    name: Name | None = None

    @cached_property
    def condition(self) -> Condition:
        return separating_condition(self.table, self.rows)

    @property
    def results(self) -> list[Result]:
        return [self.table.results[row] for row in self.rows]

    @property
    def variants(self) -> set[str]:
        """The variants whose failures these are. A backend that has none counts as having one, with no name."""
        return {result.variant for result in self.results}

    @property
    def is_firmly_named(self) -> bool:
        return self.name is not None and self.name.support.is_firm

    @property
    def is_known(self) -> bool:
        return all(result.known for result in self.results)


class _Cause(NamedTuple):
    """What is known of a failure that no fault explains."""

    failure: FailureKind | None
    cause: str
    known: bool  # A new bug must not hide in a pool of failures that the baseline covers.


def group_failures(table: CaseTable, naming: Naming) -> list[Group]:
    by_name: dict[Name, list[int]] = defaultdict(list)
    unnamed = []
    for row, result in enumerate(table.results):
        if names := naming.names_for(row):
            by_name[names[0]].append(row)
        elif result.broken:
            unnamed.append(row)

    by_cause: dict[_Cause, list[int]] = defaultdict(list)
    for row in unnamed:
        result = table.results[row]
        # A fault that spoils the very same elements is the likeliest cause, though the values differ.
        # That is only a guess, so it never mixes a new failure with known ones, or the reverse.
        overlapping = [
            name
            for name, rows in by_name.items()
            if name.suspect.name in result.overlaps
            and any(table.results[other].known == result.known for other in rows)
        ]
        if overlapping:
            by_name[max(overlapping, key=lambda name: len(by_name[name]))].append(row)
        else:
            by_cause[_Cause(result.failure, result.cause, result.known and result.cause == UNKNOWN_CAUSE)].append(row)

    named = [Group(table, rows, name) for name, rows in by_name.items()]
    pools = [Group(table, rows) for key, rows in by_cause.items() if key.cause == UNKNOWN_CAUSE]
    others = [Group(table, rows) for key, rows in by_cause.items() if key.cause != UNKNOWN_CAUSE]
    return [*_joined([*named, *pools]), *others]


def _joined(groups: Sequence[Group]) -> list[Group]:
    """Each group, the largest first, joins the first earlier one that seems to be the same bug."""
    joined: list[Group] = []
    for group in sorted(groups, key=lambda group: -len(group.rows)):
        for number, larger in enumerate(joined):
            union = _union(larger, group)
            if _are_one_bug(larger, group, union):
                joined[number] = union
                break
        else:
            joined.append(group)
    return joined


def _union(larger: Group, smaller: Group) -> Group:
    rows = [*larger.rows, *smaller.rows]
    name = larger.name
    if name:
        results = [*larger.results, *smaller.results]
        share = sum(_is_accounted_for(result, name.suspect.name) for result in results) / len(rows)
        if share < (_MIN_SHARE_FOR_FIRM_NAME if name.support.is_firm else _MIN_SHARE_FOR_OTHER_NAME):
            name = None
    return Group(larger.table, rows, name)


def _is_accounted_for(result: Result, fault: str) -> bool:
    return fault in result.overlaps or any(suspect.name == fault for suspect in result.suspects)


def _are_one_bug(larger: Group, smaller: Group, union: Group) -> bool:
    if larger.is_known != smaller.is_known or (larger.is_firmly_named and smaller.is_firmly_named):
        return False
    if larger.variants.isdisjoint(smaller.variants):
        return False
    # Two bugs may well lie on one path, so groups that share no more than that are joined only if one is a few strays.
    if union.condition.is_about_paths_only and not _are_strays(smaller, larger):
        return False

    # Apart, the two groups say that a case fails only if it meets the one condition or the other.
    meets_either = larger.condition.holds | smaller.condition.holds
    passes = np.count_nonzero(union.table.passes_beside(union.rows) & meets_either)
    precision_apart = len(union.rows) / (len(union.rows) + int(passes))
    needed = max(_MIN_PRECISION_KEPT * precision_apart, _MIN_PRECISION_OF_LARGER * larger.condition.precision)
    return union.condition.precision >= needed


def _are_strays(smaller: Group, larger: Group) -> bool:
    """Whether a group is few beside the other, and has neither a well-founded name nor a fast path of its own."""
    if smaller.name and not smaller.name.suspect.vague:
        return len(smaller.rows) <= min(_MAX_NAMED_STRAYS, len(larger.rows) // 2)
    factor_terms = [term for term in smaller.condition.terms if not term.is_trait]
    has_fast_path = len(factor_terms) == 1 and smaller.condition.precision >= _MIN_PRECISION_APART
    # Two single cases, as a fuzzer's file has them, are as likely two bugs as one.
    is_few = len(smaller.rows) <= max(_MAX_SHARE_OF_STRAYS * len(larger.rows), 1) and len(larger.rows) > 1
    return is_few and not has_fast_path and not smaller.is_firmly_named
