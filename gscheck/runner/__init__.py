"""Which cases run where, and in what order. check.py shows the whole flow for one case."""
