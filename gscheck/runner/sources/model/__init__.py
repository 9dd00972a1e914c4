"""Judge a backend on the user's model: its outputs as it ships, and each node on the inputs that the backend gave it.

A `trial` is one backend on one set of `feeds`. `node_verdicts` judges its nodes, and asks the `witnesses` before it
blames one. `output_verdicts` judges its outputs, and has `fusion` search for a bug that no single node shows.
`source` puts these together, and `reduction` cuts a failure down for a reproducer.
"""
