"""Multi-scale deformable attention in one step, for deformable_attention.onnx, which has it as GridSample nodes.

gscheck run deformable_attention.onnx -b py:deformable_attention.py:fused
"""

import itertools

import numpy as np


def fused(fine, coarse, locations, weights):
    """The maps are (heads, channels, height, width), and `weights` is (heads, queries, levels, points).

    `locations` has an (x, y) for each weight, which runs from 0 to 1 across a map.
    """
    heads = np.arange(len(weights))[:, None, None]
    total = 0
    for level, image in enumerate([fine, coarse]):
        sizes = np.float32(image.shape[:1:-1])
        position = locations[:, :, level] * sizes - 0.5
        for corner in itertools.product((0, 1), repeat=2):
            pixel = np.floor(position) + np.float32(corner)
            share = (1 - abs(position - pixel)).prod(-1) * ((pixel >= 0) & (pixel < sizes)).all(-1)
            x, y = np.moveaxis(pixel.clip(0, sizes - 1).astype(int), -1, 0)
            total += (image[heads, :, y, x] * (share * weights[:, :, level])[..., None]).sum(axis=2)
    return total.transpose(0, 2, 1)
