"""Faulty GridSample kernels in the style of optimised code. Each has a fast path that a shape or the data selects.

A kernel is made afresh by a function, because some keep state. `path` is the type, mode and padding of the 4-D cases on
which it is faulty.
"""

import numpy as np

from tests.support.correct_kernels import tap_by_tap

KERNELS = {}


def faulty_on(*path):
    def register(make):
        make.path = path
        KERNELS[make.__name__] = make
        return make

    return register


def with_fast_path(is_taken, fast):
    def run(x, grid, **attrs):
        with np.errstate(all="ignore"):
            return (fast if is_taken(x, grid) else tap_by_tap)(x, grid, **attrs)

    return run


def identity_like(grid):
    height, width = grid.shape[1:3]
    xs, ys = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    return np.broadcast_to(np.stack([xs, ys], axis=-1), grid.shape)


# Chosen by shape


@faulty_on("float32", "linear", "zeros")
def vectors_of_16_multiply_the_first_pixel_by_zero():
    def fast(x, grid, **attrs):
        has_outside_taps = (abs(grid) > 1).any(axis=-1)[:, None]
        return tap_by_tap(x, grid, **attrs) + np.where(has_outside_taps, 0 * x[:, :, :1, :1], 0)

    return with_fast_path(lambda x, grid: x.shape[1] % 16 == 0, fast)


@faulty_on("float32", "cubic", "reflection")
def whole_tiles_of_a_square_fold_once():
    def is_taken(x, grid):
        return x.shape[2] == x.shape[3] and grid.shape[1] % 16 == grid.shape[2] % 16 == x.shape[1] % 8 == 0

    return with_fast_path(is_taken, lambda x, grid, **attrs: tap_by_tap(x, grid.clip(-3, 3), **attrs))


@faulty_on("float16", "nearest", "zeros")
def one_row_ignores_y():
    def fast(x, grid, **attrs):
        return tap_by_tap(x, grid * np.array([1, 0], grid.dtype), **attrs)

    return with_fast_path(lambda x, grid: x.shape[2] == 1, fast)


@faulty_on("float32", "nearest", "border")
def four_channels_overflow_an_integer():
    def fast(x, grid, **attrs):
        return tap_by_tap(x, np.where(grid > 2**30, -grid, grid), **attrs)

    return with_fast_path(lambda x, grid: x.shape[1] == 4, fast)


# Chosen by the data


@faulty_on("float32", "linear", "border")
def nearly_the_identity_is_copied():
    def is_taken(x, grid):
        is_same_size = x.shape[2:] == grid.shape[1:3] and min(x.shape[2:]) >= 32
        return is_same_size and abs(grid - identity_like(grid)).max() < 0.005

    def fast(x, grid, **attrs):
        return x.copy() if attrs["align_corners"] else tap_by_tap(x, grid, **attrs)

    return with_fast_path(is_taken, fast)


@faulty_on("float32", "cubic", "zeros")
def separable_is_judged_by_the_first_and_last_row():
    def fast(x, grid, **attrs):
        separable = grid.copy()
        separable[..., 0] = grid[:, :1, :, 0]
        return tap_by_tap(x, separable, **attrs)

    return with_fast_path(lambda x, grid: grid.shape[1] > 8 and (grid[:, 0, :, 0] == grid[:, -1, :, 0]).all(), fast)


@faulty_on("float16", "cubic", "zeros")
def a_grid_inside_needs_no_padding():
    def fast(x, grid, **attrs):
        return tap_by_tap(x, grid, **attrs | {"padding_mode": "border"})

    return with_fast_path(lambda x, grid: abs(grid).max() <= 1 and min(x.shape[2:]) >= 16, fast)


# Limits


@faulty_on("float32", "cubic", "border")
def a_launch_axis_holds_65535_batch_items():
    def fast(x, grid, **attrs):
        y = tap_by_tap(x, grid, **attrs)
        y[65_535:] = 0
        return y

    return with_fast_path(lambda x, grid: len(x) > 65_535, fast)


@faulty_on("float16", "nearest", "zeros")
def a_texture_holds_4096_rows():
    def fast(x, grid, **attrs):
        return tap_by_tap(x[:, :, np.minimum(np.arange(x.shape[2]), 4095)], grid, **attrs)

    return with_fast_path(lambda x, grid: x.shape[2] > 4096, fast)


# Magnitude


@faulty_on("float32", "cubic", "reflection")
def faint_results_are_snapped_to_zero():
    def run(x, grid, **attrs):
        y = tap_by_tap(x, grid, **attrs)
        return np.where((abs(y) < 1e-20) & (abs(y) > 1e-37), 0, y)

    return run


@faulty_on("float16", "linear", "border")
def scaled_weights_overflow():
    def fast(x, grid, **attrs):
        return tap_by_tap(x * 4, grid, **attrs) / 4

    return with_fast_path(lambda x, grid: abs(x).max() > 1, fast)


# State


@faulty_on("float32", "linear", "zeros")
def a_cache_knows_a_grid_by_its_ends():
    last = {}

    def run(x, grid, **attrs):
        key = (x.shape, grid.shape, grid.flat[:8].tobytes(), grid.flat[-2:].tobytes())
        if last.get("key") != key:
            last.update(key=key, grid=grid)
        return tap_by_tap(x, last["grid"], **attrs)

    return run


@faulty_on("float32", "cubic", "zeros")
def the_image_is_kept_while_the_grid_stays():
    last = {}

    def run(x, grid, **attrs):
        key = (x.shape, grid.tobytes())
        if last.get("key") != key:
            last.update(key=key, x=x)
        return tap_by_tap(last["x"], grid, **attrs)

    return run
