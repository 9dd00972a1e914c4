"""Small whole models, written in ONNX's text format."""

import numpy as np
import onnx

from tests.support.needs import ROOT

_RNG = np.random.default_rng(0)
IMAGE = _RNG.random((1, 3, 12, 16), np.float32)
GRID = _RNG.uniform(-1.2, 1.2, (1, 12, 16, 2)).astype(np.float32)
#: Three warps in a row. Each samples what the one before it gave.
THREE_WARPS = """
(float[1, 3, 12, 16] image, float[1, 12, 16, 2] grid) => (float[1, 3, 12, 16] out) {
    half = Constant <value_float = 0.5> ()
    near = Mul(grid, half)
    [first] a = GridSample(image, grid)
    [second] b = GridSample(a, near)
    c = Add(b, image)
    [third] out = GridSample(c, grid)
}
"""


def model(graph, opset=20, functions="", **initializers):
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]>'
    parsed = onnx.parser.parse_model(f"{header} graph {graph} {functions}")
    for position, domain in [(2, "com.microsoft"), (1, "local")]:
        if f"{domain}." not in graph:
            del parsed.opset_import[position]
    for name, values in initializers.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return parsed


def spoilt(name):
    """The arguments that select an adapter of miscompiling.py, under the label "k"."""
    return ["-b", f"k=onnx:{ROOT}/tests/support/miscompiling.py:{name}"]


def statuses(results):
    return {name: result["status"] for name, result in results.items()}


def leaders(report):
    """The case that each finding leads with."""
    return [finding["smallest"].partition("::")[2] for finding in report["findings"]]


def deep_model(*, blocks, channels, size):
    """A 3x3 convolution and a Tanh, over and over. The bias keeps the values from dying away."""
    rng = np.random.default_rng(0)
    image = f"float[1, {channels}, {size}, {size}]"
    lines = [
        f"y{n} = Conv <pads = [1, 1, 1, 1]> (x{n}, weights{n}, bias)\nx{n + 1} = Tanh(y{n})" for n in range(blocks)
    ]
    shape, scale = (channels, channels, 3, 3), (9 * channels) ** -0.5
    weights = {f"weights{n}": scale * rng.standard_normal(shape, np.float32) for n in range(blocks)}
    body = "\n".join(lines)
    bias = rng.standard_normal(channels, np.float32)
    return model(f"({image} x0) => ({image} x{blocks}) {{ {body} }}", bias=bias, **weights)
