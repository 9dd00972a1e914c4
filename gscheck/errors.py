"""Errors that are meant for the user. The command line renders them in one place."""

from collections.abc import Sequence
from dataclasses import dataclass

from gscheck.text import printable


class GscheckError(Exception):
    """Bad usage or bad input, with the cause and, where there is one, the way out."""

    exit_code = 2

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause, hint)
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause}; {self.hint}" if self.hint else self.cause


class BackendUnavailableError(GscheckError):
    """A backend cannot start here."""

    exit_code = 3


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong at one place in a file. Line 0 stands for the file as a whole."""

    file: str
    cause: str
    hint: str = ""
    line: int = 0
    column: int = 0
    case: str | None = None
    key: str = ""
    warning: bool = False

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        subject = ", ".join(filter(None, ["" if self.case is None else f'case "{self.case}"', self.key]))
        said = ": ".join(filter(None, ["warning" if self.warning else "", subject, self.cause]))
        return printable(f"{place}  {said}" + (f"; {self.hint}" if self.hint else ""))


class FixtureError(GscheckError):
    """Files that cannot be used, with everything that is wrong in them."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class UnreadableError(FixtureError):
    """A file that could not be opened at all, as opposed to one that is invalid."""
