"""Find out whether a backend fails only because it computes in a narrower type than the run allowed."""
