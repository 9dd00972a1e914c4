"""GridSample kernels with the bugs of optimised code: a fast path, a limit, an epsilon, or state.

Each is `correct_kernels.tap_by_tap` with one bug. `KERNELS` maps a name to a function that a `py:` backend can call.
"""

import itertools

import numpy as np

from tests.support.correct_kernels import tap_by_tap as correct


def vector_path_clamps(x, grid, **attrs):
    """With a multiple of 8 channels, zeros padding runs as border."""
    if x.shape[1] % 8 == 0 and attrs["padding_mode"] == "zeros":
        attrs["padding_mode"] = "border"
    return correct(x, grid, **attrs)


def same_size_is_copied(x, grid, **attrs):
    if x.shape[2:] == grid.shape[1:-1]:
        return x.copy()
    return correct(x, grid, **attrs)


def square_images_are_dimmed(x, grid, **attrs):
    """No fault of the catalogue does this."""
    y = correct(x, grid, **attrs)
    return (y * 0.75).astype(y.dtype) if x.ndim > 3 and x.shape[-1] == x.shape[-2] else y


def border_by_clamped_grid(x, grid, **attrs):
    if attrs["padding_mode"] == "border" and attrs["mode"] == "linear":
        return correct(x, grid.clip(-1, 1), **{**attrs, "padding_mode": "zeros"})
    return correct(x, grid, **attrs)


def grid_clamped(x, grid, **attrs):
    return correct(x, grid if attrs["padding_mode"] == "border" else grid.clip(-1, 1), **attrs)


def small_values_flushed(x, grid, **attrs):
    y = correct(x, grid, **attrs)
    return np.where(abs(y.astype(np.float64)) < 1e-8, 0, y).astype(y.dtype)


def float16_result(x, grid, **attrs):
    y = correct(x, grid, **attrs)
    with np.errstate(over="ignore"):
        return y.astype(np.float16).astype(y.dtype) if y.dtype in (np.float32, np.float64) else y


def nonfinite_pixels_dropped(x, grid, **attrs):
    return correct(np.where(np.isfinite(x), x, 0).astype(x.dtype), grid, **attrs)


def far_points_give_nan(x, grid, **attrs):
    """The far points of a case are often its last ones, so this can look like an unwritten tail."""
    y = correct(x, grid, **attrs)
    is_far = (abs(grid.astype(np.float64)) > 1e9).any(axis=-1) & np.isfinite(grid).all(axis=-1)
    return np.where(is_far[:, None], np.nan, y).astype(y.dtype) if y.dtype.kind == "f" else y


def three_faults(x, grid, *, mode, padding_mode, align_corners):
    """Cubic runs as linear, reflection runs as border, and the corners are never aligned."""
    mode = "linear" if mode == "cubic" else mode
    padding_mode = "border" if padding_mode == "reflection" else padding_mode
    return correct(x, grid, mode=mode, padding_mode=padding_mode, align_corners=0)


_grids = {}


def keeps_the_last_grid(x, grid, **attrs):
    """It takes a call with the last call's shapes and attributes to have the same grid too."""
    key = (x.shape, grid.shape, grid.dtype, *attrs.values())
    grid = _grids.get(key, grid)
    _grids.clear()
    _grids[key] = grid.copy()
    return correct(x, grid, **attrs)


def keeps_every_grid(x, grid, **attrs):
    return correct(x, _grids.setdefault((x.shape, grid.shape, grid.dtype, *attrs.values()), grid.copy()), **attrs)


def keeps_the_grid_at_an_address(x, grid, **attrs):
    """It holds on to each grid, so only a caller that refills its own array gives it the same address twice."""
    _, values = _grids.setdefault(grid.ctypes.data, (grid, grid.copy()))
    return correct(x, values, **attrs)


_calls = itertools.count(1)


def loses_a_write_now_and_then(x, grid, **attrs):
    """A stand-in for a race, which a test can rely on."""
    y = correct(x, grid, **attrs)
    if next(_calls) % 23 == 0:
        y.flat[: y.size // 2 + 1] = 99
    return y


KERNELS = {
    kernel.__name__: kernel
    for kernel in [
        vector_path_clamps,
        same_size_is_copied,
        square_images_are_dimmed,
        border_by_clamped_grid,
        grid_clamped,
        small_values_flushed,
        float16_result,
        nonfinite_pixels_dropped,
        far_points_give_nan,
        three_faults,
    ]
}
