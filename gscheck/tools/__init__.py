"""The work of each command besides `run` and `judge`."""
