"""The reports. Each reads a `Run` and nothing else. formats.py lists those that are written to a file."""
