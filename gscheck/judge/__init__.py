"""Pure functions from a backend's outputs to a verdict."""
