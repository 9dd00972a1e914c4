"""Exit codes, and the errors that are meant for the user. The command line prints those in one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from gscheck.text import printable


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    BACKEND_UNAVAILABLE = 3
    NOTHING_JUDGED = 5
    INTERRUPTED = 130


class GscheckError(Exception):
    """Bad usage or bad input. `cause` says what is wrong, and `hint` how to fix it, if that is known."""

    exit_code: int = ExitCode.BAD_INPUT

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause, hint)
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause}; {self.hint}" if self.hint else self.cause


class BackendUnavailableError(GscheckError):
    """A backend cannot start here."""

    exit_code = ExitCode.BACKEND_UNAVAILABLE


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong at one place in a file. Line 0 stands for the file as a whole."""

    file: str
    cause: str
    hint: str = ""
    line: int = 0
    column: int = 0
    case: str | None = None  # The name of the case that the place is in.
    key: str = ""  # The keys that lead to the value, such as "inputs.x.shape[1]".
    warning: bool = False

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        parts = []
        if self.warning:
            parts.append("warning")
        if subject := self._subject():
            parts.append(subject)
        parts.append(self.cause)
        message = ": ".join(parts)
        if self.hint:
            message += f"; {self.hint}"
        return printable(f"{place}  {message}")

    def _subject(self) -> str:
        if self.case is None:
            return self.key
        if not self.key:
            return f'case "{self.case}"'
        return f'case "{self.case}", {self.key}'


class FixtureError(GscheckError):
    """Files that cannot be used, with everything that is wrong in them."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class UnreadableError(FixtureError):
    """A file that could not be opened at all, as opposed to one that is invalid."""
