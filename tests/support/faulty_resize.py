"""Resize kernels with one bug each. Most are `resize_kernels.axis_by_axis` with one change."""

import functools

import numpy as np

from tests.support.resize_kernels import axis_by_axis as correct
from tests.support.table_kernel import caching, fixed_point

TRANSFORMATION = "coordinate_transformation_mode"


def replacing(**changes):
    return lambda x, *lists, **attrs: correct(x, *lists, **attrs | changes)


def running_as(name, asked, used):
    def kernel(x, *lists, **attrs):
        return correct(x, *lists, **attrs | ({name: used} if attrs[name] == asked else {}))

    return kernel


def by_sizes_always(x, roi=None, scales=None, sizes=None, **attrs):
    y = correct(x, roi, scales, sizes, **attrs)
    if scales is None or not scales.size or not y.size:
        return y
    sizes = np.int64([y.shape[axis] for axis in attrs.get("axes", range(x.ndim))])
    return correct(x, roi, None, sizes, **attrs | {"keep_aspect_ratio_policy": "stretch"})


def without_roi(x, roi=None, *lists, **attrs):
    whole = None if roi is None else np.repeat(np.float32([0, 1]), len(roi) // 2)
    return correct(x, whole, *lists, **attrs)


def same_size_is_copied(x, *lists, **attrs):
    y = correct(x, *lists, **attrs)
    return x.copy() if y.shape == x.shape else y


def uint8_overshoot_wraps(x, *lists, **attrs):
    if x.dtype != np.uint8 or attrs["mode"] != "cubic":
        return correct(x, *lists, **attrs)
    return np.rint(correct(x.astype(np.float32), *lists, **attrs)).astype(np.int64).astype(np.uint8)


def channel_tail_is_dropped(x, *lists, **attrs):
    """It works on whole groups of 4 channels, and leaves zeros in the rest."""
    y = correct(x, *lists, **attrs).copy()
    if y.ndim > 2:
        y[:, y.shape[1] // 4 * 4 :] = 0
    return y


def wide_outputs_are_dimmed(x, *lists, **attrs):
    """No fault of the catalogue does this. It happens where the output is more than 64 pixels wide."""
    y = correct(x, *lists, **attrs)
    return (y * 0.75).astype(y.dtype) if y.shape[-1] > 64 else y


#: Each kernel, and the faults of the catalogue that describe its bug.
KERNELS = {
    "always_floors": (replacing(nearest_mode="floor"), ["nearest_floors"]),
    "never_antialiases": (replacing(antialias=0), ["antialias_ignored"]),
    "fixed_coefficient": (replacing(cubic_coeff_a=-0.5), ["cubic_coefficient_fixed"]),
    "never_excludes": (replacing(exclude_outside=0), ["exclude_outside_ignored"]),
    "half_pixel_is_asymmetric": (running_as(TRANSFORMATION, "half_pixel", "asymmetric"), ["runs_asymmetric"]),
    "aligned_is_half_pixel": (running_as(TRANSFORMATION, "align_corners", "half_pixel"), ["runs_half_pixel"]),
    "cubic_is_linear": (running_as("mode", "cubic", "linear"), ["runs_linear"]),
    "by_sizes_always": (by_sizes_always, ["scale_recomputed"]),
    "without_roi": (without_roi, ["roi_ignored"]),
    "half_positions": (functools.partial(correct, positions=np.float16), ["float16_positions"]),
    "same_size_is_copied": (same_size_is_copied, ["input_copied"]),
    "uint8_overshoot_wraps": (uint8_overshoot_wraps, ["overshoot_wraps"]),
    "channel_tail_is_dropped": (channel_tail_is_dropped, ["channel_tail_unwritten"]),
    "wide_outputs_are_dimmed": (wide_outputs_are_dimmed, []),
    "cache_forgets_the_roi": (caching("roi"), []),
    "cache_forgets_the_mode": (caching("mode"), []),
    "offsets_in_16_bits": (fixed_point(offset_type=np.uint16), ["offset_in_16_bits"]),
    "at_most_64_taps": (fixed_point(max_taps=64), ["wide_filter_cut_off"]),
}
