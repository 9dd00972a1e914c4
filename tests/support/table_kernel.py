"""Resize kernels that work from tables of taps: one that keeps its last tables, and one for 8-bit images."""

import numpy as np

from tests.support.resize_kernels import CROP, cast, resized_axes, stepped_positions, taps_of


def tables_for(x, roi, scales, sizes, attrs):
    """For each resized axis: its number, its taps as (pixels, weights), and where it extrapolates."""
    transformation = attrs["coordinate_transformation_mode"]
    tables = []
    for axis, length, scale, start, end in resized_axes(x, roi, scales, sizes, attrs):
        size = x.shape[axis]
        p = stepped_positions(size, length, scale, start, end, transformation, np.float64)
        is_outside = (transformation == CROP) & ((p < 0) | (p > size - 1))
        tables.append((axis, taps_of(p, size, scale, attrs, np.float64), is_outside))
    return tables


def along(vector, axis, x):
    return vector.reshape(-1, *[1] * (x.ndim - 1 - axis))


def caching(left_out=None):
    """The key of the cache has the output's shape and all that the tables depend on, except for `left_out`."""
    last = {}

    @np.errstate(all="ignore")
    def run(x, roi=None, scales=None, sizes=None, **attrs):
        lists = {"roi": roi, "scales": scales, "sizes": sizes}
        key = {name: values if values is None else values.tolist() for name, values in lists.items()}
        lengths = [(axis, length) for axis, length, *_ in sorted(resized_axes(x, roi, scales, sizes, attrs))]
        key |= {"input_shape": x.shape, "output_shape": lengths, **attrs}
        key.pop(left_out, None)
        if last.get("key") != key:
            last.update(key=key, tables=tables_for(x, roi, scales, sizes, attrs), fill=attrs["extrapolation_value"])

        y, is_outside = x, False
        for axis, taps, outside in last["tables"]:
            terms = [(y.take(pixels, axis, mode="clip"), weights) for pixels, weights in taps]
            y = terms[0][0] if taps[0][1] is None else sum(term * along(weights, axis, x) for term, weights in terms)
            is_outside = is_outside | along(outside, axis, x)
        y = y if y.dtype == x.dtype else cast(y, x.dtype, truncate=False)
        return np.where(is_outside, cast(np.float32([last["fill"]]), x.dtype, truncate=False), y)

    return run


def fixed_point(*, offset_type=np.int64, max_taps=None):
    """For uint8, with weights of 14 bits. Its table holds each tap's offset into the image in `offset_type`."""

    def run(x, roi=None, scales=None, sizes=None, **attrs):
        if x.dtype != np.uint8 or attrs["coordinate_transformation_mode"] == CROP:
            raise NotImplementedError("takes only uint8, and no region")
        y = x.astype(np.int64)
        for axis, taps, _ in sorted(tables_for(x, roi, scales, sizes, attrs), key=lambda table: -table[0]):
            stride = x.strides[axis]
            total = 1 << 13
            for pixels, weights in taps[:max_taps]:
                offsets = (pixels * stride).astype(offset_type).astype(np.int64)
                factors = 1 << 14 if weights is None else along(np.rint(weights * (1 << 14)).astype(np.int64), axis, x)
                total = total + y.take(offsets // stride, axis) * factors
            y = (total >> 14).clip(0, 255)
        return y.astype(np.uint8)

    return run
