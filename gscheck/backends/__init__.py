"""Everything that can run a case. `protocol.py` says what a backend is, and `registry.py` lists them all."""
