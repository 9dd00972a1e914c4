"""A call that a kernel has already answered, as a node. The types and shapes of its outputs follow from its inputs."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Attrs, Call, Node
from gscheck.core.tensor import Output, Shape, Tensor
from gscheck.errors import GscheckError
from gscheck.fixture.binding import UnboundCase, bind
from gscheck.onnx_io.model_file import declared
from gscheck.onnx_io.node_model import build_model
from gscheck.ops.operator import BuiltInOperator, Operator
from gscheck.ops.signature import Formal, Violation
from gscheck.text import all_of, either, plural

_MAX_ELEMENTS_IF_SHAPE_DIFFERS = 1 << 26

#: The values of an input of up to this size may decide a shape, as axes and sizes do.
_MAX_CONSTANT_ELEMENTS = 64


@dataclass(frozen=True)
class SavedCall:
    """One use of an operator, and the outputs that some kernel gave for it."""

    name: str  # What reports call it.
    operator: Operator
    attrs: Attrs  # As a fixture has them.
    inputs: tuple[Array | None, ...]  # They are in ONNX's order, with None for one that is left out.
    outputs: tuple[Array, ...]
    gpu: bool  # Whether the kernel ran on a GPU.


def make_node(given: SavedCall) -> tuple[Node, Sequence[Array] | None]:
    """The node, and its correct outputs if gscheck has a reference. Raises GscheckError if the inputs are invalid."""
    operator = given.operator
    node = _bind(given)
    call = operator.call(node)
    if isinstance(operator, BuiltInOperator):
        _require_modest_outputs(operator, node)
        reference = operator.reference(call)
        correct = [(name_of(array.dtype), array.shape) for array in reference]
    else:
        reference = None
        correct = infer_outputs(call)
    outputs = [Output(output.name, *each) for output, each in zip(node.outputs, correct, strict=True)]
    node = replace(node, outputs=tuple(outputs))
    # With the right outputs in place, a rule that is still broken is the fault of an input, such as a negative size.
    if violations := operator.violations(node):
        raise _invalid(violations)
    return node, reference


def _require_modest_outputs(operator: Operator, node: Node) -> None:
    """A slip such as sizes in place of scales asks for an output that no memory holds, so it is not computed."""
    for violation in operator.violations(node):
        if violation.right_shape and math.prod(violation.right_shape) > _MAX_ELEMENTS_IF_SHAPE_DIFFERS:
            raise _invalid([replace(violation, hint="that is too large to compute; check the inputs")])


def _bind(given: SavedCall) -> Node:
    """Binding needs outputs, so the given ones stand in. Whatever is wrong with those is a verdict, and no error."""
    operator = given.operator
    opsets = operator.versions.default_opsets(operator.domain)
    signature = operator.versions.at_or_newest(opsets[0])
    input_names = _names(signature.inputs, len(given.inputs), operator, "input")
    output_names = _names(signature.outputs, len(given.outputs), operator, "output")
    inputs = {
        name: Tensor.of(name, array) for name, array in zip(input_names, given.inputs, strict=True) if array is not None
    }
    outputs = {
        name: Output(name, name_of(array.dtype), array.shape)
        for name, array in zip(output_names, given.outputs, strict=True)
    }
    _require_nothing_implied(given, inputs)

    unbound = UnboundCase(attrs=given.attrs, args={}, inputs=inputs, outputs=outputs, onnx_names={})
    failures = []
    for opset in opsets:
        binding = bind(operator, unbound, [opset])
        violations = binding.violations_besides_outputs
        if binding.node and not violations:
            return binding.node
        failures.append(violations)
    failures.sort(key=len)
    raise _invalid(failures[0])


def _require_nothing_implied(given: SavedCall, input_names: Collection[str]) -> None:
    """A node's outputs may say something that its inputs leave out. Here they are what is judged, so they must not."""
    stated = {name.lower() for name in (*input_names, *given.attrs)}
    for name in given.operator.implied_inputs([array.shape for array in given.outputs], given.attrs, stated):
        if name not in stated:
            signature = given.operator.versions.newest
            unstated = [formal.name.lower() for formal in signature.inputs if formal.name.lower() not in stated]
            hint = f"the inputs were read as {all_of(input_names)}; give {either(unstated)} by name, like an attribute"
            raise GscheckError(f'{given.operator.name} needs the input "{name}"', hint)
    count = given.attrs.get("num_outputs", len(given.outputs))
    if count != len(given.outputs):
        raise GscheckError(f"got {plural(len(given.outputs), 'output')}, but num_outputs is {count}")


def _names(formals: Sequence[Formal], count: int, operator: Operator, noun: str) -> list[str]:
    """ONNX's names for so many inputs or outputs, in lower case as fixtures write them."""
    names = [formal.name.lower() for formal in formals]
    if formals and formals[-1].variadic:
        variadic = names.pop()
        names += [f"{variadic}{number}" for number in range(count - len(names))]
    if count > len(names):
        has = all_of(names) if names else "none"
        raise GscheckError(f"got {plural(count, noun)}, but {operator.name} has {has}")
    return names[:count]


def _invalid(violations: Sequence[Violation]) -> GscheckError:
    lines = []
    for violation in violations:
        # `where` is a path into a fixture, such as inputs.grid.shape. With no fixture, only the name in it helps.
        line = ": ".join([*violation.where[1:2], violation.cause])
        lines.append(f"{line}; {violation.hint}" if violation.hint else line)
    return GscheckError("\n".join(lines))


def infer_outputs(call: Call) -> list[tuple[str, Shape]]:
    """Use ONNX's shape inference. Where that has no answer, as for a size that depends on the data, keep the call's.

    Raises GscheckError if it refuses the inputs.
    """
    from onnx import shape_inference  # This import is slow, and the built-in operators do not need it.

    constants = frozenset(name for name, array in call.feeds.items() if array.size <= _MAX_CONSTANT_ELEMENTS)
    model = build_model(replace(call, initializers=constants))
    del model.graph.output[:]  # Inference would take their declared types for granted.
    try:
        graph = shape_inference.infer_shapes(model.SerializeToString(), strict_mode=True, data_prop=True).graph
    except shape_inference.InferenceError as error:
        raise GscheckError(f"the inputs are not valid for {call.op}: {str(error).strip()}") from error

    inferred = {value.name: declared(value) for value in graph.value_info}
    outputs = []
    for output in call.outputs:
        dtype, sizes = inferred.get(output.name, (output.dtype, None))
        shape = output.shape
        if sizes is not None and all(isinstance(size, int) for size in sizes):
            shape = tuple(map(int, sizes))
        outputs.append((dtype if dtype in dtypes.ALL else output.dtype, shape))
    return outputs
