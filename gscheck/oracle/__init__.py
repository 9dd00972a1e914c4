"""What a case's outputs should be, and how far to trust whoever says so.

`expected` is the place to start. For an operator that has no built-in reference, the oracle is the onnx package, and
`weighing` checks its answer with further calls to it and to other runtimes.
"""
