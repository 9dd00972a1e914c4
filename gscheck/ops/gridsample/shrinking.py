"""Smaller and rounder versions of GridSample's inputs, with which the fuzzer reduces a failing case.

Each function yields candidates as (x, grid), the largest change first.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.core.dtypes import Array, round_to
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.axis_map import span

Inputs = tuple[Array, Array]

#: Powers of ten that are tried in place of a far coordinate.
_FAR_EXPONENTS = (1, 3, 5, 7, 9, 10, 20, 30)


def smaller_outputs(x: Array, grid: Array, output_shape: Shape, wrong_element: int | None) -> Iterator[Inputs]:
    """Inputs that give only a part of the output: the wrong element alone, or a part of one axis."""

    def keeping(parts: Sequence[slice]) -> Inputs:
        items, channels, *points = parts
        return x[items, channels].copy(), grid[(items, *points)].copy()

    if wrong_element is not None:
        yield keeping([slice(index, index + 1) for index in np.unravel_index(wrong_element, output_shape)])
    for axis, size in enumerate(output_shape):
        if size <= 1:
            continue
        for part in (slice(size // 2), slice(size // 2, None), slice(size - 1), slice(1, None)):
            parts = [slice(None)] * len(output_shape)
            parts[axis] = part
            yield keeping(parts)


def smaller_images(x: Array, grid: Array, align_corners: int) -> Iterator[Inputs]:
    """Inputs with one spatial axis dropped or cropped."""
    spatial_axes = x.ndim - 2
    for axis in range(2, x.ndim):
        column = x.ndim - 1 - axis  # The grid lists the innermost axis first.
        size = x.shape[axis]
        # Two spatial axes are never made fewer, because every backend takes such an image.
        if spatial_axes > 2 and grid.shape[1] == 1:
            yield x.take(0, axis), np.delete(grid[:, 0], column, axis=-1)
        for kept in sorted({1, 2, size // 2, size - 1}):
            if not 0 < kept < size:
                continue
            yield x.take(range(kept), axis), grid
            for start in (0, size - kept):
                crop = range(start, start + kept)
                moved = grid.astype(np.float64)
                moved[..., column] = _after_cropping(moved[..., column], size, crop, align_corners)
                yield x.take(crop, axis), round_to(moved, grid.dtype)


def _after_cropping(g: Array, size: int, crop: range, align_corners: int) -> Array:
    """The coordinates that leave points on the same pixels when an axis is cropped."""
    with np.errstate(all="ignore"):
        from_new_centre = g * span(size, align_corners) + size - len(crop) - 2 * crop.start  # In half pixels.
        return np.asarray(from_new_centre / max(span(len(crop), align_corners), 1))


def rounder_values(x: Array, grid: Array) -> Iterator[Inputs]:
    """Inputs of the same shapes, in float32 or with numbers that are easier to read."""
    with np.errstate(all="ignore"):
        pixels = x.astype(np.float64)
        coordinates = grid.astype(np.float64)
    float32 = np.dtype(np.float32)
    yield round_to(pixels, float32), round_to(coordinates, float32)

    counting = np.arange(1.0, x.size + 1).reshape(x.shape)
    counting_where_finite = np.where(np.isfinite(pixels), counting, pixels)
    for values in (counting, counting % 2, counting_where_finite, *_with_fewer_digits(pixels)):
        yield round_to(values, x.dtype), grid

    for column in range(grid.shape[-1]):
        g = coordinates[..., column]
        powers = [np.copysign(10.0**exponent, g) for exponent in _FAR_EXPONENTS]
        for values in (np.zeros_like(g), *_with_fewer_digits(g), *powers):
            changed = coordinates.copy()
            changed[..., column] = values
            yield x, round_to(changed, grid.dtype)


def _with_fewer_digits(values: Array) -> list[Array]:
    """The values rounded to whole numbers, halves, quarters and eighths, and to 1, 2 and 4 significant digits."""
    with np.errstate(all="ignore"):
        magnitude = 10.0 ** np.floor(np.log10(abs(values)))
        steps = (1, 0.5, 0.25, 0.125, magnitude, magnitude / 10, magnitude / 1000)
        rounded = [np.rint(values / step) * step + 0 for step in steps]  # Adding 0 turns -0 into 0.
    return [np.where(np.isfinite(candidate), candidate, values) for candidate in rounded]
