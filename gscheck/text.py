"""Words for people: users' text made inert, counts, numbers and suggestions."""

import math
import shlex
import signal
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Escape whatever a terminal or an XML parser would not treat as plain text, line breaks included."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shell_word(word: str) -> str:
    """Quote a word so that a shell reads it back unchanged and a terminal shows it safely."""
    if word.isprintable():
        return shlex.quote(word)
    raw = word.encode(errors="backslashreplace")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def either(words: Iterable[object], conjunction: str = "or") -> str:
    """Join words as in "a, b or c"."""
    *most, last = map(str, words)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    import difflib  # only a mistake needs it

    by_folded = {candidate.lower(): candidate for candidate in known}
    folded = word.lower()[:100]
    for candidate, spelling in by_folded.items():
        if sorted(candidate) == sorted(folded):  # difflib rates swapped letters poorly in short words
            return spelling
    matches = difflib.get_close_matches(folded, by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str | None) -> str:
    """A hint that names the word, or no hint if there is no word."""
    return f'did you mean "{word}"?' if word else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint that names the likely word, or else the choices."""
    choices = list(known)
    if match := closest(word, choices):
        return did_you_mean(match)
    return f"use {either(choices)}" if choices else ""


def exit_words(status: int) -> str:
    """How a process ended, given `subprocess`'s return code."""
    if status >= 0:
        return f"exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was killed by {name}"


def rough(number: float) -> str:
    """A number to two digits, as in 0.02 or 1.5e-4."""
    if number == 0 or 0.01 <= abs(number) < 100 or not math.isfinite(number):
        return f"{number:.2g}"
    digits, exponent = f"{number:.1e}".split("e")
    return f"{digits.removesuffix('.0')}e{int(exponent)}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of words as lines, in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
