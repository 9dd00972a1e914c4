"""RoiAlign and DeformConv one number at a time, written from ONNX's text and sharing nothing with the references.

`real` is the type of every number: `Fraction` gives exact values, and `np.float16` a kernel that rounds each step.
`only` lists the indices of the elements to compute, if that is not all.
"""

import itertools
import math
from fractions import Fraction

import numpy as np


def exact(number):
    return Fraction(float(number))


def roi_align(x, rois, batch_indices, *, real=exact, largest_sample=False, only=None, **attrs):
    is_shifted = attrs["coordinate_transformation_mode"] == "half_pixel"
    scale, half, one = real(np.float32(attrs["spatial_scale"])), real(0.5), real(1)
    bins = attrs["output_height"], attrs["output_width"]

    def positions(low, high, bin_count, number):
        start = real(low) * scale - (half if is_shifted else 0)
        length = real(high) * scale - real(low) * scale
        width = (length if is_shifted else max(length, one)) / real(bin_count)
        count = attrs["sampling_ratio"] or math.ceil(width)
        return [start + real(number) * width + (real(step) + half) * width / real(count) for step in range(count)]

    def taps(position, size):
        position = min(max(position, real(0)), real(size - 1))
        low = math.floor(position)
        return [(low, one - (position - real(low))), (min(low + 1, size - 1), position - real(low))]

    def terms(image, row, column):
        if not (-1 <= row <= image.shape[0] and -1 <= column <= image.shape[1]):
            return [real(0)]
        pairs = itertools.product(taps(row, image.shape[0]), taps(column, image.shape[1]))
        return [down * across * real(image[i, j]) for (i, down), (j, across) in pairs]

    y = np.zeros((len(rois), x.shape[1], *bins))
    for box, channel, i, j in only or np.ndindex(y.shape):
        left, top, right, bottom = rois[box]
        points = itertools.product(positions(top, bottom, bins[0], i), positions(left, right, bins[1], j))
        samples = [terms(x[batch_indices[box], channel], *point) for point in points]
        if attrs["mode"] == "max":
            y[box, channel, i, j] = max(map(sum if largest_sample else max, samples), default=0)
        else:
            y[box, channel, i, j] = sum(itertools.chain(*samples)) / real(max(len(samples), 1))
    return y


def deform_conv(x, w, offset, b=None, mask=None, *, real=exact, only=None, group, offset_group, **attrs):
    axes, kernel, sizes = x.ndim - 2, w.shape[2:], x.shape[2:]
    strides, dilations = (attrs.get(name, [1] * axes) for name in ("strides", "dilations"))
    pads = attrs.get("pads", [0] * axes)

    def sample(image, position):
        total = real(0)
        for index in itertools.product(*((math.floor(p), math.floor(p) + 1) for p in position)):
            if all(0 <= i < size for i, size in zip(index, sizes, strict=True)):
                weights = [real(1) - abs(p - real(i)) for p, i in zip(position, index, strict=True)]
                total += math.prod(weights) * real(image[index])
        return total

    y = np.zeros((len(x), len(w), *offset.shape[2:]))
    for item, filter_, *pixel in only or np.ndindex(y.shape):
        total = real(0 if b is None else b[filter_])
        for own, (number, point) in itertools.product(range(w.shape[1]), enumerate(np.ndindex(kernel))):
            channel = filter_ // (len(w) // group) * w.shape[1] + own
            row = channel // (x.shape[1] // offset_group) * math.prod(kernel) + number
            position = [
                real(pixel[a] * strides[a] - pads[a] + point[a] * dilations[a])
                + real(offset[item, row * axes + a, *pixel])
                for a in range(axes)
            ]
            factor = real(w[filter_, own, *point]) * real(1 if mask is None else mask[item, row, *pixel])
            total += factor * sample(x[item, channel], position)
        y[item, filter_, *pixel] = total
    return y


KERNELS = {"RoiAlign": roi_align, "DeformConv": deform_conv}
