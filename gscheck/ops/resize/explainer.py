"""Relates Resize's output elements to the image, and writes out how the reference computes one."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.core.node import Call
from gscheck.core.policy import Policy
from gscheck.ops.parts import Derivation, Explainer, Region, SamplePoints
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.reference import Resizer, resizer_for
from gscheck.ops.resize.rounding import ResizeRounding
from gscheck.ops.sampling.derivation import axis_name, bound_fact, tap_table
from gscheck.ops.sampling.locating import listed, place, regions_of, sample_points_of
from gscheck.ops.sampling.taps import Axis, Taps

#: With more combinations of taps than this, each axis's taps are listed by themselves.
_MAX_TABLE_ROWS = 256


class ResizeExplainer(Explainer):
    def locate(self, call: Call, element: int) -> str:
        resizer = resizer_for(call)
        point, _ = resizer.split(np.array(element))
        pixel = ", ".join(str(resizer.output_index(point, axis)) for axis in resizer.axes)
        position = _positions(resizer, point).tolist()
        where = "which is extrapolated" if resizer.is_extrapolated(point) else place(resizer, position)
        return f"at output pixel ({pixel}) → input pixel ({listed(position)}), {where}"

    def regions(self, call: Call, wrong: Array) -> Iterator[Region]:
        resizer = resizer_for(call)
        return regions_of(resizer, partial(_positions, resizer), wrong)

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        resizer = resizer_for(call)
        return sample_points_of(resizer, partial(_positions, resizer), elements)

    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        resizer = resizer_for(call, policy)
        points, _ = resizer.split(np.array([element]))
        steps = [self.locate(call, element), *(_position_step(resizer, points, axis) for axis in resizer.axes)]
        if resizer.is_extrapolated(points)[0]:
            return Derivation(steps, facts=[("extrapolation_value", show(resizer.fill()[0]))])

        with np.errstate(all="ignore"):
            taps = [_weighted_taps(resizer, points, axis) for axis in resizer.axes]
            facts = []
            if math.prod(len(axis_taps.indices) for axis_taps in taps) <= _MAX_TABLE_ROWS:
                table, total = tap_table(resizer, element, taps, "edge")
                facts.append(("sum", f"{total:.17g}"))
            else:
                table = _table_by_axis(resizer, taps)
            if resizer.mode != "nearest":
                facts.append(bound_fact(ResizeRounding(resizer), element))
        return Derivation(steps, table, facts)


def _positions(resizer: Resizer, points: Array) -> Array:
    """As (points, axes)."""
    return np.stack([resizer.position_of(points, axis) for axis in resizer.axes], axis=-1)


def _position_step(resizer: Resizer, points: Array, axis: Axis) -> str:
    scaling, line = resizer.scaling(axis), resizer.line(axis)
    index = int(resizer.output_index(points, axis)[0])
    if scaling.is_identity:
        why = "holds the channels" if resizer.holds_channels(axis) else "is not resized"
        return f"{axis_name(axis)} = {index}, as this axis {why}"
    formula = f"({index} + 0.5)" if line.lead else str(index)
    formula += f" * {float(line.step):.9g}"
    if line.base:
        formula += f" {'-' if line.base < 0 else '+'} {abs(float(line.base)):.9g}"
    how = f"{resizer.transformation} from {scaling.size} to {scaling.output_size} pixels"
    if resizer.transformation == CROP:
        how += f", roi {float(scaling.start):.7g} to {float(scaling.end):.7g}"
    elif resizer.transformation != "align_corners":
        how += f", scale {float(scaling.scale):.9g}"
    if (stretch := resizer.stretch(axis)) != 1:
        how += f", with a filter {stretch:.7g} times as wide"
    return f"{axis_name(axis)} = {formula} = {float(line.exact(index)):.9g} ({how})"


def _weighted_taps(resizer: Resizer, points: Array, axis: Axis) -> Taps:
    """The taps of one point, without those that have no weight."""
    indices, weights = resizer.axis_taps(resizer.position_of(points, axis), axis)
    kept = [number for number, weight in enumerate(weights) if weight[0] != 0]
    return Taps([indices[number] for number in kept], [weights[number] for number in kept])


def _table_by_axis(resizer: Resizer, taps: list[Taps]) -> list[list[str]]:
    table = [["axis", "tap", "reads", "weight"]]
    for axis, axis_taps in zip(resizer.axes, taps, strict=True):
        for index, weight in zip(*axis_taps, strict=True):
            pixel = resizer.pad(index, axis)[0] // axis.stride
            table.append([axis_name(axis), str(index[0]), str(pixel), f"{weight[0]:.9g}"])
    return table
