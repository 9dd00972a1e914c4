"""Ten faulty GridSample kernels, each wrong on one specialised path and correct everywhere else."""

import numpy as np

from tests.support.correct_kernels import (
    axis_taps,
    fetch,
    kernel,
    keys_weights,
    split,
    tap_by_tap,
    textbook_position,
    weighted_sum,
)


def _confined(axes, dtype, *path, when=lambda x, grid: True):
    """Use the decorated sampler for one rank, type of X, (mode, padding, alignment) and size class only."""

    def decorate(sample):
        faulty = kernel(sample)

        def run(x, grid, *, mode, padding_mode, align_corners):
            taken = (x.ndim - 2, x.dtype.name, mode, padding_mode, bool(align_corners)) == (axes, dtype, *path)
            chosen = faulty if taken and when(x, grid) else tap_by_tap
            return chosen(x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)

        run.__name__, run.__qualname__, run.__doc__ = sample.__name__, sample.__qualname__, sample.__doc__
        run.path = (axes + 2, dtype, *path)
        return run

    return decorate


def _positions(image, coordinates, aligned):
    return [textbook_position(g, size, aligned) for g, size in zip(coordinates, image.shape[1:-1], strict=True)]


def _sample_at(image, positions, mode, padding, aligned):
    return weighted_sum(image, [axis_taps(position, mode) for position in positions], padding, aligned)


@_confined(2, "float32", "linear", "zeros", False, when=lambda x, grid: x.shape[1] % 4 == 0)
def paired_load_crosses_row(image, coordinates, mode, padding, aligned):
    """With channels a multiple of 4, the tap just past a row's end reads the next row's first pixel."""
    next_row_start = np.zeros_like(image[:, :, :1])
    next_row_start[:, :-1] = image[:, 1:, :1]
    rows, columns = _positions(image, coordinates, aligned)
    left, (right, weight) = axis_taps(columns, mode)
    # The left tap's bounds check is sound, so it never reaches the extra column.
    left = (np.where(left[0] < image.shape[2], left[0], -1), left[1])
    widened = np.concatenate([image, next_row_start], axis=2)
    return weighted_sum(widened, [axis_taps(rows, mode), [left, (right, weight)]], padding, aligned)


@_confined(2, "float16", "linear", "border", True)
def position_stored_in_half(image, coordinates, mode, padding, aligned):
    """Clamped positions pass through a float16 buffer, which coarsens their fraction on large images."""
    positions = [
        np.clip(position, 0, min(size - 1, 65504)).astype(np.float16).astype(image.dtype)
        for position, size in zip(_positions(image, coordinates, aligned), image.shape[1:-1], strict=True)
    ]
    return _sample_at(image, positions, mode, padding, aligned)


@_confined(3, "float32", "nearest", "zeros", False)
def depth_ties_round_up(image, coordinates, mode, padding, aligned):
    """The depth axis alone rounds with floor(position + 0.5)."""
    depth, *plane = _positions(image, coordinates, aligned)
    return _sample_at(image, [np.floor(depth + 0.5), *plane], mode, padding, aligned)


@_confined(2, "float64", "cubic", "reflection", False)
def single_precision_weights(image, coordinates, mode, padding, aligned):
    """The float64 path shares the float32 routine for cubic weights."""
    axes = []
    for position in _positions(image, coordinates, aligned):
        indices, t = split(position, mode)
        weights = [weight.astype(image.dtype) for weight in keys_weights(t.astype(np.float32))]
        axes.append(list(zip(indices, weights, strict=True)))
    return weighted_sum(image, axes, padding, aligned)


@_confined(1, "float32", "cubic", "border", True)
def edge_shortcut_too_early(image, coordinates, mode, padding, aligned):
    """Points past the last pixel return it at once, though one tap still reaches its neighbour."""
    (position,) = _positions(image, coordinates, aligned)
    return _sample_at(image, [np.minimum(position, image.shape[1] - 1)], mode, padding, aligned)


@_confined(3, "float16", "linear", "reflection", True)
def reflects_twice_at_most(image, coordinates, mode, padding, aligned):
    """An unrolled fold mirrors at the low edge, the high edge and the low edge again, then clamps."""
    positions = []
    for position, size in zip(_positions(image, coordinates, aligned), image.shape[1:-1], strict=True):
        folded = np.abs(position)
        folded = np.abs(np.where(folded > size - 1, 2 * (size - 1) - folded, folded))
        positions.append(np.minimum(folded, size - 1))
    return _sample_at(image, positions, mode, padding, aligned)


@_confined(2, "float32", "cubic", "zeros", True, when=lambda x, grid: x.shape[1] > 16)
def channel_tail_skips_corner_mask(image, coordinates, mode, padding, aligned):
    """Channels left over from blocks of 16 do not mask the last of the 16 taps when only its row is outside."""
    axes = [axis_taps(position, mode) for position in _positions(image, coordinates, aligned)]
    result = weighted_sum(image, axes, padding, aligned)
    (row, row_weight), (column, column_weight) = axes[0][-1], axes[1][-1]
    clamped = np.clip(row, 0, image.shape[1] - 1)
    stray = (row_weight * column_weight)[..., None] * fetch(image, [clamped, column], padding, aligned)
    tail = image.shape[-1] // 16 * 16
    result[..., tail:] += np.where((row != clamped)[..., None], stray, 0)[..., tail:]
    return result


@_confined(2, "float16", "nearest", "border", False, when=lambda x, grid: grid.shape[1] * grid.shape[2] > 64)
def partial_tile_keeps_stale_row(image, coordinates, mode, padding, aligned):
    """In a final partial tile of 64 points, the last point keeps the previous tile's row coordinate."""
    rows, columns = _positions(image, coordinates, aligned)
    if rows.shape[1] % 64:
        rows[:, -1] = rows[:, -65]
    return _sample_at(image, [rows, columns], mode, padding, aligned)


@_confined(3, "float64", "linear", "border", False, when=lambda x, grid: len(x) > 1)
def depth_clamped_across_batch(image, coordinates, mode, padding, aligned):
    """The tap behind a volume's last slice is clamped to the whole batch, so it reads the next volume."""
    depth, *plane = _positions(image, coordinates, aligned)
    following = np.concatenate([image[1:, :1], image[-1:, -1:]])
    depth = np.minimum(depth, image.shape[1] - 0.5)
    return _sample_at(np.concatenate([image, following], axis=1), [depth, *plane], mode, padding, aligned)


@_confined(1, "float64", "linear", "zeros", True)
def masks_by_multiplying(image, coordinates, mode, padding, aligned):
    """Outside taps read the edge pixel with a zero weight, so an infinite or NaN edge leaks out."""
    (position,) = _positions(image, coordinates, aligned)
    taps = [(index, weight * ((index >= 0) & (index < image.shape[1]))) for index, weight in axis_taps(position, mode)]
    return weighted_sum(image, [taps], "border", aligned)


KERNELS = {
    function.__name__: function
    for function in (
        paired_load_crosses_row,
        position_stored_in_half,
        depth_ties_round_up,
        single_precision_weights,
        edge_shortcut_too_early,
        reflects_twice_at_most,
        channel_tail_skips_corner_mask,
        partial_tile_keeps_stale_row,
        depth_clamped_across_batch,
        masks_by_multiplying,
    )
}
