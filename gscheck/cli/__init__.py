"""The command line: the options of each command, and a call into `tools`.

A command imports NumPy and the rest of gscheck only once it runs, so that `--help` and shell completion are quick.
"""
