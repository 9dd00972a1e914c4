"""A correct kernel and two faulty ones that take the same time, so that only gscheck's own work differs.

They use the reference, because a slower kernel would hide the time that failures cost.
"""

import gscheck


def correct(x, grid, **attributes):
    return gscheck.grid_sample(x, grid, **attributes)


def never_aligned(x, grid, **attributes):
    """It ignores `align_corners`, and so fails about half of the default cases."""
    return gscheck.grid_sample(x, grid, **(attributes | {"align_corners": 0}))


def squared(x, grid, **attributes):
    """No fault of the catalogue does this, so diagnosis cannot stop early."""
    return gscheck.grid_sample(x, grid, **attributes) ** 2
