"""The designs of the bundled suites. A module that is named after a suite has a `build()` that returns its cases.

`builders.py` holds what every design uses, and `gridsample_builders.py` what `core`, `edge` and `large` share.
`reported/` holds cases modelled on public bug reports. scripts/make_suites.py adds the tolerances and pins, and writes
the files.
"""
