"""Faults in which an output pixel gets the wrong position."""

from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.policy import KernelPrecision
from gscheck.ops.resize.faults.base import BY_SCALE, CENTRED, ResizeFaulty, under
from gscheck.ops.resize.scaling import Scaling
from gscheck.ops.resize.transformations import Line
from gscheck.ops.sampling.faults import precision
from gscheck.ops.sampling.faults.registry import INTERPOLATING, MULTI_AXIS, Condition, FaultRegistry, combinations
from gscheck.ops.sampling.taps import Axis

faults = FaultRegistry()
KIND = "position"


@faults.add(
    "half_pixel_shift",
    KIND,
    "Every position is off by half a pixel.",
    "Pixel centres lie on whole numbers: half_pixel is (x + 0.5) / scale - 0.5.",
    variants=[0.5, -0.5],
)
class HalfPixelShift(ResizeFaulty):
    def line(self, axis: Axis) -> Line:
        line = super().line(axis)
        return line if self.scaling(axis).is_identity else line._replace(base=line.base + Fraction(self.variant))


@faults.add(
    "output_centre_missing",
    KIND,
    "Half a pixel is taken from the position, but none is added to the output's index first.",
    "half_pixel is (x + 0.5) / scale - 0.5.",
    when=under(CENTRED),
)
class OutputCentreMissing(ResizeFaulty):
    def line(self, axis: Axis) -> Line:
        return super().line(axis)._replace(lead=Fraction(0))


@faults.add(
    "scale_of_another_axis",
    KIND,
    "Positions along one of the two innermost axes use the other's scale.",
    "scales and sizes list the axes in the order of the attribute axes, or else outermost first.",
    variants=[(1, 0), (0, 0), (1, 1)],
    when=under(BY_SCALE, ranks=MULTI_AXIS),
)
class ScaleOfAnotherAxis(ResizeFaulty):
    """The variant gives, for x and for y, the number of the axis whose scale it takes."""

    def scaling(self, axis: Axis) -> Scaling:
        scaling = super().scaling(axis)
        if axis.number > 1 or len(self.axes) < 2:
            return scaling
        return scaling._replace(scale=self.scalings[self.variant[axis.number]].scale)


@faults.add(
    "step_in_fixed_point",
    precision.KIND,
    "The distance between two positions has only a few fractional bits, so the error grows along the axis.",
    "Compute each position in float32.",
    variants=combinations([2**10, 2**8, 2**16], ["rounded", "truncated"]),
    per_path=False,
)
class StepInFixedPoint(ResizeFaulty):
    def line(self, axis: Axis) -> Line:
        steps_per_pixel, how = self.variant
        line = super().line(axis)
        steps = line.step * steps_per_pixel
        return line._replace(step=Fraction(round(steps) if how == "rounded" else int(steps), steps_per_pixel))


class NarrowPositions(ResizeFaulty):
    """The variant is the type, and the formula by which the position is worked out in it."""

    def positions(self, axis: Axis) -> Array:
        dtype, formula = self.variant
        exact = super().positions(axis)
        lead, step, base = (np.array(float(term)).astype(dtype) for term in self.line(axis))
        index = np.arange(len(exact)).astype(dtype) + lead
        if formula == "rounded once":
            narrow = exact.astype(dtype)
        elif formula == "divided by the scale" and self.transformation in BY_SCALE and step:
            narrow = index / np.array(float(self.scaling(axis).scale)).astype(dtype) + base
        else:
            narrow = index * step + base
        # An infinite position has no taps, so it is moved to just outside the image.
        return np.asarray(np.nan_to_num(narrow.astype(np.float64)).clip(-axis.size, 2 * axis.size))


_FORMULAS = ["divided by the scale", "times the step", "rounded once"]

faults.add(
    "float32_positions",
    precision.KIND,
    "The position is held in float32 although the image is float64.",
    "Work out positions in the widest of float32 and the input types.",
    variants=combinations(["float32"], _FORMULAS),
    narrows_to=KernelPrecision(positions="float32"),
    when=Condition(modes=INTERPOLATING, dtypes=["float64"]),
)(NarrowPositions)

faults.add(
    "float16_positions",
    precision.KIND,
    "The position is held in float16, which cannot tell pixels apart in a wide image.",
    "Work out positions in float32.",
    variants=combinations(["float16"], _FORMULAS),
    narrows_to=KernelPrecision(positions="float16"),
    usual_type="float16",
)(NarrowPositions)
