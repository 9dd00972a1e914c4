"""The ctypes glue for two optimised C kernels, each of which can be built with one first-draft slip or with none.

A language model wrote the kernels and chose the slips, without sight of gscheck or its suites.
"""

import ctypes
import functools
import math
import os
import subprocess
import threading
from pathlib import Path

import numpy as np

GRID_SAMPLE_SLIPS = {
    "CUBIC_INTERIOR_MARGIN": "The test for an interior tile forgets cubic's last tap, which then reads past the edge.",
    "TAIL_BATCH_OFFSET": "In interior tiles, the channels after the last block of four are read from the first image.",
    "MASK_BY_WEIGHT": "Taps in the zero padding read pixel (0, 0) with weight zero, so an inf or NaN there spreads.",
    "CAST_BEFORE_CLAMP": "Coordinates become int32 before the clamp, so huge positive ones get the opposite border.",
    "REFLECT_ONCE": "A tap is reflected once and then clamped, which is not enough for cubic on a tiny axis.",
    "NEAREST_TIES_UP": "In interior tiles, nearest adds a half and truncates, so ties go up and not to the even index.",
    "GRID_CACHE_BYTES": "memcmp gets a count of floats, so images share a tile's plan if its first quarter agrees.",
    "RUN_ENDPOINTS": "Nearest copies a tile as one run of pixels after checking only its first and last offsets.",
    "OUTSIDE_REACH": "Tiles outside the image are zeroed by linear's reach of one pixel, although cubic reaches two.",
    "FLOAT_OFFSET": "Interior offsets are worked out in float32, which is inexact in planes of over 2**24 pixels.",
    "BORDER_EPSILON": "Linear with border padding clamps to size - 1.001, so the last pixel's neighbour leaks in.",
}

RESIZE_SLIPS = {
    "CLAMPED_ROWS": "The horizontal pass saturates to 0..255, so cubic overshoot is lost before the vertical pass.",
    "TRUNCATED_WEIGHTS": "Weights are truncated to 14 bits and sum to under one, so strong antialiasing darkens.",
    "CACHE_KEY": "The table cache's key lacks cubic_coeff_a, so a call can get the weights of the call before it.",
    "NEAREST_STEP": "Nearest walks the input with a 16.16 fixed-point step, which misses ties and drifts on long axes.",
    "SAME_SIZE_COPY": "The input is copied whenever the output has its shape, even if the scales are not one.",
    "STALE_RING": "The row ring is not cleared between planes, so an image that fits in it repeats the first plane.",
    "DOUBLE_AVERAGE": "The path for exact halving averages pairs twice and rounds up each time, adding half a level.",
    "MIXED_ANTIALIAS": "When antialias shrinks one axis and the other grows, the growing axis's filter is narrowed.",
    "TAIL_WRAPS": "The columns after the last block of eight are not saturated, so cubic overshoot wraps around.",
}

# The order of each tuple is that of the matching enum in the C source.
GRID_MODES = ("linear", "nearest", "cubic")
PADDING_MODES = ("zeros", "border", "reflection")
RESIZE_MODES = ("nearest", "linear", "cubic")
TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
NEAREST_MODES = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")

# The resize kernel keeps its tables in static storage, and ctypes lets other threads run during a call.
_RESIZE_LOCK = threading.Lock()


class _Axis(ctypes.Structure):
    _fields_ = [("size", ctypes.c_int64), ("out", ctypes.c_int64), ("num", ctypes.c_double), ("den", ctypes.c_double)]


class _Options(ctypes.Structure):
    _fields_ = [
        ("mode", ctypes.c_int),
        ("transform", ctypes.c_int),
        ("rounding", ctypes.c_int),
        ("antialias", ctypes.c_int),
        ("exclude", ctypes.c_int),
        ("a", ctypes.c_double),
    ]


def build(source_name, slip, folder):
    """Compile "grid_sample.c" or "resize_u8.c" with a slip ("NONE" for the mended kernel); return the path."""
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


def _pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


def _given(values):
    return values is not None and np.size(values) > 0


def grid_sample(x, grid, *, mode, padding_mode, align_corners):
    """Run GridSample on a 4-D float32 tensor."""
    x, grid = np.asarray(x), np.asarray(grid)
    if x.ndim != 4 or grid.ndim != 4 or x.dtype != np.float32 or grid.dtype != np.float32:
        raise NotImplementedError("only 4-D float32 tensors are supported")
    options = _code(mode, GRID_MODES), _code(padding_mode, PADDING_MODES), int(bool(align_corners))
    if grid.shape[0] != x.shape[0] or grid.shape[3] != 2:
        raise ValueError(f"a grid of shape {grid.shape} does not fit an input of shape {x.shape}")

    # Some slips read up to a row past the end. Spare zeros there make them repeatable, where they might have crashed.
    pixels = np.zeros(x.size + x.shape[3] + 64, np.float32)
    pixels[: x.size].reshape(x.shape)[...] = x
    grid = np.require(grid, requirements=["C", "A"])
    y = np.empty(x.shape[:2] + grid.shape[1:3], np.float32)
    extents = [ctypes.c_int64(extent) for extent in (*x.shape, grid.shape[1] * grid.shape[2])]
    kernel = _library().grid_sample
    kernel.restype = None
    kernel(_pointer(pixels), _pointer(grid), _pointer(y), *extents, *options)
    return y


def _resized_axes(shape, scales, sizes, axes):
    """Describe each of the four axes by its two lengths and by its scale as a fraction."""
    if _given(scales) == _given(sizes):
        raise ValueError("exactly one of scales and sizes must be given")
    axes = list(axes) if _given(axes) else [0, 1, 2, 3]
    values = np.ravel(scales if _given(scales) else sizes).tolist()
    if len(values) != len(axes) or not all(-4 <= axis < 4 for axis in axes):
        raise ValueError("the axes must be in range, with one scale or size for each")
    result = [_Axis(size, size, 1, 1) for size in shape]
    for axis, value in zip(axes, values, strict=True):
        size = shape[axis]
        if _given(scales):
            if not 0 < value < math.inf:
                raise ValueError("scales must be positive and finite")
            result[axis] = _Axis(size, math.floor(size * value), value, 1)
        else:
            if value < 0:
                raise ValueError("sizes must not be negative")
            result[axis] = _Axis(size, int(value), value, size)
    return result


def resize(x, roi=None, scales=None, sizes=None, **attributes):
    """Run Resize on the last two axes of a 4-D uint8 tensor."""
    # roi and extrapolation_value are unused because they only matter to tf_crop_and_resize, which is not supported.
    x = np.asarray(x)
    if x.ndim != 4 or x.dtype != np.uint8:
        raise NotImplementedError("only 4-D uint8 tensors are supported")
    if _given(sizes) and attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotImplementedError("only the stretch policy is supported")
    options = _Options(
        _code(attributes.get("mode", "nearest"), RESIZE_MODES),
        _code(attributes.get("coordinate_transformation_mode", "half_pixel"), TRANSFORMS),
        _code(attributes.get("nearest_mode", "round_prefer_floor"), NEAREST_MODES),
        bool(attributes.get("antialias", 0)),
        bool(attributes.get("exclude_outside", 0)),
        attributes.get("cubic_coeff_a", -0.75),
    )
    batch, channels, rows, columns = _resized_axes(x.shape, scales, sizes, attributes.get("axes"))
    if batch.num != batch.den or channels.num != channels.den:
        raise NotImplementedError("only the last two axes can be resized")
    y = np.empty((batch.out, channels.out, rows.out, columns.out), np.uint8)
    if y.size and not x.size:
        raise ValueError("an image without pixels cannot be resized to one with pixels")

    x = np.ascontiguousarray(x)
    planes = ctypes.c_int64(batch.out * channels.out)
    with _RESIZE_LOCK:
        failed = _library().resize_u8(
            _pointer(x), _pointer(y), planes, ctypes.byref(rows), ctypes.byref(columns), ctypes.byref(options)
        )
    if failed:
        raise MemoryError("the resize kernel could not allocate its tables")
    return y
