"""The interface through which the rest of gscheck knows an operator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.node import ONNX_DOMAIN, Attrs, Call, Node, Opset
from gscheck.model.tensor import Output, Tensor
from gscheck.ops.axes import RuleError
from gscheck.ops.expectation import Expectation
from gscheck.ops.fault import Fault, Imitator
from gscheck.ops.signature import Signature, Violation, rank_refusal
from gscheck.text import either

#: Where a fixture names no opset, the lowest from this one up is taken. Runtimes lag behind the newest.
PREFERRED_OPSET = 20


@dataclass(frozen=True)
class UnboundCase:
    """A case in the file's own terms, before its names are matched with the operator's."""

    attrs: Attrs
    args: Attrs
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Output]
    onnx_names: Mapping[str, str]  # from a manifest: the file's name -> ONNX's


class Operator(ABC):
    name: str
    #: The domain that the fixture named it in.
    domain = ONNX_DOMAIN
    #: The backend whose results serve as the expectation, and which is therefore never judged by them.
    oracle = "numpy"
    #: Whether gscheck has its own reference and rules for it.
    own = True
    #: Each version, under the opset that introduced it, oldest first.
    versions: Mapping[Opset, Signature]

    @property
    def qualified_name(self) -> str:
        return f"{self.domain}.{self.name}"

    def faults(self) -> Sequence[Fault]:
        """The catalogue of ways in which kernels get it wrong."""
        return ()

    def imitator(self, call: Call, expectation: Expectation, elements: Array) -> Imitator:
        """Runs the faults on some elements of the first output."""
        raise NotImplementedError(f"{self.name} has no catalogue of faults")

    @abstractmethod
    def check(self, node: Node) -> Iterator[Violation]:
        """The rules that a signature cannot state, such as how the shapes relate. May raise RuleError."""

    def violations(self, node: Node) -> list[Violation]:
        """Every reason why ONNX would refuse the node."""
        found = self.obstacles(node, node.opset)
        try:
            found.extend(self.check(node))
        except RuleError as error:
            found.append(error.violation)
        return found

    def valid_like(self, node: Node) -> Node | None:
        """A valid node of the same kind as an invalid one."""
        return None

    def reference(self, call: Call) -> tuple[Array, ...]:
        """Compute the outputs in NumPy."""
        raise NotImplementedError(f"there is no built-in reference for {self.name}")

    def expect(self, call: Call, outputs: Sequence[Array]) -> tuple[Expectation, ...]:
        """Add to the oracle's outputs what else a correct kernel may return."""
        return tuple(map(Expectation, outputs))

    def own_expectations(self, call: Call) -> tuple[Expectation, ...]:
        return self.expect(call, self.reference(call))

    def oracle_calls(self, call: Call) -> list[Call]:
        """For an oracle other than gscheck's own: the calls to put to it, until one gets an answer."""
        return [call]

    def output_dtype(self, attrs: Attrs) -> str | None:
        """The output's type, where an attribute names it."""
        return None

    def implied_inputs(self, draft: UnboundCase) -> Mapping[str, Any]:
        """Values for ONNX inputs that the published format gives only through the output shapes."""
        return {}

    def onnx_reference_limit(self, call: Call) -> int:
        """The most output elements that the onnx package's reference gets through in several seconds."""
        return 1 << 26

    def traits(self, node: Node) -> dict[str, str]:
        """What sends a case down one path of a kernel and not another, in words."""
        first = node.tensors[0]
        return {"rank": f"{first.rank}-D", "type": first.dtype}

    def paths(self) -> list[dict[str, str]]:
        """The traits of each path that a complete kernel has."""
        return []

    def draw(self, rng: np.random.Generator) -> Node:
        """A random case, for the fuzzer."""
        raise NotImplementedError(f"there is no fuzzer for {self.name}")

    def simpler(self, node: Node, culprit: int | None) -> Iterator[Node]:
        """Smaller and rounder versions of a drawn case. `culprit` is the flat index of a wrong element."""
        return iter(())

    def signature(self, opset: Opset) -> Signature | None:
        in_force = [s for s in self.versions if s.domain == opset.domain and s.version <= opset.version]
        return self.versions[in_force[-1]] if in_force else None

    def signature_for(self, opset: Opset) -> Signature:
        return self.signature(opset) or self.newest

    @property
    def newest(self) -> Signature:
        return list(self.versions.values())[-1]

    def default_opsets(self) -> list[Opset]:
        """The opsets to try for a case that names none, in order."""
        own = [opset for opset in self.versions if opset.domain == self.domain]
        if self.domain != ONNX_DOMAIN:
            return own
        later = [opset for opset in own if opset.version > PREFERRED_OPSET]
        return later if later == own else [Opset(PREFERRED_OPSET), *later]

    def older_opsets(self, opset: Opset) -> list[Opset]:
        """The last opset of each earlier version, newest first."""
        starts = [start for start in self.versions if start.domain == opset.domain and start <= opset]
        return [Opset(start.version - 1, start.domain) for start in reversed(starts[1:])]

    def means_the_same(self, one: Opset, other: Opset) -> bool:
        """Whether a node that both opsets can express gives the same outputs in both."""
        return True

    def hindrance(self, node: Node, opset: Opset, *, same_meaning: bool = False) -> str:
        """Why the node cannot move to that opset. What is wrong with it on purpose is no reason."""
        if opset == node.opset:
            return ""
        if same_meaning and not self.means_the_same(node.opset, opset):
            return f"{self.name} may mean something else at {opset}"
        already = {violation.where for violation in self.obstacles(node, node.opset)}
        return next((v.cause for v in self.obstacles(node, opset) if v.where not in already), "")

    def obstacles(self, node: Node, opset: Opset) -> list[Violation]:
        """Why that opset cannot express the node. Empty if it can."""
        signature = self.signature(opset)
        if signature is None:
            return [Violation((), f"gscheck has no {self.name} at {opset}")]
        return list(_obstacles(node, signature, f"{self.name} at {opset}"))

    def keywords(self, node: Node) -> dict[str, Any]:
        """Every attribute, with defaults filled in and the newest spelling."""
        defaults = {name: a.default for name, a in self.newest.attributes.items() if a.default is not None}
        return {**defaults, **node.attrs}

    def call(self, node: Node, arrays: Sequence[Array | None] | None = None) -> Call:
        """Spell a node for its opset. `arrays` saves building its inputs again."""
        signature = self.signature_for(node.opset)
        input_names = tuple(tensor.name if tensor else "" for tensor in node.inputs)
        outputs = (
            Tensor(output.name + "_out" * (output.name in input_names), output.dtype, output.shape)
            for output in node.outputs
        )
        return Call(
            op=self.name,
            opset=node.opset,
            attrs=signature.spell(node.attrs),
            keywords=self.keywords(node),
            input_names=input_names,
            inputs=tuple(node.arrays() if arrays is None else arrays),
            outputs=tuple(outputs),
        )

    def require_valid(self, call: Call) -> None:
        """Raise ValueError if the call breaks one of the operator's rules."""
        outputs = tuple(Output(y.name, y.dtype, y.shape) for y in call.outputs)
        node = Node(call.opset, {name: call.keywords[name] for name in call.attrs}, call.tensors, outputs)
        for violation in self.violations(node):
            raise ValueError(f"{'.'.join(violation.where[1:])}: {violation.cause}")


def _obstacles(node: Node, signature: Signature, subject: str) -> Iterator[Violation]:
    for name, value in node.attrs.items():
        attribute = signature.attributes.get(name)
        if attribute is None:
            yield Violation(("attrs", name), f'{subject} has no attribute "{name}"')
        elif attribute.choices and attribute.spell(value) not in attribute.choices:
            yield Violation(("attrs", name), f'{subject} has no {name} "{value}"')
    for position, tensor in enumerate(node.inputs):
        if tensor is None:
            continue
        where, formal = ("inputs", tensor.name), signature.input_at(position)
        if position >= len(signature.inputs) and not formal.variadic:
            yield Violation(where, f'{subject} has no input "{tensor.name}"')
        elif tensor.dtype not in (allowed := signature.types[formal.type_variable]):
            cause = f"{subject} does not take {tensor.dtype} for {formal.name}"
            yield Violation((*where, "dtype"), cause, f"use {either(sorted(allowed))}" if allowed else "")
        if position == 0 and signature.ranks and tensor.rank not in signature.ranks:
            yield Violation((*where, "shape"), f"{subject} {rank_refusal(signature.ranks, tensor.rank)}")


def output_violations(output: Tensor, like: Tensor, shape: Sequence[int]) -> Iterator[Violation]:
    """Hold an output against the type of `like` and the shape that the inputs imply."""
    if output.dtype != like.dtype:
        cause = f"is {output.dtype}, but the output has the type of {like.name}"
        yield Violation(("outputs", output.name, "dtype"), cause, f'use "{like.dtype}"')
    if output.shape != tuple(shape):
        cause = f"is {list(output.shape)}, but the inputs give {list(shape)}"
        yield Violation(("outputs", output.name, "shape"), cause)
