"""The core of an operator: its versions, its rules and the source of its expected outputs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from gscheck.core.backend import BackendId
from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.node import ONNX_DOMAIN, Attrs, Call, Node
from gscheck.core.policy import Policy
from gscheck.core.tensor import MemoryLayout, Output, Shape, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.expectation import Expectation
from gscheck.ops.fault import Catalogue
from gscheck.ops.parts import Explainer, RoundingBound
from gscheck.ops.plain_bounds import UnboundedExpectation
from gscheck.ops.signature import RuleError, Versions, Violation
from gscheck.ops.space import CaseSpace


class Operator:
    """What every operator has. It is either a `BuiltInOperator` or a `SchemaOperator`."""

    name: str
    domain = ONNX_DOMAIN
    versions: Versions
    #: The backend that computes the expected outputs. Its own answers are therefore judged only against pins.
    oracle: BackendId
    #: Which of the inputs holds the data that it works on.
    image_position = 0

    # The optional parts. A command checks that an operator has a part before it uses it.
    bound: RoundingBound | None = None
    catalogue: Catalogue | None = None
    space: CaseSpace | None = None
    explainer: Explainer | None = None

    @property
    def qualified_name(self) -> str:
        return f"{self.domain}.{self.name}"

    def violations(self, node: Node) -> list[Violation]:
        """Every reason why ONNX would refuse the node."""
        return self.versions.violations(node, node.opset)

    def valid_counterpart(self, node: Node) -> Node | None:
        """A valid node of the same kind as an invalid one, if the operator can make one."""
        return None

    def implied_inputs(self, output_shapes: Sequence[Shape], attrs: Attrs, given: Collection[str]) -> Mapping[str, Any]:
        """Values for inputs that a fixture may leave out because the output shapes imply them.

        `given` holds, in lower case, the names of the inputs and attributes that the fixture does state.
        """
        return {}

    def output_dtype(self, attrs: Attrs) -> str | None:
        """The output's type, if an attribute names it."""
        return None

    def is_random(self, call: Call) -> bool:
        """Whether the outputs are drawn at random, so that a pin is only one of many right answers."""
        return False

    def traits(self, node: Node) -> Traits:
        first = node.tensors[0]
        return Traits(first.rank, first.dtype)

    def keywords(self, node: Node) -> dict[str, Any]:
        """Every attribute, with defaults filled in and in the newest spelling."""
        return self.versions.newest.defaults() | dict(node.attrs)

    def call(self, node: Node) -> Call:
        """Build the node's inputs, and spell its attributes as its opset does."""
        input_names = tuple(tensor.name if tensor else "" for tensor in node.inputs)
        outputs = []
        for output in node.outputs:
            # An ONNX model needs distinct names, but a fixture may give an output the name of an input.
            name = f"{output.name}_out" if output.name in input_names else output.name
            outputs.append(Tensor(name, output.dtype, output.shape))
        return Call(
            op=self.name,
            opset=node.opset,
            attrs=self.versions.at_or_newest(node.opset).spell(node.attrs),
            keywords=self.keywords(node),
            input_names=input_names,
            inputs=node.build_inputs(),
            outputs=tuple(outputs),
            initializers=node.constant_names,
            omitted_outputs=node.omitted_outputs,
            layouts={
                each.name: each.layout for each in node.inputs if each and each.layout is not MemoryLayout.CONTIGUOUS
            },
        )

    def in_place_of(self, case: Case, node: Node) -> Case | None:
        """The case with a node that was made afresh, and with the opset and the constants that the case asks for."""
        assert case.node is not None
        if case.opset_stated or case.node.opset.domain != node.opset.domain:
            if self.versions.violation_if_moved(node, case.node.opset):
                return None
            node = replace(node, opset=case.node.opset)
        has_constants = any(each and each.initializer for each in case.node.inputs)
        pairs = zip_longest(case.node.inputs, node.inputs)
        constants = [new.name for old, new in pairs if new and (old.initializer if old else has_constants)]
        names = tuple(each.name for each in node.inputs if each)
        return replace(case, node=node.with_initializers(constants), input_names=names)

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        """Add to the correct outputs whatever else a correct kernel may return."""
        if self.bound is None:
            return tuple(UnboundedExpectation(output, policy) for output in outputs)
        return self.bound.expectations(call, outputs, policy)


class BuiltInOperator(Operator, ABC):
    """An operator for which gscheck has complete rules and a NumPy reference."""

    oracle = BackendId("numpy")

    @abstractmethod
    def check(self, node: Node) -> Iterator[Violation]:
        """The rules that a signature cannot state, such as how the shapes relate. May raise RuleError."""

    @abstractmethod
    def reference(self, call: Call) -> tuple[Array, ...]:
        """Compute the outputs."""

    def violations(self, node: Node) -> list[Violation]:
        found = super().violations(node)
        try:
            found.extend(self.check(node))
        except RuleError as error:
            found.append(error.violation)
        return found


def require_valid(operator: Operator, call: Call) -> None:
    """Raise ValueError if the call breaks one of the operator's rules."""
    attrs = {name: call.keywords[name] for name in call.attrs}
    outputs = tuple(Output(output.name, output.dtype, output.shape) for output in call.outputs)
    violations = operator.violations(Node(call.opset, attrs, call.input_tensors, outputs))
    if violations:
        first = violations[0]
        raise ValueError(f"{'.'.join(first.where[1:])}: {first.cause}")


def output_violations(output: Tensor, like: Tensor, shape: Sequence[int]) -> Iterator[Violation]:
    """Check that an output has the type of `like` and the shape that the inputs imply."""
    if output.dtype != like.dtype:
        cause = f"is {output.dtype}, but the output has the type of {like.name}, {like.dtype}"
        yield Violation(("outputs", output.name, "dtype"), cause, f'use "{like.dtype}"')
    if output.shape != tuple(shape):
        cause = f"is {list(output.shape)}, but the inputs give {list(shape)}"
        yield Violation(("outputs", output.name, "shape"), cause, right_shape=tuple(shape))
