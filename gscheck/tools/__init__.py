"""The work of each command. `gate` is that of `run`."""
