"""The source text of a shader under a contract: which cases it supports, and the code to compile for one of them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gscheck.backends.webgpu.wgsl_text import (
    ShaderError,
    Slot,
    find_contract_mismatch,
    quote_line,
    with_f16_enabled,
    without_comments,
)
from gscheck.backends.wgsl.directive import Choices
from gscheck.errors import BackendUnavailableError
from gscheck.ops.signature import rank_refusal
from gscheck.text import all_of, either, suggest

WGSL_FLOATS = {"float32": "f32", "float16": "f16"}
_MAIN_WORKGROUP_SIZE = re.compile(r"@workgroup_size\s*\(([^)]*)\)(?:\s*@\w+)*\s*fn\s+main\b")
_UNDECLARED_CONSTANT = re.compile(r"no definition in scope for identifier: `(GS_\w+)`")
_OWN_BINDINGS_HINT = "docs/kernels.md has the contract, and -b pkg:FOLDER runs a shader that has bindings of its own"

#: One value for each key of a contract's choices, written as in a directive.
Specialisation = Mapping[str, str]


class Contract(NamedTuple):
    slots: Sequence[Slot]
    #: Every value that the contract allows. A shader is compiled with the first ones at the start.
    choices: Choices
    #: For each key that chooses a float type, the names that stand for that type.
    aliases: Mapping[str, Sequence[str]]
    #: Gives the declaration of each of the other names that a shader may use.
    declarations: Callable[[Specialisation], Mapping[str, str]]


def constants(values: Mapping[str, object]) -> dict[str, str]:
    """The declarations of some whole numbers, by name."""
    return {name: f"const {name} = {value}u;" for name, value in values.items()}


class Shader:
    def __init__(self, text: str, file_name: str, contract: Contract, listed: Choices) -> None:
        """`listed` holds the choices to which the shader's directive limits it."""
        self.text = text
        self.file_name = file_name
        self.contract = contract
        self._without_comments = without_comments(text)
        self._words = frozenset(re.findall(r"\w+", self._without_comments))
        # A shader that does not use gscheck's type aliases declares f32 buffers, and would misread any other type.
        plain = {key: ("float32",) for key, names in contract.aliases.items() if self._words.isdisjoint(names)}
        self.supports = {key: listed.get(key) or plain.get(key, values) for key, values in contract.choices.items()}

    @property
    def first_specialisation(self) -> Specialisation:
        return {key: values[0] for key, values in self.supports.items()}

    def why_unsupported(self, specialisation: Specialisation) -> str:
        """The reason to decline, or "" if the shader supports this specialisation."""
        rank = int(specialisation["rank"])
        listed_ranks = [int(listed) for listed in self.supports["rank"]]
        ranks = range(min(listed_ranks), max(listed_ranks) + 1)
        if rank not in ranks:
            return rank_refusal(ranks, rank)
        for key, values in self.supports.items():
            if specialisation[key] not in values:
                return f"takes {key} {either(sorted(values))}, got {specialisation[key]}"
        return ""

    def needs_f16(self, specialisation: Specialisation) -> bool:
        return any(specialisation[key] == "float16" for key in self.contract.aliases)

    def workgroup_size(self) -> int:
        """The number of invocations in one workgroup of `main`."""
        sizes = []
        if attribute := _MAIN_WORKGROUP_SIZE.search(self._without_comments):
            sizes = [self._integer_value(argument) for argument in attribute[1].split(",") if argument.strip()]
        if not sizes or sizes[0] == 0 or math.prod(sizes[1:]) != 1:
            cause = f"{self.file_name}: main needs a workgroup size in one dimension"
            raise BackendUnavailableError(cause, "write @workgroup_size(N), where N is a number or a const that is one")
        return sizes[0]

    def specialise(self, specialisation: Specialisation) -> str:
        """The text, followed by a declaration of each of gscheck's names that it uses.

        No line is added before the text, so the compiler's line numbers are those of the user's file. Cases that differ
        only in a name that is not used get the same code, and so share one pipeline.
        """
        aliases = {
            name: f"alias {name} = {WGSL_FLOATS[specialisation[key]]};"
            for key, names in self.contract.aliases.items()
            for name in names
        }
        declarations = {**aliases, **self.contract.declarations(specialisation)}
        text = with_f16_enabled(self.text) if self.needs_f16(specialisation) else self.text
        used = [declaration for name, declaration in declarations.items() if name in self._words]
        return "\n".join([text, *used, ""])

    def explain(self, error: ShaderError) -> str:
        """A compiler's error with the file's name and, if the error is in the user's text, that line."""
        cause, slots = str(error), self.contract.slots
        mismatch = find_contract_mismatch(self.text, slots, "main", "gscheck's contract")
        # wgpu gives no place for a shader that is valid WGSL and does not fit the bindings. Where it does blame the
        # binding, as for arrays in a uniform buffer, the contract explains the mistake better.
        if mismatch and error.line in (0, mismatch.line):
            error = mismatch
            cause = f"{mismatch}; the bindings are {all_of(slot.name for slot in slots)}; {_OWN_BINDINGS_HINT}"
        elif re.search(r"redefinition of `(GS_|Gs)", cause):
            cause += "; gscheck declares that name, so take your own declaration out"
        elif undeclared := _UNDECLARED_CONSTANT.search(cause):
            cause += f"; {suggest(undeclared[1], self.contract.declarations(self.first_specialisation))}"
        if not 0 < error.line <= self.text.count("\n") + 1:
            return f"{self.file_name}: {cause}"
        return f"{self.file_name}:{error.line}:{error.column}: {cause}\n{quote_line(self.text, error.line)}"

    def _integer_value(self, expression: str) -> int:
        """The value of an integer literal, or of a `const` or `override` that is set to one. Anything else gives 0."""
        name = re.escape(expression.strip())
        if declaration := re.search(rf"\b(?:const|override)\s+{name}\b[^=;]*=([^;]*);", self._without_comments):
            expression = declaration[1]
        literal = re.fullmatch(r"\s*(\d+)[iu]?\s*", expression)
        return int(literal[1]) if literal else 0
