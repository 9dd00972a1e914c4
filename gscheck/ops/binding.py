"""From a case in the file's terms to an ONNX node, with every rule that it breaks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gscheck import dtypes
from gscheck.node import Node, Opset
from gscheck.ops.operator import Draft, Operator
from gscheck.ops.signature import Attribute, Formal, Signature, Violation
from gscheck.ops.values import SpellingError, quoted, to_array, to_float, to_integer
from gscheck.tensor import Tensor
from gscheck.text import closest, either, suggest

AnyTensor = TypeVar("AnyTensor", bound=Tensor)

#: The types in which the published format may store what ONNX has as int64.
_INT64_STORAGE = ("int32", "uint32")


@dataclass(frozen=True)
class Binding:
    node: Node | None
    unmapped: tuple[Violation, ...] = ()  # why there is no node
    broken: tuple[Violation, ...] = ()  # why ONNX would refuse the node


def bind(operator: Operator, draft: Draft, opsets: Sequence[Opset]) -> Binding:
    """Bind at the first of `opsets` that can express the case, or else at the one that comes closest."""
    failed = []
    for opset in opsets:
        binding = _Binder(operator, draft, opset).bind()
        if binding.node and not binding.broken:
            return binding
        failed.append(binding)
    return min(failed, key=lambda binding: (len(binding.unmapped), len(binding.broken)))


class _Binder:
    def __init__(self, operator: Operator, draft: Draft, opset: Opset) -> None:
        self.operator, self.draft, self.opset = operator, draft, opset
        self.unmapped: list[Violation] = []
        self.broken: list[Violation] = []

    def bind(self) -> Binding:
        signature = self.operator.signature(self.opset)
        if signature is None:
            first = min(s.version for s in self.operator.versions if s.domain == self.operator.domain)
            cause = f"gscheck has no {self.operator.name} at {self.opset}"
            return Binding(None, (Violation(("opset",), cause, f"it begins at opset {first}"),))
        slots = self._place(self.draft.inputs, signature)
        attrs = self._read_attrs(signature, slots)
        self._check_presence(signature, slots, attrs)
        if self.unmapped:
            return Binding(None, tuple(self.unmapped), tuple(self.broken))

        # A type variable is int64 if its types, an attribute or another input of that variable says so.
        wide = {signature.input_at(i).type_variable for i, tensor in slots.items() if tensor.dtype == "int64"}
        wide |= {formal.type_variable for formal in signature.outputs if self.operator.output_dtype(attrs) == "int64"}

        def widen(tensor: AnyTensor, formal: Formal) -> AnyTensor:
            allowed = signature.types[formal.type_variable]
            stands_for_int64 = formal.type_variable in wide or (tensor.dtype not in allowed and "int64" in allowed)
            return tensor.cast("int64") if tensor.dtype in _INT64_STORAGE and stands_for_int64 else tensor

        last = max(slots, default=-1)
        inputs = tuple(widen(slots[i], signature.input_at(i)) if i in slots else None for i in range(last + 1))
        outputs = tuple(widen(y, signature.output_at(i)) for i, y in enumerate(self.draft.outputs.values()))
        node = Node(self.opset, attrs, inputs, outputs)
        reported = {violation.where for violation in self.broken}
        self.broken += _mixed_types(node, signature)
        self.broken += [violation for violation in self.operator.violations(node) if violation.where not in reported]
        return Binding(node, (), tuple(self.broken))

    def _place(self, tensors: Mapping[str, Tensor], signature: Signature) -> dict[int, Tensor]:
        """Give each input its position. Names are the kernel's own, and optional inputs may be left out."""
        formals = [formal.name.lower() for formal in signature.inputs]
        names = {key: self.draft.onnx_names.get(key, key).lower() for key in tensors}
        bias = next((formal for formal in ("bias", "c", "b") if formal in formals), "bias")  # Gemm's B is its weight
        names = {key: bias if name == "bias" else name for key, name in names.items()}
        variadic = any(formal.variadic for formal in signature.inputs)
        by_order = self.opset.domain != "ai.onnx" and not set(names.values()) <= set(formals)
        if variadic or (by_order and len(tensors) <= len(formals)):
            return dict(enumerate(tensors.values()))

        slots: dict[int, Tensor] = {}
        unmatched = []
        for key, tensor in tensors.items():
            if names[key] in formals and formals.index(names[key]) not in slots:
                slots[formals.index(names[key])] = tensor
            else:
                unmatched.append(key)
        given = {name.lower() for name in (*self.draft.attrs, *self.draft.args)}
        for key in unmatched:
            # Position settles it only for a required input. Among optional ones it would be a guess.
            free = [i for i, name in enumerate(formals) if i not in slots and (i == 0 or name not in given)]
            if free and (free[0] == 0 or not signature.inputs[free[0]].optional):
                slots[free[0]] = tensors[key]
            else:
                hint = suggest(key, (signature.inputs[i].name for i in free))
                self._unmapped(("inputs", key), f"{self.operator.name} has no such input", hint)
        return slots

    def _read_attrs(self, signature: Signature, slots: dict[int, Tensor]) -> dict[str, Any]:
        """Read the attributes, and move into `slots` the inputs that are written as values."""
        positions = {formal.name.lower(): i for i, formal in enumerate(signature.inputs)}
        attrs = {}
        for section, given in (("attrs", self.draft.attrs), ("args", self.draft.args)):
            for name, value in given.items():
                where = (section, name)
                try:
                    if name in signature.attributes:
                        attrs[name] = self._attribute(where, signature.attributes[name], value)
                    elif (position := positions.get(name.lower())) is None:
                        cause = f"{self.operator.name} has no such attribute at {self.opset}"
                        self._unmapped(where, cause, suggest(name, signature.attributes))
                    elif position in slots:
                        self._unmapped(where, f'is also given as the input "{slots[position].name}"')
                    else:
                        slots[position] = _constant(name, value, signature, position, slots)
                except SpellingError as error:
                    self._unmapped(where, error.cause, error.hint)
        for name, value in self.operator.implied_inputs(self.draft).items():
            if (position := positions.get(name)) is not None and position not in slots:
                slots[position] = _constant(name, value, signature, position, slots)
        return attrs

    def _attribute(self, where: tuple[str, str], attribute: Attribute, value: Any) -> Any:
        if attribute.kind == "tensor":
            first_output = next(iter(self.draft.outputs.values()), None)
            return _tensor_attribute(value, first_output.dtype if first_output else "float32")
        value = _plain_attribute(attribute.kind, value)
        if not attribute.choices:
            return value
        by_folded = {str(choice).lower(): choice for choice in attribute.choices}
        if (choice := by_folded.get(str(value).lower())) is not None:
            return {old: new for new, old in attribute.renamed.items()}.get(choice, choice)
        cause = f"{quoted(value)} is not one of {either(attribute.choices)}"
        self.broken.append(Violation(where, cause, self._hint(where[1], attribute, value)))
        return value

    def _hint(self, name: str, attribute: Attribute, value: Any) -> str:
        for opset, other in reversed(list(self.operator.versions.items())):
            known = other.attributes.get(name)
            if known and value in known.choices:
                newest = {old: new for new, old in known.renamed.items()}.get(value, value)
                if attribute.spell(newest) in attribute.choices:
                    return f'that is the spelling of {opset}; {self.opset} has "{attribute.spell(newest)}"'
        match = isinstance(value, str) and closest(value, attribute.choices)
        return f'did you mean "{match}"?' if match else ""

    def _check_presence(self, signature: Signature, slots: dict[int, Tensor], attrs: dict[str, Any]) -> None:
        name = self.operator.name
        misread = {violation.where[-1].lower() for violation in self.unmapped}
        for position, formal in enumerate(signature.inputs):
            if position not in slots and not formal.optional and formal.name.lower() not in misread:
                self._unmapped(("inputs",), f'{name} needs the input "{formal.name}"')
        for key, attribute in signature.attributes.items():
            if attribute.required and key not in attrs and key.lower() not in misread:
                self._unmapped(("attrs",), f'{name} needs the attribute "{key}"')
        count, formals = len(self.draft.outputs), signature.outputs
        if count < max(sum(not formal.optional for formal in formals), 1) or (
            count > len(formals) and not formals[-1].variadic
        ):
            listed = either((formal.name for formal in formals), "and")
            self._unmapped(("outputs",), f"{count} given, but {name} has {listed}")

    def _unmapped(self, where: tuple[str, ...], cause: str, hint: str = "") -> None:
        self.unmapped.append(Violation(where, cause, hint))


def _plain_attribute(kind: str, value: Any) -> Any:
    if kind in ("ints", "floats", "strings"):
        if not isinstance(value, list):
            raise SpellingError(f"expected a list, found {quoted(value)}")
        return tuple(_plain_attribute(kind[:-1], item) for item in value)
    if kind == "int":
        return to_integer(value)
    if kind == "float":
        return to_float(value)
    if kind != "string":
        raise SpellingError("a fixture cannot hold an attribute of this kind")
    if not isinstance(value, str):
        raise SpellingError(f"expected a string, found {quoted(value)}")
    return value


def _tensor_attribute(value: Any, scalar_dtype: str) -> dtypes.Array:
    if not isinstance(value, dict):
        return to_array([value], scalar_dtype)
    dtype, shape, values = value.get("dtype"), value.get("shape"), value.get("values")
    if not (isinstance(dtype, str) and dtype in dtypes.ALL and isinstance(shape, list) and isinstance(values, list)):
        raise SpellingError('expected a tensor, with "dtype", "shape" and "values"')
    array, sizes = to_array(values, dtype), [to_integer(size, "uint32") for size in shape]
    try:
        return array.reshape(sizes)
    except ValueError:
        raise SpellingError(f"{len(values)} values do not fill the shape {sizes}") from None


def _constant(name: str, value: Any, signature: Signature, position: int, slots: Mapping[int, Tensor]) -> Tensor:
    """An input that the file gives as a bare value."""
    formal = signature.inputs[position]
    allowed = signature.types[formal.type_variable]
    twins = (t.dtype for i, t in slots.items() if signature.input_at(i).type_variable == formal.type_variable)
    dtype = next(twins, None) or next((d for d in ("int64", "float32") if d in allowed), min(allowed, default="int64"))
    array = to_array(value if isinstance(value, list) else [value], dtype)
    return Tensor.of(name, array if isinstance(value, list) or formal.vector else array.reshape(()))


def _mixed_types(node: Node, signature: Signature) -> Iterator[Violation]:
    first: dict[str, Tensor] = {}
    for position, tensor in enumerate(node.inputs):
        if tensor is not None:
            model = first.setdefault(signature.input_at(position).type_variable, tensor)
            if model.dtype != tensor.dtype:
                cause = f"is {tensor.dtype}, but must have the type of {model.name}, {model.dtype}"
                yield Violation(("inputs", tensor.name, "dtype"), cause)
