"""A model's node as a `Node` of one of gscheck's built-in operators, which have rules, a reference and a bound."""

from collections.abc import Mapping
from dataclasses import replace

from gscheck.errors import GscheckError
from gscheck.fixture.binding import UnboundCase, bind
from gscheck.graphs.nodes import GraphNode
from gscheck.model.dtypes import Array
from gscheck.model.node import Node
from gscheck.model.tensor import Output, Shape, Tensor
from gscheck.ops import BUILT_IN_OPERATORS
from gscheck.ops.operator import BuiltInOperator

_OPERATORS = {operator.qualified_name: operator for operator in BUILT_IN_OPERATORS}


def built_in_operator(node: GraphNode) -> BuiltInOperator | None:
    return _OPERATORS.get(node.qualified_op)


def bound_node(node: GraphNode, values: Mapping[str, Array], output_shape: Shape = ()) -> Node:
    """The node with these inputs. Raises GscheckError if they break one of the operator's rules.

    Its output has `output_shape` whether or not that is right. Where two shapes are right, the reference then has it.
    """
    operator = _OPERATORS[node.qualified_op]
    signature = operator.versions.at_or_newest(node.opset)
    inputs = {}
    for position, name in enumerate(node.proto.input):
        if name:
            formal = signature.input_at(position)
            key = f"{formal.name}{position}" if formal.variadic or position >= len(signature.inputs) else formal.name
            inputs[key] = replace(Tensor.of(key, values[name]), initializer=name not in node.data)
    output = Output(signature.outputs[0].name, next(iter(inputs.values())).dtype, output_shape)

    binding = bind(operator, UnboundCase(node.attrs, {}, inputs, {output.name: output}, onnx_names={}), [node.opset])
    if violations := binding.violations_besides_outputs:
        first = violations[0]
        raise GscheckError(f"it breaks a rule of {operator.name}: {'.'.join(first.where)}: {first.cause}")
    assert binding.node is not None
    return binding.node
