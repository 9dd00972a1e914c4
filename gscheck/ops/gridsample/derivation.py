"""Writes out, step by step, how the reference computes one element of a GridSample."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.json_values import show
from gscheck.ops.gridsample.reference import GridSampler
from gscheck.ops.gridsample.rounding import GridRounding
from gscheck.ops.parts import Derivation
from gscheck.ops.sampling.derivation import axis_name, bound_fact, tap_table
from gscheck.ops.sampling.taps import Axis


def derive(sampler: GridSampler, element: int, *, first_step: str) -> Derivation:
    points, _ = sampler.split(np.array([element]))
    steps = [first_step]
    taps = []
    for axis in sampler.axes:
        coordinate = sampler.coordinates[points, axis.number]
        steps.append(_position_step(sampler, coordinate, axis))
        taps.append(sampler.taps(sampler.near_position(coordinate, axis)))

    table, total = tap_table(sampler, element, taps, sampler.padding_mode)
    facts = [("sum", f"{total:.17g}")]
    if sampler.mode != "nearest":
        facts.append(bound_fact(GridRounding(sampler), element))
    return Derivation(steps, table, facts)


def _position_step(sampler: GridSampler, coordinate: Array, axis: Axis) -> str:
    g = show(coordinate[0])
    formula = f"({g} + 1) / 2 * {axis.size - 1}" if sampler.align_corners else f"(({g} + 1) * {axis.size} - 1) / 2"
    position = sampler.position(coordinate, axis)[0]
    near = sampler.near_position(coordinate, axis)[0]
    step = f"{axis_name(axis)} = {formula} = {show(position)}"
    if near != position:
        step += f", which samples the same as {show(near)}"
    return step
