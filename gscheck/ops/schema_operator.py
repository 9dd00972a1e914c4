"""Any other operator, known only by its schema and judged by the onnx package's reference."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, cast, get_args

import numpy as np

from gscheck.model import dtypes
from gscheck.model.backend import BackendId
from gscheck.model.dtypes import Array, is_float, name_of
from gscheck.model.node import ONNX_DOMAIN, Attrs, Call, Node, Opset
from gscheck.model.tensor import Shape
from gscheck.ops.operator import Operator
from gscheck.ops.signature import Attribute, AttributeKind, Formal, Signature
from gscheck.ops.versions import Versions

#: Inputs that are lists even where a fixture gives one bare number.
_VECTORS = {"K", "axes", "pads", "shape", "split", "sizes", "scales", "roi", "repeats"}
_RANDOM = re.compile(r"Random.*|Bernoulli|Multinomial")
_ORDERING = re.compile(r"(Arg|Reduce)?(Max|Min)|(Global)?MaxPool|TopK|Hardmax|Unique")
#: The onnx package runs an operator that changed before this opset as if it were the later version.
_ORACLE_OPSET = 15
_TYPE_NAMES = {"float": "float32", "double": "float64"}


@cache
def schemas(domain: str) -> dict[str, list[Any]]:
    """By operator, its schemas from oldest to newest. ONNX Runtime knows its own domain, and onnx the rest."""
    if domain.startswith(ONNX_DOMAIN):
        from onnx import defs

        every = defs.get_all_schemas_with_history()
    else:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime.capi import _pybind_state

        every = _pybind_state.get_all_operator_schema()
    found: dict[str, list[Any]] = {}
    for schema in sorted(every, key=lambda schema: schema.since_version):
        if (schema.domain or ONNX_DOMAIN) == domain:
            found.setdefault(schema.name, []).append(schema)
    return found


def signature_of(schema: Any) -> Signature:
    types: dict[str, frozenset[str]] = {}

    def formal(parameter: Any) -> Formal:
        variable = getattr(parameter, "type_str", None) or parameter.typeStr
        names = (match[1] for text in parameter.types if (match := re.fullmatch(r"tensor\((\w+)\)", text)))
        types[variable] = frozenset(_TYPE_NAMES.get(name, name) for name in names) & dtypes.ALL
        option = parameter.option.name
        return Formal(parameter.name, variable, option == "Optional", option == "Variadic", parameter.name in _VECTORS)

    def attribute(described: Any) -> Attribute:
        kind = described.type.name.lower()
        kind = cast(AttributeKind, kind if kind in get_args(AttributeKind) else "unsupported")
        return Attribute(kind, _default(kind, getattr(described, "default_value", None)), described.required)

    inputs, outputs = tuple(map(formal, schema.inputs)), tuple(map(formal, schema.outputs))
    return Signature(inputs, outputs, types, {name: attribute(a) for name, a in schema.attributes.items()})


def _default(kind: str, proto: Any) -> Any:
    if proto is None or not proto.type:
        return None
    strings = tuple(item.decode() for item in proto.strings)
    values = {"int": proto.i, "float": proto.f, "string": proto.s.decode(), "strings": strings}
    return (values | {"ints": tuple(proto.ints), "floats": tuple(proto.floats)}).get(kind)


def _interface(signature: Signature) -> object:
    return [formal.name for formal in (*signature.inputs, *signature.outputs)], signature.attributes


class NoOracleError(Exception):
    """Nothing can say what the outputs should be."""


class SchemaOperator(Operator):
    oracle = BackendId("onnx-reference")

    def __init__(self, domain: str, name: str) -> None:
        self.domain, self.name = domain, name
        signatures = {Opset(schema.since_version, domain): signature_of(schema) for schema in schemas(domain)[name]}
        # A schema does not say what changed between two versions.
        self.versions = Versions(name, signatures, meaning_may_change=True)

    def keywords(self, node: Node) -> dict[str, Any]:
        return self.versions.at_or_newest(node.opset).defaults() | dict(node.attrs)

    def implied_inputs(self, output_shapes: Sequence[Shape], attrs: Attrs, given: Collection[str]) -> Mapping[str, Any]:
        shapes = output_shapes
        try:
            if self.name == "Resize" and "scales" not in given:
                return {"sizes": [shapes[0][axis] for axis in attrs.get("axes", range(len(shapes[0])))]}
            if self.name == "Split" and "num_outputs" not in given:
                return {"split": [shape[attrs.get("axis", 0)] for shape in shapes]}
            return {"shape": list(shapes[0])} if self.name in ("Reshape", "Expand") else {}
        except (IndexError, TypeError):  # the attribute is wrong, and is reported as such
            return {}

    def output_dtype(self, attrs: Attrs) -> str | None:
        code = attrs.get("to", attrs.get("dtype"))
        return dtypes.NAMES_BY_CODE.get(code) if isinstance(code, int) else None

    def oracle_calls(self, call: Call) -> list[Call]:
        """In float64 where the operator allows it: in a narrow type, the oracle would blame correct kernels."""
        training = self.name == "Dropout" and any(array.any() for array in call.arrays if array.dtype == bool)
        if _RANDOM.fullmatch(self.name) or training:
            raise NoOracleError(f"{self.name} is random")
        if _ORDERING.fullmatch(self.name) and any(is_float(a.dtype) and np.isnan(a).any() for a in call.arrays):
            raise NoOracleError(f"the specification does not say how {self.name} orders NaN")
        signature = self.versions.at_or_newest(call.opset)
        trusted = self.versions.at(Opset(max(call.opset.version, _ORACLE_OPSET), self.domain)) or signature
        if self.domain == ONNX_DOMAIN and _interface(signature) != _interface(trusted):
            raise NoOracleError(f"{self.oracle} may give {self.name} a later meaning than it has at {call.opset}")

        def widened(dtype: str) -> Call:
            def wide(position: int, array: Array | None) -> Array | None:
                allowed = dtype in signature.types[signature.input_at(position).type_variable]
                narrow = array is not None and is_float(array.dtype) and name_of(array.dtype) != "float64"
                return array.astype(dtype) if array is not None and narrow and allowed else array

            return replace(call, inputs=tuple(wide(position, array) for position, array in enumerate(call.inputs)))

        return [widened("float64"), widened("float32")]
