"""Small helpers for writing messages: escaping, counts, numbers and spelling suggestions."""

import hashlib
import math
import shlex
import signal
from collections.abc import Container, Iterable, Sequence

#: Comparing words takes quadratic time, so only the start of a very long one is compared.
_COMPARED_CHARACTERS = 100
_MAX_LISTED = 4


def printable(text: str) -> str:
    """Escape whatever a terminal or an XML parser would not treat as plain text, line breaks included."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shell_word(word: str) -> str:
    """Quote a word so that a shell reads it back unchanged and a terminal shows it safely."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(_escape_for_shell(byte) for byte in word.encode(errors="backslashreplace"))
    return f"$'{escaped}'"


def _escape_for_shell(byte: int) -> str:
    """One byte as it is written inside a shell's `$'...'` quotes."""
    character = chr(byte)
    if character.isascii() and character.isprintable() and character not in "'\\":
        return character
    return f"\\x{byte:02x}"


def shorten(text: str, limit: int = 60) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - len("...")] + "..."


def unused_name(name: str, taken: Container[str]) -> str:
    """The first of NAME, NAME-2, NAME-3 and so on that is not taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in "1 case" or "1,200 cases"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def either(words: Iterable[object]) -> str:
    """Join words as in "a, b or c"."""
    return _join(words, "or")


def all_of(words: Iterable[object]) -> str:
    """Join words as in "a, b and c"."""
    return _join(words, "and")


def some_of(words: Sequence[object]) -> str:
    """Join words as in "a, b, c and 5 others"."""
    if len(words) > _MAX_LISTED:
        shown = _MAX_LISTED - 1
        words = [*words[:shown], plural(len(words) - shown, "other")]
    return all_of(words)


def _join(words: Iterable[object], conjunction: str) -> str:
    *most, last = map(str, words)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is probably a misspelling of. `cutoff` is the least similarity, from 0 to 1."""
    import difflib  # It is imported late because only a mistake needs it.

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    lower_word = word.lower()[:_COMPARED_CHARACTERS]
    # difflib gives a short word with swapped letters a low score, so look for the same letters first.
    for lower_candidate, candidate in by_lower_case.items():
        if sorted(lower_candidate) == sorted(lower_word):
            return candidate
    matches = difflib.get_close_matches(lower_word, by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str | None) -> str:
    """A hint that names the word, or no hint if there is no word."""
    return f'did you mean "{word}"?' if word else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint that names the likely word, or else the choices."""
    choices = list(known)
    if match := closest(word, choices):
        return did_you_mean(match)
    return f"use {either(choices)}" if choices else ""


def describe_exit(status: int) -> str:
    """How a process ended, given `subprocess`'s return code."""
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"was killed by {name}"


def two_digits(number: float) -> str:
    """A number to two digits, as in 0.02 or 1.5e-4."""
    if number == 0 or 0.01 <= abs(number) < 100 or not math.isfinite(number):
        return f"{number:.2g}"
    digits, exponent = f"{number:.1e}".split("e")
    return f"{digits.removesuffix('.0')}e{int(exponent)}"


def format_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row, with the cells padded so that they form columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return lines


def fingerprint(content: bytes, length: int = 8) -> str:
    """A short hash of some content. Reports show it as the version of a kernel that states none."""
    return hashlib.sha256(content).hexdigest()[:length]
