"""`gscheck explain`."""
