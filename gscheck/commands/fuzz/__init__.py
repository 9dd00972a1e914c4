"""`gscheck fuzz`."""
