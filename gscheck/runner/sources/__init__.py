"""The sources of observations: backends that run fixtures, a whole model, and outputs that were saved earlier."""
