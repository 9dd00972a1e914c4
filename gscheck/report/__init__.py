"""The reports. Each renderer reads a `Run` and nothing else. registry.py lists those that are written to a file."""
