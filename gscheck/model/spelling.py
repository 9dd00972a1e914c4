"""Array elements and attributes as JSON values and as text."""

import json
import math
from typing import Any

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import Array


def spell(array: Array) -> list[Any]:
    """JSON values that `to_array` reads back bit for bit, each as short as it can be."""
    flat, name = array.reshape(-1), dtypes.name_of(array.dtype)
    if name in ("int64", "uint64"):
        return [str(value) for value in flat.tolist()]
    if name not in dtypes.FLOATS:
        return [int(value) for value in flat.tolist()]
    with np.errstate(invalid="ignore"):
        exact = flat.astype(np.float64)
    short = np.array([float(str(value)) for value in flat])
    # The shortest digits can round the other way when they are read through float64.
    numbers = np.where(dtypes.round_to(short, array.dtype) == flat, short, exact)
    return [_spell_float(number) for number in numbers.tolist()]


def _spell_float(number: float) -> float | int | str:
    if not math.isfinite(number):
        return json.dumps(number)
    negative_zero = number == 0 and math.copysign(1, number) < 0
    return int(number) if number.is_integer() and abs(number) < 1e15 and not negative_zero else number


def show(value: Any) -> str:
    """One element of an array, with just the digits that tell it from its neighbours."""
    return str(spell(np.asarray(value))[0])


def spell_attribute(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"dtype": dtypes.name_of(value.dtype), "shape": list(value.shape), "values": spell(value)}
    if isinstance(value, tuple):
        return [spell_attribute(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
