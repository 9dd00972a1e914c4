"""Correct GridSample kernels that order their arithmetic differently, and some that are correct only on a GPU."""

import functools
import itertools
import math

import ml_dtypes
import numpy as np

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
CUBIC_A = -0.75
# Beyond any image, and small enough that tap indices fit in int64.
FAR = 2.0**60


def kernel(sample):
    """Give `sample(image, coordinates, mode, padding, aligned)` the GridSample signature.

    The image arrives channels last and the coordinates as one (N, points) array per axis, outermost axis first,
    all in the working type. `sample` returns (N, points, C).
    """

    def run(x, grid, *, mode, padding_mode, align_corners):
        if x.dtype.name not in FLOAT_TYPES:
            raise NotImplementedError(f"X of type {x.dtype.name} is not supported")
        shape = (*x.shape[:2], *grid.shape[1:-1])
        if x.size == 0 or math.prod(shape) == 0:
            return np.zeros(shape, x.dtype)
        work = np.float64 if "float64" in (x.dtype.name, grid.dtype.name) else np.float32
        with np.errstate(all="ignore"):
            image = np.moveaxis(x.astype(work), 1, -1)
            points = grid.astype(work).reshape(len(grid), -1, grid.shape[-1])
            coordinates = [points[..., axis] for axis in reversed(range(grid.shape[-1]))]
            result = sample(image, coordinates, mode, padding_mode, bool(align_corners))
            assert result.dtype == work
            return np.moveaxis(result, -1, 1).reshape(shape).astype(x.dtype, order="C")

    run.__name__, run.__qualname__ = sample.__name__, sample.__qualname__
    run.__module__, run.__doc__ = sample.__module__, sample.__doc__
    return run


def bounded(position):
    """Make a position safe to convert to an index."""
    return np.clip(np.nan_to_num(position), -FAR, FAR)


def textbook_position(g, size, aligned):
    return bounded((g + 1) / 2 * (size - 1) if aligned else ((g + 1) * size - 1) / 2)


def split(position, mode):
    """Return the tap indices along one axis and the position's fraction."""
    base = np.rint(position) if mode == "nearest" else np.floor(position)
    offsets = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]
    return [base.astype(np.int64) + offset for offset in offsets], position - base


def mirror(index, size, aligned):
    period = max(2 * size - 2, 1) if aligned else 2 * size
    index = index % period
    return np.where(index < size, index, period - index - (0 if aligned else 1))


def fetch(image, indices, padding, aligned):
    """Read one tap for every point, resolving the padding."""
    inside = np.ones(indices[0].shape, bool)
    resolved = []
    for index, size in zip(indices, image.shape[1:-1], strict=True):
        inside &= (index >= 0) & (index < size)
        resolved.append(mirror(index, size, aligned) if padding == "reflection" else np.clip(index, 0, size - 1))
    values = image[(np.arange(len(image))[:, None], *resolved)]
    return np.where(inside[..., None], values, 0) if padding == "zeros" else values


def keys_weights(t, a=CUBIC_A):
    """Evaluate the Keys kernel at each of the four taps' distances."""

    def inner(d):
        return ((a + 2) * d - (a + 3)) * d * d + 1

    def outer(d):
        return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a

    return [outer(t + 1), inner(t), inner(1 - t), outer(2 - t)]


def axis_taps(position, mode):
    """Return (index, weight) for each tap along one axis."""
    indices, t = split(position, mode)
    if mode == "nearest":
        return [(indices[0], np.ones_like(t))]
    return list(zip(indices, [1 - t, t] if mode == "linear" else keys_weights(t), strict=True))


def weighted_sum(image, axes, padding, aligned):
    """Keep one running sum over every combination of the axes' taps."""

    def term(taps):
        indices, weights = zip(*taps, strict=True)
        return math.prod(weights)[..., None] * fetch(image, indices, padding, aligned)

    return functools.reduce(np.add, map(term, itertools.product(*axes)))


@kernel
def tap_by_tap(image, coordinates, mode, padding, aligned):
    """Multiply each tap's weights together and keep one running sum."""
    axes = [
        axis_taps(textbook_position(g, size, aligned), mode)
        for g, size in zip(coordinates, image.shape[1:-1], strict=True)
    ]
    return weighted_sum(image, axes, padding, aligned)


def _blend(values, t, mode):
    if mode == "nearest":
        return values[0]
    if mode == "linear":
        a, b = values
        step = b - a
        # The difference form would turn an infinite pixel into NaN, and overflow between huge finite ones.
        return np.where(np.isfinite(step), a + t * step, (1 - t) * a + t * b)
    w0 = ((CUBIC_A * t - 2 * CUBIC_A) * t + CUBIC_A) * t
    w1 = ((CUBIC_A + 2) * t - (CUBIC_A + 3)) * t * t + 1
    w2 = ((-(CUBIC_A + 2) * t + (2 * CUBIC_A + 3)) * t - CUBIC_A) * t
    w3 = 1 - w0 - w1 - w2
    return w0 * values[0] + w1 * values[1] + w2 * values[2] + w3 * values[3]


def _blend_by_difference(values, t, mode):
    if mode != "linear":
        return _blend(values, t, mode)
    a, b = values
    return a + t * (b - a)


def _axis_by_axis(image, coordinates, mode, padding, aligned, *, blend):
    axes = [
        split(bounded(g * ((size - 1 if aligned else size) / 2) + (size - 1) / 2), mode)
        for g, size in zip(coordinates, image.shape[1:-1], strict=True)
    ]

    def along(chosen):
        if len(chosen) == len(axes):
            return fetch(image, chosen, padding, aligned)
        indices, t = axes[len(chosen)]
        return blend([along([*chosen, index]) for index in indices], t[..., None], mode)

    return along([])


@kernel
def separable(image, coordinates, mode, padding, aligned):
    """Interpolate along one axis at a time, innermost first."""
    return _axis_by_axis(image, coordinates, mode, padding, aligned, blend=_blend)


@kernel
def by_difference(image, coordinates, mode, padding, aligned):
    """Interpolate as `a + t * (b - a)`, even where that overflows or a pixel is infinite."""
    return _axis_by_axis(image, coordinates, mode, padding, aligned, blend=_blend_by_difference)


def _fold(position, size, aligned):
    low, span = (0.0, size - 1) if aligned else (-0.5, size)
    if span == 0:
        return np.zeros_like(position)
    # Whole periods go first, so that a far position does not absorb the half-pixel shift.
    distance = np.fmod(np.abs(np.fmod(position, 2 * span) - low), 2 * span)
    return np.where(distance <= span, distance, 2 * span - distance) + low


@kernel
def fold_first(image, coordinates, mode, padding, aligned):
    """Fold or clamp linear and nearest positions before choosing taps, as PyTorch does, and sum in reverse.

    Under unaligned reflection, a nearest tie in a mirrored copy goes to the even pixel after folding, which is the
    other neighbour from the one that rounding first selects.
    """
    axes = []
    for g, size in zip(coordinates, image.shape[1:-1], strict=True):
        unit = g * 0.5 + 0.5
        position = bounded(unit * (size - 1) if aligned else unit * size - 0.5)
        if mode != "cubic" and padding != "zeros":
            if padding == "reflection":
                position = _fold(position, size, aligned)
            position = np.clip(position, 0, size - 1)
        axes.append(axis_taps(position, mode)[::-1])
    # After folding, the only tap that can be outside is the one past the last pixel, which has no weight.
    return weighted_sum(image, axes, padding if mode == "cubic" else "zeros", aligned)


@np.errstate(invalid="ignore")  # Before 0.7, ml_dtypes warns when it compares a NaN.
def flushed(values):
    return np.where(abs(values) < ml_dtypes.finfo(values.dtype).smallest_normal, np.zeros_like(values), values)


@kernel
def _flush_each_step(image, coordinates, mode, padding, aligned):
    axes = [
        axis_taps(textbook_position(g, size, aligned), mode)
        for g, size in zip(coordinates, image.shape[1:-1], strict=True)
    ]
    total = 0
    for taps in itertools.product(*axes):
        indices, weights = zip(*taps, strict=True)
        term = fetch(image, indices, padding, aligned)
        for weight in weights:
            term = flushed(term * weight[..., None])
        total = flushed(total + term)
    return total


def flush_everything(x, grid, **attrs):
    """Flush subnormal pixels, coordinates, products, sums and results to zero."""
    if x.dtype.name not in FLOAT_TYPES:
        raise NotImplementedError(f"X of type {x.dtype.name} is not supported")
    return flushed(_flush_each_step(flushed(x), flushed(grid), **attrs))


def flush_results(x, grid, **attrs):
    """Keep subnormal inputs, and flush only in the final cast."""
    return flushed(by_difference(x, grid, **attrs))


KERNELS = {function.__name__: function for function in (tap_by_tap, separable, fold_first, by_difference)}
GPU_KERNELS = {function.__name__: function for function in (flush_everything, flush_results)}
