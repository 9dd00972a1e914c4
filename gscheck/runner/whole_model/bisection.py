"""Find the few things, among many, that a failure needs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Failure = TypeVar("Failure")

#: The search takes about log2(n) attempts for each item that it keeps. After this many it keeps all that is left.
MAX_ATTEMPTS = 64


def smallest_failure_among(
    items: Sequence[Item], attempt: Callable[[list[Item]], Failure | None], with_all: Failure
) -> Failure:
    """The failure that `attempt` gives for the fewest of the items. `with_all` is the one that it gives for them all.

    This is Junker's QuickXplain. No item that it keeps can be left out, and it prefers early ones.
    """
    smallest, attempts = with_all, 0

    def fails(chosen: list[Item]) -> bool:
        nonlocal smallest, attempts
        attempts += 1
        failure = attempt(chosen)
        smallest = failure or smallest
        return failure is not None

    def needed(chosen: list[Item], others: list[Item], *, is_untried: bool) -> list[Item]:
        """The fewest of the `others` that fail together with the `chosen`, as all of them do."""
        if is_untried and fails(chosen):
            return []
        if len(others) < 2 or attempts >= MAX_ATTEMPTS:
            return others
        early, late = others[: len(others) // 2], others[len(others) // 2 :]
        of_late = needed(chosen + early, late, is_untried=True)
        of_early = needed(chosen + of_late, early, is_untried=bool(of_late))
        return of_early + of_late

    needed([], list(items), is_untried=False)
    return smallest
