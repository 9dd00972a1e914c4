"""Keeps what a worker prints, and chooses the lines to show after a crash."""

import re
from pathlib import Path

from gscheck.text import plural

#: This much is kept of the start of the output, and this much of its end.
_HEAD_BYTES = 1 << 13
_TAIL_BYTES = 1 << 18

_FIRST_LINES = 6
_LAST_LINES = 12
_CAUSE_LINES = 3
_MAX_LINE_LENGTH = 300

#: Rust, C++, C and the sanitizers begin their report of a crash with these words. The backtrace comes after them.
_CAUSE = re.compile(r"panicked at|terminate called|terminating due to|Assertion .*failed|ERROR: \w+Sanitizer")
#: Python's own report of a crash goes on to list gscheck's frames and every loaded module, which help nobody.
_NOISE = ("Extension modules:", f'File "{Path(__file__).parents[1]}', 'File "<string>"')


class OutputLog:
    """The start and the end of a stream of output. Its size is limited, however much is printed."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._lost_the_middle = False

    def add(self, chunk: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        tail = self._tail + chunk[room:]
        if len(tail) > _TAIL_BYTES:
            self._lost_the_middle = True
        self._tail = tail[-_TAIL_BYTES:]

    @property
    def is_empty(self) -> bool:
        return not self._head

    def excerpt(self) -> tuple[str, ...]:
        """The first lines, the last lines and a crash's cause, under a heading. Empty if nothing was printed."""
        lines = self._lines()
        if not lines:
            return ()
        excerpt = ["output:"]
        previous = -1
        for number in _numbers_to_show(lines):
            left_out = number - previous - 1
            if left_out:
                count = "many lines" if self._lost_the_middle else plural(left_out, "line")
                excerpt.append(f"  [{count} left out]")
            excerpt.append(f"  {lines[number]}")
            previous = number
        return tuple(excerpt)

    def _lines(self) -> list[str]:
        separator = b"\n" if self._lost_the_middle else b""
        text = (self._head + separator + self._tail).decode(errors="replace")
        lines = [line.rstrip()[:_MAX_LINE_LENGTH] for line in text.splitlines()]
        return [line for line in lines if line and not line.lstrip().startswith(_NOISE)]


def _numbers_to_show(lines: list[str]) -> list[int]:
    numbers = range(len(lines))
    shown = {*numbers[:_FIRST_LINES], *numbers[-_LAST_LINES:]}
    # If the kernel printed a log before it crashed, the cause is neither at the start nor at the end.
    for number in numbers:
        if _CAUSE.search(lines[number]):
            shown.update(numbers[number : number + _CAUSE_LINES])
            break
    return sorted(shown)
