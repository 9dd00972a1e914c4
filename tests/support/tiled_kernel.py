"""A 4-D GridSample kernel that reads without padding wherever a guard says that a whole tile lies inside the image."""

import itertools
import math

import numpy as np

from tests.support.correct_kernels import axis_taps, tap_by_tap, textbook_position

SIDES = ("left", "right", "top", "bottom")


def tiled(loose_side=None, *, tile=(8, 8), channels=8):
    """The guard is off by one at `loose_side`. `tile` is rows and columns of points, or None for the whole call."""

    def run(x, grid, *, mode, padding_mode, align_corners):
        y = tap_by_tap(x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
        if x.shape[1] % channels or not x.size or not y.size:
            return y
        height, width = x.shape[2:]
        with np.errstate(all="ignore"):
            columns = axis_taps(textbook_position(grid[..., 0].astype(np.float32), width, align_corners), mode)
            rows = axis_taps(textbook_position(grid[..., 1].astype(np.float32), height, align_corners), mode)
            room = [columns[0][0], width - 1 - columns[-1][0], rows[0][0], height - 1 - rows[-1][0]]
            is_inside = np.all([pixels >= -(side == loose_side) for side, pixels in zip(SIDES, room, strict=True)], 0)

            planes = height * width * np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], 1, 1)
            unpadded = sum(
                (down * across)[:, None] * x.take(planes + (row * width + column)[:, None], mode="clip")
                for (row, down), (column, across) in itertools.product(rows, columns)
            )
            return np.where(in_whole_tiles(is_inside, tile)[:, None], unpadded.astype(y.dtype), y)

    return run


def in_whole_tiles(is_inside, tile):
    """For each point, whether it is in a full tile of which every point is inside."""
    if tile is None:
        return np.full(is_inside.shape, is_inside.all() and is_inside[0].size >= 64)
    batch, height, width = is_inside.shape
    rows, columns = tile
    padded = np.pad(is_inside, [(0, 0), (0, -height % rows), (0, -width % columns)])
    tiles = padded.reshape(batch, -1, rows, padded.shape[2] // columns, columns).all(axis=(2, 4))
    return tiles.repeat(rows, 1).repeat(columns, 2)[:, :height, :width]
