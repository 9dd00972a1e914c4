"""Two correct and ten faulty NumPy kernels for ONNX DeformConv (opset 19), with one to three spatial axes.

Each fault re-creates the behaviour that a public report describes, not the code of the project concerned.
Where a report gives only the symptom or the place, the fault is a plausible cause of it.
"""

from functools import partial
from itertools import product
from math import prod

import numpy as np


def _widen(x, *others):
    real = np.float64 if x.dtype == np.float64 else np.float32
    return [None if array is None else array.astype(real) for array in (x, *others)]


def _attributes(rank, strides, pads, dilations):
    return strides or (1,) * rank, pads or (0,) * (2 * rank), dilations or (1,) * rank


def _misread(array, shape):
    """Read a buffer under the wrong shape, wrapping round where native code would run off its end."""
    return np.resize(array, shape)


def _axis_taps(position, size, bug):
    """Return the index and weight of both taps along an axis, where the index `size` selects the appended zero."""
    inside = (position > -1) & (position < size)
    if bug == "near_border_dropped":
        inside &= position >= 0
    # Far positions are replaced before the cast because they do not fit in an integer.
    position = np.where(inside, position, 0)
    floor = np.floor(position)
    fraction = position - floor
    low = floor.astype(np.intp)
    high = np.minimum(low + 1, size - 1) if bug == "far_border_repeated" else low + 1
    return (np.where(inside & (low >= 0), low, size), 1 - fraction), (np.where(inside, high, size), fraction)


@np.errstate(all="ignore")
def _im2col(
    bug,
    x,
    w,
    offset,
    b=None,
    mask=None,
    *,
    group=1,
    offset_group=1,
    strides=None,
    pads=None,
    dilations=None,
    kernel_shape=None,
):
    """Gather all the columns as sums of weighted taps, multiply once per group and add the bias last."""
    dtype = x.dtype
    x, w, offset, b, mask = _widen(x, w, offset, b, mask)
    (images, channels, *sizes), filters, kernel, out = x.shape, len(w), w.shape[2:], offset.shape[2:]
    rank, points, places = len(sizes), prod(kernel), prod(out)
    strides, pads, dilations = _attributes(rank, strides, pads, dilations)
    if images * filters * places == 0:
        return np.zeros((images, filters, *out), dtype)

    if bug == "second_batch_block_crashes" and images > 32:
        raise RuntimeError("the weights were already reshaped for the first block of images")
    if bug == "dilations_reversed":
        dilations = dilations[::-1]
    if bug == "pads_reversed":
        pads = pads[:rank][::-1]
    if bug == "pads_read_in_pairs":
        pads = pads[::2]
    if bug == "mask_ignored":
        mask = None
    if bug == "group_ignored":
        group, w = 1, _misread(w, (filters, channels, *kernel))
    if bug == "offset_step_from_input_size":
        index = np.arange(images)[:, None] * offset.shape[1] * prod(sizes) + np.arange(offset[0].size)
        offset = np.take(offset, index, mode="wrap")

    offset = offset.reshape(images, offset_group, points, rank, places)
    point_index = np.indices(kernel).reshape(rank, points, 1)
    place_index = np.indices(out).reshape(rank, 1, places)
    axes = []
    for axis, size in enumerate(sizes):
        base = place_index[axis] * strides[axis] - pads[axis] + point_index[axis] * dilations[axis]
        axes.append(_axis_taps(base.astype(x.dtype) + offset[:, :, :, axis], size, bug))

    owner = np.arange(channels)
    if bug == "offset_group_restarts_in_each_group":
        owner = owner % max(channels // group, 1)
    owner = owner // max(channels // offset_group, 1)

    # Taps outside the image read an extra slice of zeros, so they can never pick up a NaN pixel.
    padded = np.zeros((images, channels, *(size + 1 for size in sizes)), x.dtype)
    padded[(..., *(slice(size) for size in sizes))] = x
    planes = np.arange(images * channels).reshape(images, channels, 1, 1) * prod(padded.shape[2:])
    columns = np.zeros((images, channels, points, places), x.dtype)
    for corner in product(*axes):
        flat, weight = 0, 1
        for (index, share), size in zip(corner, sizes, strict=True):
            flat, weight = flat * (size + 1) + index, weight * share
        columns += weight[:, owner] * padded.take(planes + flat[:, owner])
    if mask is not None:
        columns *= mask.reshape(images, offset_group, points, places)[:, owner]

    depth = channels // group * points
    y = w.reshape(group, filters // group, depth) @ columns.reshape(images, group, depth, places)
    y = y.reshape(images, filters, places)
    if b is not None:
        y += b[:, None]
    return y.reshape(images, filters, *out).astype(dtype)


def _blend(pixels, cells, fractions, sizes, flat, valid):
    """Interpolate along the first remaining axis between two blends of the later ones."""
    if not sizes:
        return np.where(valid[..., None], pixels[np.where(valid, flat, 0)], 0)
    near, far = (
        _blend(pixels, cells[1:], fractions[1:], sizes[1:], flat * sizes[0] + i, valid & (i >= 0) & (i < sizes[0]))
        for i in (cells[0], cells[0] + 1)
    )
    # The form a + t * (b - a) is avoided because it would turn an infinite pixel into NaN.
    t = fractions[0][..., None]
    return (1 - t) * near + t * far


@np.errstate(all="ignore")
def _point_by_point(
    x, w, offset, b=None, mask=None, *, group=1, offset_group=1, strides=None, pads=None, dilations=None,
    kernel_shape=None,
):  # fmt: skip
    """Start from the bias and add one kernel point at a time, interpolating axis by axis."""
    dtype = x.dtype
    x, w, offset, b, mask = _widen(x, w, offset, b, mask)
    (images, channels, *sizes), filters, kernel, out = x.shape, len(w), w.shape[2:], offset.shape[2:]
    rank, points, places = len(sizes), prod(kernel), prod(out)
    strides, pads, dilations = _attributes(rank, strides, pads, dilations)
    y = np.zeros((images, filters, places), x.dtype)
    if b is not None:
        y += b[:, None]
    if y.size == 0 or x.size == 0:
        return y.reshape(images, filters, *out).astype(dtype)

    pixels = x.reshape(images * offset_group, -1, prod(sizes)).transpose(0, 2, 1).reshape(-1, channels // offset_group)
    plane = np.arange(images * offset_group).reshape(images, offset_group, 1)
    offset = offset.reshape(images, offset_group, points, rank, places).transpose(2, 3, 0, 1, 4)
    stride, pad, limit = (np.reshape(values, (rank, 1, 1, 1)) for values in (strides, pads[:rank], sizes))
    origin = np.indices(out).reshape(rank, 1, 1, places) * stride - pad
    reach = np.indices(kernel).reshape(rank, points).T * dilations
    w = w.reshape(group, filters // group, channels // group, points)
    for point in range(points):
        # The fraction comes from the offset alone, so adding the position of the window does not round it.
        whole = np.floor(offset[point])
        fractions = offset[point] - whole
        cells = whole.astype(np.float64) + origin + reach[point].reshape(rank, 1, 1, 1)
        inside = ((cells < limit) & ((cells >= 0) | ((cells == -1) & (fractions > 0)))).all(axis=0)
        cells = np.where(inside, cells, 0).astype(np.intp)
        samples = _blend(pixels, cells, np.where(inside, fractions, 0), sizes, plane, inside)
        if mask is not None:
            samples *= mask.reshape(images, offset_group, points, places, 1)[:, :, point]
        samples = samples.transpose(0, 1, 3, 2).reshape(images, group, -1, places)
        y += np.einsum("gfc,ngcp->ngfp", w[..., point], samples).reshape(y.shape)
    return y.reshape(images, filters, *out).astype(dtype)


CORRECT = {"im2col": partial(_im2col, None), "point_by_point": _point_by_point}

# Each entry says what is wrong and names the report that the fault is modelled on.
BUGS = {
    "far_border_repeated": (
        "A sample just past the last pixel blends with that pixel again instead of with zero.",
        "https://github.com/apache/tvm/pull/7397",
    ),
    "near_border_dropped": (
        "A sample between -1 and 0 is zero, as in the first version of the operator, instead of a partial pixel.",
        "https://github.com/openvinotoolkit/openvino/pull/5684",
    ),
    "offset_group_restarts_in_each_group": (
        "The offset group is chosen from a channel's number within its weight group instead of within the input.",
        "https://github.com/openvinotoolkit/openvino/pull/17759",
    ),
    "dilations_reversed": (
        "The dilations are applied to the axes in reverse order, which shows only when they are unequal.",
        "https://github.com/openvinotoolkit/openvino/pull/11940",
    ),
    "pads_reversed": (
        "The leading pads are applied to the axes in reverse order, which in the report tripped a shape check.",
        "https://github.com/open-mmlab/mmcv/issues/1080",
    ),
    "pads_read_in_pairs": (
        "The pads are read as a begin and an end for each axis instead of all the begins followed by all the ends.",
        "https://github.com/PaddlePaddle/Paddle-Lite/pull/8138",
    ),
    "mask_ignored": (
        "The mask is accepted but never applied, as in an importer older than modulation.",
        "https://github.com/apache/tvm/issues/8057",
    ),
    "group_ignored": (
        "The group attribute is lost, so the weights are read as those of an ungrouped convolution.",
        "https://github.com/open-mmlab/mmcv/issues/2404",
    ),
    "offset_step_from_input_size": (
        "The step from one image's offsets to the next is computed from the input size instead of the output size.",
        "https://github.com/open-mmlab/mmcv/issues/2404",
    ),
    "second_batch_block_crashes": (
        "A batch of more than 32 images raises an error when its second block is reached.",
        "https://github.com/pytorch/pytorch/issues/34540",
    ),
}

FAULTY = {bug: partial(_im2col, bug) for bug in BUGS}
