"""Something is held in too narrow a type."""

from collections.abc import Sequence

import numpy as np

from gscheck.model.dtypes import FLOATS, INTEGERS, Array, DType, name_of
from gscheck.ops.gridsample.faults.base import SMOOTH, FaultRegistry, Faulty, each
from gscheck.ops.gridsample.reference import Axis, Taps

faults = FaultRegistry()
KIND = "precision"


def _through(values: Array, dtype: str) -> Array:
    return values.astype(dtype).astype(np.float64)


class NarrowPositions(Faulty):
    """The form is the type, and how the position is worked out in it."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        dtype, formula = self.variant
        if formula == "rounded once":
            return _through(super().position(coordinate, axis), dtype)
        g, scale = coordinate.astype(dtype), (axis.size - self.align_corners) / 2
        if formula == "from the centre":
            return np.asarray(g * scale + (axis.size - 1) / 2)
        return np.asarray((g + 1) * scale - (0 if self.align_corners else 0.5))


_FORMULAS = ["from the edge", "rounded once", "from the centre"]

faults.add(
    "float32_positions",
    KIND,
    "The position is held in float32 although the inputs are float64.",
    "Work out positions in the widest of float32 and the input types.",
    forms=each(["float32"], _FORMULAS),
    mode=SMOOTH,
    type="float64",
)(NarrowPositions)

faults.add(
    "float16_positions",
    KIND,
    "The position is held in float16, which cannot tell pixels apart in a wide image.",
    "Convert the grid to float32 before un-normalising it.",
    forms=each(["float16"], _FORMULAS),
    usual_type="float16",
)(NarrowPositions)


@faults.add(
    "float32_result",
    KIND,
    "Values that need more than float32 pass through it.",
    "Read and sum float64 in float64, and copy integers under nearest.",
    forms=["pixels", "result"],
    type=("float64", "int32", "uint32", "int64", "uint64"),
)
class Float32Result(Faulty):
    def read(self, offset: Array) -> Array:
        pixels = super().read(offset)
        narrowed = self.variant == "pixels" or self.mode == "nearest"
        return pixels.astype(np.float32).astype(pixels.dtype) if narrowed else pixels

    def cast(self, total: Array) -> Array:
        return super().cast(_through(total, "float32") if self.variant == "result" else total)


class Separately(Faulty):
    """Takes the sum tap by tap, as most kernels do, with a place to round each weight and each partial sum."""

    def weight(self, product: Array) -> Array:
        return product

    def term(self, value: Array) -> Array:
        return value

    def partial(self, value: Array) -> Array:
        return value

    def blend(self, start: Array, taps: Sequence[Taps]) -> Array:
        terms = [(start, np.ones(len(start)))]
        for offsets, weights in reversed(taps):
            terms = [
                (at + offset, w * weight) for at, w in terms for offset, weight in zip(offsets, weights, strict=True)
            ]
        total = np.zeros((len(start), self.channels))
        for at, product in terms:
            total = self.partial(total + self.term(self.weight(product)[:, None] * self.read(at)))
        return total


@faults.add(
    "float16_weights",
    KIND,
    "The weights are held in float16.",
    "Keep weights in float32, and round only the result.",
    forms=["each axis", "their product", "the fraction"],
    usual_type="float16",
    mode=SMOOTH,
)
class Float16Weights(Separately):
    def weights(self, t: Array) -> list[Array]:
        weights = super().weights(_through(t, "float16") if self.variant == "the fraction" else t)
        return [_through(weight, "float16") for weight in weights] if self.variant == "each axis" else weights

    def weight(self, product: Array) -> Array:
        return _through(product, "float16") if self.variant == "their product" else product


@faults.add(
    "float16_sums",
    KIND,
    "The sum over the taps is accumulated in float16.",
    "Accumulate in float32, and round only the result.",
    forms=["terms too", "partial sums"],
    usual_type="float16",
    mode=SMOOTH,
    type=FLOATS,
)
class Float16Sums(Separately):
    def partial(self, value: Array) -> Array:
        return _through(value, "float16")

    def term(self, value: Array) -> Array:
        return self.partial(value) if self.variant == "terms too" else value


@faults.add(
    "float16_throughout",
    KIND,
    "Positions, weights and sums are all worked out in float16.",
    "Convert both inputs to float32, and round only the result.",
    forms=each(["float16"], _FORMULAS[:1]),
    noise=2.0**-7,
    mode=SMOOTH,
    type="float16",
)
class Float16Throughout(NarrowPositions, Separately):
    def weight(self, product: Array) -> Array:
        return _through(product, "float16")

    def partial(self, value: Array) -> Array:
        return _through(value, "float16")


@faults.add(
    "fixed_point_weights",
    KIND,
    "The weights have only a few fractional bits, as in a texture unit.",
    "Compute the weights in float32, and do not use hardware filtering.",
    forms=[*each([256], [np.rint, np.floor], ["the fraction", "each weight"]), (32, np.rint, "the fraction")],
    mode=SMOOTH,
)
class FixedPointWeights(Faulty):
    def weights(self, t: Array) -> list[Array]:
        steps, snap, what = self.variant
        if what == "the fraction":
            return super().weights(snap(t * steps) / steps)
        return [snap(weight * steps) / steps for weight in super().weights(t)]


@faults.add(
    "integer_weights",
    KIND,
    "For an integer image, the weights are cast to its type and become 0.",
    "Interpolate in floating point, and cast only the result.",
    mode=SMOOTH,
    type=INTEGERS,
)
class IntegerWeights(Faulty):
    def weights(self, t: Array) -> list[Array]:
        return [np.trunc(weight) for weight in super().weights(t)]


@faults.add(
    "subnormals_flushed",
    KIND,
    "Subnormal values are flushed to zero.",
    "Turn off flush-to-zero, or mark such cases skipGpu where the hardware insists on it.",
    forms=["pixels and result", "result"],
    type=("float16", "float32", "float64"),
)
class SubnormalsFlushed(Faulty):
    def _flushed(self, values: Array) -> Array:
        dtype = self.x.dtype if self.x.dtype.kind == "f" else np.float32
        return np.where(abs(values) < np.finfo(dtype).smallest_normal, np.zeros_like(values), values)

    def read(self, offset: Array) -> Array:
        return super().read(offset) if self.variant == "result" else self._flushed(super().read(offset))

    def sample(self, points: Array) -> Array:
        return self._flushed(super().sample(points))


@faults.add(
    "wrong_output_type",
    KIND,
    "The output has the type that the kernel works in, or the grid's, and not X's.",
    "Cast the result to the type of X.",
    changes_type=True,
)
class WrongOutputType(Faulty):
    def sample(self, points: Array) -> Array:
        working: DType = np.dtype(np.float64 if name_of(self.x.dtype) == "float32" else np.float32)
        return super().sample(points).astype(working)
