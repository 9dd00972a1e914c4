"""Find out which faults of the catalogue reproduce the failures of a run. `whole_run` is the place to start."""
