"""`gscheck audit`."""
