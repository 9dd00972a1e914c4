"""Faults in which pixels, weights or sums are held in too narrow a type."""

from collections.abc import Sequence

import numpy as np

from gscheck.core.dtypes import FLOATS, INTEGERS, Array, name_of
from gscheck.core.policy import KernelPrecision
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.faults.registry import INTERPOLATING, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import Taps, combine_axes

faults = FaultRegistry()
KIND = "precision"


def rounded_through(values: Array, dtype: str) -> Array:
    """The values after a kernel has stored them in a narrower type, as float64."""
    return values.astype(dtype).astype(np.float64)


class NarrowResult(Faulty):
    """The variant is a type, and what passes through it. Under nearest, the pixel is the result."""

    def read(self, offset: Array) -> Array:
        dtype, narrowed = self.variant
        pixels = super().read(offset)
        if narrowed == "pixels" or self.mode == "nearest":
            return pixels.astype(dtype).astype(pixels.dtype)
        return pixels

    def cast(self, total: Array) -> Array:
        dtype, narrowed = self.variant
        if narrowed == "result":
            total = rounded_through(total, dtype)
        return super().cast(total)


faults.add(
    "float32_result",
    KIND,
    "Values that need more than float32 pass through it.",
    "Read and sum float64 in float64, and copy integers under nearest.",
    variants=combinations(["float32"], ["pixels", "result"]),
    narrows_to=KernelPrecision(values="float32"),
    when=Condition(dtypes=["float64", "int32", "uint32", "int64", "uint64"]),
)(NarrowResult)

faults.add(
    "float16_result",
    KIND,
    "Values that need more than float16 pass through it. It has 3 digits, and ends at 65,504.",
    "Keep the pixels and the result in the type of X.",
    variants=combinations(["float16"], ["pixels", "result"]),
    narrows_to=KernelPrecision(values="float16"),
    per_path=False,
    when=Condition(dtypes=["float32", "float64"]),
)(NarrowResult)


class TapByTap(Faulty):
    """Sums one combination of the axes' taps at a time, as most kernels do. A subclass may round at each step."""

    def round_weight(self, product: Array) -> Array:
        return product

    def round_term(self, term: Array) -> Array:
        return term

    def round_sum(self, partial_sum: Array) -> Array:
        return partial_sum

    def blend(self, start: Array, taps: Sequence[Taps]) -> Array:
        outermost_first = taps[::-1]
        offsets = combine_axes([np.array(axis_taps.indices) for axis_taps in outermost_first])
        weights = combine_axes([np.array(axis_taps.weights) for axis_taps in outermost_first], np.multiply)
        total = np.zeros((len(start), self.channels))
        for offset, weight in zip(offsets, weights, strict=True):
            term = self.round_weight(weight)[:, None] * self.read(start + offset)
            total = self.round_sum(total + self.round_term(term))
        return total


@faults.add(
    "float16_weights",
    KIND,
    "The weights are held in float16.",
    "Keep weights in float32, and round only the result.",
    variants=["each axis", "their product", "the fraction"],
    narrows_to=KernelPrecision(values="float16"),
    usual_type="float16",
    when=Condition(modes=INTERPOLATING),
)
class Float16Weights(TapByTap):
    """The variant says what is rounded: each axis's weights, their product, or the fraction that they come from."""

    def weights(self, t: Array) -> list[Array]:
        if self.variant == "the fraction":
            return super().weights(rounded_through(t, "float16"))
        if self.variant == "each axis":
            return [rounded_through(weight, "float16") for weight in super().weights(t)]
        return super().weights(t)

    def round_weight(self, product: Array) -> Array:
        return rounded_through(product, "float16") if self.variant == "their product" else product


@faults.add(
    "float16_sums",
    KIND,
    "The sum over the taps is accumulated in float16.",
    "Accumulate in float32, and round only the result.",
    variants=["terms too", "partial sums"],
    narrows_to=KernelPrecision(values="float16"),
    usual_type="float16",
    when=Condition(modes=INTERPOLATING, dtypes=FLOATS),
)
class Float16Sums(TapByTap):
    def round_term(self, term: Array) -> Array:
        return rounded_through(term, "float16") if self.variant == "terms too" else term

    def round_sum(self, partial_sum: Array) -> Array:
        return rounded_through(partial_sum, "float16")


@faults.add(
    "fixed_point_weights",
    KIND,
    "The weights have only a few fractional bits, as in a texture unit.",
    "Compute the weights in float32, and do not use hardware filtering.",
    variants=[
        *combinations([256], [np.rint, np.floor], ["the fraction", "each weight"]),
        (32, np.rint, "the fraction"),
    ],
    when=Condition(modes=INTERPOLATING),
)
class FixedPointWeights(Faulty):
    """The variant is the number of steps from 0 to 1, the function that rounds to a step, and what it rounds."""

    def weights(self, t: Array) -> list[Array]:
        steps, to_whole, rounded = self.variant
        if rounded == "the fraction":
            return super().weights(to_whole(t * steps) / steps)
        return [to_whole(weight * steps) / steps for weight in super().weights(t)]


@faults.add(
    "integer_weights",
    KIND,
    "For an integer image, the weights are cast to its type and become 0.",
    "Interpolate in floating point, and cast only the result.",
    when=Condition(modes=INTERPOLATING, dtypes=INTEGERS),
)
class IntegerWeights(Faulty):
    def weights(self, t: Array) -> list[Array]:
        return [np.trunc(weight) for weight in super().weights(t)]


@faults.add(
    "subnormals_flushed",
    KIND,
    "Subnormal values are flushed to zero.",
    "Turn off flush-to-zero, or mark such cases skipGpu where the hardware insists on it.",
    variants=["pixels and result", "result"],
    when=Condition(dtypes=["float16", "float32", "float64"]),
)
class SubnormalsFlushed(Faulty):
    def _flushed(self, values: Array) -> Array:
        dtype = self.x.dtype if self.x.dtype.kind == "f" else np.float32
        return np.where(abs(values) < np.finfo(dtype).smallest_normal, np.zeros_like(values), values)

    def read(self, offset: Array) -> Array:
        pixels = super().read(offset)
        return pixels if self.variant == "result" else self._flushed(pixels)

    def sample(self, points: Array) -> Array:
        return self._flushed(super().sample(points))


@faults.add(
    "small_values_flushed",
    KIND,
    "Values below some small constant are taken to be 0.",
    "Remove the absolute epsilon. An image may be small all over.",
    variants=combinations([1e-6, 1e-8, 1e-7, 1e-5, 1e-4, 1e-10, 1e-12, 1e-20], ["result", "pixels"]),
    per_path=False,
    when=Condition(dtypes=FLOATS),
)
class SmallValuesFlushed(Faulty):
    """The variant is the constant, and what is compared with it."""

    def _without_small(self, values: Array, stage: str) -> Array:
        epsilon, compared = self.variant
        if stage != compared:
            return values
        return np.where(abs(values.astype(np.float64)) < epsilon, np.zeros_like(values), values)

    def read(self, offset: Array) -> Array:
        return self._without_small(super().read(offset), "pixels")

    def sample(self, points: Array) -> Array:
        return self._without_small(super().sample(points), "result")


@faults.add(
    "nonfinite_pixels_dropped",
    KIND,
    "A pixel that is NaN or infinite counts as 0.",
    "Let such pixels take part in the sum, and do not compile with options that assume finite values.",
    variants=["NaN and infinities", "NaN"],
    per_path=False,
    when=Condition(dtypes=FLOATS),
)
class NonfinitePixelsDropped(Faulty):
    def read(self, offset: Array) -> Array:
        pixels = super().read(offset)
        dropped = np.isnan(pixels) if self.variant == "NaN" else ~np.isfinite(pixels)
        return np.where(dropped, np.zeros_like(pixels), pixels)


@faults.add(
    "wrong_output_type",
    KIND,
    "The output has the type that the kernel works in, or another input's, and not X's.",
    "Cast the result to the type of X.",
    changes_type=True,
)
class WrongOutputType(Faulty):
    def sample(self, points: Array) -> Array:
        other_type = "float64" if name_of(self.x.dtype) == "float32" else "float32"
        return super().sample(points).astype(other_type)
