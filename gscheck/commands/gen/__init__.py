"""`gscheck gen`."""
