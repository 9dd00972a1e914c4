"""What every part of a manifest is read with: the known keys, expressions, and the record of what is unknown."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from jinja2 import TemplateSyntaxError

from gscheck.backends.package.expressions import Expression, members_used, unknown_names
from gscheck.backends.package.helpers import HELPERS
from gscheck.backends.package.manifest import Derived
from gscheck.fixture.cursor import Cursor, Rejected
from gscheck.fixture.keys import NEAR_MISS_SIMILARITY
from gscheck.fixture.reader import read_requirements
from gscheck.model.case import Requirements
from gscheck.text import closest, did_you_mean, suggest

T = TypeVar("T")

#: The keys of each kind of object. Those after the semicolon change nothing in a test.
_KEYS = {
    "manifest": "domain name sinceVersion inputs outputs args attributes attributeConstraints typeConstraints tunables "
    "derive bindings requires when variants ; $schema conformance",
    "tensor": "onnx dtype optional rank shape storage ; narrowing",
    "arg": "onnx required ; kind",
    "attribute": "default",
    "constraint": "required values",
    "tunable": "default",
    "requires": "features limits ; subgroupMatrixConfigs",
    "variant": "id priority requires when demoteWhen supersededBy derive intermediates passes",
    "intermediate": "id dtype shape zeroInit",
    "pass": "shader entryPoint derive bindings dispatch ; id name viewAlias",
    "loop": "repeat passes ; id",
    "repeat": "index count",
    "binding": "name arg scratch buffer elementType length struct structName",
    "field": "name type value default ; required internal",
    "dispatch": "x y z",
}
_COMMENT_KEYS = ("description", "$comment")
_RESERVED_NAMES = ("device", "env")
#: For each object that an expression can use, the parts of the manifest that declare its members.
_DECLARED_IN = {
    **dict.fromkeys(("shapes", "ranks", "tensorDtypes"), ("inputs", "outputs")),
    **dict.fromkeys(("dtypes", "logicalDtypes"), ("typeConstraints",)),
    "present": ("inputs", "outputs", "args"),
    "attrs": ("attributes", "attributeConstraints"),
    "args": ("args",),
    "tunables": ("tunables",),
}


class Reader:
    """What the readers of the manifest and of a variant share."""

    def __init__(self, root: Cursor, names: Collection[str]) -> None:
        self.root = root
        self.names = set(names)  # The names that an expression may use at this point.
        self.unknown: list[str] = []

    def note_unknown(self, cursor: Cursor, what: str, hint: str = "") -> None:
        cursor.report(f"gscheck does not know {what}, so it declines the cases that need it", hint, warning=True)
        self.unknown.append(f"{what} ({cursor.source.label}:{cursor.place().line})")

    def check_keys(self, cursor: Cursor, kind: str) -> bool:
        """Return whether all the keys are known."""
        unknown_keys = cursor.unknown_keys([*_KEYS[kind].replace(";", "").split(), *_COMMENT_KEYS])
        for key in unknown_keys:
            self.note_unknown(cursor.at(key), f'the key "{key}"')
        return not unknown_keys

    def require_known_keys(self, cursor: Cursor, kind: str) -> None:
        """An object with an unknown key may be of another kind altogether, so the keys that it lacks are no error."""
        if not self.check_keys(cursor, kind):
            raise Rejected

    def known_choice(self, cursor: Cursor, choices: Collection[str], what: str) -> str:
        """For a word of which the publisher's loader may know more than gscheck. `what` has a `{}` for the word."""
        word = cursor.string()
        if word not in choices:
            self.note_unknown(cursor, what.format(word), suggest(word, choices))
            raise Rejected
        return word

    def expression(self, cursor: Cursor) -> Expression:
        try:
            unknown = list(unknown_names(cursor.value, self.names))
        except TemplateSyntaxError as error:
            raise cursor.reject(f"not an expression: {error.message}") from None
        for kind, name in unknown:
            similar = closest(name, {"name": self.names, "helper": HELPERS}.get(kind, ()))
            self.note_unknown(cursor, f'the {kind} "{name}"', did_you_mean(similar))
        self._warn_of_misspelt_members(cursor)
        return Expression(cursor.value, cursor.place(), is_understood=not unknown)

    def _warn_of_misspelt_members(self, cursor: Cursor) -> None:
        """A condition with such a slip never holds, and so turns its variant off in silence.

        A package may read a member that it does not declare, so only a near miss of a declared one is reported.
        """
        for owner, member in dict.fromkeys(members_used(cursor.value)):
            parts = [self.root.value.get(key) for key in _DECLARED_IN.get(owner, ())]
            declared = [name for part in parts if isinstance(part, dict) for name in part]
            if member not in declared and (similar := closest(member, declared, cutoff=NEAR_MISS_SIMILARITY)):
                cursor.report(f"{owner}.{member} is not declared", did_you_mean(similar), warning=True)

    def conditions(self, cursor: Cursor, key: str) -> tuple[Expression, ...]:
        if isinstance(cursor.value.get(key), str):
            condition = cursor.at(key).attempt(self.expression)
            return (condition,) if condition else ()
        return read_items(cursor, key, self.expression)

    def derive(self, cursor: Cursor) -> Derived:
        derived = {}
        for name, entry in entries_of(cursor, "derive"):
            if name in _RESERVED_NAMES:
                entry.report("gscheck sets this name itself", "choose another")
            elif expression := entry.attempt(self.expression):
                derived[name] = expression
            self.names.add(name)
        return derived

    def requirements(self, cursor: Cursor) -> Requirements:
        def read(entry: Cursor) -> Requirements:
            self.check_keys(entry, "requires")
            return read_requirements(entry)

        return cursor.optional("requires", read, Requirements())


def entries_of(cursor: Cursor, key: str) -> list[tuple[str, Cursor]]:
    """The entries of an object that may be absent."""
    return [entry for entry in cursor.optional(key, Cursor.entries, default=[]) if entry[0] != "$comment"]


def read_items(cursor: Cursor, key: str, read: Callable[[Cursor], T]) -> tuple[T, ...]:
    """Read each item of a list that may be absent, and leave out those that are rejected."""
    values = (item.attempt(read) for item in cursor.optional(key, Cursor.items, default=[]))
    return tuple(value for value in values if value is not None)


def read_entries(cursor: Cursor, key: str, read: Callable[[str, Cursor], T]) -> tuple[T, ...]:
    values = (entry.attempt(partial(read, name)) for name, entry in entries_of(cursor, key))
    return tuple(value for value in values if value is not None)
