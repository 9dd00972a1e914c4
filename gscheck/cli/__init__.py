"""The command line: one module or folder for each command.

A command imports NumPy and the rest of gscheck only once it runs, so that `--help` and shell completion are quick.
"""
