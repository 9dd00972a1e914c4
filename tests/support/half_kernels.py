"""GridSample kernels that round every step to a narrow type, as phones and NPUs do. They use none of gscheck's maths.

Each has the signature `f(x, grid, *, mode, padding_mode, align_corners)`. Those that are attributes of this module
hold pixels, weights and sums in float16, and positions in float32. `kernel` makes them in other types.
"""

import functools
import itertools
import math

import ml_dtypes
import numpy as np

from gscheck.core.backend import Info
from tests.support import black_box
from tests.support.correct_kernels import fetch

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32, "float64": np.float64}
STEPS = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}
# Beyond any image, and small enough that tap indices fit in int64.
FAR = 2.0**60


class Narrow:
    """An array whose every operation is rounded to one type. NumPy would widen bfloat16 in some of them."""

    def __init__(self, values, dtype, flush=False):
        self.dtype, self.flush = dtype, flush
        self.values = np.asarray(values, np.float64).astype(dtype).astype(np.float64)
        if flush:
            self.values = np.where(abs(self.values) < float(ml_dtypes.finfo(dtype).smallest_normal), 0, self.values)

    def like(self, values):
        return values if isinstance(values, Narrow) else Narrow(values, self.dtype, self.flush)

    def __add__(self, other):
        return self.like(self.values + self.like(other).values)

    def __sub__(self, other):
        return self.like(self.values - self.like(other).values)

    def __rsub__(self, other):
        return self.like(other) - self

    def __mul__(self, other):
        return self.like(self.values * self.like(other).values)

    __radd__ = __add__
    __rmul__ = __mul__


def horner_weights(t, a=-0.75):
    def inner(d):
        return ((a + 2) * d - (a + 3)) * d * d + 1

    def outer(d):
        return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a

    return [outer(t + 1), inner(t), inner(1 - t), outer(2 - t)]


def power_weights(t, a=-0.75):
    """Keys' kernel as textbooks print it. Its terms cancel the most, so it rounds the worst."""

    def inner(d):
        return (a + 2) * (d * d * d) - (a + 3) * (d * d) + 1

    def outer(d):
        return a * (d * d * d) - 5 * a * (d * d) + 8 * a * d - 4 * a

    return [outer(t + 1), inner(t), inner(1 - t), outer(2 - t)]


def remainder_weights(t):
    """The last weight is whatever makes the sum 1, as in OpenCV."""
    first, second, third, _ = horner_weights(t)
    return [first, second, third, 1 - first - second - third]


class TapByTap:
    """The textbook position. Each tap's weights are multiplied together, and there is one running sum."""

    cubic_weights = staticmethod(horner_weights)

    def __init__(self, mode, padding, aligned, hold, hold_position):
        self.mode, self.padding, self.aligned = mode, padding, aligned
        self.hold, self.hold_position = hold, hold_position

    def position(self, g, size):
        return (g + 1) * 0.5 * (size - 1) if self.aligned else ((g + 1) * size - 1) * 0.5

    def split(self, g, size):
        """The taps' indices along one axis, and the fraction in the type of the values."""
        position = np.clip(np.nan_to_num(self.position(self.hold_position(g), size).values), -FAR, FAR)
        base = np.rint(position) if self.mode == "nearest" else np.floor(position)
        fraction = self.hold_position(position - base).values
        return [base.astype(np.int64) + step for step in STEPS[self.mode]], self.hold(fraction[..., None])

    def weights(self, t):
        return [1 - t, t] if self.mode == "linear" else self.cubic_weights(t)

    def blend(self, read, axes):
        total = 0
        for taps in itertools.product(*(zip(indices, self.weights(t), strict=True) for indices, t in axes)):
            indices, weights = zip(*taps, strict=True)
            total = total + math.prod(weights) * read(indices)
        return total

    def sample(self, image, coordinates):
        """The image has its channels last, and the coordinates come outermost axis first."""
        axes = [self.split(g, size) for g, size in zip(coordinates, image.shape[1:-1], strict=True)]

        def read(indices):
            return self.hold(fetch(image, indices, self.padding, self.aligned))

        return read([indices[0] for indices, _ in axes]) if self.mode == "nearest" else self.blend(read, axes)


class Separable(TapByTap):
    """The position from the centre. It interpolates one axis at a time, and linearly as `a + t * (b - a)`."""

    cubic_weights = staticmethod(remainder_weights)

    def position(self, g, size):
        return g * ((size - 1 if self.aligned else size) / 2) + (size - 1) / 2

    def blend(self, read, axes, chosen=()):
        if len(chosen) == len(axes):
            return read(chosen)
        indices, t = axes[len(chosen)]
        values = [self.blend(read, axes, (*chosen, index)) for index in indices]
        if self.mode == "linear":
            return values[0] + t * (values[1] - values[0])
        return sum(weight * value for weight, value in zip(self.weights(t), values, strict=True))


class FoldFirst(TapByTap):
    """Pads linear's position before taking taps, multiplies a pixel by one weight at a time, and sums in pairs."""

    cubic_weights = staticmethod(power_weights)

    def position(self, g, size):
        unit = g * 0.5 + 0.5
        position = unit * (size - 1) if self.aligned else unit * size - 0.5
        if self.mode != "linear" or self.padding == "zeros":
            return position
        low, span = (0.0, size - 1) if self.aligned else (-0.5, size)
        if self.padding == "reflection" and span:
            period = position.like(2 * span)
            in_period = position.like(np.fmod(position.values, period.values)) - low
            distance = position.like(np.fmod(abs(in_period.values), period.values))
            position = position.like(np.minimum(distance.values, (period - distance).values)) + low
        return position.like(np.clip(position.values, 0, size - 1))

    def blend(self, read, axes):
        terms = []
        for taps in itertools.product(*(zip(indices, self.weights(t), strict=True) for indices, t in axes)):
            indices, weights = zip(*taps, strict=True)
            terms.append(math.prod(weights, start=read(indices)))
        while len(terms) > 1:
            terms = [first + second for first, second in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]


ORDERS = {"tap_by_tap": TapByTap, "separable": Separable, "fold_first": FoldFirst}


def _stored(values, dtype):
    """Integers are rounded, and wrap round where they do not fit."""
    if dtype.kind in "iu":
        return np.rint(np.nan_to_num(values, posinf=0, neginf=0)).astype(np.int64).astype(dtype)
    return values.astype(dtype)


def kernel(order, values="float16", positions="float32", *, flush=False):
    """A correct kernel that computes in these two types. With `flush`, it replaces every subnormal number by 0."""
    hold = functools.partial(Narrow, dtype=TYPES[values], flush=flush)
    hold_position = functools.partial(Narrow, dtype=TYPES[positions], flush=flush)

    def run(x, grid, *, mode, padding_mode, align_corners):
        shape = (*x.shape[:2], *grid.shape[1:-1])
        if x.size == 0 or math.prod(shape) == 0:
            return np.zeros(shape, x.dtype)
        points = grid.reshape(len(grid), -1, grid.shape[-1])
        coordinates = [points[..., axis] for axis in reversed(range(grid.shape[-1]))]
        sampler = ORDERS[order](mode, padding_mode, bool(align_corners), hold, hold_position)
        with np.errstate(all="ignore"):
            result = sampler.sample(np.moveaxis(x, 1, -1), coordinates).values
            return _stored(np.moveaxis(result, -1, 1).reshape(shape), x.dtype).copy()

    return run


tap_by_tap = kernel("tap_by_tap")
separable = kernel("separable")
fold_first = kernel("fold_first")
half_positions = kernel("tap_by_tap", positions="float16")


class _HalfLaunch(black_box._Launch):
    """A kernel of `black_box` whose pixels, fraction, weights, products and sums are float16 arrays."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.work = np.dtype(np.float16)

    def position(self, g, axis, aligned):
        in_float32 = black_box._Launch(self.bug, self.x, self.grid, self.mode, self.padding, self.aligned)
        in_float32.work = np.dtype(np.float32)
        return in_float32.position(g, axis, aligned)

    def weights(self, p, base):
        fraction = (p - base).astype(np.float16)
        return super().weights(fraction, np.zeros_like(fraction))

    def read(self, memory, offset):
        return super().read(memory, offset).astype(np.float16)

    def sample(self, memory, points):
        values = super().sample(memory, points)
        assert self.mode == "nearest" or values.dtype == np.float16
        return values.astype(np.float16).astype(np.float64)


#: The faults that `black_box` lacks. Each takes a call, and gives the inputs and attributes that it gets wrong.
MISTAKES = {
    "wrong_default": lambda call: {"align_corners": call.attrs.get("align_corners", 1)},
    "old_spelling_unknown": lambda call: {"mode": "linear"} if call.attrs.get("mode") == "bicubic" else {},
    "new_spelling_unknown": lambda call: {"mode": "nearest"} if call.attrs.get("mode") in ("linear", "cubic") else {},
    "mode_ignored": lambda call: {"mode": "linear"},
    "padding_ignored": lambda call: {"padding_mode": "zeros"},
    "grid_clamped": lambda call: {"grid": np.clip(call.inputs[1], -1, 1)},
    "border_by_clamped_grid": lambda call: (
        {"grid": np.clip(call.inputs[1], -1, 1), "padding_mode": "zeros"}
        if call.keywords["padding_mode"] == "border"
        else {}
    ),
}


class FaultyBackend:
    """A kernel that computes in float16 and has one fault, or none."""

    info = Info("faulty half kernel", "1")

    def __init__(self, fault):
        self.fault = fault

    def run(self, call):
        x, grid = call.inputs
        black_box._require_supported(x, grid)
        used = {"grid": grid, **call.keywords}
        if self.fault in MISTAKES:
            used |= MISTAKES[self.fault](call)
        launch = _HalfLaunch(self.fault, x, used["grid"], used["mode"], used["padding_mode"], used["align_corners"])
        with np.errstate(all="ignore"):
            return [launch.run()]
