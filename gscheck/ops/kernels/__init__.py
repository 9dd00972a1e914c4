"""NumPy kernels for the operators that do most of a model's work, and for which the onnx package is slow or wrong.

A kernel takes the node's inputs in order, with floats in float64, and its attributes by keyword. It returns one output
or a tuple of them. Unlike a built-in operator, it has no rounding bound. It raises an error if the sizes of its
inputs do not fit each other, which is how the search for a small reproducer learns that it has cut too much away.
"""

from collections.abc import Callable
from typing import Any

from gscheck.ops.kernels import normalizer, quantised, windows

KERNELS: dict[str, Callable[..., Any]] = {
    "AveragePool": windows.average_pool,
    "Conv": windows.conv,
    "ConvInteger": quantised.conv_integer,
    "ConvTranspose": windows.conv_transpose,
    "DequantizeLinear": quantised.dequantise,
    "DynamicQuantizeLinear": quantised.dynamic_quantise,
    "MatMulInteger": quantised.matmul_integer,
    "MaxPool": windows.max_pool,
    "Normalizer": normalizer.normalize,
    "QLinearConv": quantised.qlinear_conv,
    "QLinearMatMul": quantised.qlinear_matmul,
    "QuantizeLinear": quantised.quantise,
}
