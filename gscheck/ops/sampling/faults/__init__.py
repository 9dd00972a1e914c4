"""How to describe and simulate the faults of a sampling operator, and the faults that any such operator can have."""
