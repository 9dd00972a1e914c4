"""An operator's signatures from the schemas of onnx or ONNX Runtime, and which opsets can express a node."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import ONNX_CODES
from gscheck.core.node import Attrs, Call, Node, Opset
from gscheck.core.tensor import Tensor
from gscheck.ops.signature import Attribute, AttributeKind, Formal, Signature, Versions, Violation

#: Inputs that are lists even where a fixture gives one bare number.
_VECTORS = {"K", "axes", "pads", "shape", "split", "sizes", "scales", "roi", "repeats"}
#: Inputs that may have any numeric type, but whose values are used as int64. Both are OneHot's.
_INDICES = {"indices", "depth"}
#: The types that a schema names differently from NumPy.
_TYPE_NAMES = {"float": "float32", "double": "float64"}

_ERROR_LABEL = re.compile(r"^\[\w+\] | in \.$")


def signature_of(schema: Any) -> Signature:
    parameters = (*schema.inputs, *schema.outputs)
    return Signature(
        inputs=tuple(_formal(parameter) for parameter in schema.inputs),
        outputs=tuple(_formal(parameter) for parameter in schema.outputs),
        types={_type_variable(parameter): _allowed_types(parameter) for parameter in parameters},
        attributes={name: _attribute(described) for name, described in schema.attributes.items()},
    )


def _formal(parameter: Any) -> Formal:
    return Formal(
        parameter.name,
        _type_variable(parameter),
        optional=parameter.option.name == "Optional",
        variadic=parameter.option.name == "Variadic",
        vector=parameter.name in _VECTORS,
        index=parameter.name in _INDICES and "tensor(uint32)" in parameter.types,
    )


def _type_variable(parameter: Any) -> str:
    """The schemas of onnx and of ONNX Runtime spell this field differently."""
    return str(getattr(parameter, "type_str", None) or parameter.typeStr)


def _allowed_types(parameter: Any) -> frozenset[str]:
    """Those of a parameter's types that are tensors of numbers which gscheck supports."""
    names = set()
    for text in parameter.types:
        match = re.fullmatch(r"tensor\((\w+)\)", text)
        if match:
            names.add(_TYPE_NAMES.get(match[1], match[1]))
    return dtypes.ALL & names


def _attribute(described: Any) -> Attribute:
    name = described.type.name.lower()
    kind = cast(AttributeKind, name if name in get_args(AttributeKind) else "unsupported")
    default = _default(kind, getattr(described, "default_value", None))
    return Attribute(kind, default, required=described.required)


def _default(kind: AttributeKind, proto: Any) -> Any:
    """The value of an AttributeProto, or None if there is none."""
    if proto is None or not proto.type:
        return None
    values_by_kind = {
        "int": proto.i,
        "float": proto.f,
        "string": proto.s.decode(),
        "ints": tuple(proto.ints),
        "floats": tuple(proto.floats),
        "strings": tuple(item.decode() for item in proto.strings),
    }
    return values_by_kind.get(kind)


class InvalidNodeError(Exception):
    """The shape inference refuses the node."""


def infer_types(schema: Any, attrs: Attrs, inputs: Sequence[Tensor | None], output_count: int) -> dict[str, Any]:
    """A `TypeProto` for each output, with as much of its type and shape as can be told. `schema` is one of onnx's."""
    from onnx import checker, helper, numpy_helper, shape_inference  # These imports are slow.

    names = [f"input{position}" if tensor else "" for position, tensor in enumerate(inputs)]
    types = {
        name: helper.make_tensor_type_proto(ONNX_CODES[tensor.dtype], tensor.shape)
        for name, tensor in zip(names, inputs, strict=True)
        if tensor
    }
    outputs = [f"output{position}" for position in range(output_count)]
    node = helper.make_node(schema.name, names, outputs, domain=schema.domain)
    try:
        for name, value in attrs.items():
            stored = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(name, stored, attr_type=schema.attributes[name].type.value))
        return shape_inference.infer_node_outputs(schema, node, types)
    except (shape_inference.InferenceError, checker.ValidationError, TypeError, ValueError, RuntimeError) as error:
        raise InvalidNodeError(_ERROR_LABEL.sub("", " ".join(str(error).split()))) from error


@dataclass(frozen=True, kw_only=True)
class SchemaVersions(Versions):
    """A schema lists no ranks or shapes, so ONNX's shape inference is asked about those."""

    #: The onnx package's schemas, under the same keys as `signatures`. It is empty for ONNX Runtime's operators.
    schemas: Mapping[Opset, Any]

    def violations(self, node: Node, opset: Opset) -> list[Violation]:
        return super().violations(node, opset) or self._shape_violations(node, opset)

    def _shape_violations(self, node: Node, opset: Opset) -> list[Violation]:
        """Shapes count against an opset only if a later one takes them, as opset 29 takes a Gemm of rank 3.

        If none does, the mistake may be that of the shape inference, so the backends still get the case.
        """
        earlier = [start for start in self.schemas if start <= opset]
        later = [start for start in self.schemas if start > opset]
        if not earlier or not later:
            return []
        refusal = self._refusal(node, earlier[-1])
        if not refusal:
            return []
        for start in later:
            if not super().violations(node, start) and not self._refusal(node, start):
                cause = f"{self.operator_name} takes such inputs from {start}, and not at {opset}: {refusal}"
                return [Violation(("inputs",), cause)]
        return []

    def _refusal(self, node: Node, start: Opset) -> str:
        try:
            infer_types(self.schemas[start], node.attrs, node.inputs, node.output_positions[-1] + 1)
        except InvalidNodeError as error:
            return str(error)
        return ""

    def infer_outputs(self, call: Call) -> dict[str, Any] | None:
        """The outputs' types and shapes, in a form that is good only for comparing. None if they cannot be told."""
        earlier = [schema for start, schema in self.schemas.items() if start <= call.opset]
        if not earlier:
            return None
        try:
            return infer_types(earlier[-1], call.attrs, call.input_tensors, call.output_positions[-1] + 1)
        except InvalidNodeError:
            return None
