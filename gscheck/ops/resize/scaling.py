"""What Resize's inputs ask of each axis, and the positions that follow. All of it is exact: a float is a fraction."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import FLOATS, PRECISION, Array
from gscheck.core.node import Attrs, Call, Opset
from gscheck.core.tensor import Shape, Tensor
from gscheck.ops.axes import axes_problem, pad_with_none, read_integers
from gscheck.ops.resize.attributes import CROP, SHIFTED, TRANSFORMATION
from gscheck.ops.signature import RuleError, Violation
from gscheck.text import plural

#: The first opset that says where an output pixel samples the input. It also added `roi` and `sizes`.
FIRST_DEFINED_OPSET = Opset(11)

#: A runtime rounds up to this many times on the way from a scale or a ratio of sizes to an output size.
_SIZE_ROUNDINGS = 3

_ZERO = Fraction(0)
_HALF = Fraction(1, 2)
_ONE = Fraction(1)
_WHOLE = (0.0, 1.0)
#: Arithmetic in fractions is slow, and one case asks for its scalings many times.
_remembered = lru_cache(1024)
_exact = _remembered(Fraction)
#: float64 holds every whole number below this.
_FLOAT64_INTEGER_LIMIT = 2**53
#: A position is cut off at this size, which is far outside any image, so that it always fits a float.
_FARTHEST = 2**100


class Inputs(NamedTuple):
    """Resize's inputs. One that is left out or empty is None."""

    x: Tensor
    roi: Tensor | None
    scales: Tensor | None
    sizes: Tensor | None


class Scaling(NamedTuple):
    """How one axis is resized."""

    size: int
    output_size: int
    scale: Fraction
    # The region of interest, where 0 is the first pixel and 1 is the last.
    start: Fraction = Fraction(0)
    end: Fraction = Fraction(1)
    #: The other output sizes that a correct kernel may work out.
    other_sizes: tuple[int, ...] = ()

    @property
    def is_identity(self) -> bool:
        return self.scale == 1 and self.output_size == self.size and self.start == 0 and self.end == 1

    def allows(self, output_size: int) -> bool:
        return output_size == self.output_size or output_size in self.other_sizes

    def with_output_size(self, output_size: int) -> "Scaling":
        """Choose another of the allowed sizes."""
        if output_size == self.output_size:
            return self
        others = {self.output_size, *self.other_sizes} - {output_size}
        return self._replace(output_size=output_size, other_sizes=tuple(sorted(others)))

    def with_own_ratio(self) -> "Scaling":
        """The same sizes, with their ratio as the scale."""
        return self._replace(scale=_ratio(self.output_size, self.size))


def named_inputs(inputs: Sequence[Tensor | None], opset: Opset) -> Inputs:
    x, *others = inputs
    assert x is not None
    if opset < FIRST_DEFINED_OPSET:
        others.insert(0, None)
    return Inputs(x, *(tensor if tensor and tensor.size else None for tensor in pad_with_none(others, 3)))


def scalings_of(call: Call) -> list[Scaling]:
    """One for each axis of a valid call. Where several output shapes are right, the call's own is chosen."""
    scalings = read_scalings(named_inputs(call.input_tensors, call.opset), call.keywords)
    return fitted_to(scalings, call.outputs[0].shape) or scalings


def fitted_to(scalings: Sequence[Scaling], shape: Shape) -> list[Scaling] | None:
    """The scalings that give an output of this shape, or None if no correct kernel gives one."""
    if len(shape) != len(scalings) or not all(map(Scaling.allows, scalings, shape)):
        return None
    return list(map(Scaling.with_output_size, scalings, shape))


def output_shape(scalings: Sequence[Scaling]) -> Shape:
    return tuple(scaling.output_size for scaling in scalings)


def axes_violation(attrs: Attrs, rank: int) -> Violation | None:
    cause = axes_problem(list(attrs.get("axes", ())), rank)
    return Violation(("attrs", "axes"), cause) if cause else None


def read_scalings(inputs: Inputs, keywords: Attrs) -> list[Scaling]:
    """Exactly one of `scales` and `sizes` must be present, and `axes` must be valid. May raise RuleError."""
    shape = inputs.x.shape
    axes = [axis % len(shape) for axis in keywords.get("axes") or range(len(shape))]
    sizes = [shape[axis] for axis in axes]
    regions = [_WHOLE] * len(axes)
    if inputs.roi and keywords[TRANSFORMATION] == CROP:
        ends = _read_floats(inputs.roi, 2 * len(axes))
        regions = list(zip(ends[: len(axes)], ends[len(axes) :], strict=True))

    if inputs.scales:
        scales = _read_floats(inputs.scales, len(sizes))
        if min(scales) <= 0:
            raise RuleError(inputs.scales, f"has {min(scales):g}, but every scale must be above 0")
        named = list(map(_by_scale, sizes, scales, regions))
    else:
        assert inputs.sizes is not None
        named = _by_sizes(inputs.sizes, sizes, keywords["keep_aspect_ratio_policy"])

    scalings = [Scaling(size, size, _ONE) for size in shape]
    for axis, scaling, (start, end) in zip(axes, named, regions, strict=True):
        scalings[axis] = scaling._replace(start=_exact(start), end=_exact(end))
    return scalings


@_remembered
def _by_scale(size: int, scale: float, region: tuple[float, float]) -> Scaling:
    length, extent = size * _exact(scale), _exact(region[1]) - _exact(region[0])
    # The specification multiplies the size by the region's extent too. ONNX's own shape inference does not.
    others = _rounded_down(length) | _rounded_down(length * max(extent, _ZERO))
    return _scaling(size, math.floor(length), _exact(scale), others)


def _by_sizes(tensor: Tensor, sizes: Sequence[int], policy: str) -> list[Scaling]:
    wanted = read_integers(tensor, len(sizes))
    pairs = list(zip(sizes, wanted, strict=True))
    for size, output_size in pairs:
        if output_size < 0:
            raise RuleError(tensor, f"has {output_size}, but no size can be negative")
        if size == 0 and output_size > 0:
            raise RuleError(tensor, f"asks for {plural(output_size, 'pixel')} from an axis that has none")
    if policy not in ("not_larger", "not_smaller"):
        return [Scaling(size, output_size, _ratio(output_size, size)) for size, output_size in pairs]

    choose = min if policy == "not_larger" else max
    scale = choose(_ratio(output_size, size) for size, output_size in pairs)
    is_exact = is_power_of_two(scale)
    scalings = []
    for size in sizes:
        length = size * scale + _HALF
        others = set() if is_exact else _whole_parts_around(length)
        scalings.append(_scaling(size, math.floor(length), scale, others))
    return scalings


def _scaling(size: int, output_size: int, scale: Fraction, allowed_sizes: set[int]) -> Scaling:
    return Scaling(size, output_size, scale, other_sizes=tuple(sorted(allowed_sizes - {output_size})))


def _rounded_down(length: Fraction) -> set[int]:
    """A length just below a whole number may be rounded up to it first: 10 times float32's 0.7 gives 6 or 7."""
    return {size for size in _whole_parts_around(length) if size >= math.floor(length)} if length % 1 else {int(length)}


def _whole_parts_around(length: Fraction) -> set[int]:
    """The whole parts of the values that float32 arithmetic may give in place of a length."""
    error = length * _SIZE_ROUNDINGS * Fraction(PRECISION["float32"].unit)
    return {math.floor(length - error), math.floor(length), math.floor(length + error)}


@_remembered
def _ratio(output_size: int, size: int) -> Fraction:
    return Fraction(output_size, size) if size else Fraction(1)


def is_power_of_two(number: Fraction) -> bool:
    """Whether a number and its reciprocal are both exact in floating point, such as 4, 1 or -1/2."""
    return abs(number.numerator).bit_count() == 1 and number.denominator.bit_count() == 1


def _read_floats(tensor: Tensor, count: int) -> list[float]:
    if tensor.rank != 1 or tensor.dtype not in FLOATS or tensor.build is None:
        raise RuleError(tensor, f"must be a short list of floats, not {tensor.dtype} {list(tensor.shape)}")
    if tensor.size != count:
        raise RuleError(tensor, f"has {plural(tensor.size, 'value')}, but needs {count}")
    values: list[float] = tensor.array().astype(np.float64).tolist()
    if not all(map(math.isfinite, values)):
        raise RuleError(tensor, "has a value that is NaN or infinite")
    return values


class Line(NamedTuple):
    """Output pixel i samples the input at the position `(i + lead) * step + base`, in pixels."""

    lead: Fraction
    step: Fraction
    base: Fraction

    def exact(self, index: int) -> Fraction:
        return (index + self.lead) * self.step + self.base

    def positions(self, count: int) -> Array:
        """The first positions in float64. Each is rounded only once, so one that is on a pixel or a tie stays there."""
        if self is IDENTITY:
            return np.arange(count, dtype=np.float64)
        first = self.exact(0)
        denominator = math.lcm(first.denominator, self.step.denominator)
        first_numerator, step_numerator = int(first * denominator), int(self.step * denominator)
        if max(abs(first_numerator) + count * abs(step_numerator), denominator) < _FLOAT64_INTEGER_LIMIT:
            return (np.arange(count) * step_numerator + first_numerator) / denominator
        # Python's own integers have no limit, and their quotient is correctly rounded too.
        numerators = np.arange(count, dtype=object) * step_numerator + first_numerator
        limit = _FARTHEST * denominator
        return np.asarray(numerators.clip(-limit, limit) / denominator, np.float64)


IDENTITY = Line(_ZERO, Fraction(1), _ZERO)


def line_of(transformation: str, scaling: Scaling, length: Fraction) -> Line:
    """`length` is the output's length for the two transformations that divide by it. It need not be whole."""
    last = scaling.size - 1
    if scaling.output_size == 0:
        return IDENTITY
    if transformation in ("align_corners", CROP):
        start, end = (scaling.start, scaling.end) if transformation == CROP else (_ZERO, Fraction(1))
        if length > 1:
            return Line(_ZERO, (end - start) * last / (length - 1), start * last)
        return _constant((start + end) / 2 * last if transformation == CROP else _ZERO)
    if transformation == "pytorch_half_pixel" and scaling.output_size == 1:
        return _constant(_ZERO)

    step = 1 / scaling.scale
    if transformation == "asymmetric":
        return Line(_ZERO, step, _ZERO)
    if transformation == SHIFTED:
        return Line(_HALF, step, _ZERO)
    if transformation == "half_pixel_symmetric":
        # The output covers less of the input than there is if its size was rounded down. This centres it.
        uncovered = scaling.size - scaling.output_size * step
        return Line(_HALF, step, uncovered / 2 - _HALF)
    return Line(_HALF, step, -_HALF)


def _constant(position: Fraction) -> Line:
    return Line(_ZERO, _ZERO, position)
