"""Further faulty backward passes of GridSample and Resize, each a kernel of `gradient_kernels` with one bug.

Every fault re-creates the behaviour that a public report describes. `FAULTY` gives the bug and the report.
"""

# The arguments dY and X keep the names that ONNX gives them.
# ruff: noqa: N803

import math
from functools import partial

import numpy as np

from tests.support.gradient_kernels import (
    Options,
    _axis_taps,
    _corners,
    _divided_links,
    _folded_taps,
    _from_planes,
    _in_point_order,
    _planes,
    _resized_axes,
    _scatter,
    _transposed,
    _unnormalise,
    _working_type,
    grid_sample_grad_folded,
    resize_grad_scattered,
)

LANES = 32
IMAGES_PER_CHUNK = 32
FLOOR_NEAREST = ("nearest", "asymmetric", "floor")


# GridSample


def _taps_with_whole_gain(coordinate, size, mode, padding_mode, align_corners):
    taps = _folded_taps(coordinate, size, mode, padding_mode, align_corners)
    if (mode, padding_mode, bool(align_corners)) != ("linear", "zeros", False):
        return taps
    return taps._replace(gain=size // 2)


def _taps_weighted_after_clamp(coordinate, size, mode, padding_mode, align_corners):
    if (mode, padding_mode) != ("linear", "border"):
        return _folded_taps(coordinate, size, mode, padding_mode, align_corners)
    taps = _folded_taps(coordinate, size, mode, "zeros", align_corners)
    index = np.clip(taps.index, 0, size - 1)
    lower, upper = index.astype(coordinate.dtype)
    position = taps.index[0].astype(coordinate.dtype) + taps.weight[1]
    return taps._replace(index=index, weight=np.stack([upper - position, position - lower]))


def _taps_of_clamped_cubic(coordinate, size, mode, padding_mode, align_corners):
    if (mode, padding_mode) != ("cubic", "border"):
        return _folded_taps(coordinate, size, mode, padding_mode, align_corners)
    taps = _folded_taps(np.clip(coordinate, -1, 1), size, mode, padding_mode, align_corners)
    return taps._replace(slope=np.where(np.abs(coordinate) > 1, 0, taps.slope))


grid_sample_grad_whole_gain = partial(_in_point_order, taps=_taps_with_whole_gain)
grid_sample_grad_weights_after_clamp = partial(_in_point_order, taps=_taps_weighted_after_clamp)
grid_sample_grad_cubic_point_clamped = partial(_in_point_order, taps=_taps_of_clamped_cubic)


@np.errstate(all="ignore")
def grid_sample_grad_lost_updates(dY, X, grid, *, mode, padding_mode, align_corners):
    dx, dgrid = grid_sample_grad_folded(dY, X, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    if mode != "nearest" or dY.size == 0 or X.size == 0:
        return dx, dgrid
    work = _working_type(dY, X, grid)
    axes = _axis_taps(_folded_taps, grid, X.shape[2:], work, mode, padding_mode, align_corners)
    ((_, index, inside),) = _corners(axes, X.shape[2:], len(X))
    points = np.flatnonzero(inside)
    # The points of one group read a pixel before any of them writes it, so only one of their terms survives.
    _, survivors = np.unique(points // LANES * X.size + index[points], return_index=True)
    points = points[survivors]
    planes = np.zeros((X.shape[1], X.size // X.shape[1]), work)
    np.add.at(planes, (slice(None), index[points]), _planes(dY, work)[:, points])
    return _from_planes(planes, X.shape, X.dtype), dgrid


@np.errstate(all="ignore")
def grid_sample_grad_unsigned_offset(dY, X, grid, *, mode, padding_mode, align_corners):
    if (X.ndim, mode, padding_mode, bool(align_corners)) == (4, "linear", "zeros", True) and dY.size and X.size:
        # Only a cell of the first plane can start before the tensor does.
        axes = _axis_taps(_folded_taps, grid[:1], X.shape[2:], _working_type(dY, X, grid), mode, padding_mode, True)
        offset = axes[0].index[0] * X.shape[3] + axes[1].index[0]
        if any((inside & (offset < 0)).any() for *_, inside in _corners(axes, X.shape[2:], 1)):
            raise RuntimeError("the backward kernel accessed an illegal address")
    return grid_sample_grad_folded(dY, X, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


def grid_sample_grad_one_chunk_only(dY, X, grid, **attributes):
    if X.ndim == 4 and attributes["mode"] == "linear" and len(X) > IMAGES_PER_CHUNK:
        raise RuntimeError("the second chunk of the batch has an invalid shape")
    return grid_sample_grad_folded(dY, X, grid, **attributes)


def grid_sample_grad_volume_without_dgrid(dY, X, grid, **attributes):
    dx, dgrid = grid_sample_grad_folded(dY, X, grid, **attributes)
    return dx, np.zeros_like(dgrid) if X.ndim == 5 and attributes["mode"] == "linear" else dgrid


@np.errstate(all="ignore")
def grid_sample_grad_depth_cell_from_width(dY, X, grid, *, mode, padding_mode, align_corners):
    backward = partial(_in_point_order, dY, X, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    if (X.ndim, mode, padding_mode, bool(align_corners)) != (5, "linear", "border", True) or grid.size == 0:
        return backward()
    work = _working_type(dY, X, grid)
    width_taps = _folded_taps(grid[..., 0].astype(work).ravel(), X.shape[4], mode, padding_mode, True)
    base = width_taps.index[0].astype(work)
    # The axes are asked for their taps in the order of X, so the depth comes first.
    is_depth = iter([True, False, False])

    def taps(coordinate, size, *attributes):
        correct = _folded_taps(coordinate, size, *attributes)
        if not next(is_depth):
            return correct
        position = np.clip(_unnormalise(coordinate, size, True), 0, size - 1)
        weight = np.stack([base + 1 - position, position - base])
        return correct._replace(index=np.minimum(width_taps.index, size - 1), weight=weight)

    return backward(taps=taps)


# Resize


def _links_with_doubling_shortcut(axis, options, work):
    if options[:3] == FLOOR_NEAREST and axis.length == 2 * axis.size:
        axis = axis._replace(up=2, down=1)
    return _divided_links(axis, options, work)


def _links_with_widened_crop(axis, options, work):
    if options.crops and options.mode == "linear" and axis.size > 1:
        axis = axis._replace(end=max(axis.end, axis.start + 1 / (axis.size - 1)))
    return _divided_links(axis, options, work)


def _links_with_scale_from_lengths(axis, options, work):
    half_pixel = options.coordinate_transformation_mode in ("half_pixel", "pytorch_half_pixel")
    if options.mode == "cubic" and half_pixel and not options.antialias:
        axis = axis._replace(up=axis.length, down=axis.size)
    return _divided_links(axis, options, work)


resize_grad_doubling_shortcut = partial(_transposed, _links_with_doubling_shortcut, _scatter, reversed)
resize_grad_crop_widened = partial(_transposed, _links_with_widened_crop, _scatter, reversed)
resize_grad_scale_from_lengths = partial(_transposed, _links_with_scale_from_lengths, _scatter, reversed)


def _unrounded(dY, X, *inputs, **attributes):
    """Returns the correct dX in the working type, so that a fault can add to it before its only rounding."""
    return resize_grad_scattered(dY, X.astype(_working_type(dY, X)), *inputs, **attributes)


def _resizes_volumes(dY, X, mode, attributes):
    return X.ndim == 5 and X.size > 0 and X.shape[:2] == dY.shape[:2] and Options(**attributes).mode == mode


@np.errstate(all="ignore")
def resize_grad_last_run_overruns(dY, X, roi=None, scales=None, sizes=None, **attributes):
    options = Options(**attributes)
    dx = _unrounded(dY, X, roi, scales, sizes, **attributes)
    if options[:3] != FLOOR_NEAREST or dY.size == 0 or X.size == 0:
        return dx.astype(X.dtype)
    for axis in _resized_axes(X.shape, dY.shape, roi, scales, sizes, options):
        if np.float32(axis.size) * np.float32(axis.up / axis.down) <= axis.length:
            continue
        # One step past the end of an axis is the start of the next row, and zeros stand for the memory after dY.
        rows = dY.reshape(math.prod(dY.shape[: axis.number]), axis.length, -1)
        beyond = np.zeros_like(rows)
        beyond[:-1, 0] = rows[1:, 0]
        # The first output feeds the first pixel, which is where the other axes leave their sums of these terms.
        extra = _unrounded(beyond.reshape(dY.shape), X, roi, scales, sizes, **attributes)
        dx.swapaxes(0, axis.number)[-1] += extra.swapaxes(0, axis.number)[0]
    return dx.astype(X.dtype)


@np.errstate(all="ignore")
def resize_grad_rows_strided_by_height(dY, X, roi=None, scales=None, sizes=None, **attributes):
    dx = _unrounded(dY, X, roi, scales, sizes, **attributes)
    if not _resizes_volumes(dY, X, "linear", attributes):
        return dx.astype(X.dtype)
    height, width = X.shape[3:]
    starts = np.arange(0, dx.size, height * width)[:, None, None]
    targets = (starts + np.arange(height)[:, None] * height + np.arange(width)).ravel()
    # A write past the end of dX lands in other memory, so it is lost.
    kept = targets < dx.size
    misplaced = np.zeros(dx.size, dx.dtype)
    np.add.at(misplaced, targets[kept], dx.ravel()[kept])
    return misplaced.reshape(X.shape).astype(X.dtype)


@np.errstate(all="ignore")
def resize_grad_batch_offset_missing(dY, X, roi=None, scales=None, sizes=None, **attributes):
    dx = _unrounded(dY, X, roi, scales, sizes, **attributes)
    if _resizes_volumes(dY, X, "linear", attributes):
        dx[0] = dx.sum(axis=0)
        dx[1:] = 0
    return dx.astype(X.dtype)


@np.errstate(all="ignore")
def resize_grad_scratch_carried_over(dY, X, roi=None, scales=None, sizes=None, **attributes):
    dx = _unrounded(dY, X, roi, scales, sizes, **attributes)
    if X.itemsize == 2 and _resizes_volumes(dY, X, "nearest", attributes):
        dx = dx.cumsum(axis=0)
    return dx.astype(X.dtype)


FAULTY = {
    "GridSampleGrad": {
        "grid_sample_grad_whole_gain": (
            "Linear with zero padding and unaligned corners halves the size in integers, so dGrid is too small along "
            "an odd axis (read from a kernel posted in the thread). https://github.com/ml-explore/mlx/issues/1213"
        ),
        "grid_sample_grad_weights_after_clamp": (
            "Linear with border padding takes its weights from the clamped indices, so they cancel from the last "
            "pixel on and before the first (reported for the output of a sampler that is differentiated "
            "automatically). https://github.com/kevinzakka/spatial-transformer-network/issues/13"
        ),
        "grid_sample_grad_cubic_point_clamped": (
            "Cubic with border padding moves a point outside onto the border before it takes the taps (reported for "
            "the forward pass). https://github.com/microsoft/onnxruntime/issues/10607"
        ),
        "grid_sample_grad_lost_updates": (
            "Nearest adds to dX without atomics, so points of one group of 32 that share a pixel keep only one term "
            "(raised for RoI pooling). https://github.com/deepsense-ai/roi-pooling/issues/20"
        ),
        "grid_sample_grad_unsigned_offset": (
            "Bilinear with zero padding and aligned corners holds a cell's offset in an unsigned integer, and fails "
            "when a cell that overlaps the first image starts before it. https://github.com/apache/mxnet/pull/10741"
        ),
        "grid_sample_grad_one_chunk_only": (
            "Bilinear works through the batch in chunks of 32 images and raises at the second chunk (reported for "
            "deformable convolution). https://github.com/open-mmlab/mmcv/issues/1169"
        ),
        "grid_sample_grad_volume_without_dgrid": (
            "Trilinear gives the gradient of the values but none of the coordinates (reported for an octree "
            "sampler). https://github.com/NVIDIAGameWorks/kaolin/pull/650"
        ),
        "grid_sample_grad_depth_cell_from_width": (
            "Trilinear with border padding and aligned corners finds the cell in depth from the position in width "
            "(read from a twice differentiable sampler posted in the thread). "
            "https://github.com/pytorch/pytorch/issues/34704"
        ),
    },
    "ResizeGrad": {
        "resize_grad_doubling_shortcut": (
            "Asymmetric floor nearest halves the index whenever an axis doubles in length, although a scale just "
            "above 2 moves the positions (reported as CPU and GPU disagreeing). "
            "https://github.com/pytorch/pytorch/pull/97770"
        ),
        "resize_grad_crop_widened": (
            "A linear crop that is reversed or narrower than a pixel is taken to be one pixel wide (reported for "
            "both passes of RoIAlign). https://github.com/pytorch/vision/pull/2438"
        ),
        "resize_grad_scale_from_lengths": (
            "Half-pixel cubic uses the ratio of the lengths and not the scale it was given (reported for the forward "
            "pass). https://github.com/flagos-ai/FlagGems/pull/5217"
        ),
        "resize_grad_last_run_overruns": (
            "Asymmetric floor nearest does not clamp the end of the last pixel's run of outputs, so it reads past "
            "the axis of dY when the float32 product of size and scale exceeds the length. "
            "https://github.com/pytorch/pytorch/issues/51036"
        ),
        "resize_grad_rows_strided_by_height": (
            "Trilinear steps through the rows of dX by the height, which is right only when it equals the width. "
            "https://github.com/pytorch/pytorch/pull/50084"
        ),
        "resize_grad_batch_offset_missing": (
            "Trilinear leaves the batch out of the address in dX, so every volume adds into the first (raised in a "
            "review). https://github.com/pytorch/pytorch/pull/52351"
        ),
        "resize_grad_scratch_carried_over": (
            "Nearest on 16-bit volumes does not clear its float32 sums between the volumes of a batch, so each "
            "includes those before it. https://github.com/pytorch/pytorch/pull/171520"
        ),
    },
}
