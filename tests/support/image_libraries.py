"""The 8-bit pipelines of real image libraries. Each resizes a (height, width) image, and has Resize's attributes."""

import numpy as np


def _pillow(name):
    def resize(image, size):
        from PIL import Image

        return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling[name]))

    return resize


def _opencv(name):
    def resize(image, size):
        import cv2

        return cv2.resize(image, size[::-1], interpolation=getattr(cv2, name))

    return resize


def _torch(mode, **options):
    def resize(image, size):
        import torch

        return torch.nn.functional.interpolate(torch.tensor(image)[None, None], size, mode=mode, **options)[
            0, 0
        ].numpy()

    return resize


_FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
_CENTRE = {"nearest_mode": "round_prefer_ceil"}
_SMOOTH_LINEAR = {"mode": "linear", "antialias": 1, "exclude_outside": 1}
_SMOOTH_CUBIC = {**_SMOOTH_LINEAR, "mode": "cubic", "cubic_coeff_a": -0.5}

#: Each name begins with the module that it needs.
PIPELINES = {
    "PIL nearest": (_pillow("NEAREST"), _CENTRE),
    "PIL bilinear": (_pillow("BILINEAR"), _SMOOTH_LINEAR),
    "PIL bicubic": (_pillow("BICUBIC"), _SMOOTH_CUBIC),
    "cv2 nearest": (_opencv("INTER_NEAREST"), _FLOOR),
    "cv2 linear": (_opencv("INTER_LINEAR"), {"mode": "linear"}),
    "cv2 cubic": (_opencv("INTER_CUBIC"), {"mode": "cubic"}),
    "torch nearest": (_torch("nearest"), _FLOOR),
    "torch nearest-exact": (_torch("nearest-exact"), _CENTRE),
    "torch bilinear": (_torch("bilinear"), {"mode": "linear"}),
    "torch bicubic": (_torch("bicubic"), {"mode": "cubic"}),
    "torch smooth bilinear": (_torch("bilinear", antialias=True), _SMOOTH_LINEAR),
    "torch smooth bicubic": (_torch("bicubic", antialias=True), _SMOOTH_CUBIC),
}


def images_and_sizes(count):
    """Besides noise, these are the images on which rounding errors least cancel: flat, striped and evenly sloping."""
    rng = np.random.default_rng(0)
    for number in range(count):
        factors = rng.integers(1, 5, 2)
        shape = rng.integers(4, 40, 2) * factors
        size = [shape // factors, shape * rng.integers(1, 5, 2), rng.integers(1, 150, 2)][number % 3]
        tile = rng.integers(0, rng.choice([2, 256]), factors + rng.integers(0, 2))
        kinds = [
            rng.integers(0, 256, shape),
            np.full(shape, rng.integers(256)),
            np.tile(tile, shape)[: shape[0], : shape[1]],
            np.indices(shape).sum(axis=0).clip(0, 255),
            rng.integers(0, 2, shape) * 255,
        ]
        yield kinds[number % len(kinds)].astype(np.uint8), tuple(map(int, size))
