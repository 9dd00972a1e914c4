"""ONNX's numeric element types, and correct rounding into them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

# The numbers are those of ONNX's TensorProto.DataType.
ONNX_CODES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}
NAMES_BY_CODE = {code: name for name, code in ONNX_CODES.items()}

#: WebGPU has no 64-bit integers, so a kernel package and its fixtures may use these types where ONNX has int64.
INT64_STAND_INS = ("int32", "uint32")

IEEE_FLOATS = frozenset({"float16", "float32", "float64"})
FLOATS = IEEE_FLOATS | {"bfloat16"}
INTEGERS = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"})
INDICES = frozenset({"int32", "int64"})
ALL = frozenset(ONNX_CODES)


class Precision(NamedTuple):
    """The limits of a float type."""

    unit: float  # The unit roundoff: the largest relative error of one rounding.
    tiny: float  # The smallest subnormal.
    largest: float  # The largest finite value.

    @property
    def smallest_normal(self) -> float:
        return self.tiny / (2 * self.unit)


PRECISION = {
    "float16": Precision(unit=2.0**-11, tiny=2.0**-24, largest=65504.0),
    "bfloat16": Precision(unit=2.0**-8, tiny=2.0**-133, largest=(2 - 2.0**-7) * 2.0**127),
    "float32": Precision(unit=2.0**-24, tiny=2.0**-149, largest=(2 - 2.0**-23) * 2.0**127),
    "float64": Precision(unit=2.0**-53, tiny=2.0**-1074, largest=(2 - 2.0**-52) * 2.0**1023),
}

_BFLOAT16_SIGNIFICANT_BITS = 8
_BFLOAT16_SMALLEST_EXPONENT = -133


@cache
def numpy_dtype(name: str) -> DType:
    if name == "bfloat16":
        import ml_dtypes  # It is slow to import, and seldom needed.

        scalar: Any = ml_dtypes.bfloat16
    else:
        scalar = name
    dtype: DType = np.dtype(scalar)
    return dtype


@cache
def name_of(dtype: DType) -> str:
    """The same as `dtype.name`. It is cached because NumPy computes the name slowly on every use."""
    return str(dtype.name)


@cache
def item_size(name: str) -> int:
    """The bytes in one element. Unlike `numpy_dtype`, this never imports ml_dtypes."""
    return 2 if name == "bfloat16" else np.dtype(name).itemsize


def is_float(dtype: DType) -> bool:
    return name_of(dtype) in FLOATS


def smallest_normal(dtype: DType) -> float:
    """Nonzero values below this size are subnormal. It is 0 for a type that is not a float."""
    return PRECISION[name_of(dtype)].smallest_normal if is_float(dtype) else 0.0


@cache
def integer_range(name: str) -> tuple[int, int]:
    if name == "bool":
        return 0, 1
    info = np.iinfo(name)
    return int(info.min), int(info.max)


def round_to(values: Array, dtype: DType) -> Array:
    """Round float64 values once, to nearest with ties to even. Floats overflow and integers saturate."""
    name = name_of(dtype)
    with np.errstate(all="ignore"):
        if name == "bfloat16":
            return _round_to_bfloat16(values).astype(dtype)
        if name in FLOATS:
            return values.astype(dtype)
        return _round_to_integers(values, dtype)


def _round_to_bfloat16(values: Array) -> Array:
    """The nearest bfloat16 values, still as float64. The cast in ml_dtypes goes through float32 and rounds twice."""
    _, exponent = np.frexp(values)
    last_bit_exponent = np.maximum(exponent - _BFLOAT16_SIGNIFICANT_BITS, _BFLOAT16_SMALLEST_EXPONENT)
    spacing = np.ldexp(1.0, last_bit_exponent)
    rounded: Array = np.rint(values / spacing) * spacing
    return rounded


def _round_to_integers(values: Array, dtype: DType) -> Array:
    low, high = integer_range(name_of(dtype))
    whole = np.rint(np.nan_to_num(values))
    clipped = np.clip(whole, low, high).astype(dtype)
    # float64 cannot hold the largest 64-bit integers, so clipping alone would overflow.
    return np.asarray(np.where(whole >= high, dtype.type(high), clipped))


def round_outward(low: Array, high: Array, dtype: DType) -> tuple[Array, Array]:
    """Round `low` down and `high` up to a float type, so that the interval allows a conversion to round either way."""
    with np.errstate(all="ignore"):
        return _round_towards(low, dtype, direction=-1.0), _round_towards(high, dtype, direction=1.0)


def _round_towards(values: Array, dtype: DType, *, direction: float) -> Array:
    """Round down if `direction` is -1 and up if it is 1, except that this extra step never leads to an infinity."""
    nearest = round_to(values, dtype)
    next_value = np.nextafter(nearest, dtype.type(direction * np.inf))
    rounded_the_other_way = (values - nearest.astype(np.float64)) * direction > 0
    return np.where(rounded_the_other_way & np.isfinite(nearest) & np.isfinite(next_value), next_value, nearest)
