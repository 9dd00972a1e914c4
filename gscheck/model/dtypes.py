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

IEEE_FLOATS = frozenset({"float16", "float32", "float64"})
FLOATS = IEEE_FLOATS | {"bfloat16"}
INTEGERS = frozenset(name for name in ONNX_CODES if "int" in name)
INDICES = frozenset({"int32", "int64"})
ALL = frozenset(ONNX_CODES)


class Precision(NamedTuple):
    """The limits of a float type."""

    unit: float  # the largest relative error of one rounding
    tiny: float  # the smallest subnormal
    largest: float


PRECISION = {
    "float16": Precision(2.0**-11, 2.0**-24, 65504.0),
    "bfloat16": Precision(2.0**-8, 2.0**-133, (2 - 2.0**-7) * 2.0**127),
    "float32": Precision(2.0**-24, 2.0**-149, (2 - 2.0**-23) * 2.0**127),
    "float64": Precision(2.0**-53, 2.0**-1074, (2 - 2.0**-52) * 2.0**1023),
}


@cache
def numpy_dtype(name: str) -> DType:
    if name == "bfloat16":
        import ml_dtypes  # slow to import, and seldom needed

        scalar: Any = ml_dtypes.bfloat16
    else:
        scalar = name
    dtype: DType = np.dtype(scalar)
    return dtype


@cache
def name_of(dtype: DType) -> str:
    """`dtype.name`, which NumPy works out afresh, and slowly, on every use."""
    return str(dtype.name)


def item_size(name: str) -> int:
    return 2 if name == "bfloat16" else np.dtype(name).itemsize


def is_float(dtype: DType) -> bool:
    return name_of(dtype) in FLOATS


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
            # The library's cast passes through float32, which would round twice.
            step = np.ldexp(1.0, np.maximum(np.frexp(values)[1] - 8, -133))
            values = np.rint(values / step) * step
        if name in FLOATS:
            return values.astype(dtype)
        low, high = integer_range(name)
        whole = np.rint(np.nan_to_num(values))
        # float64 cannot hold the largest 64-bit integers, so clipping alone would overflow.
        return np.asarray(np.where(whole >= high, dtype.type(high), np.clip(whole, low, high).astype(dtype)))


def round_outward(low: Array, high: Array, dtype: DType) -> tuple[Array, Array]:
    """What an interval of reals can become in a float type, if a conversion may take either neighbour."""

    def away(end: Array, direction: float) -> Array:
        nearest = round_to(end, dtype)
        beyond = np.nextafter(nearest, dtype.type(direction * np.inf))
        fell_short = (end - nearest.astype(np.float64)) * direction > 0
        return np.where(fell_short & np.isfinite(nearest) & np.isfinite(beyond), beyond, nearest)

    with np.errstate(all="ignore"):
        return away(low, -1.0), away(high, 1.0)
