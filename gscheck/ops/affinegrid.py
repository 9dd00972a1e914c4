"""AffineGrid: the sampling grid of an affine map."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import PRECISION, Array, name_of, round_outward, round_to
from gscheck.core.node import Attrs, Call, Node, Opset
from gscheck.core.policy import Policy, WorkingPrecision
from gscheck.core.tensor import Shape
from gscheck.core.traits import Traits
from gscheck.ops.axes import read_integers
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.inexact import is_subnormal, overflow_question, swamped_question, underflow_error, underflow_limit
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.parts import RoundingBound
from gscheck.ops.sampling.axis_map import span
from gscheck.ops.signature import Attribute, Formal, RuleError, Signature, Versions, Violation

#: The one pixel of an aligned axis of size 1 has no defined coordinate. The reference takes this one, as PyTorch does.
LONE_PIXEL = 0.0
#: The coordinates that the onnx package and ONNX Runtime give that pixel.
OTHER_LONE_PIXELS = (-1.0, 1.0)
#: The absolute error of a pixel centre's coordinate, in units of roundoff: a division, a product and a sum or two.
_CENTRE_ERROR = 8
#: A narrow type may also round the pixel's index and the axis's size. Each moves the coordinate by up to 2 units.
_NARROW_CENTRE_ERROR = _CENTRE_ERROR + 4


def centres(index: Array, size: int, aligned: int, lone_pixel: float = LONE_PIXEL) -> Array:
    """The coordinates, from -1 to 1, of some pixels of an axis."""
    if aligned and size == 1:
        return np.full(index.shape, lone_pixel)
    return np.asarray((2 * index + 1 - size) / span(size, aligned))


class AffineGridExpectation(Expectation):
    def __init__(self, theta: Array, aligned: int, values: Array, policy: Policy) -> None:
        super().__init__(values)
        working = policy.working_precision(name_of(theta.dtype))
        self.precision = PRECISION[working.kernel]
        self.theta = theta.astype(np.float64)
        self.flushes_subnormals = policy.arithmetic.flushes_subnormals
        self.is_subnormal = is_subnormal(theta)
        self.centre_error = _CENTRE_ERROR
        if working.has_narrow_values:
            self.narrow_precision = working
            self.is_subnormal |= abs(self.theta) < self.precision.smallest_normal
            self.centre_error = _NARROW_CENTRE_ERROR
        self.aligned = aligned
        #: The spatial sizes, innermost first, which is the order of theta's columns.
        self.sizes = values.shape[1:-1][::-1]
        #: The columns of theta that belong to an aligned axis of size 1.
        self.lone_columns = [column for column, size in enumerate(self.sizes) if aligned and size == 1]

    def find_questions(self) -> Iterator[OpenQuestion]:
        uses_lone_pixel = (self.theta[:, :, self.lone_columns] != 0).any(axis=2)
        yield OpenQuestion("an aligned axis of size 1", self._mask_of_rows(uses_lone_pixel))
        if self.narrow_precision:
            yield from self._narrow_questions(self.narrow_precision)

    def _narrow_questions(self, precision: WorkingPrecision) -> Iterator[OpenQuestion]:
        # No coordinate is beyond ±1, so no partial sum is above this. A centre's formula goes through twice the size.
        with np.errstate(over="ignore"):
            largest_sum = abs(self.theta).sum(axis=2, where=np.isfinite(self.theta))
        may_overflow = np.maximum(largest_sum, max(self.sizes)) >= self.precision.largest / 2
        yield overflow_question(self._mask_of_rows(may_overflow), precision)
        may_vanish = (largest_sum > 0) & (largest_sum <= 2 * self.theta.shape[2] * underflow_limit(precision))
        yield swamped_question(self._mask_of_rows(may_vanish), precision)

    def _mask_of_rows(self, rows: Array) -> Array:
        """From a mask of theta's rows, make one of the elements that are computed from them."""
        spatial_axes = tuple(range(1, self.values.ndim - 1))
        return np.broadcast_to(np.expand_dims(rows, spatial_axes), self.values.shape)

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        lone_pixels = [LONE_PIXEL]
        if open_answers and self.lone_columns:
            lone_pixels.extend(OTHER_LONE_PIXELS)
        intervals = [self._interval(elements, lone_pixel) for lone_pixel in lone_pixels]
        lows = np.stack([low for low, _ in intervals])
        highs = np.stack([high for _, high in intervals])
        return AcceptedRange(lows, highs, is_range=True)

    def flushed_range(self, elements: Array) -> AcceptedRange:
        with np.errstate(all="ignore"):
            terms = self._terms(elements, LONE_PIXEL)
            value = terms.sum(axis=1)
            radius = self._flushing_error(elements, terms)
            ends = [round_to(end, self.values.dtype) for end in (value - radius, value + radius)]
        low, high = (np.where(radius > 0, end, self.values.flat[elements]) for end in ends)
        return AcceptedRange(low[None], high[None], is_range=True)

    def _rows(self, elements: Array) -> tuple[Array, Array]:
        """For each element, the index of its row of theta."""
        item, *_, row = np.unravel_index(elements, self.values.shape)
        return item, row

    def _terms(self, elements: Array, lone_pixel: float) -> Array:
        """Each element is the dot product of a row of theta with its pixel's coordinates and a 1."""
        _, *pixel, _ = np.unravel_index(elements, self.values.shape)
        coordinates = [
            centres(index, size, self.aligned, lone_pixel) for index, size in zip(pixel[::-1], self.sizes, strict=True)
        ]
        return np.asarray(self.theta[self._rows(elements)] * np.stack([*coordinates, np.ones(len(elements))], axis=1))

    def _flushing_error(self, elements: Array, terms: Array) -> Array:
        """A flushed entry of theta takes its whole term out of the sum. Each product and sum may be flushed too."""
        if not self.flushes_subnormals:
            return np.zeros(len(elements))
        lost_terms = abs(terms).sum(axis=1, where=self.is_subnormal[self._rows(elements)])
        return np.asarray(lost_terms + underflow_error(abs(terms).sum(axis=1), 2 * terms.shape[1], self.precision))

    def _interval(self, elements: Array, lone_pixel: float) -> tuple[Array, Array]:
        theta = self.theta[self._rows(elements)]
        with np.errstate(all="ignore"):
            terms = self._terms(elements, lone_pixel)
            term_count = terms.shape[1]
            centre_error = self.centre_error * abs(theta[:, :-1]).sum(axis=1)
            sum_error = 2 * term_count * abs(terms).sum(axis=1)
            radius = (centre_error + sum_error) * self.precision.unit + term_count * self.precision.tiny
            radius += self._flushing_error(elements, terms)
            value = terms.sum(axis=1)
            low, high = round_outward(value - radius, value + radius, self.values.dtype)
        bounded = np.isfinite(radius)
        reference = self.values.flat[elements]
        return np.where(bounded, low, reference), np.where(bounded, high, reference)


class AffineGridBound(RoundingBound):
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (AffineGridExpectation(call.present_inputs[0], call.keywords["align_corners"], outputs[0], policy),)


_SIGNATURE = Signature(
    inputs=(Formal("theta", "T1"), Formal("size", "T2", vector=True)),
    outputs=(Formal("grid", "T1"),),
    types={"T1": dtypes.FLOATS, "T2": frozenset({"int64"})},
    attributes={"align_corners": Attribute("int", 0, choices=(0, 1))},
    ranks=range(3, 4),
)


class AffineGrid(BuiltInOperator):
    name = "AffineGrid"
    versions = Versions(name, {Opset(20): _SIGNATURE})
    bound = AffineGridBound()

    def implied_inputs(self, output_shapes: Sequence[Shape], attrs: Attrs, given: Collection[str]) -> Mapping[str, Any]:
        shape = output_shapes[0] if output_shapes else ()
        return {"size": [*shape[:1], 1, *shape[1:-1]]}  # The number of channels has no effect.

    def check(self, node: Node) -> Iterator[Violation]:
        theta, size, grid = node.tensors
        if theta.shape[1:] not in ((2, 3), (3, 4)):
            raise RuleError(theta, f"has the shape {list(theta.shape)}, but must be [N, 2, 3] or [N, 3, 4]")
        batch, _, *sizes = read_integers(size, theta.shape[1] + 2)
        if batch != theta.shape[0]:
            raise RuleError(size, f"gives a batch of {batch}, but {theta.name} has a batch of {theta.shape[0]}")
        yield from output_violations(grid, theta, (batch, *sizes, len(sizes)))

    def reference(self, call: Call) -> tuple[Array, ...]:
        theta, size = call.present_inputs
        sizes = size.tolist()[2:]
        aligned = call.keywords["align_corners"]
        matrix = np.expand_dims(theta.astype(np.float64), tuple(range(1, len(sizes) + 1)))
        with np.errstate(all="ignore"):
            axis_centres = [centres(np.arange(count), count, aligned) for count in sizes]
            coordinates = np.meshgrid(*axis_centres, indexing="ij", sparse=True)
            terms = [matrix[..., column] * axis[..., None] for column, axis in enumerate(reversed(coordinates))]
            translation = matrix[..., -1]
            return (round_to(np.asarray(sum(terms) + translation), theta.dtype),)

    def traits(self, node: Node) -> Traits:
        (grid,) = node.outputs
        return Traits(grid.rank, grid.dtype, align_corners=bool(self.keywords(node)["align_corners"]))
