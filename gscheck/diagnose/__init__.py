"""Say what is wrong with a backend, from all the cases that it ran. `examination` is the place to start.

Diagnosis is a `table` with a row for each fault and a column for each case. A cell comes from a `replay` of the case.
The `findings` are the fewest rows that cover the failures, and `paths` and `conditions` say when a bug shows.
"""
