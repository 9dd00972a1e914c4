"""Gradients in exact fractions, from the exact forward passes alone. No transposed tap and no slope is written here."""

import itertools
import math
from fractions import Fraction

import numpy as np

from tests.support import scalar_pools
from tests.support.exact import axis_taps, exact_grid_sample
from tests.support.exact_resize import exact_resize

#: The step of a difference quotient. Within one cell the sample is a polynomial, so the quotient is off by about this.
_STEP = Fraction(1, 2**200)


def _resize(x, *lists, **attrs):
    return exact_resize(x, *lists, **{**attrs, "extrapolation_value": 0})


def _deform_conv(x, w, offset, b=None, mask=None, **attrs):
    return scalar_pools.deform_conv(x, w, offset, None, mask, **attrs)


_LINEAR_PARTS = {
    "GridSampleGrad": exact_grid_sample,
    "ResizeGrad": _resize,
    "RoiAlignGrad": scalar_pools.roi_align,
    "DeformConvGrad": _deform_conv,
}


def dx_at(op, inputs, attrs, index):
    """The forward pass of an image that is 1 at the index and 0 elsewhere, times dY."""
    dy, x, *others = inputs
    one_pixel = np.zeros(x.shape)
    one_pixel[index] = 1
    weights = _LINEAR_PARTS[op](one_pixel, *others, **attrs)
    return sum(Fraction(weight) * Fraction(float(each)) for weight, each in zip(weights.flat, dy.flat, strict=True))


def dgrid_at(inputs, attrs, index, side=1):
    """The slope above the coordinate if `side` is 1, and below it if that is -1."""
    (dy, x, grid), (item, *point, number) = inputs, index

    def loss(step):
        coordinates = [Fraction(float(g)) + step * (axis == number) for axis, g in enumerate(grid[item, *point])]
        options = attrs["mode"], attrs["padding_mode"], attrs["align_corners"]
        axes = [axis_taps(g, size, *options) for g, size in zip(coordinates[::-1], x.shape[2:], strict=True)]
        total = Fraction(0)
        for channel, taps in itertools.product(range(x.shape[1]), itertools.product(*axes)):
            pixel = [i for i, _ in taps]
            if None not in pixel:
                factors = (float(x[item, channel, *pixel]), float(dy[item, channel, *point]))
                total += math.prod([*(weight for _, weight in taps), *map(Fraction, factors)])
        return total

    return Fraction(0) if attrs["mode"] == "nearest" else (loss(side * _STEP) - loss(0)) / (side * _STEP)


def element_of(call, inputs, number, index):
    """One element of a pool or of a gradient, for finite inputs in place of the call's own."""
    if call.op in scalar_pools.KERNELS:
        return scalar_pools.KERNELS[call.op](*inputs, only=[index], **call.keywords)[index]
    if call.output_positions[number]:
        return dgrid_at(inputs, call.keywords, index)
    return dx_at(call.op, inputs, call.keywords, index)
