"""Values as Python source. Whatever a name, a path or an attribute holds, it stays a value and never becomes code."""

import math
from collections.abc import Mapping

import numpy as np

from gscheck.model.dtypes import name_of


class Code(str):
    """Source that gscheck wrote itself, and that goes into a script as it is."""


def literal(value: object) -> str:
    match value:
        case Code():
            return value
        case str():
            quoted = repr(str(value))
            return quoted if '"' in value else f'"{quoted[1:-1]}"'
        case np.ndarray():
            values = literal(value.reshape(-1).tolist())
            return f"np.array({values}, {literal(name_of(value.dtype))}).reshape({literal(value.shape)})"
        case np.generic():
            return literal(value.item())
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case None | int() | float():
            return repr(value)
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
        case Mapping():
            return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    raise TypeError(f"{type(value).__name__} has no literal")
