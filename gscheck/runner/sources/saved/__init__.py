"""Outputs that the user already has, with no fixture and no backend. `source` is the place to start."""
