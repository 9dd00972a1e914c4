"""GridSample's versions and rules."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import ONNX_DOMAIN, Call, Node, Opset
from gscheck.model.tensor import Tensor
from gscheck.ops.expectation import Expectation
from gscheck.ops.fault import Fault, Imitator
from gscheck.ops.gridsample import fuzzing
from gscheck.ops.gridsample.expectation import GridSampleExpectation
from gscheck.ops.gridsample.reference import MODES, PADDINGS, Sampler
from gscheck.ops.operator import Operator, output_violations
from gscheck.ops.signature import Attribute, Formal, Signature, Violation
from gscheck.text import plural

#: ONNX sets no upper limit. This one is gscheck's: cubic takes 4^axes taps for each element.
ANY_RANK = range(3, 11)
IMAGE_RANK = range(4, 5)
OLD_MODES = {"linear": "bilinear", "cubic": "bicubic"}


def _signature(floats: frozenset[str], ranks: range, renamed: Mapping[str, str]) -> Signature:
    modes = tuple(renamed.get(mode, mode) for mode in MODES)
    return Signature(
        inputs=(Formal("X", "T1"), Formal("grid", "T2")),
        outputs=(Formal("Y", "T1"),),
        types={"T1": floats | dtypes.INTEGERS | {"bool"}, "T2": floats},
        attributes={
            "mode": Attribute("string", modes[0], choices=modes, renamed=renamed),
            "padding_mode": Attribute("string", "zeros", choices=PADDINGS),
            "align_corners": Attribute("int", 0, choices=(0, 1)),
        },
        ranks=ranks,
    )


def sampler_for(call: Call) -> Sampler:
    x, grid = call.arrays
    return Sampler(x, grid, **call.keywords)


class GridSample(Operator):
    name = "GridSample"

    def __init__(self, domain: str = ONNX_DOMAIN) -> None:
        self.domain = domain
        self.versions = {
            Opset(1, "com.microsoft"): _signature(dtypes.IEEE_FLOATS, IMAGE_RANK, OLD_MODES),
            Opset(16): _signature(dtypes.IEEE_FLOATS, IMAGE_RANK, OLD_MODES),
            Opset(20): _signature(dtypes.IEEE_FLOATS, ANY_RANK, {}),
            Opset(22): _signature(dtypes.FLOATS, ANY_RANK, {}),
        }

    def check(self, node: Node) -> Iterator[Violation]:
        x, grid, y = node.tensors
        if x.rank < ANY_RANK.start:
            return  # the signature has said so, and nothing else follows from such a shape
        where = ("inputs", grid.name, "shape")
        if grid.rank != x.rank:
            yield Violation(where, f"has rank {grid.rank}, but {x.name} has rank {x.rank}", "they must agree")
            return
        if grid.shape[-1] != x.rank - 2:
            axes = f"{x.rank - 2} spatial {'axis' if x.rank == 3 else 'axes'}"
            cause = f"gives {plural(grid.shape[-1], 'coordinate')} for each point, but {x.name} has {axes}"
            yield Violation(where, cause, f"the last size must be {x.rank - 2}")
        if grid.shape[0] != x.shape[0]:
            yield Violation(where, f"has a batch of {grid.shape[0]}, but {x.name} has a batch of {x.shape[0]}")
        yield from output_violations(y, x, (*x.shape[:2], *grid.shape[1:-1]))

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (sampler_for(call).run(),)

    def expect(self, call: Call, outputs: Sequence[Array]) -> tuple[Expectation, ...]:
        return (GridSampleExpectation(sampler_for(call), outputs[0]),)

    def valid_like(self, node: Node) -> Node | None:
        x, grid, _ = node.tensors
        axes = max(x.rank - 2, 1)
        grid_type = grid.dtype if grid.dtype in dtypes.FLOATS else x.dtype if x.dtype in dtypes.FLOATS else "float32"
        attrs = {name: value for name, value in node.attrs.items() if value in self.newest.attributes[name].choices}
        image = np.ones((1, 1, *[2] * axes), dtypes.numpy_dtype(x.dtype))
        return fuzzing.node_of(image, np.zeros((1, *[1] * axes, axes), dtypes.numpy_dtype(grid_type)), attrs)

    def faults(self) -> Sequence[Fault]:
        from gscheck.ops.gridsample.faults import CATALOGUE  # only a failure needs it

        return CATALOGUE

    def imitator(self, call: Call, expectation: Expectation, elements: Array) -> Imitator:
        from gscheck.ops.gridsample.faults.base import imitator

        assert isinstance(expectation, GridSampleExpectation)
        return imitator(call, expectation, elements)

    def paths(self) -> list[dict[str, str]]:
        values = {
            "rank": ("3-D", "4-D", "5-D"),
            "type": ("float32", "float16", "float64"),
            "mode": MODES,
            "padding": PADDINGS,
            "alignment": ("unaligned", "aligned"),
        }
        return [dict(zip(values, path, strict=True)) for path in itertools.product(*values.values())]

    def draw(self, rng: np.random.Generator) -> Node:
        return fuzzing.draw(rng)

    def simpler(self, node: Node, culprit: int | None) -> Iterator[Node]:
        return fuzzing.simpler(node, culprit)

    def onnx_reference_limit(self, call: Call) -> int:
        taps = {"cubic": 4, "nearest": 1}.get(call.keywords["mode"], 2)
        return min(8192, 32_768 // int(taps ** max(call.arrays[0].ndim - 2, 0)))

    def traits(self, node: Node) -> dict[str, str]:
        x, grid, _ = node.tensors
        keywords = self.keywords(node)
        return {
            "rank": f"{x.rank}-D",
            "type": x.dtype if x.dtype == grid.dtype else f"{x.dtype} with a {grid.dtype} grid",
            "mode": str(keywords["mode"]),
            "padding": str(keywords["padding_mode"]),
            "alignment": "aligned" if keywords["align_corners"] else "unaligned",
        }


def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Array:
    """The reference for GridSample. Raises ValueError for inputs that ONNX does not allow."""
    x, grid = np.asarray(x), np.asarray(grid)
    attrs = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    y = Tensor("y", x.dtype.name, (*x.shape[:2], *grid.shape[1:-1]))
    call = Call(GridSample.name, Opset(22), attrs, attrs, ("x", "grid"), (x, grid), (y,))
    GridSample().require_valid(call)
    return sampler_for(call).run()
