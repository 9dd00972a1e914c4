"""Numbers as fixtures spell them, to arrays and back."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.text import shorten

_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?[0-9]{1,40}")


class SpellingError(ValueError):
    """A value is not what was called for. `index` is its place in a list."""

    def __init__(self, cause: str, hint: str = "", index: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.hint, self.index = cause, hint, index


def quoted(value: Any) -> str:
    """A JSON value, short enough for a message."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return shorten(json.dumps(value, ensure_ascii=False))


def to_float(value: Any) -> float:
    if isinstance(value, int | float) or (isinstance(value, str) and _NON_FINITE.fullmatch(value)):
        try:
            return float(value)
        except OverflowError:
            return math.inf if int(value) > 0 else -math.inf
    hint = ""
    if isinstance(value, list):
        hint = "values are one flat list, in row-major order"
    elif value is None or isinstance(value, str):
        hint = 'write a number without quotes, or "NaN", "Infinity" or "-Infinity"'
    raise SpellingError(f"expected a number, found {quoted(value)}", hint)


def to_integer(value: Any, dtype: str = "int64") -> int:
    whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    if not whole and not (isinstance(value, str) and _DECIMAL.fullmatch(value)):
        raise SpellingError(f"expected a whole number, found {quoted(value)}")
    low, high = dtypes.integer_range(dtype)
    if not low <= int(value) <= high:
        raise SpellingError(f"{quoted(value)} does not fit {dtype}", f"its range is {low} to {high}")
    return int(value)


def to_array(values: Sequence[Any], dtype: str) -> Array:
    """A flat array of that type. Floats are rounded once, and may overflow."""
    is_float = dtype in dtypes.FLOATS
    numbers: list[Any] = []
    try:
        for value in values:
            numbers.append(to_float(value) if is_float else to_integer(value, dtype))
    except SpellingError as error:
        raise SpellingError(error.cause, error.hint, len(numbers)) from None
    if is_float:
        return dtypes.round_to(np.array(numbers, np.float64), dtypes.numpy_dtype(dtype))
    return np.array(numbers, dtype)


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
