"""Tensors as a fixture declares them: a type and a shape, with values that are built only on demand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self, TypeVar

from gscheck.core.dtypes import Array, item_size, name_of, numpy_dtype

Shape = tuple[int, ...]


class MemoryLayout(StrEnum):
    CONTIGUOUS = "contiguous"
    CHANNELS_LAST = "channels_last"
    STRIDED = "strided"
    #: As STRIDED, but with a stride of 0 along each axis along which the values repeat.
    BROADCAST = "broadcast"


@dataclass(frozen=True)
class Tolerance:
    """An element matches if `|actual - expected| <= absolute + relative * |expected|`."""

    absolute: float = 0.0
    relative: float = 0.0


class _BuiltOnce:
    """The same as `functools.cache`, which is slow to set up for every tensor of a run."""

    def __init__(self, build: Callable[[], Array]) -> None:
        self._build = build
        self._values: Array | None = None

    def __call__(self) -> Array:
        if self._values is None:
            self._values = self._build()
        return self._values


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: Shape
    #: Builds the values on each call. It is None for a tensor that has no values.
    build: Callable[[], Array] | None = field(default=None, compare=False, repr=False)
    #: Why these values may differ from the ones that the fixture's author had, if they may.
    caveat: str = ""
    #: For an input, whether an ONNX model holds it as a constant, and is not fed it.
    initializer: bool = field(default=False, kw_only=True)
    #: For an input, how it lies in memory on a backend that takes tensors with strides.
    layout: MemoryLayout = field(default=MemoryLayout.CONTIGUOUS, kw_only=True)

    @staticmethod
    def of(name: str, values: Array) -> "Tensor":
        return Tensor(name, name_of(values.dtype), values.shape, build=lambda: values)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * item_size(self.dtype)

    def array(self) -> Array:
        if self.build is None:
            raise ValueError(f"{self.name} has no values")
        return self.build()

    def cached(self) -> Self:
        """The same tensor, with values that are built once and then kept for as long as it lives."""
        if self.build is None:
            return self
        return replace(self, build=_BuiltOnce(self.build))

    def cast(self, dtype: str) -> Self:
        """The same values in another type."""
        if self.build is None:
            return replace(self, dtype=dtype)
        return replace(self, dtype=dtype, build=lambda: self.array().astype(numpy_dtype(dtype)))


@dataclass(frozen=True)
class Output(Tensor):
    """An output and how closely it must match. If it has values, they are its pin: the stored expected output."""

    tolerance: Tolerance | None = None
    allow_nan: bool = True

    @property
    def pinned(self) -> bool:
        return self.build is not None

    def without_pin(self) -> Self:
        return replace(self, build=None)


_Tensor = TypeVar("_Tensor", bound=Tensor)


def with_shapes(tensors: Sequence[_Tensor], shapes: Sequence[Shape]) -> tuple[_Tensor, ...]:
    """Only a tensor that has no values can take another shape."""
    return tuple(replace(tensor, shape=shape) for tensor, shape in zip(tensors, shapes, strict=True))
