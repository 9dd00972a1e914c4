"""What an operator takes and gives at each opset, as plain tables, and which opsets can express a node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from gscheck.core.node import ONNX_DOMAIN, Attrs, Node, Opset
from gscheck.core.tensor import Shape, Tensor
from gscheck.text import either

AttributeKind = Literal["int", "float", "string", "ints", "floats", "strings", "tensor", "unsupported"]

#: A fixture that names no opset gets the lowest suitable one from here up, because runtimes lag behind the newest.
PREFERRED_OPSET = 20


@dataclass(frozen=True)
class Formal:
    """An input or an output. Formals with the same `type_variable` must have the same type."""

    name: str
    type_variable: str
    optional: bool = False
    variadic: bool = False
    empty_if_absent: bool = False  # It is required, but the operator supplies an empty tensor if a case has none.
    vector: bool = False  # A bare number in a fixture stands for a list of one.
    index: bool = False  # It holds indices or a count, so uint32 in a fixture stands for int64 even if it is allowed.


@dataclass(frozen=True)
class Attribute:
    kind: AttributeKind
    default: Any = None
    required: bool = False
    choices: tuple[Any, ...] = ()
    #: For each value that this version spells differently, the newest spelling and this version's.
    renamed: Mapping[str, str] = field(default_factory=dict)

    def spell(self, value: Any) -> Any:
        return self.renamed.get(value, value) if self.renamed else value


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Formal, ...]
    outputs: tuple[Formal, ...]
    types: Mapping[str, frozenset[str]]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    ranks: range | None = None  # The ranks that the first input may have, if they are limited.

    def input_at(self, position: int) -> Formal:
        """Positions past the end belong to the last formal, which may be variadic."""
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output_at(self, position: int) -> Formal:
        return self.outputs[min(position, len(self.outputs) - 1)]

    def differs_only_in_types(self, other: "Signature") -> bool:
        """Most new versions of an operator only add types, and so keep its meaning."""
        names, other_names = ([formal.name for formal in (*each.inputs, *each.outputs)] for each in (self, other))
        return names == other_names and self.attributes == other.attributes

    def defaults(self) -> dict[str, Any]:
        return {name: attribute.default for name, attribute in self.attributes.items() if attribute.default is not None}

    def spell(self, attrs: Attrs) -> dict[str, Any]:
        return {name: self.attributes[name].spell(value) for name, value in attrs.items()}


def rank_refusal(ranks: range, rank: int) -> str:
    """The end of a sentence such as "GridSample takes rank 4, got 5"."""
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
    #: For an output of the wrong shape, the one that the inputs give.
    right_shape: Shape | None = None


class RuleError(Exception):
    """An input breaks a rule after which nothing else can be checked."""

    def __init__(self, tensor: Tensor, cause: str) -> None:
        super().__init__(cause)
        self.violation = Violation(("inputs", tensor.name), cause)


@dataclass(frozen=True)
class Versions:
    operator_name: str
    #: Each version's signature, under the opset that introduced it, oldest first.
    signatures: Mapping[Opset, Signature]
    #: True where a node that two versions can both express may still give different outputs in each.
    meaning_may_change: bool = False
    #: The opset at which the inputs changed their order or meaning, if they did. No node can be moved across it.
    redefined_at: Opset | None = None
    #: An old opset that has something which later ones dropped. A case that names no opset gets it if it needs that.
    last_resort: Opset | None = None

    def at(self, opset: Opset) -> Signature | None:
        """The signature that is in force at an opset, or None if the operator does not exist there."""
        for start, signature in self._newest_first:
            if start.domain == opset.domain and start <= opset:
                return signature
        return None

    @cached_property
    def _newest_first(self) -> list[tuple[Opset, Signature]]:
        return list(self.signatures.items())[::-1]

    def at_or_newest(self, opset: Opset) -> Signature:
        return self.at(opset) or self.newest

    @cached_property
    def newest(self) -> Signature:
        return list(self.signatures.values())[-1]

    def default_opsets(self, domain: str) -> list[Opset]:
        """The opsets to try, in order, for a case that names none."""
        starts = [start for start in self.signatures if start.domain == domain]
        if domain != ONNX_DOMAIN:
            return starts
        later = [start for start in starts if start.version > PREFERRED_OPSET]
        if later == starts:
            return later
        return [Opset(PREFERRED_OPSET), *later, *filter(None, [self.last_resort])]

    def older_opsets(self, opset: Opset) -> list[Opset]:
        """The last opset of each earlier version, newest first."""
        starts = [start for start in self.signatures if start.domain == opset.domain and start <= opset]
        return [Opset(start.version - 1, start.domain) for start in reversed(starts[1:])]

    def violations(self, node: Node, opset: Opset) -> list[Violation]:
        """Every way in which the node does not fit the signature at that opset."""
        signature = self.at(opset)
        if signature is None:
            return [Violation((), f"gscheck has no {self.operator_name} at {opset}")]
        subject = f"{self.operator_name} at {opset}"
        return [*_attribute_violations(node, signature, subject), *_input_violations(node, signature, subject)]

    def violation_if_moved(self, node: Node, opset: Opset, *, keep_meaning: bool = False) -> Violation | None:
        """The first reason why the node cannot be moved to another opset, or None if it can.

        A rule that the node already breaks at its own opset does not count: such a case is invalid on purpose.
        """
        if opset == node.opset:
            return None
        if self.redefined_at and (opset < self.redefined_at) != (node.opset < self.redefined_at):
            return Violation((), f"{self.operator_name} was redefined at {self.redefined_at}")
        if keep_meaning and self.meaning_may_change and self.at(opset) is not self.at(node.opset):
            return Violation((), f"{self.operator_name} may mean something else at {opset}")
        violations = self.violations(node, opset)
        broken_already = {own.where for own in self.violations(node, node.opset)} if violations else ()
        return next((violation for violation in violations if violation.where not in broken_already), None)


def _attribute_violations(node: Node, signature: Signature, subject: str) -> Iterator[Violation]:
    for name, value in node.attrs.items():
        attribute = signature.attributes.get(name)
        if attribute is None:
            yield Violation(("attrs", name), f'{subject} has no attribute "{name}"')
        elif attribute.choices and attribute.spell(value) not in attribute.choices:
            yield Violation(("attrs", name), f'{subject} has no {name} "{value}"')


def _input_violations(node: Node, signature: Signature, subject: str) -> Iterator[Violation]:
    for position, tensor in enumerate(node.inputs):
        if tensor is None:
            continue
        where = ("inputs", tensor.name)
        formal = signature.input_at(position)
        allowed = signature.types[formal.type_variable]
        if position >= len(signature.inputs) and not formal.variadic:
            yield Violation(where, f'{subject} has no input "{tensor.name}"')
        elif tensor.dtype not in allowed:
            hint = f"use {either(sorted(allowed))}" if allowed else ""
            yield Violation((*where, "dtype"), f"{subject} does not take {tensor.dtype} for {formal.name}", hint)
        if position == 0 and signature.ranks and tensor.rank not in signature.ranks:
            yield Violation((*where, "shape"), f"{subject} {rank_refusal(signature.ranks, tensor.rank)}")
