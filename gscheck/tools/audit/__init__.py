"""`audit`: mutation testing of a set of cases. `scoring` is the place to start."""
