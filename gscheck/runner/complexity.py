"""How hard a case is to read. Every step of shrinking must lower this, so that shrinking ends."""

import json
from typing import NamedTuple

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.json_values import to_json_values
from gscheck.model.node import Node

#: In a case with more elements than this, only the size is worth reducing, and looking at the values would be slow.
_MAX_SIZE_FOR_VALUES = 2000


class Complexity(NamedTuple):
    """Earlier fields outweigh later ones."""

    elements: int
    unusual_types: int  # The tensors that are not float32.
    attributes: int
    digits: int = 0
    magnitude: float = 0.0


def complexity(node: Node) -> Complexity:
    elements = sum(tensor.size for tensor in node.tensors)
    unusual_types = sum(tensor.dtype != "float32" for tensor in node.tensors)
    if elements > _MAX_SIZE_FOR_VALUES:
        return Complexity(elements, unusual_types, len(node.attrs))
    arrays = [array for array in node.build_inputs() if array is not None]
    digits = sum(_significant_digits(value) for array in arrays for value in to_json_values(array))
    return Complexity(elements, unusual_types, len(node.attrs), digits, sum(map(_magnitude, arrays)))


def _significant_digits(value: object) -> int:
    """By this count, 1e7 is as simple as 1."""
    mantissa = json.dumps(value).partition("e")[0]
    return len(mantissa.replace(".", "").strip("-0"))


def _magnitude(array: Array) -> float:
    return float(np.log1p(np.nan_to_num(abs(array.astype(np.float64)))).sum())
