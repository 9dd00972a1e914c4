"""Writes out, step by step, how the reference computes one element of a GridSample."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.json_values import show
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.optional_parts import Derivation
from gscheck.ops.sampling.taps import NOWHERE, Axis
from gscheck.text import two_digits

_AXIS_NAMES = ("x", "y", "z")


class _Tap(NamedTuple):
    """One tap along one axis."""

    unpadded_index: int
    offset: int
    weight: float


def derive(sampler: GridSampler, element: int, *, first_step: str) -> Derivation:
    elements = np.array([element])
    points, images = sampler.split(elements)
    steps = [first_step]
    axis_taps = []
    for axis in sampler.axes:
        coordinate = sampler.coordinates[points, axis.number]
        steps.append(_position_step(sampler, coordinate, axis))
        axis_taps.append(_taps(sampler, coordinate, axis))

    image = sampler.x.reshape(-1, sampler.plane)[images[0]]
    axis_names = ", ".join(_axis_name(axis) for axis in sampler.axes)
    table = [[f"tap ({axis_names})", "reads", "weight", "value", "term"]]
    total = 0.0
    for outermost_first in itertools.product(*reversed(axis_taps)):
        row, term = _table_row(sampler, image, outermost_first[::-1])
        table.append(row)
        total += term

    facts = [("sum", f"{total:.17g}")]
    if sampler.mode != "nearest":
        bound = GridRounding(sampler).bound(elements)
        position, arithmetic = two_digits(bound.position[0]), two_digits(bound.arithmetic[0])
        parts = f"{position} from the position, {arithmetic} from weights and sums"
        if bound.flushing[0]:
            parts += f", {two_digits(bound.flushing[0])} from flushed subnormals"
        facts.append(("rounding bound", f"±{two_digits(bound.total[0])} before the final cast: {parts}"))
    return Derivation(steps, table, facts)


def _position_step(sampler: GridSampler, coordinate: Array, axis: Axis) -> str:
    g = show(coordinate[0])
    formula = f"({g} + 1) / 2 * {axis.size - 1}" if sampler.align_corners else f"(({g} + 1) * {axis.size} - 1) / 2"
    position = sampler.position(coordinate, axis)[0]
    near = sampler.near_position(coordinate, axis)[0]
    step = f"{_axis_name(axis)} = {formula} = {show(position)}"
    if near != position:
        step += f", which samples the same as {show(near)}"
    return step


def _taps(sampler: GridSampler, coordinate: Array, axis: Axis) -> list[_Tap]:
    indices, weights = sampler.taps(sampler.near_position(coordinate, axis))
    return [
        _Tap(int(index[0]), int(sampler.pad(index, axis)[0]), float(weight[0]))
        for index, weight in zip(indices, weights, strict=True)
    ]


def _table_row(sampler: GridSampler, image: Array, taps: Sequence[_Tap]) -> tuple[list[str], float]:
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
            reads += f" ({sampler.padding_mode})"
        value = show(image[offset])
        if weight != 0:
            term = weight * float(image[offset])
    # Adding 0 turns -0 into 0.
    return [_tuple_text(index), reads, f"{weight + 0:.9g}", value, f"{term + 0:.9g}"], term


def _axis_name(axis: Axis) -> str:
    return _AXIS_NAMES[axis.number] if axis.number < len(_AXIS_NAMES) else f"axis {axis.number}"


def _tuple_text(numbers: Sequence[int]) -> str:
    return f"({', '.join(map(str, numbers))})"
