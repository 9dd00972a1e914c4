"""GridSample's working in words: where an element comes from, and where a set of errors lies."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.model.policy import Policy
from gscheck.model.spelling import show
from gscheck.ops.gridsample.reference import NOWHERE, Axis, sampler_for
from gscheck.ops.gridsample.rounding import Rounding
from gscheck.ops.parts import Derivation, Explainer, Region, SamplePoints
from gscheck.text import rough

_SIDES = (("left of", "right of"), ("above", "below"), ("in front of", "behind"))


def _axis_name(axis: Axis) -> str:
    return "xyz"[axis.number] if axis.number < 3 else f"axis {axis.number}"


def positions(rounding: Rounding, points: Array) -> Array:
    """The exact pixel positions of some points, as (points, axes)."""
    with np.errstate(all="ignore"):
        g = rounding.sampler.coordinates[points].astype(np.float64)
        return np.stack([rounding.exact_position(g[..., axis.number], axis) for axis in rounding.sampler.axes], -1)


def locate(rounding: Rounding, element: int) -> str:
    point, _ = rounding.split(np.array(element))
    pixel, axes = positions(rounding, point).tolist(), rounding.sampler.axes
    sides = [
        _SIDES[axis.number][p > 0] if axis.number < len(_SIDES) else "beyond"
        for axis, p in zip(axes, pixel, strict=True)
        if p < 0 or p > axis.size - 1
    ]
    if all(-0.5 <= p <= axis.size - 0.5 for axis, p in zip(axes, pixel, strict=True)):
        place = "at the edge of the image" if sides else "inside the image"
    else:
        place = f"{' and '.join(dict.fromkeys(sides))} the image" if sides else "nowhere"
    grid = rounding.sampler.coordinates[point].astype(np.float64)
    grid_text, pixel_text = (", ".join(f"{value:.7g}" for value in values) for values in (grid, pixel))
    return f"at grid ({grid_text}) → pixel ({pixel_text}), {place}"


def regions(rounding: Rounding, wrong: Array) -> Iterator[Region]:
    """Sets of elements that may hold all the errors, the most telling first. `wrong` has the output's shape."""
    sampler = rounding.sampler
    wrong = wrong.reshape(sampler.batch, sampler.channels, sampler.points)
    by_point = np.reshape(wrong.any(axis=1), -1)
    points = np.arange(0, len(by_point), max(len(by_point) >> 16, 1) | 1)  # a sample shows a region's share
    culprits = np.flatnonzero(by_point)
    last = np.array([axis.size - 1 for axis in sampler.axes])
    tests: dict[str, Callable[[Array], Any]] = {
        "only at far coordinates": lambda p: (abs(p) > 1e4 * (last + 1)).any(axis=1),
        "only on ties": lambda p: (p % 1 == 0.5).any(axis=1),
        "only outside the image": lambda p: ((p < -0.5) | (p > last + 0.5)).any(axis=1),
        "only at and beyond the edge of the image": lambda p: ((p < 0) | (p > last)).any(axis=1),
        "only inside the image": lambda p: ((p >= -0.5) & (p <= last + 0.5)).all(axis=1),
    }
    p, p_wrong = positions(rounding, points), positions(rounding, culprits)
    with np.errstate(all="ignore"):
        for text, test in tests.items():
            if test(p_wrong).all():
                yield Region(text, float(test(p).mean()), len(culprits))

    count = int(np.count_nonzero(wrong))
    for noun, axes in (("batch item", (1, 2)), ("channel", (0, 2))):
        hit = np.flatnonzero(wrong.any(axis=axes))
        size = wrong.shape[0 if noun == "batch item" else 1]
        if len(hit) == 1:
            yield Region(f"only in {noun} {hit[0]}", 1 / size, count - 1)
        else:
            yield Region(f"only in {noun}s from {hit[0]} on", 1 - hit[0] / size, count - 1)


def working(rounding: Rounding, element: int) -> Derivation:
    sampler, elements = rounding.sampler, np.array([element])
    if sampler.x.size == 0:
        return Derivation(["The image is empty, so it samples as zeros."], [], [])
    points, image = rounding.split(elements)
    pixels = sampler.x.reshape(-1, sampler.plane)[image[0]]
    before, per_axis = [locate(rounding, element)], []
    for axis in sampler.axes:
        g = sampler.coordinates[points, axis.number]
        position = sampler.position(g, axis)
        near = sampler.bring_near(position, axis)
        size = axis.size
        formula = (
            f"({show(g[0])} + 1) / 2 * {size - 1}"
            if sampler.align_corners
            else f"(({show(g[0])} + 1) * {size} - 1) / 2"
        )
        same = "" if near[0] == position[0] else f", which samples the same as {show(near[0])}"
        before.append(f"{_axis_name(axis)} = {formula} = {show(position[0])}{same}")
        indices, weights = sampler.taps(near)
        per_axis.append(
            [(int(i[0]), int(sampler.pad(i, axis)[0]), float(w[0])) for i, w in zip(indices, weights, strict=True)]
        )

    names = f"({', '.join(map(_axis_name, sampler.axes))})"
    rows, total = [[f"tap {names}", "reads", "weight", "value", "term"]], 0.0
    for outermost_first in itertools.product(*reversed(per_axis)):
        index, offsets, factors = zip(*reversed(outermost_first), strict=True)
        weight, inside = math.prod(factors), sum(offsets) < NOWHERE
        pixel = tuple(offset // axis.stride for offset, axis in zip(offsets, sampler.axes, strict=True))
        reads = "nothing (zeros)" if not inside else _tuple(pixel) + f" ({sampler.padding_mode})" * (pixel != index)
        term = weight * float(pixels[sum(offsets)]) if inside and weight else 0.0
        total += term
        rows.append(
            [_tuple(index), reads, f"{weight + 0:.9g}", show(pixels[sum(offsets)]) if inside else "", f"{term + 0:.9g}"]
        )

    after = [("sum", f"{total:.17g}")]
    if sampler.mode != "nearest":
        bound = rounding.bound(elements)
        parts = f"{rough(bound.position[0])} from the position, {rough(bound.arithmetic[0])} from weights and sums"
        after.append(("rounding bound", f"±{rough(bound.total[0])} before the final cast: {parts}"))
    return Derivation(before, rows, after)


def _tuple(numbers: tuple[int, ...]) -> str:
    return f"({', '.join(map(str, numbers))})"


class GridSampleExplainer(Explainer):
    def locate(self, call: Call, element: int) -> str:
        return locate(Rounding(sampler_for(call)), element)

    def regions(self, call: Call, wrong: Array) -> Iterator[Region]:
        return regions(Rounding(sampler_for(call)), wrong)

    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        with np.errstate(all="ignore"):
            return working(Rounding(sampler_for(call, policy)), element)

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        rounding = Rounding(sampler_for(call))
        x = rounding.sampler.x
        if x.size == 0:
            return None
        points, images = rounding.split(elements)
        places = positions(rounding, points)
        image = x.reshape(-1, *x.shape[2:])[images[-1]]
        if image.ndim == 1:
            return SamplePoints(image[None], np.column_stack([places, np.zeros(len(points))]))
        depths = np.nan_to_num(places[-1, :1:-1]).clip(0, np.array(image.shape[:-2]) - 1)
        return SamplePoints(image[tuple(np.rint(depths).astype(int))], places[:, :2])
