"""AffineGrid: the sampling grid of an affine map."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import PRECISION, Array, name_of, round_outward, round_to
from gscheck.model.node import Attrs, Call, Node, Opset
from gscheck.model.policy import Policy
from gscheck.model.tensor import Shape
from gscheck.model.traits import Traits
from gscheck.ops.axes import RuleError, numbers
from gscheck.ops.expectation import AcceptedRange, Expectation, OpenQuestion
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.parts import RoundingBound
from gscheck.ops.signature import Attribute, Formal, Signature, Violation
from gscheck.ops.versions import Versions

#: Where runtimes put the one pixel of an aligned axis of size 1: PyTorch, the onnx package, ONNX Runtime.
LONE_PIXEL = (0.0, -1.0, 1.0)
#: The absolute error of a pixel centre's coordinate, in units of roundoff: a division, a product and a sum or two.
_CENTRE_ERROR = 8


def centres(index: Array, size: int, aligned: int, lone_pixel: float = LONE_PIXEL[0]) -> Array:
    """The coordinates, from -1 to 1, of some pixels of an axis."""
    if aligned and size == 1:
        return np.full(index.shape, lone_pixel)
    return np.asarray((2 * index + 1 - size) / (size - aligned))


class AffineGridExpectation(Expectation):
    def __init__(self, theta: Array, aligned: int, values: Array, policy: Policy) -> None:
        super().__init__(values)
        self.precision = PRECISION[policy.working_precision(name_of(theta.dtype)).kernel]
        self.theta, self.aligned = theta.astype(np.float64), aligned
        self.sizes = values.shape[-2:0:-1]  # innermost first, as theta's columns are
        self.lone = [column for column, size in enumerate(self.sizes) if aligned and size == 1]

    def find_questions(self) -> Iterator[OpenQuestion]:
        moved = (self.theta[:, :, self.lone] != 0).any(axis=2)
        mask = np.expand_dims(moved, tuple(range(1, self.values.ndim - 1)))
        yield OpenQuestion("an aligned axis of size 1", np.broadcast_to(mask, self.values.shape))

    def accepted_range(self, elements: Array, *, open_answers: bool) -> AcceptedRange:
        item, *pixel, row = np.unravel_index(elements, self.values.shape)
        theta, reference = self.theta[item, row], self.values.flat[elements]
        precision = self.precision
        lows, highs = [], []
        for lone_pixel in LONE_PIXEL if open_answers and self.lone else LONE_PIXEL[:1]:
            base = [centres(i, size, self.aligned, lone_pixel) for i, size in zip(pixel[::-1], self.sizes, strict=True)]
            with np.errstate(all="ignore"):
                terms = theta * np.stack([*base, np.ones(len(elements))], axis=1)
                steps = _CENTRE_ERROR * abs(theta[:, :-1]).sum(axis=1) + 2 * terms.shape[1] * abs(terms).sum(axis=1)
                value, radius = terms.sum(axis=1), steps * precision.unit + terms.shape[1] * precision.tiny
                low, high = round_outward(value - radius, value + radius, self.values.dtype)
            lows.append(np.where(np.isfinite(radius), low, reference))
            highs.append(np.where(np.isfinite(radius), high, reference))
        return AcceptedRange(np.stack(lows), np.stack(highs), is_range=True)


class AffineGridBound(RoundingBound):
    def expectations(self, call: Call, outputs: Sequence[Array], policy: Policy) -> tuple[Expectation, ...]:
        return (AffineGridExpectation(call.arrays[0], call.keywords["align_corners"], outputs[0], policy),)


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
        return {"size": [*shape[:1], 1, *shape[1:-1]]}  # the number of channels has no effect

    def check(self, node: Node) -> Iterator[Violation]:
        theta, size, grid = node.tensors
        if theta.shape[1:] not in ((2, 3), (3, 4)):
            raise RuleError(theta, f"has the shape {list(theta.shape)}, but must be [N, 2, 3] or [N, 3, 4]")
        batch, _, *sizes = numbers(size, theta.shape[1] + 2)
        if batch != theta.shape[0]:
            raise RuleError(size, f"gives a batch of {batch}, but {theta.name} has a batch of {theta.shape[0]}")
        yield from output_violations(grid, theta, (batch, *sizes, len(sizes)))

    def reference(self, call: Call) -> tuple[Array, ...]:
        theta, size = call.arrays
        sizes, aligned = size.tolist()[2:], call.keywords["align_corners"]
        matrix = np.expand_dims(theta.astype(np.float64), tuple(range(1, len(sizes) + 1)))
        with np.errstate(all="ignore"):
            base = np.meshgrid(*(centres(np.arange(n), n, aligned) for n in sizes), indexing="ij", sparse=True)
            terms = (matrix[..., column] * axis[..., None] for column, axis in enumerate(reversed(base)))
            return (round_to(np.asarray(sum(itertools.chain(terms, [matrix[..., -1]]))), theta.dtype),)

    def traits(self, node: Node) -> Traits:
        (grid,) = node.outputs
        alignment = "aligned" if self.keywords(node)["align_corners"] else "unaligned"
        return Traits(grid.rank, grid.dtype, choices=(("alignment", alignment),))
