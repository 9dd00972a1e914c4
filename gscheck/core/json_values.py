"""Write array elements and attributes as JSON values and as text."""

import json
import math
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array

#: A whole float below this is written without ".0". A larger one stays a float, since an exponent may be shorter.
_WHOLE_NUMBER_LIMIT = 1e15


def to_json_values(array: Array) -> list[Any]:
    """The elements as a flat list of JSON values. Each is as short as it can be and still reads back bit for bit."""
    flat = array.reshape(-1)
    dtype = dtypes.name_of(array.dtype)
    if dtype in ("int64", "uint64"):
        # Many JSON parsers read every number as float64, which cannot hold all 64-bit integers.
        return [str(value) for value in flat.tolist()]
    if dtype not in dtypes.FLOATS:
        return [int(value) for value in flat.tolist()]
    with np.errstate(invalid="ignore"):
        exact = flat.astype(np.float64)
    shortest = np.array([float(str(value)) for value in flat])
    # The shortest digits can round to a neighbouring value when they are read through float64.
    with np.errstate(invalid="ignore"):  # Before 0.7, ml_dtypes warns when it compares a NaN.
        reads_back = dtypes.round_to(shortest, array.dtype) == flat
    numbers = np.where(reads_back, shortest, exact)
    return [_spell_float(number) for number in numbers.tolist()]


def _spell_float(number: float) -> float | int | str:
    if not math.isfinite(number):
        return json.dumps(number)  # This gives "NaN", "Infinity" or "-Infinity".
    is_negative_zero = number == 0 and math.copysign(1, number) < 0
    if number.is_integer() and abs(number) < _WHOLE_NUMBER_LIMIT and not is_negative_zero:
        return int(number)
    return number


def show(value: Any) -> str:
    """One element of an array, with just the digits that tell it from its neighbours."""
    return str(to_json_values(np.asarray(value))[0])


def attribute_to_json(value: Any) -> Any:
    """An attribute's value as a fixture writes it."""
    if isinstance(value, np.ndarray):
        return {"dtype": dtypes.name_of(value.dtype), "shape": list(value.shape), "values": to_json_values(value)}
    if isinstance(value, tuple):
        return [attribute_to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
