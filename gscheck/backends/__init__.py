"""The `Backend` protocol, and one module for each backend."""
