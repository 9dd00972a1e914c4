"""Make a Resize node from an image and lists of numbers."""

from collections.abc import Sequence

import numpy as np

from gscheck.core.dtypes import Array, name_of
from gscheck.core.node import Attrs, Node, Opset
from gscheck.core.tensor import Output, Tensor
from gscheck.ops.resize.attributes import DEFAULTS, SHIFTED, TRANSFORMATION
from gscheck.ops.resize.scaling import FIRST_DEFINED_OPSET, named_inputs, output_shape, read_scalings
from gscheck.ops.signature import PREFERRED_OPSET


def node_of(
    x: Array,
    attrs: Attrs,
    *,
    roi: Sequence[float] | None = None,
    scales: Sequence[float] | None = None,
    sizes: Sequence[int] | None = None,
) -> Node:
    """Exactly one of `scales` and `sizes` must be given."""
    inputs = [
        Tensor.of("x", x),
        Tensor.of("roi", np.array(roi, np.float32)) if roi else None,
        Tensor.of("scales", np.array(scales, np.float32)) if scales else None,
    ]
    if sizes:
        inputs.append(Tensor.of("sizes", np.array(sizes, np.int64)))
    opset = Opset(PREFERRED_OPSET)
    if attrs.get(TRANSFORMATION) == SHIFTED:
        opset = FIRST_DEFINED_OPSET
        attrs = {name: value for name, value in attrs.items() if name != "antialias"}  # It is 0, and came later.
    scalings = read_scalings(named_inputs(inputs, opset), {**DEFAULTS, **attrs})
    return Node(opset, attrs, tuple(inputs), (Output("y", name_of(x.dtype), output_shape(scalings)),))
