"""`gscheck merge`."""
