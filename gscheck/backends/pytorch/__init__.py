"""`torch` and `torch:DEVICE`. `backend` is the place to start."""
