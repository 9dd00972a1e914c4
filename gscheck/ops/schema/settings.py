"""The attributes and optional inputs that a call states, and calls that differ from it in just one of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gscheck.core.dtypes import Array, is_float
from gscheck.core.node import Call
from gscheck.ops.signature import Attribute, Signature

#: No tensor has such an axis and no operator has such a mode. Code that refuses one of them has at least read it.
_INVALID_NUMBER = 99
_INVALID_WORD = "invalid"


@dataclass(frozen=True)
class Setting:
    """An attribute that is not at its default, or an optional input. Code can forget either and still run."""

    name: str
    position: int | None = None  # Only an input has one.
    required: bool = False

    def left_out_of(self, call: Call) -> Call:
        if self.position is None:
            return replace(call, attrs={name: value for name, value in call.attrs.items() if name != self.name})
        names, inputs = list(call.input_names), list(call.inputs)
        names[self.position] = ""
        inputs[self.position] = None
        while names and not names[-1]:
            names.pop()
            inputs.pop()
        return replace(call, input_names=tuple(names), inputs=tuple(inputs))

    def variations_of(self, call: Call) -> Iterator[Call]:
        """The call without this setting, and then with other values for it. Not all of those are valid."""
        if not self.required:
            yield self.left_out_of(call)
        if self.position is None:
            for value in _other_values(call.attrs[self.name]):
                yield replace(call, attrs={**call.attrs, self.name: value})
        else:
            for array in _other_values(call.inputs[self.position]):
                yield replace(call, inputs=(*call.inputs[: self.position], array, *call.inputs[self.position + 1 :]))


def stated_settings(call: Call, signature: Signature) -> list[Setting]:
    settings = []
    for name, value in call.attrs.items():
        attribute = signature.attributes[name]
        if np.size(value) and not _is_default(value, attribute):
            settings.append(Setting(name, required=attribute.required))
    for position, array in enumerate(call.inputs):
        formal = signature.input_at(position)
        if array is not None and array.size and formal.optional:
            settings.append(Setting(formal.name, position))
    return settings


def with_other_data(call: Call) -> Iterator[Call]:
    """The call with its float inputs negated, and then with all of them 1.

    Some settings act only on negative values or on ties, which the case's own data may lack.
    """
    for change in (np.negative, np.ones_like):
        inputs = [
            np.asarray(change(each)) if each is not None and is_float(each.dtype) else each for each in call.inputs
        ]
        yield replace(call, inputs=tuple(inputs))


def _is_default(value: Any, attribute: Attribute) -> bool:
    if attribute.default is None:
        return False
    if attribute.kind == "float":  # ONNX holds a float attribute in 32 bits.
        with np.errstate(over="ignore"):
            return bool(np.float32(value) == np.float32(attribute.default))
    return bool(np.array_equal(value, attribute.default))


def _other_values(value: Any) -> list[Any]:
    """Values of the same kind. They lie on both sides, since a limit such as `clip` may show only if it is lowered."""
    if isinstance(value, np.ndarray):
        return _other_arrays(value)
    if isinstance(value, str):
        return [_INVALID_WORD]
    if isinstance(value, float):
        return [abs(value) * 2 + 1, value / 1024]
    if isinstance(value, int):
        return [value - 1, value + 1, _INVALID_NUMBER, -_INVALID_NUMBER]
    return list(zip(*map(_other_values, value), strict=True))


def _other_arrays(array: Array) -> list[Array]:
    """The last has a shape that is unlikely to fit, which shows even where the values reach no output."""
    with np.errstate(all="ignore"):
        if array.dtype == bool:
            others = [~array]
        elif is_float(array.dtype):
            others = [array * 2 + 1, np.full(array.shape, np.nan)]
        else:
            others = [array - 1, array + 1, np.full(array.shape, _INVALID_NUMBER)]
        others.append(np.resize(array, array.size + 1))
        return [np.asarray(other).astype(array.dtype) for other in others]
