"""The oracle for a whole model.

`reference` computes any of its tensors from any others, with `node_kernels` for each node. `allowance` says how far
rounding may move such a tensor, by runs with the `noise` of a correct kernel, and `lost_precision` says which nodes
that rounding comes from.
"""
