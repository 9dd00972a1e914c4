"""The parts of `explain`'s derivation that all sampling operators share: the table of taps, and the rounding bound."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sampler import Sampler
from gscheck.ops.sampling.taps import NOWHERE, Axis, Taps
from gscheck.text import two_digits

_AXIS_NAMES = ("x", "y", "z")


class _Tap(NamedTuple):
    """One tap along one axis."""

    unpadded_index: int
    offset: int
    weight: float


def tap_table(sampler: Sampler, element: int, taps: Sequence[Taps], padding: str) -> tuple[list[list[str]], float]:
    """A table with one row for each combination of the axes' taps, and the sum of its terms.

    `taps` are those of the element's point, before padding. `padding` names the rule for taps outside the image.
    """
    _, image_number = sampler.split(np.array(element))
    image = sampler.x.reshape(-1, sampler.plane)[image_number]
    axis_taps = [_single_taps(sampler, *pair) for pair in zip(taps, sampler.axes, strict=True)]
    axis_names = ", ".join(axis_name(axis) for axis in sampler.axes)
    table = [[f"tap ({axis_names})", "reads", "weight", "value", "term"]]
    total = 0.0
    for outermost_first in itertools.product(*reversed(axis_taps)):
        row, term = _table_row(sampler, image, outermost_first[::-1], padding)
        table.append(row)
        total += term
    return table, total


def bound_fact(rounding: RoundingModel, element: int) -> tuple[str, str]:
    bound = rounding.bound(np.array([element]))
    position, arithmetic = two_digits(bound.position[0]), two_digits(bound.arithmetic[0])
    parts = f"{position} from the position, {arithmetic} from weights and sums"
    if bound.flushing[0]:
        parts += f", {two_digits(bound.flushing[0])} from flushed subnormals"
    return "rounding bound", f"±{two_digits(bound.total[0])} before the final cast: {parts}"


def _single_taps(sampler: Sampler, taps: Taps, axis: Axis) -> list[_Tap]:
    return [
        _Tap(int(index[0]), int(sampler.pad(index, axis)[0]), float(weight[0]))
        for index, weight in zip(*taps, strict=True)
    ]


def _table_row(sampler: Sampler, image: Array, taps: Sequence[_Tap], padding: str) -> tuple[list[str], float]:
    """The row for one tap of each axis, and the term that it adds to the sum."""
    index = [tap.unpadded_index for tap in taps]
    weight = math.prod(tap.weight for tap in taps)
    offset = sum(tap.offset for tap in taps)
    reads = "nothing (zeros)"
    value = ""
    term = 0.0
    if offset < NOWHERE:
        pixel = [tap.offset // axis.stride for tap, axis in zip(taps, sampler.axes, strict=True)]
        reads = _tuple_text(pixel)
        if pixel != index:
            reads += f" ({padding})"
        value = show(image[offset])
        if weight != 0:
            term = weight * float(image[offset])
    # Adding 0 turns -0 into 0.
    return [_tuple_text(index), reads, f"{weight + 0:.9g}", value, f"{term + 0:.9g}"], term


def axis_name(axis: Axis) -> str:
    return _AXIS_NAMES[axis.number] if axis.number < len(_AXIS_NAMES) else f"axis {axis.number}"


def _tuple_text(numbers: Sequence[int]) -> str:
    return f"({', '.join(map(str, numbers))})"
