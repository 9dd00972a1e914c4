"""Resize's attributes, and the code paths that they select."""

import itertools
from collections.abc import Iterator

from gscheck.core.node import Attrs
from gscheck.core.traits import Traits
from gscheck.ops.sampling.filters import KEYS_COEFFICIENT

MODES = ("nearest", "linear", "cubic")
NEAREST_MODES = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
POLICIES = ("stretch", "not_larger", "not_smaller")

TRANSFORMATION = "coordinate_transformation_mode"
CROP = "tf_crop_and_resize"
#: The transformations of opset 19 and later.
TRANSFORMATIONS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", CROP)
#: Only opsets 11 and 12 have this one.
SHIFTED = "tf_half_pixel_for_nn"

DEFAULTS: Attrs = {
    "mode": "nearest",
    TRANSFORMATION: "half_pixel",
    "nearest_mode": "round_prefer_floor",
    "cubic_coeff_a": KEYS_COEFFICIENT,
    "exclude_outside": 0,
    "extrapolation_value": 0.0,
    "antialias": 0,
    "keep_aspect_ratio_policy": "stretch",
}


def path_of(rank: int, dtype: str, attrs: Attrs) -> Traits:
    """Only nearest has a rule for rounding, and only the other modes can antialias."""
    keywords = {**DEFAULTS, **attrs}
    names = (TRANSFORMATION, "nearest_mode" if keywords["mode"] == "nearest" else "antialias", "exclude_outside")
    return Traits(rank, dtype, mode=keywords["mode"], other_attributes=tuple((name, keywords[name]) for name in names))


def paths_of(rank: int, dtype: str) -> Iterator[Traits]:
    """Every path that gives results of its own. exclude_outside matters only with more than two taps."""
    kernels: list[Attrs] = [{"mode": "nearest", "nearest_mode": rule} for rule in NEAREST_MODES]
    for mode, antialias, exclude_outside in itertools.product(MODES[1:], (0, 1), (0, 1)):
        if mode == "cubic" or antialias or not exclude_outside:
            kernels.append({"mode": mode, "antialias": antialias, "exclude_outside": exclude_outside})
    for kernel, transformation in itertools.product(kernels, (*TRANSFORMATIONS, SHIFTED)):
        # No opset has both.
        if not (transformation == SHIFTED and kernel.get("antialias")):
            yield path_of(rank, dtype, {**kernel, TRANSFORMATION: transformation})
