"""A first kernel: nearest-neighbour GridSample of an image. It has a bug for gscheck to find."""

import numpy as np


def grid_sample(x, grid, *, mode, padding_mode, align_corners):
    if x.ndim != 4 or x.size == 0 or (mode, padding_mode) != ("nearest", "border"):
        raise NotImplementedError("only 4-D nearest with border")
    batch, _, height, width = x.shape
    size = np.array([width, height])  # A grid point is (x, y).
    coordinates = np.nan_to_num(grid.astype(np.float64)).clip(-2, 2)
    position = (coordinates * (size - align_corners) + size - 1) / 2
    pixel = np.floor(position + 0.5).astype(int).clip(0, size - 1)
    items = np.arange(batch)[:, None, None]
    channels_last = x[items, :, pixel[..., 1], pixel[..., 0]]
    return np.moveaxis(channels_last, -1, 1)
