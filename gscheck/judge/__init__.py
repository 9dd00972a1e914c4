"""From what a backend did to a verdict, and from many verdicts to findings. Nothing here runs a backend."""
