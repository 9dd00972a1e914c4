"""From what a backend did to a verdict, and how that compares with a baseline. Nothing here runs a backend."""
