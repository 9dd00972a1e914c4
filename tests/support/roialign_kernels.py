"""Two correct and ten faulty NumPy kernels for ONNX RoiAlign (opset 16).

Each fault re-creates the behaviour that a public report describes, not the code of the project concerned.
"""

from functools import partial

import numpy as np

# Boxes are pooled in chunks of about this many samples so that memory stays bounded.
_CHUNK = 1 << 20


def _sample_numbers(start, extent, bins, grid, size, adaptive):
    """Return the numbers of the samples to take in each bin, broadcastable to (boxes, bins, samples)."""
    keep = 2 * size + 12
    if not adaptive or grid <= keep:
        return np.arange(int(grid), dtype=start.dtype)[None, None, :]
    # Adaptive samples are over half a pixel apart, so only a short run of a huge bin can touch the image.
    # The run also holds samples outside the image, which lets their zero take part in a maximum.
    width = extent.astype(np.float64)[:, None] / bins
    edge = start[:, None] + np.arange(bins) * width
    first = np.clip(np.floor((-3 - edge) * grid / width), 0, float(grid) - keep)
    return (first[:, :, None] + np.arange(keep)).astype(start.dtype)


def _positions_by_bin(start, extent, bins, grid, numbers):
    """Walk to the edge of the bin and then to the sample inside it."""
    width = (extent / bins)[:, None, None]
    index = np.arange(bins, dtype=start.dtype)[:, None]
    return start[:, None, None] + index * width + (numbers + 0.5) * width / grid


def _positions_by_step(start, extent, bins, grid, numbers):
    """Treat the samples of all the bins as one evenly spaced run."""
    index = np.arange(bins, dtype=start.dtype)[:, None]
    return (index * grid + numbers + 0.5) * (extent / (bins * grid))[:, None, None] + start[:, None, None]


def _neighbours(position, size):
    """Return the two indices and the fraction, where the index `size` selects the appended zero."""
    inside = (position >= -1) & (position <= size) & (size > 0)
    position = np.where(inside, np.clip(position, 0, size - 1), 0)
    floor = np.floor(position)
    low = floor.astype(np.intp)
    return np.where(inside, low, size), np.where(inside, low + 1, size), position - floor


def _pool_taps(read, fy, fx, count, mode):
    """Weight four taps, sum and then divide; the maximum is over weighted taps, as in ONNX Runtime."""
    taps = [wy * wx * read(i, j) for i, wy in enumerate((1 - fy, fy)) for j, wx in enumerate((1 - fx, fx))]
    if mode == "max":
        return np.maximum(np.maximum(taps[0], taps[1]), np.maximum(taps[2], taps[3])).max(axis=(1, 2))
    return (taps[0] + taps[1] + taps[2] + taps[3]).sum(axis=(1, 2)) / count


def _pool_lerps(read, fy, fx, count, mode):
    """Blend vertically, then horizontally, and scale before summing; the maximum is over whole samples."""
    # The form a + t * (b - a) is avoided because it would turn an infinite pixel into NaN.
    left = (1 - fy) * read(0, 0) + fy * read(1, 0)
    right = (1 - fy) * read(0, 1) + fy * read(1, 1)
    samples = (1 - fx) * left + fx * right
    if mode == "max":
        return samples.max(axis=(1, 2))
    return (samples * (1 / count)).sum(axis=2).sum(axis=1)


def _read(image, batch, rows, columns, i, j):
    """Gather one corner of every sample as (boxes, sample rows, sample columns, bin rows, bin columns, channels)."""
    return image[batch[:, None, None, None, None], rows[i][:, :, None, :, None], columns[j][:, None, :, None, :]]


def _boxes(rois, scale, half_pixel, bug):
    """Return the start and the extent of each box in pixels, in the order (y, x)."""
    if bug == "half_pixel_ignored":
        half_pixel = False
    shift = 0.5 if half_pixel else 0.0
    corners = (rois - shift) * scale if bug == "shift_before_scale" else rois * scale - shift
    start = corners[:, [1, 0]]
    extent = corners[:, [3, 2]] - start
    if bug == "small_box_always_widened" or (not half_pixel and bug != "small_box_never_widened"):
        extent = np.maximum(extent, 1)
    return start, extent


def _grids(extent, bins, ratio, bug):
    """Return the number of samples along each axis of a bin, as floats because a huge box overflows integers."""
    if ratio > 0:
        return np.full_like(extent, ratio)
    grids = np.ceil(extent / np.array(bins, extent.dtype))
    if bug == "one_grid_for_both_axes":
        grids[:, 0] = grids[:, 1]
    return np.maximum(np.nan_to_num(grids), 1 if bug == "empty_box_sampled" else 0)


def _roi_align(
    positions,
    pool,
    bug,
    x,
    rois,
    batch_indices,
    *,
    mode="avg",
    output_height=1,
    output_width=1,
    sampling_ratio=0,
    spatial_scale=1.0,
    coordinate_transformation_mode="half_pixel",
):
    real = np.float64 if x.dtype == np.float64 else np.float32
    images, channels, height, width = x.shape
    bins = (int(output_height), int(output_width))
    y = np.zeros((len(rois), channels, *bins), real)
    if y.size == 0:
        return y.astype(x.dtype)

    batch = np.array(batch_indices, np.int64)
    if bug == "batch_indices_read_as_int32":
        batch = batch.view(np.int32)[: len(batch)]
    if bug == "sampling_ratio_ignored":
        sampling_ratio = 0
    if bug == "adaptive_means_one_sample":
        sampling_ratio = max(sampling_ratio, 1)

    # Taps outside the image read an extra row or column of zeros, so they can never pick up a NaN pixel.
    image = np.zeros((images, height + 1, width + 1, channels), real)
    with np.errstate(all="ignore"):
        image[:, :height, :width] = x.astype(real).transpose(0, 2, 3, 1)
        # The attribute is a float32 in the model, whatever the type of the tensors.
        scale = real(np.float32(spatial_scale))
        start, extent = _boxes(rois.astype(real), scale, coordinate_transformation_mode == "half_pixel", bug)
        grids = _grids(extent, bins, sampling_ratio, bug)

        # Boxes with the same grid have samples of the same shape, so they can be pooled together.
        alike = {}
        for box, grid in enumerate(grids.tolist()):
            alike.setdefault(tuple(grid), []).append(box)
        for grid, members in alike.items():
            members = np.array(members)
            if 0 in grid:
                if bug == "empty_grid_divides_by_zero" and mode == "avg":
                    y[members] = np.nan
                continue
            axes = []
            for axis, size in enumerate((height, width)):
                geometry = (start[members, axis], extent[members, axis], bins[axis], real(grid[axis]))
                numbers = _sample_numbers(*geometry, size, sampling_ratio <= 0)
                axes.append(_neighbours(positions(*geometry, numbers).transpose(0, 2, 1), size))
            step = max(1, _CHUNK // (channels * axes[0][0][0].size * axes[1][0][0].size))
            for first in range(0, len(members), step):
                part = slice(first, first + step)
                rows, columns = ([array[part] for array in axis] for axis in axes)
                read = partial(_read, image, batch[members[part]], rows, columns)
                fy, fx = rows[2][:, :, None, :, None, None], columns[2][:, None, :, None, :, None]
                y[members[part]] = pool(read, fy, fx, real(grid[0] * grid[1]), mode).transpose(0, 3, 1, 2)
        return y.astype(x.dtype)


CORRECT = {
    "weighted_taps": partial(_roi_align, _positions_by_bin, _pool_taps, None),
    "nested_lerps": partial(_roi_align, _positions_by_step, _pool_lerps, None),
}

# Each entry says what is wrong and names the report that the fault is modelled on.
BUGS = {
    "half_pixel_ignored": (
        "The coordinate transformation is always output_half_pixel.",
        "https://github.com/apache/tvm/issues/19501",
    ),
    "shift_before_scale": (
        "The half pixel is subtracted before spatial_scale is applied, as in a draft that review corrected.",
        "https://github.com/pytorch/vision/pull/2613",
    ),
    "small_box_always_widened": (
        "A box thinner than a pixel is widened to one pixel under half_pixel too.",
        "https://github.com/pytorch/vision/pull/2438",
    ),
    "small_box_never_widened": (
        "A box thinner than a pixel is not widened under output_half_pixel, as in a draft that review corrected.",
        "https://github.com/pytorch/vision/pull/2438",
    ),
    "empty_grid_divides_by_zero": (
        "The average over an adaptive grid without samples is NaN instead of zero.",
        "https://github.com/pytorch/vision/pull/1908",
    ),
    "empty_box_sampled": (
        "A box without width or height still gets an adaptive sample, so it returns pixels instead of zero.",
        "https://github.com/PaddlePaddle/Paddle/pull/33444",
    ),
    "one_grid_for_both_axes": (
        "The adaptive sample count of the horizontal axis is used for the vertical axis too.",
        "https://github.com/openvinotoolkit/openvino/pull/24429",
    ),
    "sampling_ratio_ignored": (
        "The grid is adaptive even when sampling_ratio is positive.",
        "https://github.com/apache/mxnet/issues/11077",
    ),
    "adaptive_means_one_sample": (
        "The default sampling_ratio acts as 1, which the report saw only when the attribute was omitted.",
        "https://github.com/openvinotoolkit/openvino/issues/37826",
    ),
    "batch_indices_read_as_int32": (
        "The buffer of 64-bit batch indices is read as if it held 32-bit ones.",
        "https://github.com/pfnet-research/chainer-compiler/issues/545",
    ),
}

FAULTY = {bug: partial(_roi_align, _positions_by_bin, _pool_taps, bug) for bug in BUGS}
