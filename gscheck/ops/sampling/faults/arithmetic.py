"""Faults in which positions, pixels, weights or sums are held in too narrow a type, or are cast wrongly."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from gscheck.core.dtypes import FLOATS, IEEE_FLOATS, INTEGERS, Array, integer_range, name_of, smallest_normal
from gscheck.core.policy import KernelPrecision
from gscheck.ops.fault import EVERY_PATH, Fault, fault, on
from gscheck.ops.sampling.axis_map import AxisMap, Taps
from gscheck.ops.sampling.faults.simulator import Change, Site, terms_of, weighted_sum
from gscheck.ops.sampling.faults.taps import INTERPOLATING, moving

Rounding = Callable[[Array], Array]


def through(dtype: str) -> Rounding:
    """What becomes of values that a kernel stores in a narrower type."""
    return lambda values: values.astype(dtype).astype(values.dtype)


_half = through("float16")


def _of_values(change: Rounding, which: str) -> Change:
    """`which` is "pixels" or "result"."""
    return Change(pixels=change) if which == "pixels" else Change(result=lambda total, site: change(total))


def _of_weights(rounded: Rounding, which: str) -> Change:
    """`which` is "each weight", or "the fraction" that the weights come from."""

    def taps(right: Taps, axis: AxisMap) -> Taps:
        if which == "each weight":
            return right._replace(weights=rounded(right.weights))
        if axis.filter.stretch != 1:
            return right
        weights = axis.filter.weights_past(rounded(axis.near() % 1))
        return axis.padded(right.indices, axis.without_outside(right.indices, weights))

    return Change(taps=taps)


def _zero_below(limit: float) -> Rounding:
    return lambda values: np.where(abs(values.astype(np.float64)) < limit, np.zeros_like(values), values)


def sum_in_float16(terms: Array) -> Array:
    return np.asarray(reduce(lambda total, term: _half(total + term), terms, np.zeros(terms.shape[1])))


# Narrow types


def narrow_positions(change_for: Callable[[str, str], Change], formulas: Sequence[str]) -> list[Fault]:
    """An operator gives the change for a type, and for each formula by which its kernels work out a position."""
    return [
        Fault(
            "float32_positions",
            "The position is held in float32 although the inputs are float64.",
            "Work out positions in the widest of float32 and the input types.",
            [change_for("float32", formula) for formula in formulas],
            on(mode=INTERPOLATING, dtypes=["float64"]),
            narrows_to=KernelPrecision(positions="float32"),
        ),
        Fault(
            "float16_positions",
            "The position is held in float16, which cannot tell pixels apart in a wide image.",
            "Work out positions in float32.",
            [change_for("float16", formula) for formula in formulas],
            narrows_to=KernelPrecision(positions="float16"),
        ),
    ]


@fault(
    "Values that need more than float32 pass through it.",
    "Read and sum float64 in float64, and copy integers under nearest.",
    ["pixels", "result"],
    applies=on(dtypes=["float64", "int32", "uint32", "int64", "uint64"]),
    narrows_to=KernelPrecision(values="float32"),
)
def float32_result(which: str) -> Change:
    return _of_values(through("float32"), which)


@fault(
    "Values that need more than float16 pass through it. It has 3 digits, and ends at 65,504.",
    "Keep the pixels and the result in the type of X.",
    ["pixels", "result"],
    applies=lambda path: path.dtype in ("float32", "float64"),
    narrows_to=KernelPrecision(values="float16"),
    per_path=False,
)
def float16_result(which: str) -> Change:
    return _of_values(_half, which)


@fault(
    "The weights are held in float16.",
    "Keep weights in float32, and round only the result.",
    ["each weight", "their product", "the fraction"],
    applies=on(mode=INTERPOLATING),
    narrows_to=KernelPrecision(values="float16"),
)
def float16_weights(which: str) -> Change:
    if which == "their product":
        return Change(summing=lambda weights, pixels: weighted_sum(_half(weights), pixels))
    return _of_weights(_half, which)


@fault(
    "The sum over the taps is accumulated in float16.",
    "Accumulate in float32, and round only the result.",
    ["terms too", "partial sums"],
    applies=on(mode=INTERPOLATING, dtypes=FLOATS),
    narrows_to=KernelPrecision(values="float16"),
)
def float16_sums(which: str) -> Change:
    def summing(weights: Array, pixels: Array) -> Array:
        terms = terms_of(weights, pixels)
        return sum_in_float16(_half(terms) if which == "terms too" else terms)

    return Change(summing=summing)


@fault(
    "The weights have only a few fractional bits, as in a texture unit.",
    "Compute the weights in float32, and do not use hardware filtering.",
    [(256, np.rint), (256, np.floor), (32, np.rint)],
    ["the fraction", "each weight"],
    applies=on(mode=INTERPOLATING),
)
def fixed_point_weights(steps_and_rule: tuple[int, Rounding], which: str) -> Change:
    steps, to_whole = steps_and_rule
    return _of_weights(lambda values: to_whole(values * steps) / steps, which)


@fault(
    "For an integer image, the weights are cast to its type and become 0.",
    "Interpolate in floating point, and cast only the result.",
    applies=on(mode=INTERPOLATING, dtypes=INTEGERS),
)
def integer_weights() -> Change:
    return _of_weights(np.trunc, "each weight")


# Special values


@fault(
    "Subnormal values are flushed to zero.",
    "Turn off flush-to-zero, or mark such cases skipGpu where the hardware insists on it.",
    ["pixels and result", "result"],
    applies=on(dtypes=IEEE_FLOATS),
)
def subnormals_flushed(which: str) -> Change:
    def pixels(values: Array) -> Array:
        return _zero_below(smallest_normal(values.dtype))(values)

    def result(total: Array, site: Site) -> Array:
        return _zero_below(smallest_normal(site.sampler.x.dtype))(total)

    return Change(pixels=None if which == "result" else pixels, result=result)


@fault(
    "Values below some small constant are taken to be 0.",
    "Remove the absolute epsilon. An image may be small all over.",
    [1e-6, 1e-8, 1e-7, 1e-5, 1e-4, 1e-10, 1e-12, 1e-20],
    ["result", "pixels"],
    applies=on(dtypes=FLOATS),
    per_path=False,
)
def small_values_flushed(epsilon: float, which: str) -> Change:
    return _of_values(_zero_below(epsilon), which)


@fault(
    "A pixel that is NaN or infinite counts as 0.",
    "Let such pixels take part in the sum, and do not compile with options that assume finite values.",
    ["NaN and infinities", "NaN"],
    applies=on(dtypes=FLOATS),
    per_path=False,
)
def nonfinite_pixels_dropped(which: str) -> Change:
    def pixels(values: Array) -> Array:
        return np.where(np.isnan(values) if which == "NaN" else ~np.isfinite(values), np.zeros_like(values), values)

    return Change(pixels=pixels)


# The final cast


@fault(
    "Where cubic overshoots the range of an integer type, the value wraps around, so 256 becomes 0.",
    "Clamp the value to the type's range before each cast.",
    applies=on(mode=["cubic"], dtypes=INTEGERS),
)
def overshoot_wraps() -> Change:
    def result(total: Array, site: Site) -> Array:
        low, high = integer_range(name_of(site.sampler.x.dtype))
        whole, count = np.rint(total), float(high - low + 1)
        return np.asarray(whole + count * (whole < low) - count * (whole > high))

    return Change(result=result)


@fault(
    "Integer results are rounded up, or are one too high or too low.",
    "Add half a unit, once, before the shift or the cast.",
    [lambda total: total + 1, lambda total: total - 1, np.ceil],
    applies=on(mode=INTERPOLATING, dtypes=INTEGERS),
)
def integer_result_biased(biased: Rounding) -> Change:
    return _of_values(biased, "result")


@fault(
    "The output has the type that the kernel works in, or another input's, and not X's.",
    "Cast the result to the type of X.",
    changes_type=True,
)
def wrong_output_type() -> Change:
    return Change()


#: Those that every operator has.
FAULTS = (
    float32_result,
    float16_result,
    float16_weights,
    float16_sums,
    fixed_point_weights,
    integer_weights,
    subnormals_flushed,
    small_values_flushed,
    nonfinite_pixels_dropped,
    wrong_output_type,
)


def _rounded_once(dtype: str, formula: str) -> Change:
    return moving(lambda axis, site: through(dtype)(axis.position))


_in_float32, _in_float16 = narrow_positions(_rounded_once, ["rounded once"])
#: Those that an operator which pools has. All its paths interpolate, and its sums are not those of one sample.
IN_A_POOL = (
    _in_float32.but(applies=on(dtypes=["float64"])),
    _in_float16,
    float32_result,
    float16_result,
    fixed_point_weights.but(applies=EVERY_PATH),
    subnormals_flushed,
    small_values_flushed,
    nonfinite_pixels_dropped,
    wrong_output_type,
)
