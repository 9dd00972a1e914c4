"""Select cases with `-k`."""

from collections.abc import Sequence

from gscheck.model.case import Case
from gscheck.ops import find_operator


def select(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases that match every pattern: a part of the id, or ATTRIBUTE=VALUE. Letter case is ignored."""
    return [case for case in cases if all(_matches(case, pattern.lower()) for pattern in patterns)]


def _matches(case: Case, pattern: str) -> bool:
    if pattern in case.id.lower():
        return True
    if case.node is None or "=" not in pattern:
        return False
    for name, value in find_operator(case.op).keywords(case.node).items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        if pattern == f"{name}={text}".lower():
            return True
    return False
