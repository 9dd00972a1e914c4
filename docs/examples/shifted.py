"""A kernel whose bug is in no catalogue: it samples a tenth of a pixel too far to the right."""

import gscheck


def grid_sample(x, grid, **attributes):
    shifted = grid.copy()
    shifted[..., 0] += 0.2 / x.shape[-1]
    return gscheck.grid_sample(x, shifted, **attributes)
