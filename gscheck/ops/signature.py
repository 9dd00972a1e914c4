"""What one version of an operator takes and gives, as plain tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from gscheck.model.node import Attrs

AttributeKind = Literal["int", "float", "string", "ints", "floats", "strings", "tensor", "unsupported"]


@dataclass(frozen=True)
class Formal:
    """An input or an output. Formals with the same `type_variable` must have the same type."""

    name: str
    type_variable: str
    optional: bool = False
    variadic: bool = False
    vector: bool = False  # a bare number in a fixture stands for a list of one


@dataclass(frozen=True)
class Attribute:
    kind: AttributeKind
    default: Any = None
    required: bool = False
    choices: tuple[Any, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)  # the newest spelling -> this version's

    def spell(self, value: Any) -> Any:
        return self.renamed.get(value, value) if self.renamed else value


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Formal, ...]
    outputs: tuple[Formal, ...]
    types: Mapping[str, frozenset[str]]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    ranks: range | None = None  # of the first input

    def input_at(self, position: int) -> Formal:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output_at(self, position: int) -> Formal:
        return self.outputs[min(position, len(self.outputs) - 1)]

    def defaults(self) -> dict[str, Any]:
        return {name: a.default for name, a in self.attributes.items() if a.default is not None}

    def spell(self, attrs: Attrs) -> dict[str, Any]:
        return {name: self.attributes[name].spell(value) for name, value in attrs.items()}


def rank_refusal(ranks: range, rank: int) -> str:
    span = str(ranks[0]) if len(ranks) == 1 else f"{ranks[0]} to {ranks[-1]}"
    return f"takes rank {span}, got {rank}"


@dataclass(frozen=True)
class Violation:
    """A broken rule. `where` is the path of keys from the case to the value at fault."""

    where: tuple[str, ...]
    cause: str
    hint: str = ""
    #: The name or value is close to a known one, which the hint suggests.
    misspelt: bool = False
