"""The `exec:COMMAND` backend."""
