"""A first kernel: nearest-neighbour GridSample of an image. It has a bug for gscheck to find."""

import numpy as np


def grid_sample(x, grid, *, mode, padding_mode, align_corners):
    if x.ndim != 4 or x.size == 0 or (mode, padding_mode) != ("nearest", "border"):
        raise NotImplementedError("only 4-D nearest with border")
    size = np.array(x.shape[:1:-1])
    position = (np.nan_to_num(grid.astype(np.float64)).clip(-2, 2) * (size - align_corners) + size - 1) / 2
    pixel = np.floor(position + 0.5).astype(int).clip(0, size - 1)
    items = np.arange(len(x))[:, None, None]
    return np.moveaxis(x[items, :, pixel[..., 1], pixel[..., 0]], -1, 1)
