"""The limits on the work of one template or expression. They count and do not time, so they are the same everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from gscheck.errors import GscheckError

#: A step is a turn of a loop, a call or an include.
MAX_STEPS = 50_000
#: The characters and list items of all the values that are built, added up.
MAX_BUILT = 10_000_000
MAX_SHADER_CHARACTERS = 1_000_000
_SIZED = (str, range, list, tuple, dict)


class LimitError(GscheckError):
    """A template or an expression loops or grows past a limit. Unlike other errors, it never just fails a condition."""


@dataclass
class _Spent:
    steps: int = 0
    built: int = 0


#: Cases are planned in several threads, which share one sandbox.
_SPENT: ContextVar[_Spent] = ContextVar("spent")


@contextmanager
def own_budget() -> Iterator[None]:
    token = _SPENT.set(_Spent())
    try:
        yield
    finally:
        _SPENT.reset(token)


def spend(*, steps: int = 0, built: int = 0) -> None:
    """Outside `own_budget`, as when Jinja computes constants while it compiles, each amount is checked alone."""
    spent = _SPENT.get(None) or _Spent()
    spent.steps += steps
    spent.built += built
    if spent.steps > MAX_STEPS:
        raise LimitError(f"it passes the limit of {MAX_STEPS:,} loop turns, calls and includes")
    if spent.built > MAX_BUILT:
        raise LimitError(f"it passes the limit of {MAX_BUILT:,} characters and list items")


def size_of(value: Any) -> int:
    """A list that stands in another list twice counts twice, as it would be printed twice."""
    size, waiting = 0, [value]
    while waiting and size <= MAX_BUILT:
        value = waiting.pop()
        if isinstance(value, _SIZED):
            size += len(value)
        if isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            waiting += [item for item in items if isinstance(item, _SIZED)]
    return size


def counted(value: Any) -> Any:
    """Pay for a value that has been built, and return it."""
    if not isinstance(value, int | float):
        spend(built=size_of(value))
    return value
