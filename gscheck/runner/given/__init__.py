"""Judge outputs that the user already has, with no fixture and no backend. `judging.py` is the place to start."""
