"""Faults in which something is held in too narrow a type. Those that leave positions alone are shared."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.policy import KernelPrecision
from gscheck.ops.gridsample.faults.base import GridFaulty
from gscheck.ops.sampling.faults import precision as shared
from gscheck.ops.sampling.faults.precision import KIND, TapByTap, rounded_through
from gscheck.ops.sampling.faults.registry import INTERPOLATING, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import Axis, span

faults = FaultRegistry()


class NarrowPositions(GridFaulty):
    """The variant is the type, and the formula by which the position is worked out in it."""

    def position(self, coordinate: Array, axis: Axis) -> Array:
        dtype, formula = self.variant
        if formula == "rounded once":
            return rounded_through(super().position(coordinate, axis), dtype)
        g = coordinate.astype(dtype)
        scale = span(axis.size, self.align_corners) / 2
        if formula == "from the centre":
            return np.asarray(g * scale + (axis.size - 1) / 2)
        return np.asarray((g + 1) * scale - (0 if self.align_corners else 0.5))


_FORMULAS = ["from the edge", "rounded once", "from the centre"]

faults.add(
    "float32_positions",
    KIND,
    "The position is held in float32 although the inputs are float64.",
    "Work out positions in the widest of float32 and the input types.",
    variants=combinations(["float32"], _FORMULAS),
    narrows_to=KernelPrecision(positions="float32"),
    when=Condition(modes=INTERPOLATING, dtypes=["float64"]),
)(NarrowPositions)

faults.add(
    "float16_positions",
    KIND,
    "The position is held in float16, which cannot tell pixels apart in a wide image.",
    "Convert the grid to float32 before un-normalising it.",
    variants=combinations(["float16"], _FORMULAS),
    narrows_to=KernelPrecision(positions="float16"),
    usual_type="float16",
)(NarrowPositions)


faults.include(shared.faults, ["float32_result", "float16_result", "float16_weights", "float16_sums"], base=GridFaulty)


@faults.add(
    "float16_throughout",
    KIND,
    "Positions, weights and sums are all worked out in float16.",
    "Convert both inputs to float32, and round only the result.",
    variants=[("float16", "from the edge")],
    noise=2.0**-7,
    narrows_to=KernelPrecision(values="float16", positions="float16"),
    when=Condition(modes=INTERPOLATING, dtypes=["float16"]),
)
class Float16Throughout(TapByTap, NarrowPositions):
    def round_weight(self, product: Array) -> Array:
        return rounded_through(product, "float16")

    def round_sum(self, partial_sum: Array) -> Array:
        return rounded_through(partial_sum, "float16")


faults.include(
    shared.faults,
    [
        "fixed_point_weights",
        "integer_weights",
        "subnormals_flushed",
        "small_values_flushed",
        "nonfinite_pixels_dropped",
        "wrong_output_type",
    ],
    base=GridFaulty,
)
