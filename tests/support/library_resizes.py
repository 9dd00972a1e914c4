"""What each call of scripts/library_calls.py is. These are facts from the libraries' documentation and source."""

import numpy as np
import onnxruntime

from gscheck.ops.resize.attributes import TRANSFORMATION


def nearest(transformation, *rules):
    return [{"mode": "nearest", TRANSFORMATION: transformation, "nearest_mode": rule} for rule in rules]


def linear(transformation="half_pixel", **more):
    return [{"mode": "linear", TRANSFORMATION: transformation, "antialias": 0, **more}]


def cubic(coefficient, transformation="half_pixel", **more):
    attributes = {"mode": "cubic", TRANSFORMATION: transformation, "cubic_coeff_a": coefficient}
    return [{**attributes, "antialias": 0, "exclude_outside": 0, **more}]


EITHER_TIE = ("round_prefer_floor", "round_prefer_ceil")
AS_PILLOW = {"antialias": 1, "exclude_outside": 1}
#: The Resizes that are right, or else the mode and the coefficient of a filter that ONNX has not.
EXPECTED = {
    "opencv-nearest": nearest("asymmetric", "floor"),
    "opencv-nearest_exact": nearest("half_pixel", *EITHER_TIE),
    "opencv-linear": linear(),
    "opencv-cubic": cubic(-0.75),
    "opencv-area": ("area",),
    "opencv-lanczos4": ("lanczos", 4),
    "pillow-nearest": nearest("half_pixel", *EITHER_TIE),
    "pillow-bilinear": linear(**AS_PILLOW),
    "pillow-bicubic": cubic(-0.5, **AS_PILLOW),
    "pillow-box": ("box",),
    "pillow-lanczos": ("lanczos", 3),
    "torch-nearest": nearest("asymmetric", "floor"),
    "torch-nearest-exact": nearest("half_pixel", *EITHER_TIE),
    "torch-area": ("touched",),
    "torch-bilinear": linear(),
    "torch-bilinear-align_corners": linear("align_corners"),
    "torch-bilinear-antialias": linear(**AS_PILLOW),
    "torch-bicubic": cubic(-0.75),
    "torch-bicubic-align_corners": cubic(-0.75, "align_corners"),
    "torch-bicubic-antialias": cubic(-0.5, **AS_PILLOW),
    "torchvision": linear(**AS_PILLOW),
    "scipy-0": nearest("align_corners", *EITHER_TIE),
    "scipy-1": linear("align_corners"),
    "scipy-3": ("spline", 3),
}


def expected(name, *, grows):
    """A box that is narrower than a pixel holds one pixel's centre."""
    return nearest("half_pixel", *EITHER_TIE) if name == "pillow-box" and grows else EXPECTED[name]


def is_right(answer, name, *, grows):
    right = expected(name, grows=grows)
    noise = answer.layout.output_as_images(answer.examples[0][1])
    if isinstance(right, list) and not noise[:, :, -1].any():
        # At some sizes, SciPy rounds the last row's position to just outside the image, and gives it 0.
        is_reported = list(answer.varying_pixels[0]) == list(range(noise.shape[2] - 1))
        return is_reported and not answer.matches and answer.resize.attributes in right
    if isinstance(right, list):
        return answer.is_a_resize and answer.resize.attributes in right
    return not answer.matches and [axis.filter[: len(right)] for axis in answer.axes] == [right] * 2


def difference_on_a_new_image(model, function, shape, dtype):
    """It is uniform noise of the whole range, which `identify` does not use."""
    values = np.random.default_rng(1).random(shape)
    x = (values * 256 if dtype == "uint8" else values).astype(dtype)
    (y,) = onnxruntime.InferenceSession(model).run(None, {"X": x})
    wanted = function(x)
    assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
    return float(abs(y.astype(np.float64) - wanted).max())
