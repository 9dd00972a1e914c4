"""Operators that gscheck knows only by their schemas. The onnx package's reference is their oracle."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.backend import BackendId
from gscheck.core.dtypes import is_float, name_of
from gscheck.core.node import ONNX_DOMAIN, Attrs, Call, Node, Opset
from gscheck.core.tensor import Shape
from gscheck.ops.families import ORDERING, is_random
from gscheck.ops.operator import Operator
from gscheck.ops.schema.settings import Setting, stated_settings
from gscheck.ops.schema.versions import SchemaVersions, signature_of
from gscheck.ops.signature import Signature

#: The onnx package's evaluator ignores operator versions that were replaced before this opset, and runs the newer one.
ORACLE_OPSET = 15
_NARROW_FLOATS = dtypes.FLOATS - {"float64"}


def with_floats_as(dtype: str, call: Call, signature: Signature, *, instead_of: Collection[str]) -> Call:
    """Convert each input that has one of the types `instead_of`, wherever the signature allows `dtype`.

    An output that must have the type of such an input changes with it.
    """
    converted = set()
    inputs = []
    for position, array in enumerate(call.inputs):
        variable = signature.input_at(position).type_variable
        if array is not None and name_of(array.dtype) in instead_of and dtype in signature.types[variable]:
            converted.add(variable)
            with np.errstate(over="ignore"):
                array = array.astype(dtype)
        inputs.append(array)
    outputs = [
        output.cast(dtype) if signature.output_at(position).type_variable in converted else output
        for position, output in zip(call.output_positions, call.outputs, strict=True)
    ]
    return replace(call, inputs=tuple(inputs), outputs=tuple(outputs))


@cache
def schemas(domain: str) -> dict[str, list[Any]]:
    """By operator, its schemas from oldest to newest. ONNX Runtime knows its own domain, and onnx the rest."""
    if domain.startswith(ONNX_DOMAIN):
        from onnx import defs

        all_schemas = defs.get_all_schemas_with_history()
    else:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from onnxruntime.capi import _pybind_state

        all_schemas = _pybind_state.get_all_operator_schema()
    found: dict[str, list[Any]] = {}
    for schema in sorted(all_schemas, key=lambda schema: schema.since_version):
        if (schema.domain or ONNX_DOMAIN) == domain:
            found.setdefault(schema.name, []).append(schema)
    return found


class NoOracleError(Exception):
    """Nothing can say what the outputs should be."""


class SchemaOperator(Operator):
    oracle = BackendId("onnx-reference")
    versions: SchemaVersions

    def __init__(self, domain: str, name: str) -> None:
        self.domain = domain
        self.name = name
        by_opset = {Opset(schema.since_version, domain): schema for schema in schemas(domain)[name]}
        self.versions = SchemaVersions(
            name,
            {opset: signature_of(schema) for opset, schema in by_opset.items()},
            meaning_may_change=True,  # A schema does not say what changed between two versions.
            schemas=by_opset if domain.startswith(ONNX_DOMAIN) else {},
        )

    def keywords(self, node: Node) -> dict[str, Any]:
        return self.versions.at_or_newest(node.opset).defaults() | dict(node.attrs)

    def implied_inputs(self, output_shapes: Sequence[Shape], attrs: Attrs, given: Collection[str]) -> Mapping[str, Any]:
        try:
            if self.name == "Split" and "num_outputs" not in given:
                return {"split": [shape[attrs.get("axis", 0)] for shape in output_shapes]}
            if self.name in ("Reshape", "Expand"):
                return {"shape": list(output_shapes[0])}
        except (IndexError, TypeError):
            pass  # An attribute is wrong, and the check of the attributes reports that.
        return {}

    def output_dtype(self, attrs: Attrs) -> str | None:
        code = attrs.get("to", attrs.get("dtype"))
        return dtypes.NAMES_BY_CODE.get(code) if isinstance(code, int) else None

    def oracle_calls(self, call: Call) -> list[Call]:
        """The calls to try on the oracle, in order. Raises NoOracleError if its answer could not be trusted.

        The first is in float64 where the operator allows it, because an oracle that rounds in a narrow type would
        blame correct kernels.
        """
        self._require_defined_result(call)
        signature = self.versions.at_or_newest(call.opset)
        oracle_opset = Opset(max(call.opset.version, ORACLE_OPSET), self.domain)
        oracle_signature = self.versions.at(oracle_opset) or signature
        if self.domain == ONNX_DOMAIN and not signature.differs_only_in_types(oracle_signature):
            raise NoOracleError(f"{self.oracle} may give {self.name} a later meaning than it has at {call.opset}")
        return [with_floats_as(dtype, call, signature, instead_of=_NARROW_FLOATS) for dtype in ("float64", "float32")]

    def _require_defined_result(self, call: Call) -> None:
        if self.is_random(call):
            raise NoOracleError(f"{self.name} is random")
        floats = [array for array in call.present_inputs if is_float(array.dtype)]
        if self.name in ORDERING and any(np.isnan(array).any() for array in floats):
            raise NoOracleError(f"the specification does not say how {self.name} orders NaN")

    def is_random(self, call: Call) -> bool:
        return is_random(self.name, call.inputs)

    def runtime_calls(self, call: Call) -> list[Call]:
        """The calls to try for a second opinion: in float32 or wider, and then in float32 if that is another call."""
        signature = self.versions.at_or_newest(call.opset)
        calls = [with_floats_as("float32", call, signature, instead_of=_NARROW_FLOATS)]
        if any(array.dtype == np.float64 for array in call.present_inputs):
            calls.append(with_floats_as("float32", call, signature, instead_of=dtypes.FLOATS))
        return calls

    def settings(self, call: Call) -> list[Setting]:
        return stated_settings(call, self.versions.at_or_newest(call.opset))

    def decides_output_shapes(self, setting: Setting, call: Call) -> bool:
        """Whether another value of the setting gives the outputs another shape or type, by ONNX's shape inference."""
        stated = self.versions.infer_outputs(call)
        others = (self.versions.infer_outputs(variation) for variation in setting.variations_of(call))
        return stated is not None and any(other is not None and other != stated for other in others)

    @property
    def has_complex_output(self) -> bool:
        """Whether the last axis of the output holds a real and an imaginary part."""
        return self.name in ("DFT", "STFT")
