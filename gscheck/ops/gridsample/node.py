"""Make a GridSample node from arrays."""

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Attrs, Node, Opset
from gscheck.core.tensor import Output, Tensor


def node_of(x: Array, grid: Array, attrs: Attrs) -> Node:
    """The node is at opset 20, unless a type needs a later one."""
    y = Output("y", name_of(x.dtype), (*x.shape[:2], *grid.shape[1:-1]))
    opset = Opset(22 if "bfloat16" in (y.dtype, name_of(grid.dtype)) else 20)
    return Node(opset, attrs, (Tensor.of("x", x), Tensor.of("grid", grid)), (y,))
