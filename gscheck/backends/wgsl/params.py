"""`GsParams`, the struct through which a shader learns a case's shapes and attributes.

It lies in a storage buffer, because the elements of an array in a uniform buffer must be 16 bytes apart. Every member
is made of 4-byte values, so the struct has no padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.tensor import Tensor

#: The most values in a shape or in a list.
MAX_LENGTH = 16
TENSOR = "GsTensor"
#: The WGSL type of each kind of attribute that has no choices.
ATTRIBUTE_TYPES = {"int": "i32", "float": "f32", "ints": "GsInts", "floats": "GsFloats"}

_NUMPY_TYPES = {"u32": "uint32", "i32": "int32", "f32": "float32", "GsInts": "int32", "GsFloats": "float32"}
_LISTS = ("GsInts", "GsFloats")
_MEMBER_STRUCTS = f"""\
struct GsTensor {{ rank: u32, size: u32, shape: array<u32, {MAX_LENGTH}> }}
struct GsInts {{ size: u32, values: array<i32, {MAX_LENGTH}> }}
struct GsFloats {{ size: u32, values: array<f32, {MAX_LENGTH}> }}"""


class Member(NamedTuple):
    name: str
    wgsl_type: str

    def words(self, value: Any) -> list[Array]:
        """The member's memory. None stands for a tensor or an attribute that the case leaves out."""
        if self.wgsl_type == TENSOR:
            tensor: Tensor | None = value
            rank, size, shape = (tensor.rank, tensor.size, tensor.shape) if tensor else (0, 0, ())
            return [self._as_words([rank, size, *self._padded(shape, 1)], "uint32")]
        dtype = _NUMPY_TYPES[self.wgsl_type]
        if self.wgsl_type in _LISTS:
            values = () if value is None else value
            return [self._as_words([len(values)], "uint32"), self._as_words(self._padded(values, 0), dtype)]
        return [self._as_words([0 if value is None else value], dtype)]

    def _padded(self, values: Sequence[float], filler: int) -> list[float]:
        if len(values) > MAX_LENGTH:
            raise NotImplementedError(f"params.{self.name} holds at most {MAX_LENGTH} values, got {len(values)}")
        return [*values, *[filler] * (MAX_LENGTH - len(values))]

    def _as_words(self, values: Sequence[float], dtype: str) -> Array:
        with np.errstate(over="ignore"):  # A model holds a float attribute as float32 too, however large it is.
            narrowed = np.array(values).astype(dtype)
        if dtype != "float32" and narrowed.tolist() != list(values):
            raise NotImplementedError(f"params.{self.name} has a value that does not fit 32 bits")
        return narrowed.view(np.uint32)


def declaration(members: Sequence[Member]) -> str:
    fields = ", ".join(f"{member.name}: {member.wgsl_type}" for member in members)
    return f"{_MEMBER_STRUCTS}\nstruct GsParams {{ {fields} }}"


def pack(members: Sequence[Member], values: dict[str, Any]) -> Array:
    """The struct's memory, from the members' values by name."""
    return np.concatenate([words for member in members for words in member.words(values.get(member.name))])
