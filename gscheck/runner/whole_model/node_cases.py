"""Make a case of one node, from the tensors that a backend returned for the whole model."""

from collections.abc import Mapping
from dataclasses import replace

from gscheck.backends.onnx_runtimes.user_model import attribute_value
from gscheck.errors import GscheckError
from gscheck.fixture.binding import Binding, UnboundCase, bind
from gscheck.model.case import Case
from gscheck.model.dtypes import Array, name_of
from gscheck.model.node import Node
from gscheck.model.tensor import Output, Tensor
from gscheck.runner.whole_model.model import Model
from gscheck.runner.whole_model.nodes import ModelNode


def with_values(case: Case, node: ModelNode, model: Model, tensors: Mapping[str, Array]) -> Case:
    """Give a node's case its inputs, or else the reason why it cannot be judged. `tensors` are those of one run."""
    try:
        built = _build(node, model, tensors)
    except GscheckError as error:
        return replace(case, unbuildable_reason=str(error))
    return replace(case, node=built, input_names=tuple(tensor.name for tensor in built.inputs if tensor))


def _build(node: ModelNode, model: Model, tensors: Mapping[str, Array]) -> Node:
    if node.hidden_in:
        raise GscheckError(f"it lies in {node.hidden_in}, whose tensors cannot be exposed")
    if not all(name in tensors or model.is_constant(name) for name in node.tensor_names):
        raise GscheckError("one of its tensors does not hold numbers")

    binding = _bind(node, model, tensors)
    if violations := binding.violations_besides_outputs:
        first = violations[0]
        raise GscheckError(f"it breaks a rule of {node.operator.name}: {'.'.join(first.where)}: {first.cause}")
    assert binding.node is not None
    built = binding.node
    if binding.broken:
        # The backend's outputs have the wrong shape or type. The case must state the right ones.
        right = node.operator.reference(node.operator.call(built))
        pairs = zip(built.outputs, right, strict=True)
        built = replace(built, outputs=tuple(_output_like(array, output.name) for output, array in pairs))

    # What an old opset has as an attribute is a constant too.
    computed = {position for position, name in enumerate(node.proto.input) if name in tensors}
    inputs = [
        tensor and replace(tensor, initializer=position not in computed) for position, tensor in enumerate(built.inputs)
    ]
    return replace(built, inputs=tuple(inputs))


def _bind(node: ModelNode, model: Model, tensors: Mapping[str, Array]) -> Binding:
    """The outputs are taken to have the types and shapes that the backend gave them."""
    versions = node.operator.versions
    attrs = {attribute.name: attribute_value(attribute) for attribute in node.proto.attribute}
    opset = node.opset
    if versions.at(opset) is None and versions.former_names is not None:
        opset = next(iter(versions.signatures))
        attrs = {versions.former_names.get(name, name): value for name, value in attrs.items()}
    signature = versions.at_or_newest(opset)

    inputs = {}
    for position, name in enumerate(node.proto.input):
        if name:
            formal = signature.input_at(position)
            key = f"{formal.name}{position}" if formal.variadic or position >= len(signature.inputs) else formal.name
            inputs[key] = Tensor.of(key, tensors[name] if name in tensors else model.constant(name))
    outputs = {}
    for position, name in enumerate(filter(None, node.proto.output)):
        key = signature.output_at(position).name
        outputs[key] = _output_like(tensors[name], key)
    return bind(node.operator, UnboundCase(attrs, {}, inputs, outputs, onnx_names={}), [opset])


def _output_like(array: Array, name: str) -> Output:
    return Output(name, name_of(array.dtype), array.shape)
