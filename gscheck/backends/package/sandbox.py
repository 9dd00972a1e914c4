"""Jinja as packages are written for it: in a sandbox, on a budget, and with the values of a JavaScript engine."""

import functools
import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, ClassVar, cast

import numpy as np
from jinja2 import BaseLoader, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from gscheck.backends.package.budget import counted, size_of, spend
from gscheck.backends.package.helpers import HELPERS, as_number

#: The values that an expression or a template can name. They are only dictionaries, lists, text, numbers and `Names`,
#: since the sandbox would allow any public method of another object, such as an array's `tofile`.
Scope = Mapping[str, Any]
NESTED_TOO_DEEPLY = "it is nested too deeply"
#: The filters and the methods of text whose result can be far larger than their arguments.
_PADDING = {"batch", "center", "expandtabs", "indent", "ljust", "replace", "rjust", "slice", "zfill"}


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


def _pay_for_padding(name: str, subject: Any, arguments: Sequence[Any]) -> None:
    """These are paid for in advance, since afterwards the memory would be gone already."""
    if name not in _PADDING or not arguments:
        return
    copies = 1
    if isinstance(subject, str) and name in ("indent", "replace"):
        copies += subject.count("\n" if name == "indent" else str(arguments[0]))
    spend(built=copies * max(abs(each) if isinstance(each, int) else size_of(each) for each in arguments))


def _on_budget(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    subject = int(hasattr(function, "jinja_pass_arg"))  # Jinja gives some filters an argument of its own first.

    @functools.wraps(function)
    def paying_filter(*arguments: Any, **keywords: Any) -> Any:
        _pay_for_padding(name, arguments[subject], [*arguments[subject + 1 :], *keywords.values()])
        return counted(function(*arguments, **keywords))

    return paying_filter


@pass_context
def _turns(context: Context, items: Iterable[Any]) -> Iterable[Any]:
    """A loop pays for all its turns before the first. The context keeps Jinja from doing that while it compiles."""
    items = items if isinstance(items, Sized) else list(items)
    spend(steps=len(items))
    return items


@pass_context
def _step(context: Context, value: Any) -> Any:
    spend(steps=1)
    return value


def _multiply(left: Any, right: Any) -> Any:
    for repeated, count in ((left, right), (right, left)):
        if isinstance(count, int) and isinstance(repeated, str | list | tuple):
            spend(built=size_of(repeated) * max(count, 0))
    product = left * right
    # JavaScript's numbers overflow, where Python's integers would grow without end.
    if isinstance(product, int) and abs(product) > sys.float_info.max:
        return math.inf if product > 0 else -math.inf
    return product


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops: ClassVar[frozenset[str]] = frozenset({"+", "*", "/", "%", "**"})  # type: ignore[misc]
    helpers = HELPERS

    def __init__(self, loader: BaseLoader | None = None) -> None:
        super().__init__(
            loader=loader,
            extensions=["jinja2.ext.loopcontrols"],
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,  # Otherwise an include's last line, perhaps a comment, joins the next one.
            undefined=_Unprintable,
            finalize=lambda value: counted(as_text(value)),
            auto_reload=False,
        )
        self.filters["string"] = as_text
        self.filters["join"] = self._join
        self.filters["reverse"] = lambda items: items[::-1]
        self.filters = {name: _on_budget(name, function) for name, function in self.filters.items()}
        self.filters |= {"gscheck.turns": _turns, "gscheck.step": _step, "gscheck.built": counted}
        self.globals["range"] = range  # The budget takes the place of the sandbox's own limit.
        del self.globals["lipsum"]

    def concat(self, parts: Iterable[str]) -> str:
        """Jinja joins the output of a template, a macro or a block with this."""
        return "".join(map(counted, parts))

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
        texts = (as_text(self.getitem(item, attribute) if attribute else item) for item in items)
        return self.concat(separator + text for text in texts).removeprefix(separator)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return counted(left + right)
        if operator == "*":
            return _multiply(left, right)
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
        spend(steps=1)
        if isinstance(text := getattr(function, "__self__", None), str):
            _pay_for_padding(function.__name__, text, arguments)
        return counted(super().call(context, function, *arguments, **keywords))


def _filtered(node: nodes.Expr, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _builds_a_value(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Getitem):
        return isinstance(node.arg, nodes.Slice)
    if isinstance(node, nodes.Tuple):
        return node.ctx == "load"  # Any other is a list of names to assign to.
    return isinstance(node, nodes.List | nodes.Dict)


class _Rewriter(NodeTransformer):
    def __init__(self, tree: nodes.Template) -> None:
        self._macros = {macro.name for macro in tree.find_all(nodes.Macro)}
        for statement in tree.find_all(nodes.FromImport):
            self._macros |= {name if isinstance(name, str) else name[1] for name in statement.names}

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802 - Jinja finds the method by this name.
        """`~` would print its operands as Python does."""
        self.generic_visit(node)
        node.nodes = [_filtered(part, "string") for part in node.nodes]
        return node

    def generic_visit(self, node: nodes.Node, *arguments: Any, **keywords: Any) -> nodes.Node:
        """Put on the budget what does not pass through the sandbox's own methods."""
        super().generic_visit(node, *arguments, **keywords)
        if isinstance(node, nodes.For):
            node.iter = _filtered(cast(nodes.Expr, node.iter), "gscheck.turns")
        elif isinstance(node, nodes.Include):
            node.template = _filtered(node.template, "gscheck.step")
        return _filtered(cast(nodes.Expr, node), "gscheck.built") if _builds_a_value(node) else node

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        """A helper is not looked up among the values, since a derived value may have its name, such as `rows`."""
        self.generic_visit(node)
        if isinstance(node.node, nodes.Name) and node.node.name in HELPERS.keys() - self._macros:
            helper = nodes.Getitem(nodes.EnvironmentAttribute("helpers"), nodes.Const(node.node.name), "load")
            node.node = helper.set_lineno(node.lineno)  # type: ignore[assignment]
        return node
