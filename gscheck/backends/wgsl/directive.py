"""A shader's `// gscheck:` comments, which say what it computes and which cases it supports."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gscheck.errors import BackendUnavailableError
from gscheck.ops import BUILT_IN_OPERATORS, DEFAULT_OPERATOR
from gscheck.ops.operator import BuiltInOperator
from gscheck.text import suggest

_COMMENT = re.compile(r"^[ \t]*//[ \t]*gscheck:(.*)$", re.MULTILINE)
_OPERATOR_KEY = "op"

#: For each key, the values that a directive may list, or those that it does list.
Choices = Mapping[str, tuple[str, ...]]


class _Assignment(NamedTuple):
    key: str
    text: str  # All that follows the equals sign.
    location: str

    def refusal(self, value: str, allowed: Collection[str]) -> BackendUnavailableError:
        return BackendUnavailableError(f'{self.location}: unknown {self.key} "{value}"', suggest(value, allowed))


class Directive:
    """All such comments of a shader, as `// gscheck: rank=4,5 mode=linear`. If a key is repeated, the last counts."""

    def __init__(self, text: str, file_name: str) -> None:
        self._assignments: list[_Assignment] = []
        for comment in _COMMENT.finditer(text):
            line = text.count("\n", 0, comment.start()) + 1
            for assignment in re.sub(r"\s*([=,])\s*", r"\1", comment[1]).split():
                key, _, listed = assignment.partition("=")
                self._assignments.append(_Assignment(key, listed, f"{file_name}:{line}"))

    def operator(self) -> BuiltInOperator:
        """The operator that `op=` names, with or without its domain."""
        # Where two domains have the same name, it stands for the operator that is listed first.
        bare = {operator.name: operator for operator in reversed(BUILT_IN_OPERATORS)}
        known = bare | {operator.qualified_name: operator for operator in BUILT_IN_OPERATORS}
        name = DEFAULT_OPERATOR
        for assignment in self._assignments:
            if assignment.key == _OPERATOR_KEY:
                name = assignment.text
                if name not in known:
                    raise assignment.refusal(name, sorted(bare))
        return known[name]

    def read(self, allowed: Choices) -> Choices:
        """The values of each key that is given, but for `op`. Any key or value that is not allowed is an error."""
        listed = {}
        for assignment in self._assignments:
            key = assignment.key
            if key == _OPERATOR_KEY:
                continue
            if key not in allowed:
                raise BackendUnavailableError(f'{assignment.location}: unknown key "{key}"', suggest(key, allowed))
            listed[key] = tuple(assignment.text.split(","))
            for value in listed[key]:
                if value not in allowed[key]:
                    raise assignment.refusal(value, allowed[key])
        return listed
