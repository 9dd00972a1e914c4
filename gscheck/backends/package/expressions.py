"""The expressions in a manifest."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, TemplateAssertionError, TemplateSyntaxError, Undefined, nodes
from jinja2.environment import TemplateExpression

from gscheck.backends.package.budget import LimitError, own_budget
from gscheck.backends.package.helpers import HELPERS
from gscheck.backends.package.sandbox import NESTED_TOO_DEEPLY, Sandbox, Scope, as_text
from gscheck.errors import GscheckError, Problem
from gscheck.text import shorten

_SANDBOX = Sandbox()


class PackageError(GscheckError):
    """A mistake in a package that shows only when a case is planned."""

    def __init__(self, place: Problem, cause: str) -> None:
        super().__init__(str(replace(place, cause=cause)))
        self.reason = cause


@dataclass(frozen=True)
class Expression:
    """A JSON value in which each string is a Jinja expression. It is usually just one string."""

    source: Any
    place: Problem  # Where it stands in the manifest. It has no cause.
    is_understood: bool = True  # It uses no name that gscheck does not know.

    def __str__(self) -> str:
        return f"`{shorten(as_text(self.source))}`"

    def evaluate(self, scope: Scope) -> Any:
        """Raises PackageError or LimitError. The value may be undefined, which is an error only where it is used."""
        try:
            with own_budget():
                return _evaluate(self.source, scope)
        except NotImplementedError:
            raise
        except LimitError as error:
            raise LimitError(str(replace(self.place, cause=str(error)))) from None
        except Exception as error:  # It can be any error of Python's operators, or of a helper's.
            raise PackageError(self.place, f"{self} cannot be evaluated: {error}") from None

    def evaluate_or_undefined(self, scope: Scope) -> Any:
        """For a derived value, which may make no sense for a case that never uses it.

        Any use of it is then an error. If it were merely false, an `if` would take the other branch in silence.
        """
        try:
            return self.evaluate(scope)
        except PackageError as error:
            return StrictUndefined(f"{self.place.key}: {error.reason}")

    def whole_number(self, scope: Scope, lowest: int, highest: int) -> int:
        return self.as_whole_number(self.evaluate(scope), lowest, highest)

    def as_whole_number(self, value: Any, lowest: int, highest: int) -> int:
        """Check the value, or a part of it. A fraction is never cut off, as that would hide a missing `ceilDiv`."""
        if not isinstance(value, int | float) or not lowest <= value <= highest or value != int(value):
            raise self.mistake(value, f"a whole number from {lowest:,} to {highest:,}")
        return int(value)

    def mistake(self, value: Any, wanted: str) -> PackageError:
        if isinstance(value, Undefined):
            return PackageError(self.place, f"{self} has no value: {value._undefined_message}")
        return PackageError(self.place, f"{self} gives {shorten(repr(value))}, which is not {wanted}")


def _evaluate(source: Any, scope: Scope) -> Any:
    if isinstance(source, str):
        return _compiled(source)(scope)
    if isinstance(source, list):
        return [_evaluate(item, scope) for item in source]
    if isinstance(source, dict):
        return {key: _evaluate(item, scope) for key, item in source.items()}
    return source


@cache
def _compiled(text: str) -> TemplateExpression:
    try:
        return _SANDBOX.compile_expression(text, undefined_to_none=False)
    except RecursionError:
        raise TemplateSyntaxError(NESTED_TOO_DEEPLY, 1) from None


def unknown_names(source: Any, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """The kind and the name of each helper, filter or value that is not known. Raises TemplateSyntaxError."""
    for text in _strings_in(source):
        for kind, name in _names_to_look_up(text):
            if kind != "name" or name not in known:
                yield kind, name


def _strings_in(source: Any) -> Iterator[str]:
    if isinstance(source, str):
        yield source
    elif isinstance(source, list):
        for item in source:
            yield from _strings_in(item)
    elif isinstance(source, dict):
        for item in source.values():
            yield from _strings_in(item)


def _syntax_tree(text: str) -> nodes.Template:
    return _SANDBOX.parse("{{ " + text + " }}")


@cache
def _names_to_look_up(text: str) -> list[tuple[str, str]]:
    with contextlib.suppress(TemplateAssertionError):  # The syntax is right, and a filter or a test is unknown.
        _compiled(text)
    tree = _syntax_tree(text)
    called = [call.node for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)]
    found = [("helper", node.name) for node in called if node.name not in HELPERS and node.name not in _SANDBOX.globals]
    found += [("filter", node.name) for node in tree.find_all(nodes.Filter) if node.name not in _SANDBOX.filters]
    found += [("test", node.name) for node in tree.find_all(nodes.Test) if node.name not in _SANDBOX.tests]

    may_be_undefined = {
        node.node.name
        for node in tree.find_all((nodes.Filter, nodes.Test))
        if node.name in ("default", "defined", "undefined") and isinstance(node.node, nodes.Name)
    }
    for node in tree.find_all(nodes.Name):
        if node.name not in may_be_undefined and not any(node is function for function in called):
            found.append(("name", node.name))
    return list(dict.fromkeys(found))


def members_used(source: Any) -> Iterator[tuple[str, str]]:
    """Each `object.member` of an expression whose syntax is right, such as ("shapes", "x")."""
    for text in _strings_in(source):
        for node in _syntax_tree(text).find_all(nodes.Getattr):
            if isinstance(node.node, nodes.Name):
                yield node.node.name, node.attr
