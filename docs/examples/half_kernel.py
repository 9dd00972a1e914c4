"""A correct linear GridSample of an image, with positions in float32 and everything else in float16."""

import numpy as np


def grid_sample(x, grid, *, mode, padding_mode, align_corners):
    if x.ndim != 4 or x.size == 0 or (mode, padding_mode) != ("linear", "border"):
        raise NotImplementedError("only 4-D linear with border")
    batch, _, height, width = x.shape
    size = np.array([width, height], np.float32)  # A grid point is (x, y).
    coordinates = np.nan_to_num(grid).clip(-2, 2).astype(np.float32)
    position = ((coordinates * (size - align_corners) + size - 1) / 2).clip(0, size - 1)
    low = position.astype(int)
    high = np.minimum(low + 1, [width - 1, height - 1])
    t = (position - low).astype(np.float16)

    pixels = x.astype(np.float16)
    items = np.arange(batch)[:, None, None]

    def along_row(row):
        left, right = pixels[items, :, row, low[..., 0]], pixels[items, :, row, high[..., 0]]
        return left + t[..., :1] * (right - left)

    top, bottom = along_row(low[..., 1]), along_row(high[..., 1])
    channels_last = top + t[..., 1:] * (bottom - top)
    return np.moveaxis(channels_last, -1, 1).astype(x.dtype)
