"""The functions that a package's expressions and templates may call, and how a tensor lies in its buffers."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jinja2 import pass_context
from jinja2.runtime import Context

from gscheck.backends.package.budget import counted
from gscheck.core.dtypes import ONNX_CODES, item_size

Shape = Sequence[int]


class Storage(NamedTuple):
    dtype: str  # The type that the manifest's expressions see in `tensorDtypes`.
    held_as: str  # The type of each element in the buffer.
    wgsl: str


#: A small integer or a bool takes a whole word. A 64-bit integer takes two, the low one first.
STORAGE = {
    storage.dtype: storage
    for storage in [
        Storage("float32", "float32", "f32"),
        Storage("float16", "float16", "f16"),
        Storage("int32", "int32", "i32"),
        Storage("int16", "int32", "i32"),
        Storage("int8", "int32", "i32"),
        Storage("uint32", "uint32", "u32"),
        Storage("uint16", "uint32", "u32"),
        Storage("uint8", "uint32", "u32"),
        Storage("bool", "uint32", "u32"),
        Storage("int64", "int64", "vec2<u32>"),
    ]
}


def as_number(value: float) -> float:
    """JavaScript has one type of number, in which 8 / 2 is as good an index or a size as 4."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_float32(number: float) -> np.float32:
    """A number that is too large becomes infinite, even an integer that no Python float can hold."""
    with np.errstate(over="ignore"):
        return np.float32(str(int(number)) if isinstance(number, int) else number)


def _wrapped(axis: int, shape: Shape) -> int:
    if not shape:
        raise ValueError("a scalar has no axes")
    return axis % len(shape)


def _dim(shape: Shape, axis: int) -> int:
    """An axis past the end wraps round too. Manifests rely on that for sizes that only some ranks use."""
    return shape[_wrapped(axis, shape)]


def _outer(shape: Shape, axis: int) -> int:
    return math.prod(shape[: _wrapped(axis, shape)])


def _inner(shape: Shape, axis: int) -> int:
    return math.prod(shape[_wrapped(axis, shape) + 1 :])


def _log2_ceil(number: float) -> int:
    return (max(math.ceil(number), 1) - 1).bit_length()


def _has(container: Container[str], key: str) -> bool:
    return bool(container) and key in container


def _pick(choices: Sequence[tuple[bool, Any]], default: Any) -> Any:
    return next((value for condition, value in choices if condition), default)


def _axis_value(values: Sequence[Any], axes: Sequence[int], axis: int, rank: int, default: Any) -> Any:
    return _pick([(each % rank == axis % rank, value) for each, value in zip(axes, values, strict=False)], default)


def _broadcastable(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _is_unique_int_list(values: Any, lowest: int, end: int, max_length: float = math.inf) -> bool:
    if not isinstance(values, list) or len(values) > max_length:
        return False
    are_in_range = all(isinstance(as_number(value), int) and lowest <= value < end for value in values)
    return are_in_range and len(set(values)) == len(values)


def _dtype_bytes(dtype: str) -> int:
    """The size of one element in a buffer. The type may have its ONNX name or its WGSL name."""
    for storage in STORAGE.values():
        if dtype in (storage.dtype, storage.wgsl):
            return item_size(storage.held_as)
    raise ValueError(f'"{dtype}" is not a type that a buffer can hold')


@pass_context
def _f16_ok(context: Context, dtype: str) -> bool:
    return dtype not in ("f16", "float16") or "shader-f16" in context["device"]["features"]


@pass_context
def _f16_allowed(context: Context, dtype: str) -> bool:
    return dtype in ("f32", "float32", "f16", "float16") and _f16_ok(context, dtype)


HELPERS: Mapping[str, Callable[..., Any]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "min": min,
    "max": max,
    "pow": lambda base, exponent: as_number(math.pow(base, exponent)),
    "ceilDiv": lambda dividend, divisor: math.ceil(dividend / divisor),
    "log2ceil": _log2_ceil,
    "pow2ceil": lambda number: 1 << _log2_ceil(number),
    "numel": math.prod,
    "rank": len,
    "dim": _dim,
    "cols": _dim,
    "outer": _outer,
    "inner": _inner,
    "rows": lambda shape, axis: _outer(shape, axis) * _inner(shape, axis),
    "prefix": lambda shape, length: list(shape[: max(length, 0)]),
    "suffix": lambda shape, start: list(shape[max(start, 0) :]),
    "sameShape": lambda first, second: list(first) == list(second),
    "broadcastable": _broadcastable,
    "broadcastShape": lambda *shapes: list(np.broadcast_shapes(*shapes)),
    "permuteShape": lambda shape, axes: [shape[axis] for axis in axes],
    "reversedAxes": lambda rank: list(reversed(counted(range(rank)))),
    "hasAxis": lambda axes, axis, rank: any(each % rank == axis % rank for each in axes),
    "axisValue": _axis_value,
    "isUniqueIntList": _is_unique_int_list,
    "has": _has,
    "pick": _pick,
    "dtypeBytes": _dtype_bytes,
    "onnxDtypeCode": ONNX_CODES.__getitem__,
    "f16Ok": _f16_ok,
    "f16Allowed": _f16_allowed,
}
