"""Match a call with a manifest: its tensors and attributes under the manifest's own names.

A call that the manifest cannot express is declined, with NotImplementedError.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gscheck.backends.package.helpers import STORAGE, Storage, as_float32
from gscheck.backends.package.manifest import Manifest, TensorSpec, ValueSpec
from gscheck.core.dtypes import INT64_STAND_INS
from gscheck.core.node import Call, Opset
from gscheck.core.tensor import Tensor
from gscheck.ops import operator_of
from gscheck.ops.signature import Formal, Signature
from gscheck.text import either

#: What every expression may use. The planner adds the last three to `Arguments.scope`.
SCOPE_NAMES = (
    *("shapes", "ranks", "present", "dtypes", "logicalDtypes", "tensorDtypes", "attrs", "args"),
    *("tunables", "device", "DISPATCH_FOLD_WIDTH"),
)


class StoredTensor(NamedTuple):
    tensor: Tensor  # As the call has it.
    storage: Storage


@dataclass(frozen=True)
class Arguments:
    inputs: Mapping[str, StoredTensor]
    outputs: Mapping[str, StoredTensor]  # In the order of the call's outputs.
    scope: Mapping[str, Any]


class _Argument(NamedTuple):
    """One of the call's tensors."""

    position: int
    formal: Formal
    tensor: Tensor

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.formal.name.lower(), self.tensor.name.lower())


def match_arguments(manifest: Manifest, call: Call) -> Arguments:
    _require_same_operator(manifest, call)
    signature = operator_of(call).versions.at_or_newest(call.opset)
    given_inputs = [_Argument(at, signature.input_at(at), each) for at, each in enumerate(call.input_tensors) if each]
    placed_outputs = zip(call.output_positions, call.outputs, strict=True)
    given_outputs = [_Argument(at, signature.output_at(at), each) for at, each in placed_outputs]

    inputs = _match_by_name(manifest.inputs, given_inputs)
    left = [given for given in given_inputs if given not in inputs.values()]
    attrs = _attribute_values(manifest, call, left)
    args = _values(manifest.args, call.keywords, left)
    inputs |= _match_by_order(manifest.inputs, inputs, _needing_a_buffer(manifest, call, left), "input")
    outputs = _match_by_name(manifest.outputs, given_outputs)
    left = [given for given in given_outputs if given not in outputs.values()]
    outputs |= _match_by_order(manifest.outputs, outputs, left, "output")

    specs = {spec.name: spec for spec in (*manifest.inputs, *manifest.outputs)}
    stored = {name: _stored(specs[name], given, manifest, signature) for name, given in (inputs | outputs).items()}
    present = {name: name in stored for name in specs} | {spec.name: spec.name in args for spec in manifest.args}
    by_variable = _tensors_by_type_variable(manifest, specs, stored)
    wgsl_types = {variable: each.storage.wgsl for variable, each in by_variable.items()}
    scope = {
        **wgsl_types,  # An expression may write `T` for `dtypes.T`.
        "shapes": {name: list(each.tensor.shape) for name, each in stored.items()},
        "ranks": {name: each.tensor.rank for name, each in stored.items()},
        "tensorDtypes": {name: each.storage.dtype for name, each in stored.items()},
        "present": present,
        "attrs": attrs,
        "args": args,
        "logicalDtypes": {variable: each.tensor.dtype for variable, each in by_variable.items()},
        "dtypes": wgsl_types,
    }
    return Arguments(
        inputs={name: stored[name] for name in inputs},
        outputs={name: stored[name] for name in sorted(outputs, key=lambda name: outputs[name].position)},
        scope=scope,
    )


def _require_same_operator(manifest: Manifest, call: Call) -> None:
    if call.op != manifest.op:
        raise NotImplementedError(f"runs {manifest.op}, not {call.op}")
    if call.opset.domain != manifest.domain:
        raise NotImplementedError(f"runs the {manifest.op} of {manifest.domain}, not that of {call.opset.domain}")
    versions = operator_of(call).versions
    opset = _opset_of(manifest, call)
    own, asked = versions.at(opset), versions.at(call.opset)
    if versions.meaning_may_change and not (own and asked and own.differs_only_in_types(asked)):
        raise NotImplementedError(f"runs the {manifest.op} of {opset}, which may mean something else at {call.opset}")


def _opset_of(manifest: Manifest, call: Call) -> Opset:
    return Opset(manifest.since_version or call.opset.version, manifest.domain)


# Tensors


def _match_by_name(specs: Sequence[TensorSpec], given: Sequence[_Argument]) -> dict[str, _Argument]:
    """ONNX's name decides first, and then the fixture's. Variadic tensors all have one name, and go by order."""
    if any(each.formal.variadic for each in given):
        return {spec.name: each for spec, each in zip(specs, given, strict=False)}
    by_onnx_name = {each.formal.name.lower(): each for each in given}
    matched = {}
    for spec in specs:
        if spec.onnx_name.lower() in by_onnx_name:
            matched[spec.name] = by_onnx_name.pop(spec.onnx_name.lower())
    by_fixture_name = {each.tensor.name: each for each in by_onnx_name.values()}
    return {spec.name: by_fixture_name[spec.name] for spec in specs if spec.name in by_fixture_name} | matched


def _match_by_order(
    specs: Sequence[TensorSpec], matched: Mapping[str, _Argument], left: Sequence[_Argument], noun: str
) -> dict[str, _Argument]:
    """Only required tensors are matched by order. For an optional one it would be a guess."""
    unmatched = [spec for spec in specs if spec.name not in matched and not spec.optional]
    if len(left) > len(unmatched):
        raise NotImplementedError(f'the manifest has no {noun} for "{left[len(unmatched)].tensor.name}"')
    if len(unmatched) > len(left):
        raise NotImplementedError(f'needs the {noun} "{unmatched[len(left)].name}"')
    return {spec.name: given for spec, given in zip(unmatched, left, strict=True)}


def _needing_a_buffer(manifest: Manifest, call: Call, inputs: Iterable[_Argument]) -> list[_Argument]:
    """Leave out the inputs that are passed as values, and those that say no more than the output's shape does."""
    implied = operator_of(call).implied_inputs([output.shape for output in call.outputs], call.keywords, given=())
    names = [*implied, *(spec.onnx_name for spec in (*manifest.attributes, *manifest.args))]
    return [given for given in inputs if not any(map(given.is_called, names))]


def _stored(spec: TensorSpec, given: _Argument, manifest: Manifest, signature: Signature) -> StoredTensor:
    tensor = given.tensor
    allowed = manifest.type_constraints.get(spec.dtype) or ([spec.dtype] if spec.dtype else list(STORAGE))
    dtype = tensor.dtype
    if dtype == "int64" and dtype not in allowed:
        # Where ONNX itself allows no 32-bit integer, the manifest's can only be standing in for int64.
        allowed_by_onnx = signature.types[given.formal.type_variable]
        dtype = next((each for each in INT64_STAND_INS if each in allowed and each not in allowed_by_onnx), dtype)
    if dtype not in allowed:
        raise NotImplementedError(f"takes {either(allowed)} for {spec.name}, got {tensor.dtype}")
    if dtype not in STORAGE:
        raise NotImplementedError(f"gscheck does not know how a package stores {dtype}")
    return StoredTensor(tensor, STORAGE[spec.storage if spec.storage and dtype == "int64" else dtype])


def _tensors_by_type_variable(
    manifest: Manifest, specs: Mapping[str, TensorSpec], stored: Mapping[str, StoredTensor]
) -> dict[str, StoredTensor]:
    """The first tensor of each type variable. All the others must have its type."""
    first_names: dict[str, str] = {}
    for name, each in stored.items():
        if specs[name].dtype in manifest.type_constraints:
            first = first_names.setdefault(specs[name].dtype, name)
            if stored[first].tensor.dtype != each.tensor.dtype:
                raise NotImplementedError(f"takes {first} and {name} only in the same type")
    return {variable: stored[name] for variable, name in first_names.items()}


# Attributes and args


def _attribute_values(manifest: Manifest, call: Call, inputs: Sequence[_Argument]) -> dict[str, Any]:
    """Where the case states no value, the manifest's default comes before ONNX's, so that a wrong one fails."""
    versions = operator_of(call).versions
    signature = versions.at_or_newest(_opset_of(manifest, call))
    stated = {name: call.keywords[name] for name in call.attrs}
    of_call = versions.at_or_newest(call.opset)
    onnx_defaults = of_call.spell(of_call.defaults())
    declared = {spec.name for spec in manifest.attributes}
    for name, value in call.attrs.items():
        if name not in declared and _plain(value) != _plain(onnx_defaults.get(name)):
            raise NotImplementedError(f'the manifest has no attribute "{name}"')

    def spelt(values: Mapping[str, Any]) -> dict[str, Any]:
        return {**values, **signature.spell({name: values[name] for name in values if name in signature.attributes})}

    own_defaults = {spec.name: spec.default for spec in manifest.attributes if spec.default is not None}
    values = spelt(call.keywords) | own_defaults | spelt(stated)
    if call.op == "ConstantOfShape" and "value" in stated:
        values["value"] = stated["value"].item()  # ONNX has it as a tensor, but the publisher as a number.
    return _values(manifest.attributes, values, inputs)


def _values(specs: Iterable[ValueSpec], attributes: Mapping[str, Any], inputs: Sequence[_Argument]) -> dict[str, Any]:
    """A package may take as a value what ONNX has as a small input, such as a list of axes."""
    values = {}
    for spec in specs:
        if given := next((each for each in inputs if each.is_called(spec.onnx_name)), None):
            array = given.tensor.array()
            is_scalar = spec.is_arg and array.size == 1
            values[spec.name] = array.item() if is_scalar else array.tolist()
        elif spec.onnx_name in attributes:
            values[spec.name] = _plain(attributes[spec.onnx_name])
        elif spec.required:
            raise NotImplementedError(f'needs a value for "{spec.name}"')
        if spec.choices and spec.name in values and not _is_among(values[spec.name], spec.choices):
            raise NotImplementedError(f"takes {spec.name} {either(spec.choices)}, got {values[spec.name]}")
    return values


def _is_among(value: Any, choices: Sequence[Any]) -> bool:
    """ONNX's float attributes are float32, so 0.1 in a manifest is the same as 0.10000000149 in a case."""
    if isinstance(value, float):
        return any(isinstance(choice, int | float) and as_float32(choice) == as_float32(value) for choice in choices)
    return value in choices


def _plain(value: Any) -> Any:
    """An attribute's value in JSON's types, which are all that a template may be given."""
    if isinstance(value, np.ndarray):
        tensor = Tensor.of("", value)
        return {"dtype": tensor.dtype, "shape": list(tensor.shape), "values": value.reshape(-1).tolist()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
