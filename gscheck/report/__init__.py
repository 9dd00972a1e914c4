"""Reports. Each reads a `Run` and nothing else."""
