"""Group the failures of a run by cause, and say of each group only what the whole run supports."""
