"""A baseline: the results that are known not to pass. It decides whether a result fails the run, never its status.

`entries` holds the data, `standing` compares a result with it, `updating` records a run, and `file` is its format.
"""
