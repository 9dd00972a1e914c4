"""The ctypes glue for two C kernels, each of which can be built mended or with one first-draft slip.

A language model wrote the kernels and chose the slips, without sight of gscheck or its suites.
"""

import ctypes
import functools
import math
import os
import subprocess
from pathlib import Path

import numpy as np

GRID_SAMPLE_SLIPS = {
    "INSIDE_MARGIN": "The inside-tile test uses linear's right margin for cubic, so the last tap reads the next row.",
    "OUTSIDE_MARGIN": "The shortcut that zeroes a tile wholly outside the image uses linear's reach for cubic too.",
    "INSIDE_NEAREST_TIES": "Tiles wholly inside the image round nearest's ties up instead of to even.",
    "ZERO_WEIGHT_TAPS": "Padding taps read an edge pixel with weight zero, so an infinite or NaN pixel leaks out.",
    "REFLECT_ONE_BOUNCE": "Reflection folds once at each edge and then clamps, so it is wrong beyond one period.",
    "CUBIC_CLAMPS_CENTRE": "Cubic with border padding clamps the coordinate itself as well as each tap.",
    "TAIL_FORGETS_BATCH": "The two-channel tail after the blocks of four reads from the first image of the batch.",
    "CAST_BEFORE_CLAMP": "Border padding converts to int32 before it clamps, so huge coordinates take the wrong edge.",
    "BIASED_FLOOR": "Floor is computed as (int)(v + 1) - 1, which is wrong more than one pixel before the image.",
    "NARROW_ROW_OFFSETS": "The offset table of edge tiles has 16 bits, so it wraps on planes above 65,536 pixels.",
}

RESIZE_SLIPS = {
    "COARSE_WEIGHTS": "Weights are rounded one by one to 8 bits and do not sum to one, which shifts the brightness.",
    "TAP_CAP": "The filter window is capped at 32 taps, which cuts off the filter in strong antialiased reductions.",
    "ROW_BUFFER_OVERFLOW": "Filtered rows are int16 with 7 fraction bits, so cubic overshoot above 255 wraps around.",
    "SAME_SIZE_SKIP": "An axis whose length does not change is copied, although its given scale is not one.",
    "STALE_ROW_CACHE": "The ring of filtered rows is not reset between planes, so short images reuse the first plane.",
    "NEAREST_STEP_DRIFT": "Nearest walks the source with a 16.16 fixed-point step, which misses ties and drifts.",
    "NEAREST_REPEAT": "Whole-number nearest enlargement repeats pixels, whatever the nearest_mode is.",
    "ANTIALIAS_BOTH_AXES": "When one axis shrinks, antialias also scales (and so narrows) a growing axis's filter.",
    "EXCLUDE_FAR_EDGE": "The exclude_outside test is off by one and keeps the first tap past the right or bottom edge.",
    "TAIL_NO_SATURATE": "The scalar tail after the blocks of eight columns does not saturate, so overshoot wraps.",
}

# The order of each tuple is that of the matching enum in the C source.
_SAMPLE_MODES = ("linear", "nearest", "cubic")
_PADDINGS = ("zeros", "border", "reflection")
_RESIZE_MODES = ("nearest", "linear", "cubic")
_TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
_ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def build(source_name, slip, folder):
    """Compile a source beside this file with one slip ("NONE" for the mended kernel) and return the library's path."""
    source = Path(__file__).resolve().with_name(source_name).with_suffix(".c")
    library = Path(folder).resolve() / f"{source.stem}_{slip}.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-std=c99", "-O2", "-shared", "-fPIC", f"-DSLIP={slip}", str(source), "-o", str(library), "-lm"]
    subprocess.run(command, check=True)
    return str(library)


@functools.cache
def _load(path):
    return ctypes.CDLL(path)


def _library():
    return _load(os.environ["FIRST_DRAFT_LIBRARY"])


def _code(value, choices):
    if value not in choices:
        raise NotImplementedError(f"{value!r} is not one of {choices}")
    return choices.index(value)


def _given(values):
    return values is not None and np.size(values) > 0


def grid_sample(x, grid, *, mode, padding_mode, align_corners):
    """Run GridSample on a 4-D float32 tensor."""
    x, grid = np.asarray(x), np.asarray(grid)
    if x.ndim != 4 or grid.ndim != 4 or x.dtype != np.float32 or grid.dtype != np.float32:
        raise NotImplementedError("only 4-D float32 tensors are supported")
    options = _code(mode, _SAMPLE_MODES), _code(padding_mode, _PADDINGS), int(bool(align_corners))
    if grid.shape[0] != x.shape[0] or grid.shape[3] != 2:
        raise ValueError("the grid must have the shape (N, H_out, W_out, 2)")

    # INSIDE_MARGIN can read one element past the image, so a spare element keeps that slip safe and repeatable.
    pixels = np.zeros(x.size + 1, np.float32)
    pixels[:-1].reshape(x.shape)[...] = x
    grid = np.require(grid, requirements="CA")
    y = np.empty(x.shape[:2] + grid.shape[1:3], np.float32)

    kernel = _library().grid_sample_f32
    kernel.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int64] * 5 + [ctypes.c_int] * 3
    kernel.restype = None
    kernel(pixels.ctypes.data, grid.ctypes.data, y.ctypes.data, *x.shape, y.shape[2] * y.shape[3], *options)
    return y


def _output_geometry(shape, scales, sizes, axes):
    """Return the output's shape and each axis's scale, which is zero where the kernel derives it from the sizes."""
    if _given(scales) == _given(sizes):
        raise ValueError("exactly one of scales and sizes must be given")
    axes = list(axes) if _given(axes) else [0, 1, 2, 3]
    values = np.ravel(scales if _given(scales) else sizes)
    if len(values) != len(axes):
        raise ValueError("scales or sizes must have one value for each axis")
    out_shape, factors = list(shape), [0.0] * 4
    for axis, value in zip(axes, values, strict=True):
        if _given(scales):
            factors[axis] = float(np.float32(value))
            out_shape[axis] = math.floor(shape[axis] * factors[axis])
        else:
            out_shape[axis] = int(value)
    if tuple(out_shape[:2]) != shape[:2] or any(factor not in (0, 1) for factor in factors[:2]):
        raise NotImplementedError("only the last two axes can be resized")
    return out_shape, factors


def resize(x, roi=None, scales=None, sizes=None, **attributes):
    """Run Resize on a 4-D uint8 tensor. Only tf_crop_and_resize would use roi, so it is ignored."""
    x = np.asarray(x)
    if x.ndim != 4 or x.dtype != np.uint8:
        raise NotImplementedError("only 4-D uint8 tensors are supported")
    if _given(sizes) and attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotImplementedError("only the stretch policy is supported")
    options = (
        _code(attributes.get("mode", "nearest"), _RESIZE_MODES),
        _code(attributes.get("coordinate_transformation_mode", "half_pixel"), _TRANSFORMS),
        _code(attributes.get("nearest_mode", "round_prefer_floor"), _ROUNDINGS),
        int(attributes.get("antialias", 0)),
        int(attributes.get("exclude_outside", 0)),
        float(attributes.get("cubic_coeff_a", -0.75)),
    )
    out_shape, factors = _output_geometry(x.shape, scales, sizes, attributes.get("axes"))
    x = np.ascontiguousarray(x)
    y = np.empty(out_shape, np.uint8)
    if y.size and not x.size:
        raise ValueError("an empty image cannot be resized to one that is not empty")

    kernel = _library().resize_u8
    kernel.argtypes = (
        [ctypes.c_void_p] * 2 + [ctypes.c_int64] * 5 + [ctypes.c_double] * 2 + [ctypes.c_int] * 5 + [ctypes.c_double]
    )
    planes = x.shape[0] * x.shape[1]
    if kernel(x.ctypes.data, y.ctypes.data, planes, *x.shape[2:], *y.shape[2:], *factors[2:], *options):
        raise MemoryError("the kernel could not allocate its tables")
    return y
