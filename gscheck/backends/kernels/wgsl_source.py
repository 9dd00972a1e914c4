"""A GridSample shader's text: what it says that it supports, and its variant for one call."""

import math
import re
from collections.abc import Mapping

from gscheck.errors import BackendUnavailableError
from gscheck.model.dtypes import name_of
from gscheck.model.node import Call
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.text import either, suggest

_TYPES = {"float32": "f32", "float16": "f16"}
#: All that the contract can carry. A shader may narrow each with a `// gscheck:` line.
_CONTRACT = {
    "rank": ("4", "5", "3", "6"),
    "dtype": tuple(_TYPES),
    "grid_dtype": tuple(_TYPES),
    "mode": MODES,
    "padding_mode": PADDINGS,
    "align_corners": ("0", "1"),
}
_DIRECTIVE = re.compile(r"^[ \t]*//[ \t]*gscheck:(.*)$", re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)

Variant = Mapping[str, str]


def variant_of(call: Call) -> Variant:
    x, grid = call.arrays
    attrs = {name: str(value) for name, value in call.keywords.items()}
    return {"rank": str(x.ndim), "dtype": name_of(x.dtype), "grid_dtype": name_of(grid.dtype), **attrs}


class Shader:
    def __init__(self, text: str, label: str) -> None:
        self.text, self.label = text, label
        self._code = _COMMENT.sub(" ", text)
        self.supports = dict(_CONTRACT)
        # A shader that does not take its types from gscheck has fixed ones: binding others would be garbage.
        for key, alias in (("dtype", "GsX"), ("grid_dtype", "GsGrid")):
            if not self._mentions(alias):
                self.supports[key] = ("float32",)
        for directive in _DIRECTIVE.finditer(text):
            self._narrow(directive[1], text.count("\n", 0, directive.start()) + 1)

    def _mentions(self, name: str) -> bool:
        return bool(re.search(rf"\b{name}\b", self._code))

    def _narrow(self, directive: str, line: int) -> None:
        for word in re.sub(r"\s*([=,])\s*", r"\1", directive).split():
            key, _, listed = word.partition("=")
            if key not in _CONTRACT:
                raise BackendUnavailableError(f'{self.label}:{line}: unknown key "{key}"', suggest(key, _CONTRACT))
            self.supports[key] = tuple(listed.split(","))
            for value in set(self.supports[key]) - set(_CONTRACT[key]):
                raise BackendUnavailableError(
                    f'{self.label}:{line}: unknown {key} "{value}"', suggest(value, _CONTRACT[key])
                )

    def workgroup_size(self) -> int:
        found = re.search(r"@workgroup_size\s*\(([^)]*)\)(?:\s*@\w+)*\s*fn\s+main\b", self._code)
        sizes = []
        for word in re.findall(r"[^,\s][^,]*", found[1]) if found else ["?"]:
            named = re.search(rf"\b(?:const|override)\s+{re.escape(word.strip())}\b[^=;]*=([^;]*);", self._code)
            number = re.fullmatch(r"\s*(\d+)[iu]?\s*", named[1] if named else word)
            sizes.append(int(number[1]) if number else 0)
        if not sizes[0] or math.prod(sizes[1:]) != 1:
            cause = f"{self.label}: main needs a workgroup size in one dimension"
            raise BackendUnavailableError(cause, "write @workgroup_size(N), where N is a number or a const that is one")
        return sizes[0]

    @property
    def first_variant(self) -> Variant:
        return {key: values[0] for key, values in self.supports.items()}

    def refusal(self, variant: Variant) -> str:
        for key, values in self.supports.items():
            if variant[key] not in values:
                return f"takes {key} {either(sorted(values))}, got {variant[key]}"
        return ""

    def code(self, variant: Variant) -> str:
        """The text with the names that it uses declared. Its own lines keep their numbers."""
        declarations = {
            "GsX": f"alias GsX = {_TYPES[variant['dtype']]};",
            "GsGrid": f"alias GsGrid = {_TYPES[variant['grid_dtype']]};",
            "GS_AXES": f"const GS_AXES = {int(variant['rank']) - 2}u;",
            "GS_MODE": f"const GS_MODE = {MODES.index(variant['mode'])}u;",
            "GS_PADDING": f"const GS_PADDING = {PADDINGS.index(variant['padding_mode'])}u;",
            "GS_ALIGN_CORNERS": f"const GS_ALIGN_CORNERS = {variant['align_corners']}u;",
        }
        enable = needs_f16(variant) and not re.search(r"\benable\b[^;]*\bf16\b", self._code)
        used = [line for name, line in declarations.items() if self._mentions(name)]
        return "\n".join(["enable f16; " * enable + self.text, *used, ""])

    def quote(self, cause: str, line: int, column: int) -> str:
        lines = self.text.split("\n")
        if re.search(r"redefinition of `(GS_|Gs)", cause):
            cause += "; gscheck declares that name, so take your own declaration out"
        if not 0 < line <= len(lines):
            return f"{self.label}: {cause}"
        return f"{self.label}:{line}:{column}: {cause}\n{line:>4} | {lines[line - 1].rstrip().expandtabs(4)}"


def needs_f16(variant: Variant) -> bool:
    return "float16" in (variant["dtype"], variant["grid_dtype"])
