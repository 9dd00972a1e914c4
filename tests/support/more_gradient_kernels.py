"""More faulty backward passes of GridSample and Resize, each a kernel of `gradient_kernels` with one bug.

Every fault re-creates the behaviour that a public report describes. `FAULTY` gives the bug and the report.
"""

# The arguments dY and X keep the names that ONNX gives them.
# ruff: noqa: N803

from functools import partial

import numpy as np

from tests.support.gradient_kernels import (
    Options,
    _cubic_horner,
    _divided_links,
    _fold,
    _folded_taps,
    _in_point_order,
    _links,
    _positions_by_division,
    _resized_axes,
    _scatter,
    _transposed,
    _unnormalise,
    _working_type,
    grid_sample_grad_folded,
    resize_grad_scattered,
)

MOST_CHANNELS = 1024
MOST_FOLDS = np.iinfo(np.int32).max
HALF_PIXEL = ("half_pixel", "pytorch_half_pixel")


# GridSample


def _taps_up_to_ceiling(coordinate, size, mode, padding_mode, align_corners):
    taps = _folded_taps(coordinate, size, mode, padding_mode, align_corners)
    if mode != "linear":
        return taps
    lower, upper = taps.index
    return taps._replace(index=np.stack([lower, np.where(taps.weight[1] == 0, lower, upper)]))


def _taps_scaled_twice(coordinate, size, *attributes):
    taps = _folded_taps(coordinate, size, *attributes)
    return taps._replace(gain=taps.gain * (size - 1) / 2)


def _taps_of_clipped_grid(coordinate, size, mode, padding_mode, align_corners):
    if (mode, padding_mode, bool(align_corners)) == ("linear", "zeros", True):
        padding_mode = "border"
    return _folded_taps(coordinate, size, mode, padding_mode, align_corners)


def _fold_with_saturated_count(position, size, padding_mode, align_corners):
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    if padding_mode == "reflection" and span:
        folds, rest = np.divmod(np.abs(position - low), span)
        # The saturated count is odd, so a point beyond it behaves as if it had been folded once.
        position = np.where(folds > MOST_FOLDS, low + np.copysign(span + rest, position), position)
    return _fold(position, size, padding_mode, align_corners)


def _taps_placed_in(dtype, coordinate, size, mode, padding_mode, align_corners):
    position = _unnormalise(coordinate.astype(dtype), np.asarray(size).astype(dtype), align_corners)
    gain = (size - 1 if align_corners else size) / 2
    if gain:
        # The taps take a coordinate, and float64 keeps the way back to one from adding an error of its own.
        coordinate = (position.astype(np.float64) - (size - 1) / 2) / gain
    return _folded_taps(coordinate, size, mode, padding_mode, align_corners)


grid_sample_grad_flat_on_pixels = partial(_in_point_order, taps=_taps_up_to_ceiling)
grid_sample_grad_scaled_twice = partial(_in_point_order, taps=_taps_scaled_twice)
grid_sample_grad_grid_clipped = partial(_in_point_order, taps=_taps_of_clipped_grid)
grid_sample_grad_fold_count_saturated = partial(
    _in_point_order, taps=partial(_folded_taps, fold=_fold_with_saturated_count)
)


def grid_sample_grad_narrow_positions(dY, X, grid, **attributes):
    taps = partial(_taps_placed_in, grid.dtype) if grid.itemsize == 2 else _folded_taps
    return _in_point_order(dY, X, grid, taps=taps, **attributes)


def grid_sample_grad_always_aligned(dY, X, grid, **attributes):
    return grid_sample_grad_folded(dY, X, grid, **attributes | {"align_corners": 1})


def grid_sample_grad_other_layout(dY, X, grid, **attributes):
    misread = np.moveaxis(dY, 1, -1).reshape(dY.shape)
    return grid_sample_grad_folded(misread, X, grid, **attributes)


def grid_sample_grad_first_coordinate_only(dY, X, grid, **attributes):
    dx, dgrid = grid_sample_grad_folded(dY, X, grid, **attributes)
    if attributes["mode"] == "linear":
        dgrid[..., 1:] = 0
    return dx, dgrid


def grid_sample_grad_channel_limit(dY, X, grid, *, mode, padding_mode, align_corners):
    if (X.ndim, mode, padding_mode, bool(align_corners)) == (4, "linear", "zeros", True) and X.shape[1] > MOST_CHANNELS:
        raise RuntimeError("the backward kernel could not be launched")
    return grid_sample_grad_folded(dY, X, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


# Resize


def _links_without_half_pixel(axis, options, work):
    if options[:3] in [("nearest", transformation, "round_prefer_ceil") for transformation in HALF_PIXEL]:
        options = options._replace(coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return _divided_links(axis, options, work)


def _links_with_thin_edge(axis, options, work):
    links = _divided_links(axis, options, work)
    plain = options.mode == "linear" and not options.antialias and not options.exclude_outside
    if not plain or options.coordinate_transformation_mode not in HALF_PIXEL:
        return links
    position = _positions_by_division(axis, options, work)
    overhang = np.abs(position - np.clip(position, 0, axis.size - 1))
    overhang[[0, -1]] = 0
    return links._replace(weight=links.weight * (1 - overhang[links.output]))


def _links_with_single_output_in_corner(axis, options, work):
    if axis.length > 1 or options.mode == "nearest" or options.coordinate_transformation_mode != "half_pixel":
        return _divided_links(axis, options, work)
    position = np.full(1, -0.5, work)
    return _links(axis, options, position, position, _cubic_horner)


def _links_with_narrow_ratio(axis, options, work):
    if options.antialias and options.mode != "nearest" and work is np.float64:
        axis = axis._replace(up=1, down=float(np.float32(axis.down / axis.up)))
    return _divided_links(axis, options, work)


resize_grad_half_pixel_lost = partial(_transposed, _links_without_half_pixel, _scatter, reversed)
resize_grad_thin_edge = partial(_transposed, _links_with_thin_edge, _scatter, reversed)
resize_grad_single_output_in_corner = partial(_transposed, _links_with_single_output_in_corner, _scatter, reversed)
resize_grad_narrow_ratio = partial(_transposed, _links_with_narrow_ratio, _scatter, reversed)


def resize_grad_shape_from_scales(dY, X, roi=None, scales=None, sizes=None, **attributes):
    dx = resize_grad_scattered(dY, X, roi, scales, sizes, **attributes)
    options = Options(**attributes)
    if options.mode != "nearest" or options.crops or scales is None or not len(scales):
        return dx
    kept = [slice(None)] * X.ndim
    for axis in _resized_axes(X.shape, dY.shape, roi, scales, sizes, options):
        kept[axis.number] = slice(int(axis.length / axis.up))
    return dx[tuple(kept)].copy()


@np.errstate(all="ignore")
def resize_grad_resized_back(dY, X, roi=None, scales=None, sizes=None, **attributes):
    options = Options(**attributes)
    if options.mode != "linear" or options.crops or dY.size == 0 or X.size == 0:
        return resize_grad_scattered(dY, X, roi, scales, sizes, **attributes)
    work = _working_type(dY, X)
    gradient = dY.astype(work)
    for axis in _resized_axes(X.shape, dY.shape, roi, scales, sizes, options):
        back = axis._replace(size=axis.length, length=axis.size, up=axis.size, down=axis.length)
        links = _divided_links(back, options, work)
        # Scattering along the reversed links is the forward pass.
        links = links._replace(output=links.source, source=links.output)
        moved = np.moveaxis(gradient, axis.number, -1)
        rows = _scatter(moved.reshape(-1, axis.length), links, axis.size)
        gradient = np.moveaxis(rows.reshape(*moved.shape[:-1], axis.size), -1, axis.number)
    return gradient.astype(X.dtype, order="C")


FAULTY = {
    "GridSampleGrad": {
        "grid_sample_grad_flat_on_pixels": (
            "The upper linear tap is the ceiling of the position, so both taps coincide on a pixel centre and dGrid "
            "is 0 there. https://github.com/google-deepmind/dm_pix/pull/126"
        ),
        "grid_sample_grad_scaled_twice": (
            "dGrid carries one factor of (size - 1) / 2 more than the forward pass calls for (reported for a sampler "
            "of optical flow). https://github.com/anuragranj/spynet/issues/4"
        ),
        "grid_sample_grad_grid_clipped": (
            "Linear with zero padding and aligned corners clips the grid to [-1, 1], so a point outside feeds the "
            "edge of dX (reported for both passes). https://github.com/chainer/chainer/pull/2648"
        ),
        "grid_sample_grad_fold_count_saturated": (
            "Linear and nearest count reflections in a 32-bit integer, so a very distant point can land in the "
            "mirror image (reported for both passes). https://github.com/pytorch/pytorch/pull/194787"
        ),
        "grid_sample_grad_narrow_positions": (
            "A 16-bit grid is turned into positions in its own type, which can move a point into the next cell "
            "(reported for the double backward). https://github.com/pytorch/pytorch/pull/194787"
        ),
        "grid_sample_grad_always_aligned": (
            "The backward pass maps coordinates as if align_corners were always set. "
            "https://github.com/ooples/AiDotNet.Tensors/pull/582"
        ),
        "grid_sample_grad_other_layout": (
            "dY is stored with the channels last but indexed with the channels first. "
            "https://github.com/ooples/AiDotNet/pull/689"
        ),
        "grid_sample_grad_first_coordinate_only": (
            "The linear dGrid is 0 for every coordinate but the first (reported for a grid encoder). "
            "https://github.com/ashawkey/torch-ngp/issues/149"
        ),
        "grid_sample_grad_channel_limit": (
            "The path for bilinear with zero padding and aligned corners raises on more than 1024 channels. "
            "https://github.com/pytorch/pytorch/issues/7435"
        ),
    },
    "ResizeGrad": {
        "resize_grad_half_pixel_lost": (
            "Half-pixel nearest with ties rounded up leaves out the half pixel, which whole upscales hide. "
            "https://github.com/flagos-ai/FlagGems/pull/5229"
        ),
        "resize_grad_thin_edge": (
            "Half-pixel linear gives full weight to only the outermost output beyond an edge pixel's centre, so "
            "upscales above 3 lose gradient there. https://github.com/intel/torch-xpu-ops/pull/1627"
        ),
        "resize_grad_single_output_in_corner": (
            "Half-pixel linear and cubic take a step of 0 for an axis of one output, so its gradient goes to the "
            "first pixels and not the middle (reported for both passes). "
            "https://github.com/pytorch/pytorch/issues/30565"
        ),
        "resize_grad_narrow_ratio": (
            "With antialiasing, the ratio of the lengths passes through float32 although the data is float64 "
            "(raised in a review of the launch settings). https://github.com/PaddlePaddle/Paddle/pull/76758"
        ),
        "resize_grad_shape_from_scales": (
            "Nearest finds the shape of dX by dividing that of dY by the scales and truncating, so a fractional "
            "scale can lose the last pixel. https://github.com/Oneflow-Inc/oneflow/pull/5347"
        ),
        "resize_grad_resized_back": (
            "Linear resizes dY to the shape of X with the forward pass and not with its transpose. "
            "https://github.com/tensorflow/haskell/pull/239"
        ),
    },
}
