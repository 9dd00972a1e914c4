"""The backward pass as an operator: it takes dY and then the forward inputs, and has the forward attributes."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Call, Node, Opset
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.core.tensor import Output, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.expectation import Expectation
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.parts import RoundingBound
from gscheck.ops.sampling.sums import SumExpectation, Sums
from gscheck.ops.signature import Formal, Versions, Violation

#: ONNX has no gradient operators. ONNX Runtime's training has them here.
OPSET = Opset(1, "com.microsoft")
#: An operator's gradients are those of its first inputs, in order. GridSample has both of these.
_OUTPUTS = ("dX", "dGrid")


class GradientOperator(BuiltInOperator, RoundingBound):
    domain = OPSET.domain
    image_position = 1

    def __init__(
        self, forward: BuiltInOperator, gradients: int = 1, only: Mapping[str, tuple[str, ...]] | None = None
    ) -> None:
        """A case may leave out any of several `gradients`. `only` narrows the choices of some attributes."""
        self.forward = forward
        self.name = f"{forward.name}Grad"
        self.bound = self
        self._forward_opset, signature = list(forward.versions.signatures.items())[-1]
        image = signature.inputs[0].type_variable
        pairs = zip(_OUTPUTS[:gradients], signature.inputs, strict=False)
        narrowed = {name: replace(signature.attributes[name], choices=each) for name, each in (only or {}).items()}
        signature = replace(
            signature,
            inputs=(Formal("dY", image), *signature.inputs),
            outputs=tuple(Formal(name, each.type_variable, optional=gradients > 1) for name, each in pairs),
            types={**signature.types, image: dtypes.FLOATS},
            attributes={**signature.attributes, **narrowed},
        )
        self.versions = Versions(self.name, {OPSET: signature})

    @abstractmethod
    def gradient(self, forward: Call, dy: Array, position: int, policy: Policy) -> Sums:
        """That of the input which has this position in the forward call."""

    def sums(self, call: Call, policy: Policy = DEFAULT_POLICY) -> list[Sums]:
        """One for each output of a call."""
        forward, dy = self.forward_call(call), call.present_inputs[0]
        return [self.gradient(forward, dy, position, policy) for position in call.output_positions]

    def forward_node(self, node: Node) -> Node:
        """Its output has the name, the type and the shape of dY."""
        dy = node.tensors[0]
        return Node(self._forward_opset, node.attrs, node.inputs[1:], (Output(dy.name, dy.dtype, dy.shape),))

    def forward_call(self, call: Call) -> Call:
        y = replace(Tensor.of(call.input_names[0], call.present_inputs[0]), build=None)
        names, inputs = call.input_names[1:], call.inputs[1:]
        return Call(self.forward.name, self._forward_opset, call.attrs, call.keywords, names, inputs, (y,))

    def node_for(self, forward: Node, dy: Tensor, positions: Sequence[int]) -> Node:
        """The backward pass of a forward node, which gives the gradients of the inputs at some positions."""
        inputs = forward.tensors
        outputs = tuple(Output(_OUTPUTS[each], inputs[each].dtype, inputs[each].shape) for each in positions)
        return Node(
            OPSET, forward.attrs, (dy, *forward.inputs), outputs, frozenset(range(positions[-1])) - {*positions}
        )

    def check(self, node: Node) -> Iterator[Violation]:
        if self.versions.violations(node, node.opset):
            return  # The forward operator would report the same again.
        for violation in self.forward.violations(self.forward_node(node)):
            is_of_dy = violation.where[:1] == ("outputs",)
            yield (
                replace(violation, where=("inputs", *violation.where[1:]), right_shape=None) if is_of_dy else violation
            )
        for position, output in zip(node.output_positions, node.outputs, strict=True):
            of = node.tensors[1 + position]
            yield from output_violations(output, of, of.shape)

    def reference(self, call: Call) -> tuple[Array, ...]:
        inputs = [call.present_inputs[1 + position] for position in call.output_positions]
        pairs = zip(self.sums(call), inputs, strict=True)
        return tuple(round_to(sums.run(), of.dtype).reshape(of.shape) for sums, of in pairs)

    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return tuple(map(SumExpectation, self.sums(call, policy), outputs))

    def call(self, node: Node) -> Call:
        """A kernel is told of every gradient that is not wanted, even of the last."""
        unwanted = frozenset(range(len(self.versions.newest.outputs))).difference(node.output_positions)
        return replace(super().call(node), omitted_outputs=unwanted)

    def traits(self, node: Node) -> Traits:
        return self.forward.traits(self.forward_node(node))
