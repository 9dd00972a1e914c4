"""The operators of int8 models. Their integer sums are exact, since float64 holds every sum that int32 can.

They take levels that are not whole numbers too. A model can thus be run without some of its quantising steps, which
shows what each step costs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gscheck.core.dtypes import NAMES_BY_CODE, Array
from gscheck.ops.kernels.windows import conv


@dataclass(frozen=True)
class Levels:
    """A quantised tensor before it is rounded."""

    steps: Array  # How many steps of the scale each value lies from zero.
    zero_point: Array
    limits: "np.iinfo[Any]"

    def unrounded(self) -> Array:
        """The limits still apply, because exporters let them stand in for a Relu."""
        return self._saturated(self.steps)

    def rounded(self) -> Array:
        """The quotient is a float32, which can make a tie of what is none."""
        with np.errstate(all="ignore"):
            return self._saturated(np.rint(self.steps.astype(np.float32))).astype(self.limits.dtype)

    def _saturated(self, steps: Array) -> Array:
        return np.asarray(np.clip(steps + self.zero_point, self.limits.min, self.limits.max))


def _along(values: Array | None, x: Array, axis: int, block_size: int = 0) -> Array:
    """Scales or zero points in a shape that broadcasts to `x`. They may be per tensor, per axis or per block."""
    if values is None:
        return np.zeros(())
    values = values.astype(np.float64)
    if block_size:
        return np.take(values, np.arange(x.shape[axis]) // block_size, axis)
    if values.size == 1:
        return values.reshape(())
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim)) if values.ndim == 1 else values


def _require_pair(scale: Array, zero_point: Array | None) -> None:
    if zero_point is not None and zero_point.size != scale.size:
        raise ValueError("the scale and the zero point differ in size")


def _centred(x: Array, zero_point: Array | None, axis: int, block_size: int = 0) -> Array:
    return np.asarray(x.astype(np.float64) - _along(zero_point, x, axis, block_size))


def quantise(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Levels:
    """Raises an error for the 4-bit types and for float8, which is all that `saturate` is about."""
    _require_pair(scale, zero_point)
    stated = NAMES_BY_CODE[output_dtype] if output_dtype else "uint8"
    limits = np.iinfo(stated if zero_point is None else zero_point.dtype)
    return Levels(x / _along(scale, x, axis, block_size), _along(zero_point, x, axis, block_size), limits)


def dequantise(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    _require_pair(scale, zero_point)
    return np.asarray(_centred(x, zero_point, axis, block_size) * _along(scale, x, axis, block_size))


def dynamic_quantise(x: Array) -> tuple[Levels, Array, Array]:
    low, high = x.min(initial=0), x.max(initial=0)
    # The scale is an output too, so it is a float32. An input of zeros has the same levels under any scale.
    scale = float(np.float32((high - low) / 255)) or 1.0
    zero_point = np.array(np.rint(-low / scale), np.uint8)
    return Levels(x / scale, zero_point, np.iinfo(np.uint8)), np.array(scale), zero_point


def _as_sums(sums: Array, *factors: Array) -> Array:
    """Sums of integers are int32."""
    return sums.astype(np.int32) if all(factor.dtype.kind in "iu" for factor in factors) else sums


def matmul_integer(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    return _as_sums(_centred(a, a_zero, axis=-2) @ _centred(b, b_zero, axis=-1), a, b)


def conv_integer(x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None, **attrs: Any) -> Array:
    return _as_sums(conv(_centred(x, x_zero, axis=1), _centred(w, w_zero, axis=0), **attrs), x, w)


def qlinear_matmul(
    a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, scale: Array, zero_point: Array
) -> Levels:
    product = dequantise(a, a_scale, a_zero, axis=-2) @ dequantise(b, b_scale, b_zero, axis=-1)
    return quantise(product, scale, zero_point, axis=-2)


def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero_point: Array,
    bias: Array | None = None,
    **attrs: Any,
) -> Levels:
    real_bias = None if bias is None else bias * x_scale * w_scale
    y = conv(dequantise(x, x_scale, x_zero), dequantise(w, w_scale, w_zero, axis=0), real_bias, **attrs)
    return quantise(y, scale, zero_point)
