"""Wrong GridSample kernels, each written from the one sentence that describes its fault.

They share no code with gscheck and are not tuned to its diagnosis. `KERNELS` maps a fault's name to
`f(x, grid, *, mode, padding_mode, align_corners)`, and each is also an attribute of this module.
`correct` has no fault, and `noise` returns seeded random values.

A function receives its mode in one spelling, with the defaults filled in, so wrong_default,
old_spelling_unknown and new_spelling_unknown cannot be written here and are left out.
"""

import itertools
import math

import numpy as np

CHANNEL_TILE = 4
POINT_TILE = 64
WORKGROUP = 256
CHUNK = 1 << 18  # Output elements computed at a time, which bounds the temporaries.

# Faults that run one value of an attribute as another: (attribute, asked for, run as).
MISREAD = {
    "linear_as_nearest": ("mode", "linear", "nearest"),
    "nearest_as_linear": ("mode", "nearest", "linear"),
    "cubic_as_linear": ("mode", "cubic", "linear"),
    "linear_as_cubic": ("mode", "linear", "cubic"),
    "zeros_as_border": ("padding", "zeros", "border"),
    "border_as_zeros": ("padding", "border", "zeros"),
    "border_as_reflection": ("padding", "border", "reflection"),
    "reflection_as_border": ("padding", "reflection", "border"),
    "reflection_as_zeros": ("padding", "reflection", "zeros"),
    "always_aligned": ("aligned", False, True),
    "never_aligned": ("aligned", True, False),
}

# Faults that are a branch in the kernel.
SWITCHES = """
    far_weights_lost far_replaced_by_edge far_cast_overflows fold_count_overflows
    ties_differ_by_rank ties_up ties_away_from_zero ties_down nearest_low_edge nearest_floors
    cubic_coefficient cubic_position_clamped cubic_position_folded cubic_result_clipped
    aligned_on_some_axes whole_sample_masked weights_renormalised stand_in_times_zero
    last_pixel_excluded one_past_the_end one_fold_only other_mirror reflection_wraps zero_length_fold
    half_pixel_shift aligned_scale_too_large axes_swapped size_of_another_axis truncation_for_floor weights_swapped
    float32_positions float16_positions float32_result float16_weights float16_sums fixed_point_weights
    integer_weights subnormals_flushed wrong_output_type offset_in_16_bits offset_in_float32
    first_image_reused first_grid_reused channels_repeated input_channels_last output_channels_last
    grid_planar row_stride_wrong channel_tail_unwritten point_tail_unwritten past_dispatch_limit nothing_written
"""


def _through(values, dtype):
    """The values after being held in another type."""
    return values.astype(dtype).astype(values.dtype)


def _flushed(values):
    if values.dtype.kind != "f":
        return values
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, values * 0, values)


def _int32(values):
    """The cast as x86 does it: whatever does not fit becomes the lowest integer."""
    return np.where(np.abs(values) < 2.0**31, np.trunc(values), -(2.0**31))


def _stored(values, dtype):
    """The values in the output's type. Integers truncate and saturate."""
    if dtype.kind == "f" or values.dtype == dtype:
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    values = np.nan_to_num(values)
    return np.where(values >= limits.max, dtype.type(limits.max), np.maximum(values, limits.min).astype(dtype))


class _Launch:
    """One call of the kernel, with at most one bug switched on."""

    def __init__(self, bug, x, grid, mode, padding, aligned):
        self.bug, self.mode, self.padding, self.aligned = bug, mode, padding, aligned
        if bug in MISREAD:
            attribute, asked, used = MISREAD[bug]
            if getattr(self, attribute) == asked:
                setattr(self, attribute, used)
        self.x, self.grid = x, grid
        self.sizes = x.shape[2:]
        self.rank = len(self.sizes)
        self.work = np.dtype(np.float64 if np.float64 in (x.dtype, grid.dtype) else np.float32)

    def position(self, g, axis, aligned):
        """A normalised coordinate in pixels."""
        bug = self.bug
        size = self.sizes[(axis + 1) % self.rank if bug == "size_of_another_axis" else axis]
        g = g.astype(np.float32 if bug == "float32_positions" else self.work)
        if aligned:
            p = (g + 1) / 2 * (size if bug == "aligned_scale_too_large" else size - 1)
        else:
            p = ((g + 1) * size - 1) / 2
        if bug == "half_pixel_shift":
            p = p + 0.5
        if bug == "float16_positions":
            p = _through(p, np.float16)
        if bug == "far_replaced_by_edge":
            p = np.where(np.abs(p) >= 2.0**31, 0.0 if aligned else -0.5, p)
        largest = np.finfo(self.work).max
        return np.clip(p.astype(self.work), -largest, largest)

    def padded_early(self, p, size, aligned):
        """The position in those kernels that pad it before they choose the taps."""
        bug, cubic = self.bug, self.mode == "cubic"
        if bug == "cubic_position_clamped" and cubic and self.padding == "border":
            return np.clip(p, 0, size - 1)
        if self.padding != "reflection":
            return p
        low, span = (0.0, size - 1) if aligned else (-0.5, size)
        if span == 0:
            return p % 0 if bug == "zero_length_fold" else p
        distance = np.abs(p - low)
        if bug == "cubic_position_folded" and cubic:
            return np.clip(low + span - np.abs(distance % (2 * span) - span), 0, size - 1)
        if bug == "fold_count_overflows":
            count = _int32(distance / span)
            rest = distance - count * span
            folded = low + np.where(count % 2 == 0, rest, span - rest)
            return np.where(count < 0, np.clip(folded, -4, size + 3), p)
        return p

    def rounded(self, p):
        bug = self.bug
        if bug == "ties_away_from_zero" or (bug == "ties_differ_by_rank" and self.rank == 3):
            whole = np.trunc(p)
            return whole + np.sign(p) * (np.abs(p - whole) >= 0.5)
        if bug == "ties_up":
            return np.floor(p + 0.5)
        if bug == "ties_down":
            return np.ceil(p - 0.5)
        if bug == "nearest_low_edge":
            return np.trunc(p + 0.5)
        if bug == "nearest_floors":
            return np.floor(p)
        return np.rint(p)

    def weights(self, p, base):
        """Each tap's weight along one axis, by its step from the base pixel."""
        bug, t = self.bug, p - base
        if bug == "fixed_point_weights":
            t = np.rint(t * 256) / 256
        if bug == "weights_swapped":
            t = 1 - t
        if self.mode == "linear":
            return {0: (base + 1) - p if bug == "far_weights_lost" else 1 - t, 1: t}
        a = -0.5 if bug == "cubic_coefficient" else -0.75

        def inner(d):
            return ((a + 2) * d - (a + 3)) * d * d + 1

        def outer(d):
            return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a

        return {-1: outer(1 + t), 0: inner(t), 1: inner(1 - t), 2: outer(2 - t)}

    def pixel(self, base, step, size, aligned):
        """The pixel that a tap reads along one axis, and whether the tap counts."""
        bug = self.bug
        base = np.nan_to_num(base.astype(np.float64), nan=-(2.0**31))
        if bug == "far_cast_overflows":
            base = _int32(base)
        last = size - 1
        if self.padding == "reflection":
            centres = aligned != (bug == "other_mirror")
            period = max(2 * last, 1) if centres else 2 * size
            shift = 0 if centres else 1
            if bug == "reflection_wraps":
                i = (base % size + step) % size
            elif bug == "one_fold_only":
                i = base + step
                i = np.where(i < 0, -i - shift, np.where(i > last, period - shift - i, i))
            else:
                i = (base % period + step) % period
                i = np.where(i > last, period - shift - i, i)
        else:
            i = base + step
        if bug == "last_pixel_excluded":
            last -= 1
        if bug == "one_past_the_end":
            last += 1
        inside = (i >= 0) & (i <= last) if self.padding == "zeros" else np.ones(i.shape, bool)
        return np.clip(i, 0, max(last, 0)).astype(np.int64), inside

    def taps(self, points, axis):
        """The taps along one axis, as (offset, inside, weight)."""
        bug, size = self.bug, self.sizes[axis]
        aligned = self.aligned and not (bug == "aligned_on_some_axes" and axis < self.rank - 1)
        g = points[..., axis if bug == "axes_swapped" else self.rank - 1 - axis]
        p = self.padded_early(self.position(g, axis, aligned), size, aligned)
        if self.mode == "nearest":
            base, weights = self.rounded(p), {0: np.ones_like(p)}
        else:
            base = np.trunc(p) if bug == "truncation_for_floor" else np.floor(p)
            weights = self.weights(p, base)
        stride = math.prod(self.sizes[axis + 1 :])
        if bug == "row_stride_wrong" and axis == self.rank - 2:
            stride = self.sizes[-2]
        taps = []
        for step, weight in weights.items():
            index, inside = self.pixel(base, step, size, aligned)
            taps.append((index * stride, inside, weight))
        return taps

    def read(self, memory, offset):
        """Every channel's pixel at an offset within its plane. Memory beyond X is zeros."""
        bug = self.bug
        batch, channels = self.x.shape[:2]
        plane = math.prod(self.sizes)
        n, c = np.arange(batch)[:, None, None], np.arange(channels)[None, :, None]
        if bug == "first_image_reused":
            n = n * 0
        if bug == "channels_repeated":
            c = c * 0
        within = offset * channels + c if bug == "input_channels_last" else c * plane + offset
        address = n * channels * plane + within
        if bug == "offset_in_16_bits":
            address = _through(address, np.uint16)
        if bug == "offset_in_float32":
            address = _through(address, np.float32)
        return np.where(address < memory.size, memory.take(address, mode="clip"), 0)

    def sample(self, memory, points):
        """The values, shaped (N, C, P), at points shaped (N, 1, P, rank)."""
        bug = self.bug
        total, weight_inside, all_inside = 0, 0, True
        for tap in itertools.product(*(self.taps(points, axis) for axis in range(self.rank))):
            offsets, insides, weights = zip(*tap, strict=True)
            inside, weight = np.logical_and.reduce(insides), math.prod(weights)
            value = self.read(memory, sum(offsets))
            if self.mode == "nearest":
                return value * inside if bug == "stand_in_times_zero" else np.where(inside, value, 0)
            if bug == "float16_weights":
                weight = _through(weight, np.float16)
            if bug == "integer_weights" and self.x.dtype.kind != "f":
                weight = np.trunc(weight)
            value, kept = value.astype(self.work), np.where(inside, weight, 0)
            total = total + (value * kept if bug == "stand_in_times_zero" else np.where(inside, value * weight, 0))
            if bug == "float16_sums":
                total = _through(total, np.float16)
            weight_inside = weight_inside + kept
            all_inside = all_inside & (inside | (weight == 0))
        if bug == "whole_sample_masked":
            return np.where(all_inside, total, 0)
        if bug == "weights_renormalised":
            return np.where(weight_inside != 0, total / weight_inside, 0)
        return total

    def run(self):
        bug, x, grid = self.bug, self.x, self.grid
        batch, channels = x.shape[:2]
        count = math.prod(grid.shape[1:-1])
        shape = (batch, channels, *grid.shape[1:-1])
        dtype = x.dtype
        if bug == "wrong_output_type":
            dtype = self.work
        y = np.zeros((batch, channels, count), dtype)
        if y.size == 0 or bug == "nothing_written":
            return y.reshape(shape)

        memory = x.ravel()
        if bug == "float32_result":
            memory = _stored(memory.astype(np.float32), x.dtype)
        if bug == "subnormals_flushed":
            memory = _flushed(memory)
        points = grid.reshape(batch, 1, count, self.rank)
        if bug == "grid_planar":
            points = grid.reshape(batch, 1, self.rank, count).swapaxes(2, 3)
        if bug == "first_grid_reused":
            points = points[:1]

        step = max(CHUNK // (batch * channels), 1)
        for start in range(0, count, step):
            values = self.sample(memory, points[:, :, start : start + step])
            if bug == "float32_result":
                values = values.astype(np.float32)
            y[:, :, start : start + step] = _stored(values, dtype)

        if bug == "cubic_result_clipped" and self.mode == "cubic":
            y = np.clip(y, np.fmin.reduce(memory), np.fmax.reduce(memory))
        if bug == "subnormals_flushed":
            y = _flushed(y)
        if bug == "output_channels_last":
            y = y.swapaxes(1, 2)
        if bug == "channel_tail_unwritten":
            y[:, channels - channels % CHANNEL_TILE :] = 0
        if bug == "point_tail_unwritten":
            y[:, :, count - count % POINT_TILE :] = 0
        if bug == "past_dispatch_limit":
            y.reshape(-1)[65_535 * WORKGROUP :] = 0
        return np.ascontiguousarray(y).reshape(shape)


def _require_supported(x, grid):
    floats = (np.float16, np.float32, np.float64)
    if (x.dtype not in floats and x.dtype.kind not in "iu") or grid.dtype not in floats:
        raise NotImplementedError(f"X of type {x.dtype} with a grid of type {grid.dtype}")
    if not 3 <= x.ndim <= 5:
        raise NotImplementedError(f"{x.ndim - 2} spatial axes")
    if 0 in x.shape[2:]:
        raise NotImplementedError("an empty image")


def _kernel(bug):
    def kernel(x, grid, *, mode, padding_mode, align_corners):
        _require_supported(x, grid)
        with np.errstate(all="ignore"):
            return _Launch(bug, x, grid, mode, padding_mode, bool(align_corners)).run()

    kernel.__name__ = kernel.__qualname__ = bug or "correct"
    return kernel


def noise(x, grid, *, mode, padding_mode, align_corners):
    """Seeded random values of the right shape and type."""
    _require_supported(x, grid)
    shape = (*x.shape[:2], *grid.shape[1:-1])
    rng = np.random.default_rng(0)
    return (rng.standard_normal(shape) if x.dtype.kind == "f" else rng.integers(0, 100, shape)).astype(x.dtype)


correct = _kernel(None)
KERNELS = {name: _kernel(name) for name in (*MISREAD, *SWITCHES.split())}


def __getattr__(name):
    if name in KERNELS:
        return KERNELS[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
