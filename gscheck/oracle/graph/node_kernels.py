"""Compute one node in float64: with a built-in reference, one of gscheck's kernels, or the onnx package."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, version_converter
from onnx.reference import ReferenceEvaluator

from gscheck.backends.per_operator.limits import is_too_slow
from gscheck.backends.protocol import first_line
from gscheck.core.dtypes import NAMES_BY_CODE, Array, is_float
from gscheck.core.node import ONNX_DOMAIN, Node, Opset
from gscheck.core.tensor import Output, Shape, Tensor
from gscheck.errors import GscheckError
from gscheck.fixture.binding import UnboundCase, bind
from gscheck.onnx_io.model import Model
from gscheck.onnx_io.model_file import values_of
from gscheck.onnx_io.nodes import Body, GraphNode, list_nodes
from gscheck.ops import BUILT_IN_OPERATORS, find_operator
from gscheck.ops.families import EXACT, RETIRED
from gscheck.ops.kernels import KERNELS
from gscheck.ops.operator import BuiltInOperator
from gscheck.ops.schema.operator import ORACLE_OPSET, NoOracleError

#: A node is judged as a case only if it has one output, which a backward pass need not.
_OPERATORS = {each.qualified_name: each for each in BUILT_IN_OPERATORS if len(each.versions.newest.outputs) == 1}

#: A tensor, a list for a sequence, or None for an optional that is empty.
Value = Any
Values = Mapping[str, Value]
#: The built-in operators start at this opset, or have their present meaning from it on.
_FIRST_BUILT_IN_OPSET = 11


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


def is_float_tensor(value: Value) -> bool:
    return isinstance(value, np.ndarray) and is_float(value.dtype)


class LocalKernels:
    """Each method gives all that the node writes, in order, or raises NoOracleError."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._evaluators: dict[GraphNode, ReferenceEvaluator] = {}
        self._upgrades: dict[tuple[GraphNode, tuple[object, ...]], Body] = {}

    def by_own_kernel(self, node: GraphNode, inputs: Values) -> Sequence[Value]:
        return self._computed(node, inputs, self._run_own_kernel)

    def by_onnx_package(self, node: GraphNode, inputs: Values) -> Sequence[Value]:
        if node.reads and is_too_slow(node.op, np.size(inputs[node.reads[0]])):
            raise NoOracleError(f"the onnx package is too slow for so large a {node.op}")
        return self._computed(node, inputs, self._run_evaluator)

    def _computed(
        self, node: GraphNode, inputs: Values, run: Callable[[GraphNode, Values], Sequence[Value]]
    ) -> Sequence[Value]:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                upgraded = self.upgraded(node, inputs)
                if upgraded is None:
                    return list(run(node, inputs))
                scope = {**inputs, **constants_of(upgraded)}
                for step in upgraded.nodes:
                    scope.update(zip(step.writes, run(step, scope), strict=True))
                return [scope[name] for name in node.writes]
        except (NoOracleError, MemoryError):
            raise
        except Exception as error:  # NumPy and the onnx package refuse a node with many kinds of error.
            raise NoOracleError(first_line(error).partition(", known")[0] or type(error).__name__) from error

    def _run_own_kernel(self, node: GraphNode, values: Values) -> Sequence[Value]:
        if operator := built_in_operator(node):
            return operator.reference(operator.call(bound_node(node, values)))
        if not node.opset.domain.startswith(ONNX_DOMAIN) or node.op not in KERNELS:
            raise NoOracleError(f"gscheck has no kernel for {node.op}")
        result = KERNELS[node.op](
            *(_widened(values[name]) if name else None for name in node.proto.input), **node.attrs
        )
        outputs = result if isinstance(result, tuple) else (result,)
        return [output for name, output in zip(node.proto.output, outputs, strict=True) if name]

    def _run_evaluator(self, node: GraphNode, values: Values) -> Sequence[Value]:
        if node not in self._evaluators:
            self._evaluators[node] = self._evaluator(node)
        feeds = {name: values[name] for name in node.reads}
        outputs: Any
        if node.op in EXACT or node.bodies:  # A subgraph's own constants are not float64, and types must not mix.
            outputs = self._evaluators[node].run(None, feeds)
        else:
            outputs = self._evaluators[node].run(None, {name: _widened(value) for name, value in feeds.items()})
        return [np.asarray(output) if isinstance(output, np.generic) else output for output in outputs]

    def _evaluator(self, node: GraphNode) -> ReferenceEvaluator:
        graph = onnx.GraphProto(node=[node.proto])
        graph.input.extend(onnx.ValueInfoProto(name=name) for name in node.reads)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.writes)
        for attribute in graph.node[0].attribute:
            # The reference holds 16-bit tensors in float32. What narrowing them does is measured, and never expected.
            if attribute.name == "to" and NAMES_BY_CODE.get(attribute.i) in ("float16", "bfloat16"):
                attribute.i = onnx.TensorProto.FLOAT
        opsets = self._model.opsets | {node.opset.domain: node.opset.version}
        return ReferenceEvaluator(graph, opsets | {"": opsets.get(ONNX_DOMAIN, ORACLE_OPSET)})

    # Old opsets

    def upgraded(self, node: GraphNode, inputs: Values) -> Body | None:
        """What onnx's version converter makes of a node of an old opset. None if the node needs no converting."""
        target = _FIRST_BUILT_IN_OPSET if built_in_operator(node) or node.op in RETIRED else ORACLE_OPSET
        if node.opset.domain != ONNX_DOMAIN or node.opset.version >= target or node.bodies:
            return None
        if node.op in KERNELS or (target == ORACLE_OPSET and _means_the_same(node.op, node.opset)):
            return None
        key = node, tuple((np.shape(inputs[name]), inputs[name].dtype) for name in node.reads)
        if key not in self._upgrades:
            graph = version_converter.convert_version(self._alone(node, inputs), target).graph
            constants = [step for step in graph.node if step.op_type == "Constant"]
            for step in constants:
                step.attribute[0].t.name = step.output[0]
                graph.initializer.append(step.attribute[0].t)
                graph.node.remove(step)
            self._upgrades[key] = Body(
                graph, list_nodes(graph, {ONNX_DOMAIN: target}, set(node.reads) - set(node.data))
            )
        return self._upgrades[key]

    def _alone(self, node: GraphNode, inputs: Values) -> onnx.ModelProto:
        graph = onnx.GraphProto(name=node.op, node=[node.proto])
        for name in node.reads:
            array = inputs[name]
            code = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, code, array.shape))
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in node.writes)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", node.opset.version)])


@cache
def _means_the_same(op: str, opset: Opset) -> bool:
    """Whether an operator only gained types after this opset. That spares the converter, which is slow."""
    versions = find_operator(op).versions
    then, later = versions.at(opset), versions.at(Opset(ORACLE_OPSET))
    return then is not None and later is not None and then.differs_only_in_types(later)


def constants_of(body: Body) -> dict[str, Array]:
    return {tensor.name: values_of(tensor) for tensor in body.proto.initializer}


def _widened(value: Value) -> Value:
    return value.astype(np.float64) if is_float_tensor(value) else value
