"""Sampling grids like those of real workloads, from a few numbers. docs/fixtures.md defines the formulas.

Only +, -, * and / are used, in a fixed order, so that a program in any language can compute the same bits.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gscheck.core.dtypes import Array, numpy_dtype, round_to
from gscheck.core.splitmix import uniform_values
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.axis_map import span

#: A grid as one array for each coordinate, x first. Each array broadcasts to (batch, spatial axes...).
Coordinates = list[Array]


class Start(StrEnum):
    """Where the points lie before they are moved."""

    IDENTITY = "identity"
    RANDOM_ROWS = "randomRows"  # All points of a row start at the same random place.
    RANDOM_POINTS = "randomPoints"


@dataclass(frozen=True)
class Warp:
    """The steps that make a grid, in the order in which they apply. With the defaults it is the identity."""

    seed: int = 0
    start: Start = Start.IDENTITY
    align_corners: bool = False
    #: The largest shift of a smooth random flow, and how many control points the flow has along each axis.
    flow: float = 0.0
    flow_points: int = 4
    #: Whether the flow leaves the outermost points where they are.
    fixed_frame: bool = False
    #: The largest random shift of each point by itself.
    noise: float = 0.0
    #: One or more affine matrices as one flat list. The batch items take them in turn.
    matrix: tuple[float, ...] = ()
    #: For each coordinate a number k. Some points are rounded to multiples of 1/k: one in every `snap_every`.
    snap: tuple[float, ...] = ()
    snap_every: int = 1

    def build(self, shape: Shape, dtype: str) -> Array:
        """`shape` is (batch, spatial axes..., number of spatial axes)."""
        grid = np.empty(shape)
        if grid.size == 0:
            return grid.astype(numpy_dtype(dtype))
        with np.errstate(all="ignore"):
            coordinates = self._start(shape)
            if self.flow:
                coordinates = _add(coordinates, self._flow(shape))
            if self.noise:
                coordinates = _add(coordinates, self.noise * _random(self.seed + 2, shape))
            if self.matrix:
                coordinates = _transform(coordinates, self.matrix, batch=shape[0])
            for number, values in enumerate(coordinates):
                grid[..., number] = values
            if self.snap:
                snapped = grid.reshape(-1, shape[-1])[:: self.snap_every]
                snapped[:] = np.rint(snapped * self.snap) / self.snap
        return round_to(grid, numpy_dtype(dtype))

    def _start(self, shape: Shape) -> Coordinates:
        if self.start is Start.RANDOM_POINTS:
            return list(_random(self.seed, shape))
        if self.start is Start.RANDOM_ROWS:
            return list(_random(self.seed, (*shape[:-2], 1, shape[-1])))
        coordinates = []
        for inner_axes, size in enumerate(reversed(shape[1:-1])):
            line = identity_coordinates(np.arange(size), size, self.align_corners)
            coordinates.append(line.reshape(size, *[1] * inner_axes))
        return coordinates

    def _flow(self, shape: Shape) -> Array:
        """Random shifts at a few control points, interpolated to all points. It is (coordinates, batch, axes...)."""
        batch, *sizes, axes = shape
        counts = [min(self.flow_points, size) for size in sizes]
        shifts = self.flow * _random(self.seed + 1, (batch, *counts, axes))
        if self.fixed_frame:
            for axis, count in enumerate(counts, start=2):
                if count > 2:  # Otherwise every point would be on the frame, and nothing would move.
                    shifts.swapaxes(0, axis)[:: count - 1] = 0
        for axis, size in enumerate(sizes, start=2):
            shifts = _stretch(shifts, axis, size)
        return shifts


def identity_coordinates(indices: Array, size: int, align_corners: int) -> Array:
    """The coordinates of some pixels of an axis that has `size` of them."""
    return np.asarray((2 * indices + (1 - size)) / max(span(size, align_corners), 1))


def _random(seed: int, shape: Shape) -> Array:
    """Values from -1 to 1 for a grid of this shape, with its last axis moved to the front."""
    values = uniform_values(seed, np.arange(math.prod(shape)), -1, 1).reshape(shape)
    return values.transpose(-1, *range(len(shape) - 1))


def _add(coordinates: Coordinates, shifts: Array) -> Coordinates:
    return [values + shift for values, shift in zip(coordinates, shifts, strict=True)]


def _stretch(values: Array, axis: int, size: int) -> Array:
    """Interpolate along one axis, so that it has `size` values. The weights are smoothstep's, which leave no kinks."""
    count = values.shape[axis]
    if count == size:
        return values
    position = np.arange(size) * (count - 1) / (size - 1)
    before = np.minimum(position.astype(np.intp), count - 2)
    t = (position - before).reshape(size, *[1] * (values.ndim - 1 - axis))
    weight = t * t * (3 - 2 * t)
    return np.asarray((1 - weight) * values.take(before, axis) + weight * values.take(before + 1, axis))


def _transform(coordinates: Coordinates, entries: tuple[float, ...], batch: int) -> Coordinates:
    axes = len(coordinates)
    matrices = np.array(entries).reshape(-1, axes, axes + 1)
    if len(matrices) > 1:
        matrices = matrices[np.arange(batch) % len(matrices)]
    # Each entry becomes an array that broadcasts over the points of its batch item.
    rows = matrices.transpose(1, 2, 0).reshape(axes, axes + 1, -1, *[1] * axes)
    transformed = []
    for row in rows:
        total = row[axes]
        for column, values in enumerate(coordinates):
            total = total + row[column] * values
        transformed.append(total)
    return transformed
