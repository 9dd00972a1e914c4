"""Selection, worker processes and time limits."""
