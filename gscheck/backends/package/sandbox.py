"""Jinja as packages are written for it: in a sandbox, and with the values of the publisher's JavaScript engine."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from jinja2 import BaseLoader, TemplateSyntaxError, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from gscheck.backends.package.helpers import HELPERS, as_number

#: The values that an expression or a template can name. They are only dictionaries, lists, text, numbers and `Names`,
#: since the sandbox would allow any public method of another object, such as an array's `tofile`.
Scope = Mapping[str, Any]
NESTED_TOO_DEEPLY = "it is nested too deeply"


class Names:
    """A JavaScript `Set`, such as `device.features`."""

    def __init__(self, names: frozenset[str] = frozenset()) -> None:
        self._names = names

    def has(self, name: str) -> bool:
        return name in self._names

    __contains__ = has


class _Unprintable(Undefined):
    """A template may test a value that only some variants define. To print it or loop over it is a mistake."""

    __str__ = __iter__ = __len__ = Undefined._fail_with_undefined_error


def as_text(value: Any) -> str:
    """JavaScript prints `4`, `true` and `1,2` where Python prints `4.0`, `True` and `[1, 2]`."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    return _float_as_text(value) if isinstance(value, float) else str(value)


def _float_as_text(number: float) -> str:
    if not math.isfinite(number):
        return json.dumps(number)  # "NaN", "Infinity" or "-Infinity".
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return np.format_float_positional(number, trim="-")
    return np.format_float_scientific(number, trim="-", exp_digits=1)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops: ClassVar[frozenset[str]] = frozenset({"/", "%", "**"})  # type: ignore[misc]
    helpers = HELPERS

    def __init__(self, loader: BaseLoader | None = None) -> None:
        super().__init__(
            loader=loader,
            extensions=["jinja2.ext.loopcontrols"],
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,  # Otherwise an include's last line, perhaps a comment, joins the next one.
            undefined=_Unprintable,
            finalize=as_text,
            auto_reload=False,
        )
        self.filters["string"] = as_text
        self.filters["join"] = self._join
        self.filters["reverse"] = lambda items: items[::-1]

    def compile(self, source: Any, name: Any = None, filename: Any = None, *flags: Any, **named_flags: Any) -> Any:
        try:
            tree = self.parse(source, name, filename) if isinstance(source, str) else source
            return super().compile(self.rewrite(tree, filename), name, filename, *flags, **named_flags)
        except RecursionError:
            raise TemplateSyntaxError(NESTED_TOO_DEEPLY, 1, name, filename) from None
        except SyntaxError as error:  # Jinja has accepted it, but Python refuses the code that Jinja makes of it.
            raise TemplateSyntaxError(error.msg, 1, name, filename) from None

    def rewrite(self, tree: nodes.Template, filename: str | None) -> nodes.Template:
        """Change a template or an expression between parsing and compiling."""
        _Rewriter(tree).visit(tree)
        tree.set_environment(self)
        return tree

    def _join(self, items: Iterable[Any], separator: str = "", attribute: str | None = None) -> str:
        """Jinja's own filter would print the items as Python does."""
        return separator.join(as_text(self.getitem(item, attribute) if attribute else item) for item in items)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            return HELPERS["pow"](left, right)
        if operator == "%":
            remainder = abs(left) % abs(right)
            return remainder if left >= 0 else -remainder
        return as_number(left / right) if right != 0 else left * math.inf

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A key comes before a method, because a tensor may well be called "values".
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, list | str) and attribute == "length":
            return len(obj)
        if isinstance(obj, Mapping) and not hasattr(obj, attribute):
            return self.undefined(name=attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, Undefined) and not function._undefined_hint:  # The sandbox gives its refusals a hint.
            raise NotImplementedError(f'gscheck does not know the helper "{function._undefined_name}"')
        return super().call(context, function, *arguments, **keywords)


class _Rewriter(NodeTransformer):
    def __init__(self, tree: nodes.Template) -> None:
        self._macros = {macro.name for macro in tree.find_all(nodes.Macro)}
        for statement in tree.find_all(nodes.FromImport):
            self._macros |= {name if isinstance(name, str) else name[1] for name in statement.names}

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802 - Jinja finds the method by this name.
        """`~` would print its operands as Python does."""
        self.generic_visit(node)
        node.nodes = [nodes.Filter(part, "string", [], [], None, None, lineno=node.lineno) for part in node.nodes]
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        """A helper is not looked up among the values, since a derived value may have its name, such as `rows`."""
        self.generic_visit(node)
        if isinstance(node.node, nodes.Name) and node.node.name in HELPERS.keys() - self._macros:
            helper = nodes.Getitem(nodes.EnvironmentAttribute("helpers"), nodes.Const(node.node.name), "load")
            node.node = helper.set_lineno(node.lineno)  # type: ignore[assignment]
        return node
