"""Convolution and pooling: the operators that slide a window over the spatial axes."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gscheck.blocks import slices
from gscheck.core.dtypes import Array

#: A convolution copies its windows into a matrix, this many elements at a time.
_MATRIX_ELEMENTS = 1 << 19


class _WindowAxis(NamedTuple):
    """How the window moves along one spatial axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int  # The padding before the first pixel.
    after: int
    output_size: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the padding, which it may under `ceil_mode`."""
        return max((self.output_size - 1) * self.stride + self.span - (self.before + self.size + self.after), 0)


def _split(padding: int, auto_pad: str) -> tuple[int, int]:
    half = padding // 2
    return (half, padding - half) if auto_pad == "SAME_UPPER" else (padding - half, half)


def _axes(
    sizes: Sequence[int],
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> list[_WindowAxis]:
    axes = []
    for number, (size, taps) in enumerate(zip(sizes, kernel_shape, strict=True)):
        stride = strides[number] if strides else 1
        dilation = dilations[number] if dilations else 1
        span = (taps - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            output_size = math.ceil(size / stride)
            before, after = _split(max((output_size - 1) * stride + span - size, 0), auto_pad)
        else:
            before, after = pads[number :: len(sizes)] if pads else (0, 0)
            steps = (before + size + after - span) / stride
            output_size = 1 + (math.ceil(steps) if ceil_mode else math.floor(steps))
            if ceil_mode and (output_size - 1) * stride >= before + size:
                output_size -= 1  # A window that would start in the padding is left out.
        axes.append(_WindowAxis(size, taps, stride, dilation, before, after, output_size))
    return axes


def _windows(x: Array, axes: Sequence[_WindowAxis], fill: float) -> Array:
    """A view of the padded image, as (batch, channel, *positions, *taps)."""
    widths = [(axis.before, axis.after + axis.overhang) for axis in axes]
    padded = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill)
    view: Array = sliding_window_view(padded, [axis.span for axis in axes], axis=tuple(range(2, x.ndim)))
    positions = (slice(0, axis.output_size * axis.stride, axis.stride) for axis in axes)
    taps = (slice(None, None, axis.dilation) for axis in axes)
    return view[:, :, *positions, *taps]


def _each_tap(x: Array, axes: Sequence[_WindowAxis], fill: float) -> Iterator[Array]:
    """For each place in the window, the pixel that every window has there."""
    windows = _windows(x, axes, fill)
    return (windows[..., *tap] for tap in np.ndindex(*(axis.taps for axis in axes)))


def _plus_bias(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += bias.reshape(y.shape[1], *[1] * (y.ndim - 2))
    return y


def _require_fit(weights: Array, kernel_shape: Sequence[int]) -> None:
    if tuple(kernel_shape) != weights.shape[2:]:
        raise ValueError(f"weights of the shape {list(weights.shape)} do not fit kernel_shape")


def conv(x: Array, weights: Array, bias: Array | None = None, *, group: int = 1, **geometry: Any) -> Array:
    _require_fit(weights, geometry.setdefault("kernel_shape", weights.shape[2:]))
    axes = _axes(x.shape[2:], **geometry)
    rank = len(axes)
    by_tap = np.moveaxis(_windows(x, axes, 0), range(-rank, 0), range(2, 2 + rank))
    filters = weights.reshape(group, len(weights) // group, -1)

    y = np.empty((len(x), len(weights), *(axis.output_size for axis in axes)))
    rows = axes[0].output_size
    for block in slices(rows, _MATRIX_ELEMENTS * rows // max(by_tap.size, 1)):
        windows = by_tap[:, :, *[slice(None)] * rank, block]
        matrix = windows.reshape(len(x), group, filters.shape[-1], math.prod(windows.shape[-rank:]))
        y[:, :, block] = (filters @ matrix).reshape(y[:, :, block].shape)
    return _plus_bias(y, bias)


def conv_transpose(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> Array:
    """Each pixel adds a copy of the filter to a canvas, and the padding is then cut off."""
    _require_fit(weights, kernel_shape or weights.shape[2:])
    sizes, rank = np.array(x.shape[2:]), x.ndim - 2
    steps, gaps = np.array(strides or [1] * rank), np.array(dilations or [1] * rank)
    extents = (sizes - 1) * steps + 1
    full = extents + (np.array(weights.shape[2:]) - 1) * gaps + np.array(output_padding or [0] * rank)

    canvas = np.zeros((len(x), weights.shape[1] * group, *full))
    pixels = x.reshape(len(x), group, x.shape[1] // group, sizes.prod())
    for tap in np.ndindex(*weights.shape[2:]):
        filters = weights[:, :, *tap].reshape(group, -1, weights.shape[1]).swapaxes(1, 2).copy()
        starts = np.array(tap) * gaps
        canvas[:, :, *map(slice, starts, starts + extents, steps)] += (filters @ pixels).reshape(
            *canvas.shape[:2], *sizes
        )

    if output_shape or auto_pad.startswith("SAME"):
        wanted = np.array(output_shape[-rank:]) if output_shape else sizes * steps
        starts = np.array([_split(max(excess, 0), auto_pad)[0] for excess in full - wanted])
    else:
        starts, ends = np.reshape(pads or [0] * 2 * rank, (2, rank))
        wanted = full - starts - ends
    canvas = np.pad(canvas, [(0, 0), (0, 0), *((0, max(missing, 0)) for missing in wanted - full)])
    return _plus_bias(canvas[:, :, *map(slice, starts, starts + wanted)], bias)


def max_pool(x: Array, *, storage_order: int = 0, **geometry: Any) -> Array:
    """This gives the values alone. `storage_order` is about the optional output of indices."""
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return functools.reduce(np.maximum, _each_tap(x, _axes(x.shape[2:], **geometry), lowest))


def average_pool(x: Array, *, count_include_pad: int = 0, **geometry: Any) -> Array:
    """What a window has beyond the padding is no padding, so it never counts.

    That is what PyTorch trains with, and what ONNX Runtime does. The onnx package and one of its tests count it.
    """
    axes = _axes(x.shape[2:], **geometry)
    counts = []
    for axis in axes:
        starts = np.arange(axis.output_size) * axis.stride - axis.before
        pixels = starts[:, None] + np.arange(axis.taps) * axis.dilation
        first, end = (-axis.before, axis.size + axis.after) if count_include_pad else (0, axis.size)
        counts.append(((first <= pixels) & (pixels < end)).sum(axis=1))
    total = functools.reduce(np.add, _each_tap(x, axes, 0))
    return np.asarray(total / functools.reduce(np.multiply.outer, counts))
