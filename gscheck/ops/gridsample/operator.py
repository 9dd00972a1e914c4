"""GridSample's versions and rules."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.node import ONNX_DOMAIN, Call, Node, Opset
from gscheck.core.tensor import Tensor
from gscheck.core.traits import Traits
from gscheck.ops.fault import Catalogue
from gscheck.ops.gridsample.expectation import GridSampleBound
from gscheck.ops.gridsample.explainer import GridSampleExplainer
from gscheck.ops.gridsample.recipes import node_of
from gscheck.ops.gridsample.reference import MODES, PADDINGS, sampler_for
from gscheck.ops.gridsample.space import GridSampleSpace
from gscheck.ops.operator import BuiltInOperator, output_violations, require_valid
from gscheck.ops.signature import Attribute, Formal, Signature, Versions, Violation
from gscheck.text import plural

#: ONNX sets no upper limit on the rank. gscheck does, because cubic takes 4^axes taps for each element.
ANY_RANK = range(3, 11)
IMAGE_RANK = range(4, 5)
#: How the modes were spelled before opset 20.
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


class GridSample(BuiltInOperator):
    name = "GridSample"
    versions = Versions(
        name,
        {
            Opset(1, "com.microsoft"): _signature(dtypes.IEEE_FLOATS, IMAGE_RANK, OLD_MODES),
            Opset(16): _signature(dtypes.IEEE_FLOATS, IMAGE_RANK, OLD_MODES),
            Opset(20): _signature(dtypes.IEEE_FLOATS, ANY_RANK, {}),
            Opset(22): _signature(dtypes.FLOATS, ANY_RANK, {}),
        },
    )
    bound = GridSampleBound()
    catalogue = Catalogue("gscheck.ops.gridsample.faults", suites=("core", "edge"))
    space = GridSampleSpace()
    explainer = GridSampleExplainer()

    def __init__(self, domain: str = ONNX_DOMAIN) -> None:
        self.domain = domain

    def check(self, node: Node) -> Iterator[Violation]:
        x, grid, y = node.tensors
        if x.rank < ANY_RANK.start:
            return  # The signature reports this, and the other rules make no sense without a spatial axis.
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

    def valid_counterpart(self, node: Node) -> Node | None:
        x, grid, _ = node.tensors
        axes = max(x.rank - 2, 1)
        if grid.dtype in dtypes.FLOATS:
            grid_type = grid.dtype
        elif x.dtype in dtypes.FLOATS:
            grid_type = x.dtype
        else:
            grid_type = "float32"
        attributes = self.versions.newest.attributes
        valid_attrs = {name: value for name, value in node.attrs.items() if value in attributes[name].choices}
        small_image = np.ones([1, 1] + [2] * axes, dtypes.numpy_dtype(x.dtype))
        one_point = np.zeros([1] + [1] * axes + [axes], dtypes.numpy_dtype(grid_type))
        return node_of(small_image, one_point, valid_attrs)

    def traits(self, node: Node) -> Traits:
        x, grid, _ = node.tensors
        keywords = self.keywords(node)
        other_dtypes = () if grid.dtype == x.dtype else (("grid", grid.dtype),)
        return Traits(
            x.rank,
            x.dtype,
            other_dtypes,
            mode=str(keywords["mode"]),
            padding_mode=str(keywords["padding_mode"]),
            align_corners=bool(keywords["align_corners"]),
        )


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
    call = Call(
        op=GridSample.name,
        opset=Opset(22),
        attrs=attrs,
        keywords=attrs,
        input_names=("x", "grid"),
        inputs=(x, grid),
        outputs=(y,),
    )
    require_valid(GridSample(), call)
    return sampler_for(call).run()
