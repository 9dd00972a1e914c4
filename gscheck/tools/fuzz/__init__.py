"""`fuzz`: a search for failures with random cases. `campaign` is the place to start."""
