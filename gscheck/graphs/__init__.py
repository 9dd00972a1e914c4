"""All that gscheck can work out about an ONNX model by itself. Nothing here starts a runtime.

`model` reads the file, and `cutting` makes other graphs of it. `reference` computes any of its tensors from any others,
with `local_kernels` for each node. `allowance` says how far rounding may move such a tensor, by runs with the `noise`
of a correct kernel, and `lost_precision` says which nodes that rounding comes from.
"""
