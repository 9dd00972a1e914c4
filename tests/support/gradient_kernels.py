"""Backward passes of GridSample and Resize in NumPy: two correct ones for each, and faulty ones with one bug each.

Every fault re-creates the behaviour that a public report describes. `FAULTY` gives the bug and the report.
"""

# The arguments dY and X keep the names that ONNX gives them.
# ruff: noqa: N803

import itertools
import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

CUBIC_A = -0.75
# No tap of a position this far outside an axis is inside it, so going further changes nothing.
REACH = 4


def _working_type(*arrays):
    return np.float64 if all(array.dtype == np.float64 for array in arrays) else np.float32


def _cubic_horner(distance, a):
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _cubic_factored(distance, a):
    near = (distance - 1) * ((a + 2) * distance * distance - distance - 1)
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


# GridSample


class Taps(NamedTuple):
    """What the points read along one axis. The first three fields are [taps, points].

    An index outside the axis is a tap of the zero padding. `slope` is the derivative of the weight by the position,
    and `gain` is that of the position by the coordinate.
    """

    index: np.ndarray
    weight: np.ndarray
    slope: np.ndarray
    gain: np.ndarray | float


def _tame(position, size, padding_mode):
    """Makes a position finite and, unless it is to be reflected, small enough for an integer."""
    if padding_mode == "reflection":
        return np.where(np.isfinite(position), position, 0)
    return np.clip(np.nan_to_num(position), -REACH, size - 1 + REACH)


def _padded_indices(base, offsets, size, padding_mode, align_corners):
    """Pads the index of each tap, where `base` holds whole numbers as floats."""
    offsets = np.array(offsets)[:, None]
    if padding_mode != "reflection":
        index = base.astype(np.intp) + offsets
        return np.clip(index, 0, size - 1) if padding_mode == "border" else index
    period = max(2 * (size - 1), 1) if align_corners else 2 * size
    index = (np.fmod(base, period).astype(np.intp) + offsets) % period
    return np.where(index < size, index, period - index - (0 if align_corners else 1))


def _single_tap(index):
    weight = np.ones_like(index)[None]
    return Taps(index.astype(np.intp)[None], weight, np.zeros_like(weight), 0.0)


def _reflect(position, size, align_corners):
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    if span == 0:
        return np.zeros_like(position), np.zeros_like(position)
    flips, rest = np.divmod(np.abs(position - low), span)
    odd = flips % 2 == 1
    sign = np.where(odd != (position < low), -1, 1).astype(position.dtype)
    return np.where(odd, span - rest, rest) + low, sign


def _fold(position, size, padding_mode, align_corners, *, moves_at_last=False):
    """Returns the padded position and its derivative, which is 0 on an edge."""
    sign = np.ones_like(position)
    if padding_mode == "zeros":
        return position, sign
    if padding_mode == "reflection":
        position, sign = _reflect(position, size, align_corners)
    below_last = position <= size - 1 if moves_at_last else position < size - 1
    return np.clip(position, 0, size - 1), np.where((position > 0) & below_last, sign, 0)


def _unnormalise(coordinate, size, align_corners):
    return (coordinate + 1) / 2 * (size - 1) if align_corners else ((coordinate + 1) * size - 1) / 2


def _folded_taps(coordinate, size, mode, padding_mode, align_corners, *, fold=_fold, to_nearest=np.rint):
    """Folds the position before it takes the taps, and takes the cell to the right of a kink."""
    position = _tame(_unnormalise(coordinate, size, align_corners), size, padding_mode)
    gain = (size - 1 if align_corners else size) / 2
    if mode == "cubic":
        base = np.floor(position)
        t, a = position - base, CUBIC_A
        u = 1 - t
        slope = [
            (3 * a * (t + 1) - 10 * a) * (t + 1) + 8 * a,
            (3 * (a + 2) * t - 2 * (a + 3)) * t,
            (2 * (a + 3) - 3 * (a + 2) * u) * u,
            (10 * a - 3 * a * (u + 1)) * (u + 1) - 8 * a,
        ]
        index = _padded_indices(base, (-1, 0, 1, 2), size, padding_mode, align_corners)
        return Taps(index, _cubic_horner(np.stack([t + 1, t, u, u + 1]), a), np.stack(slope), gain)
    position, sign = fold(position, size, padding_mode, align_corners)
    if mode == "nearest":
        return _single_tap(to_nearest(position))
    base = np.floor(position)
    one = np.ones_like(base)
    index = np.stack([base, base + 1]).astype(np.intp)
    return Taps(index, np.stack([base + 1 - position, position - base]), np.stack([-one, one]), gain * sign)


def _padded_taps(coordinate, size, mode, padding_mode, align_corners):
    """Pads each tap and leaves the position alone, and takes the cell to the left of a kink."""
    gain = (size - 1 if align_corners else size) / 2
    if mode == "nearest" and padding_mode == "reflection":
        # A tie goes to the even pixel of the image and not of its mirror image, so the fold has to come first.
        folded = 1 - np.abs(np.mod(coordinate + 1, 4) - 2)
        coordinate, padding_mode = np.where(np.abs(coordinate) <= 1, coordinate, folded), "border"
    position = _tame(coordinate * gain + (size - 1) / 2, size, padding_mode)
    if mode == "nearest":
        index = np.rint(position)
        return _single_tap(np.clip(index, 0, size - 1) if padding_mode == "border" else index)
    top = np.ceil(position)
    u = top - position
    t, a = 1 - u, CUBIC_A
    if mode == "linear":
        one = np.ones_like(t)
        offsets, weight, slope = (-1, 0), [u, t], [-one, one]
    else:
        offsets = (-2, -1, 0, 1)
        weight = [a * t * u * u, u * (1 + t - (a + 2) * t * t), t * (1 + u - (a + 2) * u * u), a * u * t * t]
        slope = [a * u * (u - 2 * t), t * (a - 3 * (a + 2) * u), u * (3 * (a + 2) * t - a), a * t * (2 * u - t)]
    index = _padded_indices(top, offsets, size, padding_mode, align_corners)
    return Taps(index, np.stack(weight), np.stack(slope), gain)


def _axis_taps(taps, grid, shape, work, *attributes):
    """Returns the taps of each spatial axis in the order of X, which is the reverse of the grid's."""
    coordinates = grid.astype(work).reshape(-1, len(shape)).T[::-1]
    return [taps(coordinate, size, *attributes) for coordinate, size in zip(coordinates, shape, strict=True)]


def _corners(axes, shape, batch):
    """Yields each choice of one tap per axis, with its clamped index into a plane and whether it is inside."""
    points = axes[0].index.shape[1]
    start = np.repeat(np.arange(batch) * math.prod(shape), points // batch)
    clamped = [np.clip(axis.index, 0, size - 1) for axis, size in zip(axes, shape, strict=True)]
    inside = [axis.index == index for axis, index in zip(axes, clamped, strict=True)]
    offsets = [index * math.prod(shape[number + 1 :]) for number, index in enumerate(clamped)]
    for choice in itertools.product(*(range(len(axis.index)) for axis in axes)):
        yield choice, sum(_pick(offsets, choice), start), reduce(np.logical_and, _pick(inside, choice))


def _pick(arrays, choice):
    return [array[tap] for array, tap in zip(arrays, choice, strict=True)]


def _planes(array, work):
    """Turns [N, C, ...] into one flat plane for each channel, with the whole batch in it."""
    return np.ascontiguousarray(array.swapaxes(0, 1), dtype=work).reshape(array.shape[1], -1)


def _from_planes(planes, shape, dtype):
    return np.ascontiguousarray(planes.reshape(shape[1], shape[0], *shape[2:]).swapaxes(0, 1), dtype=dtype)


def _as_grid(columns, grid):
    return np.stack(columns[::-1], axis=-1).reshape(grid.shape).astype(grid.dtype)


def _select(inside, value):
    return np.where(inside, value, 0)


@np.errstate(all="ignore")
def grid_sample(X, grid, *, mode, padding_mode, align_corners):
    """The forward pass that `grid_sample_grad_folded` is the gradient of."""
    shape = (*X.shape[:2], *grid.shape[1:-1])
    if X.size == 0 or grid.size == 0:
        return np.zeros(shape, X.dtype)
    work = _working_type(X, grid)
    axes = _axis_taps(_folded_taps, grid, X.shape[2:], work, mode, padding_mode, align_corners)
    x, y = _planes(X, work), 0
    for choice, index, inside in _corners(axes, X.shape[2:], len(X)):
        y = y + _select(inside, x.take(index, axis=1)) * math.prod(_pick([axis.weight for axis in axes], choice))
    return _from_planes(y, shape, X.dtype)


@np.errstate(all="ignore")
def _in_point_order(dY, X, grid, *, mode, padding_mode, align_corners, taps=_folded_taps, mask=_select, narrow=False):
    if dY.size == 0 or X.size == 0:
        return np.zeros(X.shape, X.dtype), np.zeros(grid.shape, grid.dtype)
    work = _working_type(dY, X, grid)
    axes = _axis_taps(taps, grid, X.shape[2:], work, mode, padding_mode, align_corners)
    dy, x = _planes(dY, work), _planes(X, work)
    columns = np.zeros((len(axes), dy.shape[1]), work)
    targets, shares = [], []
    for choice, index, inside in _corners(axes, X.shape[2:], len(X)):
        weights = _pick([axis.weight for axis in axes], choice)
        # The taps of the zero padding go to a spare element, so that a NaN of dY stays out of the image.
        targets.append(np.where(inside, index, x.shape[1]))
        shares.append(math.prod(weights))
        if mode != "nearest":
            dot = mask(inside, (x.take(index, axis=1) * dy).sum(axis=0))
            for number, slope in enumerate(_pick([axis.slope for axis in axes], choice)):
                columns[number] += dot * math.prod(weights[:number] + weights[number + 1 :], start=slope)
    targets, shares = np.array(targets).T.ravel(), np.array(shares).T.copy()
    dx = np.zeros((len(x), x.shape[1] + 1), X.dtype if narrow else work)
    for plane, upstream in zip(dx, dy, strict=True):
        np.add.at(plane, targets, (shares * upstream[:, None]).ravel().astype(dx.dtype, copy=False))
    columns = [column * axis.gain for column, axis in zip(columns, axes, strict=True)]
    return _from_planes(dx[:, :-1], X.shape, X.dtype), _as_grid(columns, grid)


def grid_sample_grad_folded(dY, X, grid, *, mode, padding_mode, align_corners):
    """Folds the position with a sign, scatters point by point, and sums dGrid corner by corner."""
    return _in_point_order(dY, X, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


@np.errstate(all="ignore")
def grid_sample_grad_padded(dY, X, grid, *, mode, padding_mode, align_corners):
    """Pads each tap, scatters corner by corner from the last point, and contracts dGrid one axis at a time."""
    if dY.size == 0 or X.size == 0:
        return np.zeros(X.shape, X.dtype), np.zeros(grid.shape, grid.dtype)
    work = _working_type(dY, X, grid)
    axes = _axis_taps(_padded_taps, grid, X.shape[2:], work, mode, padding_mode, align_corners)
    dy, x = _planes(dY, work), _planes(X, work)
    dx = np.zeros((len(x), x.shape[1] + 1), work)
    dots = np.zeros((*(len(axis.index) for axis in axes), dy.shape[1]), work)
    for choice, index, inside in _corners(axes, X.shape[2:], len(X)):
        weights = _pick([axis.weight for axis in axes], choice)
        used = reduce(np.logical_and, [weight != 0 for weight in weights], inside)
        target = np.where(used, index, x.shape[1])[::-1].copy()
        for plane, share in zip(dx, math.prod(weights[::-1], start=dy), strict=True):
            np.add.at(plane, target, share[::-1])
        if mode != "nearest":
            dots[choice] = _select(inside, (x.take(index, axis=1) * dy)[::-1].sum(axis=0))
    columns = []
    for number, axis in enumerate(axes):
        column = np.einsum("k...p,kp->...p", np.moveaxis(dots, number, 0), axis.slope)
        for other in axes[:number] + axes[number + 1 :]:
            column = np.einsum("k...p,kp->...p", column, other.weight)
        columns.append(column * axis.gain)
    return _from_planes(dx[:, :-1], X.shape, X.dtype), _as_grid(columns, grid)


def _fold_without_derivative(position, *arguments):
    return _fold(position, *arguments)[0], np.ones_like(position)


def _round_half_away(position):
    whole = np.trunc(position)
    return np.where(np.abs(position - whole) == 0.5, whole + np.sign(position), np.rint(position))


def _taps_without_rim(coordinate, size, mode, padding_mode, align_corners):
    taps = _folded_taps(coordinate, size, mode, padding_mode, align_corners)
    if (mode, padding_mode) != ("linear", "zeros"):
        return taps
    position = _unnormalise(coordinate, size, align_corners)
    return taps._replace(index=np.where((position >= 0) & (position <= size - 1), taps.index, -1))


def _with_taps(**changes):
    return partial(_in_point_order, taps=partial(_folded_taps, **changes))


grid_sample_grad_cliff_at_last_pixel = _with_taps(fold=partial(_fold, moves_at_last=True))
grid_sample_grad_no_padding_derivative = _with_taps(fold=_fold_without_derivative)
grid_sample_grad_ties_away = _with_taps(to_nearest=_round_half_away)
grid_sample_grad_narrow_sums = partial(_in_point_order, narrow=True)
grid_sample_grad_multiplied_mask = partial(_in_point_order, mask=np.multiply)
grid_sample_grad_rim_skipped = partial(_in_point_order, taps=_taps_without_rim)


def grid_sample_grad_border_lost(dY, X, grid, *, mode, padding_mode, align_corners):
    backward = partial(grid_sample_grad_folded, dY, X, grid, mode=mode, align_corners=align_corners)
    dx, dgrid = backward(padding_mode=padding_mode)
    return backward(padding_mode="zeros")[0] if padding_mode == "border" else dx, dgrid


# Resize


class Axis(NamedTuple):
    """One axis that is resized from `size` to `length`. Its scale is `up / down`, kept apart so that ties are exact."""

    number: int
    size: int
    length: int
    up: float
    down: float
    start: float
    end: float


class Options(NamedTuple):
    """The attributes of Resize."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = CUBIC_A
    exclude_outside: int = 0
    extrapolation_value: float = 0.0
    antialias: int = 0
    keep_aspect_ratio_policy: str = "stretch"
    axes: list[int] | None = None

    @property
    def crops(self):
        return self.coordinate_transformation_mode == "tf_crop_and_resize"


class Links(NamedTuple):
    """The entries of one axis's matrix that are not zero, in the order of the outputs."""

    output: np.ndarray
    source: np.ndarray
    weight: np.ndarray

    def where(self, keep):
        return Links(*(field[keep] for field in self))


def _resized_axes(shape, lengths, roi, scales, sizes, options):
    """Lists the axes along which Resize is not the identity."""
    numbers = range(len(shape)) if options.axes is None else [int(axis) % len(shape) for axis in options.axes]
    if scales is not None and len(scales):
        ratios = [(float(scale), 1) for scale in scales]
    else:
        ratios = [(int(length), shape[number]) for length, number in zip(sizes, numbers, strict=True)]
        if options.keep_aspect_ratio_policy != "stretch":
            choose = {"not_larger": min, "not_smaller": max}[options.keep_aspect_ratio_policy]
            ratios = [choose(ratios, key=lambda ratio: ratio[0] / ratio[1])] * len(ratios)
    bounds = np.asarray(roi, np.float64).reshape(2, -1).T.tolist() if options.crops else [(0, 1)] * len(ratios)
    axes = [
        Axis(number, shape[number], lengths[number], *ratio, *bound)
        for number, ratio, bound in zip(numbers, ratios, bounds, strict=True)
    ]
    return sorted(axis for axis in axes if (axis.size, axis.up, axis.start, axis.end) != (axis.length, axis.down, 0, 1))


def _positions_by_division(axis, options, work):
    """Divides last, so that a position which is a whole or a half comes out as one."""
    x, last = np.arange(axis.length, dtype=work), axis.length - 1
    match options.coordinate_transformation_mode:
        case "align_corners" | "pytorch_half_pixel" if last == 0:
            return x
        case "align_corners":
            return x * (axis.size - 1) / last
        case "asymmetric":
            return x * axis.down / axis.up
        case "half_pixel" | "pytorch_half_pixel":
            return (x + 0.5) * axis.down / axis.up - 0.5
        case "half_pixel_symmetric":
            return (x - last / 2) * axis.down / axis.up + (axis.size - 1) / 2
        case "tf_crop_and_resize" if last == 0:
            return (x + axis.start + axis.end) * (axis.size - 1) / 2
        case "tf_crop_and_resize":
            return (axis.start * (last - x) + axis.end * x) * (axis.size - 1) / last
    raise ValueError(f"unknown coordinate_transformation_mode {options.coordinate_transformation_mode!r}")


def _positions_by_step(axis, options, work):
    """Walks from the first position in equal steps."""
    exact = _positions_by_division(axis, options, np.float64)
    step = (exact[-1] - exact[0]) / max(axis.length - 1, 1)
    return np.arange(axis.length, dtype=work) * work(step) + work(exact[0])


def _nearest_index(position, nearest_mode):
    base = np.floor(position)
    middle = base + 0.5
    goes_up = {
        "floor": False,
        "ceil": position > base,
        "round_prefer_floor": position > middle,
        "round_prefer_ceil": position >= middle,
    }
    return base.astype(np.intp) + goes_up[nearest_mode]


def _links(axis, options, position, decisive, cubic):
    """Builds an axis's matrix. The weights come from `position`, and the choices that jump from `decisive`."""
    live = (decisive >= 0) & (decisive <= axis.size - 1) if options.crops else np.ones(axis.length, bool)
    output = np.flatnonzero(live)
    position = position[live]
    if options.mode == "nearest":
        index = _nearest_index(decisive[live], options.nearest_mode)
        return Links(output, np.clip(index, 0, axis.size - 1), np.ones_like(position))
    squeeze = min(axis.up / axis.down, 1) if options.antialias else 1
    radius = math.ceil({"linear": 1, "cubic": 2}[options.mode] / squeeze)
    offsets = np.arange(1 - radius, radius + 1)
    base = np.floor(position)[:, None]
    distance = np.abs(offsets.astype(position.dtype) - (position[:, None] - base)) * squeeze
    weight = np.maximum(1 - distance, 0) if options.mode == "linear" else cubic(distance, float(options.cubic_coeff_a))
    index = base.astype(np.intp) + offsets
    if options.exclude_outside:
        weight = np.where((index >= 0) & (index < axis.size), weight, 0)
    if options.exclude_outside or options.antialias:
        total = weight.sum(axis=1, keepdims=True)
        weight = weight / np.where(total == 0, 1, total)
    links = Links(np.repeat(output, len(offsets)), np.clip(index, 0, axis.size - 1).ravel(), weight.ravel())
    # A weight of zero would carry a NaN of dY to a pixel that the output does not depend on.
    return links.where(links.weight != 0)


def _divided_links(axis, options, work):
    position = _positions_by_division(axis, options, work)
    return _links(axis, options, position, position, _cubic_horner)


def _stepped_links(axis, options, work):
    # Steps drift off ties and off the edge of a crop, so those choices are made from positions in float64.
    decisive = _positions_by_division(axis, options, np.float64)
    return _links(axis, options, _positions_by_step(axis, options, work), decisive, _cubic_factored)


def _scatter(rows, links, size):
    result = np.zeros((len(rows), size), rows.dtype)
    targets = np.arange(len(rows))[:, None] * size + links.source
    np.add.at(result.reshape(-1), targets.ravel(), (rows[:, links.output] * links.weight).ravel())
    return result


def _gather(rows, links, size):
    result = np.zeros((len(rows), size), rows.dtype)
    links = links.where(np.lexsort((-links.output, links.source)))
    sources, starts = np.unique(links.source, return_index=True)
    if len(sources):
        result[:, sources] = np.add.reduceat(rows[:, links.output] * links.weight, starts, axis=1)
    return result


@np.errstate(all="ignore")
def _transposed(make_links, apply, order, dY, X, roi=None, scales=None, sizes=None, **attributes):
    if dY.size == 0 or X.size == 0:
        return np.zeros(X.shape, X.dtype)
    options, work = Options(**attributes), _working_type(dY, X)
    gradient = dY.astype(work)
    for axis in order(_resized_axes(X.shape, dY.shape, roi, scales, sizes, options)):
        moved = np.moveaxis(gradient, axis.number, -1)
        rows = apply(moved.reshape(-1, axis.length), make_links(axis, options, work), axis.size)
        gradient = np.moveaxis(rows.reshape(*moved.shape[:-1], axis.size), -1, axis.number)
    return gradient.astype(X.dtype, order="C")


# This one scatters output by output, and starts with the last axis.
resize_grad_scattered = partial(_transposed, _divided_links, _scatter, reversed)
# This one sums each input's terms pairwise from the last output, and starts with the first axis.
resize_grad_gathered = partial(_transposed, _stepped_links, _gather, list)


def _links_in_short_window(axis, options, work):
    links = _divided_links(axis, options, work)
    if (options.mode, options.coordinate_transformation_mode) != ("linear", "align_corners") or options.antialias:
        return links
    if axis.size == 1:
        return links
    centre = links.source * (axis.length - 1) // (axis.size - 1)
    return links.where(np.abs(links.output - centre) <= math.ceil(axis.length / axis.size) + 2)


def _links_from_floored_windows(axis, options, work):
    links = _divided_links(axis, options, work)
    if options[:3] != ("nearest", "asymmetric", "floor"):
        return links
    starts = np.floor(np.arange(axis.size, dtype=work) * axis.up / axis.down)
    return links._replace(source=np.searchsorted(starts, links.output, side="right") - 1)


resize_grad_short_window = partial(_transposed, _links_in_short_window, _scatter, reversed)
resize_grad_floored_windows = partial(_transposed, _links_from_floored_windows, _scatter, reversed)


def resize_grad_height_for_width(dY, X, roi=None, scales=None, sizes=None, **attributes):
    options = Options(**attributes)
    bilinear = options.mode == "linear" and not options.antialias and X.ndim == 4 and X.shape[:2] == dY.shape[:2]
    if bilinear and options.coordinate_transformation_mode in ("half_pixel", "pytorch_half_pixel") and X.size:
        height, width = X.shape[2:]
        if dY.shape[2] % height == 0 and dY.shape[3] % width == 0 and dY.shape != X.shape:
            centres = (2 * np.arange(dY.shape[3]) + 1) * width
            dY = dY[..., np.maximum((centres - height) // (2 * width), 0)]  # noqa: N806
    return resize_grad_scattered(dY, X, roi, scales, sizes, **attributes)


def resize_grad_first_image_only(dY, X, roi=None, scales=None, sizes=None, **attributes):
    dx = resize_grad_scattered(dY, X, roi, scales, sizes, **attributes)
    if Options(**attributes).mode == "cubic" and X.ndim == 4:
        dx[1:] = 0
    return dx


@np.errstate(all="ignore")
def resize_grad_same_shape_copied(dY, X, roi=None, scales=None, sizes=None, **attributes):
    options = Options(**attributes)
    if dY.shape == X.shape and options.mode == "linear" and not options.crops:
        return dY.astype(X.dtype)
    return resize_grad_scattered(dY, X, roi, scales, sizes, **attributes)


CORRECT = {
    "GridSampleGrad": ["grid_sample_grad_folded", "grid_sample_grad_padded"],
    "ResizeGrad": ["resize_grad_scattered", "resize_grad_gathered"],
}

FAULTY = {
    "GridSampleGrad": {
        "grid_sample_grad_cliff_at_last_pixel": (
            "With border or reflection padding, a linear point exactly on the last pixel gets the slope down to a "
            "zero beyond it. https://github.com/pytorch/pytorch/issues/23925"
        ),
        "grid_sample_grad_no_padding_derivative": (
            "The linear dGrid leaves out the derivative of the clamp and of the reflection. "
            "https://github.com/ooples/AiDotNet.Tensors/pull/22"
        ),
        "grid_sample_grad_ties_away": (
            "Nearest rounds a tie away from zero and not to even. https://github.com/PaddlePaddle/Paddle/pull/74555"
        ),
        "grid_sample_grad_narrow_sums": (
            "dX is summed in its own type, so a 16-bit one is rounded after every term. "
            "https://github.com/pytorch/pytorch/pull/90427"
        ),
        "grid_sample_grad_multiplied_mask": (
            "A tap outside is read at its clamped index and multiplied by 0, so an Inf or NaN on the edge of X "
            "reaches dGrid (reported for the double backward). https://github.com/pytorch/pytorch/pull/194787"
        ),
        "grid_sample_grad_rim_skipped": (
            "With zero padding, a linear point beyond the outermost pixel centres is skipped although a tap is "
            "inside (reported for a test's reference). https://github.com/apache/mxnet/pull/5044"
        ),
        "grid_sample_grad_border_lost": (
            "dX treats border padding as zero padding, while dGrid is right. "
            "https://github.com/ooples/AiDotNet.Tensors/pull/390"
        ),
    },
    "ResizeGrad": {
        "resize_grad_short_window": (
            "Linear with align_corners searches a window sized from the plain ratio of the lengths, and loses terms "
            "when a short axis grows a lot. https://github.com/flagos-ai/FlagGems/issues/5218"
        ),
        "resize_grad_floored_windows": (
            "Asymmetric floor nearest rounds the ends of each input's run of outputs down and not up, so a later "
            "pixel gets the gradient. https://github.com/pytorch/pytorch/issues/38985"
        ),
        "resize_grad_height_for_width": (
            "A half-pixel bilinear path for whole scales finds the column of dY with the height in place of the "
            "width, which shows on tall images only. https://github.com/intel/torch-xpu-ops/pull/4380"
        ),
        "resize_grad_first_image_only": (
            "Cubic on four axes fills only the first image of the batch. "
            "https://github.com/Oneflow-Inc/oneflow/pull/7916"
        ),
        "resize_grad_same_shape_copied": (
            "Linear copies dY when the shape is unchanged, although a scale just above 1 moves the positions "
            "(reported as CPU and GPU disagreeing). https://github.com/pytorch/pytorch/issues/65200"
        ),
    },
}
