"""The contract that follows from an operator's signature, and how a call fills it. It needs no device."""

from collections.abc import Mapping
from typing import NamedTuple

from gscheck.backends.webgpu.wgsl_text import Access, Slot
from gscheck.backends.wgsl import params
from gscheck.backends.wgsl.directive import Choices, Directive
from gscheck.backends.wgsl.params import Member
from gscheck.backends.wgsl.shader import WGSL_FLOATS, Contract, Specialisation, constants
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import Tensor
from gscheck.ops.operator import Operator
from gscheck.ops.signature import Formal, Versions

PARAMS = "params"
#: With the output and `params`, this many inputs take the 8 storage buffers that every browser grants.
_MAX_VARIADIC_INPUTS = 6
_DEFAULT_VARIADIC_INPUTS = 2

#: The tensors of a call by the names of their bindings. One that the call leaves out is missing.
Bound = Mapping[str, Tensor]


class Binding(NamedTuple):
    name: str
    formal: Formal


class Interface:
    """The bindings are those of the newest version, so that one shader serves every opset."""

    def __init__(self, operator: Operator, directive: Directive) -> None:
        self.operator = operator
        self._signature = signature = operator.versions.newest
        self._attribute_choices = _attribute_choices(operator.versions)
        self._codes = _codes_of_words(self._attribute_choices)
        self._dtype_keys = self._keys_of_float_types()
        ranks = signature.ranks or range(1, params.MAX_LENGTH + 1)
        choices = {
            "rank": tuple(map(str, ranks)),
            **{key: self._float_types(variable) for variable, key in self._dtype_keys.items()},
            **self._attribute_choices,
        }
        #: All that the directive says.
        self.listed = directive.read(choices | self._dispatch_choices())

        variadic_count = max(map(int, self.listed.get("inputs", ())), default=_DEFAULT_VARIADIC_INPUTS)
        self.inputs = [
            Binding(_binding_name(formal, number), formal)
            for formal in signature.inputs
            for number in range(variadic_count if formal.variadic else 1)
        ]
        self.outputs = [Binding(formal.name, formal) for formal in signature.outputs]
        #: The outputs that start as zeros and not as poison, for a shader that adds to them.
        self.zeroed = self.listed.get("zeroed", ())
        self._members = self._params_members()
        self.contract = Contract(self._slots(), choices, self._aliases(), self._declarations)

    # What the shader sees

    def _keys_of_float_types(self) -> dict[str, str]:
        """The directive's key for each type variable that is not one of indices, as `dtype` or `roi_dtype`."""
        keys: dict[str, str] = {}
        for formal in (*self._signature.inputs, *self._signature.outputs):
            if self._float_types(formal.type_variable):
                keys.setdefault(formal.type_variable, f"{formal.name}_dtype" if keys else "dtype")
        return keys

    def _float_types(self, type_variable: str) -> tuple[str, ...]:
        return tuple(dtype for dtype in WGSL_FLOATS if dtype in self._signature.types[type_variable])

    def _dispatch_choices(self) -> dict[str, tuple[str, ...]]:
        """The keys that say how the shader is called, and not which cases it takes."""
        inputs, outputs = self._signature.inputs, self._signature.outputs
        choices = {
            "count": tuple(formal.name for formal in (*inputs, *outputs) if not formal.variadic),
            "zeroed": tuple(formal.name for formal in outputs),
        }
        if inputs[-1].variadic:
            choices["inputs"] = tuple(map(str, range(1, _MAX_VARIADIC_INPUTS + 1)))
        return choices

    def _slots(self) -> list[Slot]:
        inputs = [Slot(binding.name, Access.READ) for binding in self.inputs]
        outputs = [Slot(binding.name, Access.WRITE) for binding in self.outputs]
        return [*inputs, *outputs, Slot(PARAMS, Access.READ)]

    def _aliases(self) -> dict[str, list[str]]:
        formals = (*self._signature.inputs, *self._signature.outputs)
        return {
            key: [f"Gs{each.name[0].upper()}{each.name[1:]}" for each in formals if each.type_variable == variable]
            for variable, key in self._dtype_keys.items()
        }

    def _params_members(self) -> list[Member]:
        tensors = [Member(binding.name, params.TENSOR) for binding in (*self.inputs, *self.outputs)]
        attributes = [
            Member(name, "u32" if name in self._attribute_choices else params.ATTRIBUTE_TYPES[attribute.kind])
            for name, attribute in self._signature.attributes.items()
        ]
        return [Member("count", "u32"), *tensors, *attributes]

    def _declarations(self, specialisation: Specialisation) -> dict[str, str]:
        numbers = {"rank": int(specialisation["rank"]), **self._chosen_numbers(specialisation), **self._codes}
        named = constants({f"GS_{name.upper()}": number for name, number in numbers.items()})
        return named | {"GsParams": params.declaration(self._members)}

    def _chosen_numbers(self, specialisation: Specialisation) -> dict[str, int]:
        """The value of each attribute that has choices. A word is replaced by its code."""
        chosen = {name: specialisation[name] for name in self._attribute_choices}
        return {name: self._codes[value] if value in self._codes else int(value) for name, value in chosen.items()}

    # What a call gives it

    def bind(self, call: Call) -> Bound:
        """Match the call's tensors with the bindings, or decline the call."""
        if call.op != self.operator.name:
            raise NotImplementedError(f"runs {self.operator.name}, not {call.op}")
        # An old version may lack an input, so the later ones are matched by name and not by position.
        signature = self.operator.versions.at(call.opset)
        if signature is None:
            raise NotImplementedError(f"runs {self.operator.qualified_name}, not {call.op} at {call.opset}")
        if len(call.inputs) > len(self.inputs):
            raise NotImplementedError(f"takes inputs={len(self.inputs)} at most, got {len(call.inputs)}")
        last = len(signature.inputs) - 1
        bound = {
            _binding_name(signature.input_at(position), position - last): tensor
            for position, tensor in enumerate(call.input_tensors)
            if tensor
        }
        outputs = zip(call.output_positions, call.outputs, strict=True)
        return bound | {self.outputs[position].name: output for position, output in outputs}

    def specialisation(self, call: Call, bound: Bound) -> dict[str, str]:
        """It has no key for a type that none of the call's tensors has."""
        types = {
            self._dtype_keys[formal.type_variable]: bound[name].dtype
            for name, formal in (*self.inputs, *self.outputs)
            if name in bound and formal.type_variable in self._dtype_keys
        }
        attributes = {name: str(value) for name, value in call.keywords.items() if name in self._attribute_choices}
        return {"rank": str(call.present_inputs[0].ndim), **types, **attributes}

    def count(self, bound: Bound) -> int:
        """The number of invocations that have work to do."""
        names = self.listed.get("count") or [binding.name for binding in self.outputs]
        return max((bound[name].size for name in names if name in bound), default=0)

    def params(self, call: Call, bound: Bound, specialisation: Specialisation) -> Array:
        values = {**call.keywords, **self._chosen_numbers(specialisation), **bound, "count": self.count(bound)}
        return params.pack(self._members, values)


def _binding_name(formal: Formal, number: int) -> str:
    return f"{formal.name}{number}" if formal.variadic else formal.name


def _attribute_choices(versions: Versions) -> Choices:
    """Every value that any version allows, in the spelling of a call's keywords."""
    choices: dict[str, tuple[str, ...]] = {}
    for signature in reversed(list(versions.signatures.values())):
        for name, attribute in signature.attributes.items():
            newest_spellings = {own: newest for newest, own in attribute.renamed.items()}
            if values := [str(newest_spellings.get(value, value)) for value in attribute.choices]:
                choices[name] = tuple(dict.fromkeys([*choices.get(name, ()), *values]))
    return choices


def _codes_of_words(choices: Choices) -> dict[str, int]:
    """A number for each choice that is a word. No two share one, so a word of another attribute never matches."""
    words = dict.fromkeys(value for values in choices.values() for value in values if not value.isdecimal())
    return {word: code for code, word in enumerate(words)}
