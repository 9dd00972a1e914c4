"""Small whole models, written in ONNX's text format."""

import numpy as np
import onnx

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
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1]>'
    parsed = onnx.parser.parse_model(f"{header} graph {graph} {functions}")
    if not functions:
        del parsed.opset_import[1:]
    for name, values in initializers.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return parsed


def deep_model(*, warps, channels, size):
    """1x1 convolutions in turn with warps. The weights take `4 * warps * channels**2` bytes."""
    rng = np.random.default_rng(0)
    image = f"float[1, {channels}, {size}, {size}]"
    lines = [
        f"mixed{n} = Conv(x{n}, weights{n})\n[warp{n}] x{n + 1} = GridSample(mixed{n}, grid)" for n in range(warps)
    ]
    weights = {
        f"weights{n}": rng.standard_normal((channels, channels, 1, 1), np.float32) / channels**0.5 for n in range(warps)
    }
    body = "\n".join(lines)
    return model(f"({image} x0, float[1, {size}, {size}, 2] grid) => ({image} x{warps}) {{ {body} }}", **weights)
