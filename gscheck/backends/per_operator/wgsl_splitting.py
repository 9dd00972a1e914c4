"""Splits a GridSample whose tensors are larger than a storage binding into smaller GridSamples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gscheck.model.dtypes import Array

# These are axes of the output. Its remaining axes are the grid's points.
_BATCH_AXIS = 0
_CHANNEL_AXIS = 1


class Piece(NamedTuple):
    """A complete GridSample. Its arrays are views, so filling in a piece's output fills in the whole case's."""

    x: Array
    grid: Array
    y: Array
    unwritten: Array  # A mask of the elements of `y` that the shader did not write.


def split_to_fit(piece: Piece, max_bytes: int) -> Iterator[Piece]:
    """Halve a case until every tensor fits a binding. An empty output gives no piece at all."""
    if piece.y.size == 0:
        return
    if max(piece.x.nbytes, piece.grid.nbytes, piece.y.nbytes) <= max_bytes:
        yield piece
        return
    for half in _halves(piece, _axis_to_split(piece, max_bytes)):
        yield from split_to_fit(half, max_bytes)


def _axis_to_split(piece: Piece, max_bytes: int) -> int:
    shape = piece.y.shape
    if shape[_BATCH_AXIS] > 1:
        return _BATCH_AXIS
    # Splitting the channels shrinks the image and the output, but not the grid.
    if shape[_CHANNEL_AXIS] > 1 and max(piece.x.nbytes, piece.y.nbytes) > max_bytes:
        return _CHANNEL_AXIS
    # Splitting the points shrinks the grid and the output, but not the image.
    if piece.x.nbytes <= max_bytes:
        for axis in range(_CHANNEL_AXIS + 1, len(shape)):
            if shape[axis] > 1:
                return axis
    raise NotImplementedError(f"one channel of the image is larger than a binding of {max_bytes:,} bytes")


def _halves(piece: Piece, axis: int) -> Iterator[Piece]:
    if axis == _BATCH_AXIS:
        images = np.array_split(piece.x, 2, axis)
        grids = np.array_split(piece.grid, 2, axis)
    elif axis == _CHANNEL_AXIS:
        images = np.array_split(piece.x, 2, axis)
        grids = [piece.grid, piece.grid]
    else:
        images = [piece.x, piece.x]
        grids = np.array_split(piece.grid, 2, axis - 1)  # The grid has no channel axis.
    outputs = np.array_split(piece.y, 2, axis)
    masks = np.array_split(piece.unwritten, 2, axis)
    return map(Piece, images, grids, outputs, masks)
