"""The pixels that a correct `nearest` may read where a position lies on a tie, or within rounding of one."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.sampling.taps import Axis

#: These add an offset that is itself rounded, in more ways than can be listed.
_WITH_ROUNDED_OFFSET = (CROP, "half_pixel_symmetric")
#: The type of a formula's constants, and that of its arithmetic. In C, a literal 0.5 widens the arithmetic alone.
_TYPES: dict[str, list[tuple[type, type]]] = {
    "float32": [(np.float32, np.float32), (np.float32, np.float64), (np.float64, np.float64)],
    "float64": [(np.float64, np.float64)],
}


def nearest_choices(resizer: Resizer, axis: Axis, drift: Array) -> Array:
    """The lowest and the highest index for each output pixel along an axis, as (2, pixels), before padding.

    The drift says where rounding might tip a tie. It really does so only where one of the usual formulas lands there.
    """
    position = resizer.axis_positions[axis.number]
    ends = np.array([position - drift, position + drift])
    choices = resizer.nearest_index(resizer.bring_near(ends, axis))
    ties = np.flatnonzero(choices[0] != choices[1])
    if ties.size and _has_known_formulas(resizer):
        landings = np.array([position[ties], *_usual_positions(resizer, axis, ties)]).clip(*ends[:, ties])
        choices[:, ties] = resizer.nearest_index(np.array([landings.min(axis=0), landings.max(axis=0)]))
    return choices.astype(np.int64)


def _has_known_formulas(resizer: Resizer) -> bool:
    """A GPU's division is not rounded correctly, and a kernel with narrow positions may mix types in any way."""
    precision = resizer.precision
    is_usual_arithmetic = not (precision.arithmetic.is_of_a_gpu or precision.has_narrow_positions)
    return is_usual_arithmetic and resizer.transformation not in _WITH_ROUNDED_OFFSET


def _usual_positions(resizer: Resizer, axis: Axis, pixels: Array) -> Iterator[Array]:
    """What each formula gives for the positions of these output pixels."""
    lead, base = float(resizer.line(axis).lead), float(resizer.line(axis).base)
    exact_step, exact_positions = resizer.line(axis).step, resizer.axis_positions[axis.number][pixels]
    for constant, arithmetic in _TYPES[resizer.precision.positions]:
        input_length, output_length = (constant(float(length)) for length in _lengths(resizer, axis))
        scale = output_length / input_length
        index: Array = pixels.astype(arithmetic)
        centre = index + lead
        yield centre / scale + base
        yield centre * input_length / output_length + base
        yield centre / output_length * input_length + base
        for step in {input_length / output_length, 1 / scale}:
            first = lead * step + base
            yield centre * step + base
            yield index * step + first
            # A fused multiply-add rounds only once, so it keeps the error of the step.
            step_error = float(Fraction(float(step)) - exact_step)
            yield (exact_positions + centre * step_error).astype(arithmetic)
            if constant is np.float64:  # Pillow adds the step to the position before, pixel after pixel.
                yield np.cumsum([lead * step, *[step] * pixels[-1]])[pixels] + base


def _lengths(resizer: Resizer, axis: Axis) -> tuple[Fraction, Fraction]:
    """The length in the input and that in the output from which a kernel works out its step."""
    scaling = resizer.scaling(axis)
    if resizer.transformation == "align_corners":
        return Fraction(scaling.size - 1), resizer.length(axis) - 1
    if scaling.scale == scaling.with_own_ratio().scale:
        return Fraction(scaling.size), Fraction(scaling.output_size)
    return Fraction(scaling.scale.denominator), Fraction(scaling.scale.numerator)
