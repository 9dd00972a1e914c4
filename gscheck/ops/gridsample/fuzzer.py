"""Random GridSample cases with the features that kernels get wrong, and smaller versions of a given one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gscheck.model.dtypes import PRECISION, Array, name_of, numpy_dtype, round_to
from gscheck.model.node import Attrs, Node, Opset
from gscheck.model.tensor import Output, Tensor
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.parts import Fuzzer

# Powers of two, and those plus one, are the sizes on which ties are exact.
_SIZES = (1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 9, 16, 17)
_WIDTHS = (100, 255, 256, 257, 1000, 2049, 4096)
_AROUND_TILES = (4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 129, 257)
_TYPES = ("float32",) * 12 + ("float16",) * 4 + ("float64",) * 3 + ("bfloat16",)


def node_of(x: Array, grid: Array, attrs: Attrs) -> Node:
    y = Output("y", name_of(x.dtype), (*x.shape[:2], *grid.shape[1:-1]))
    opset = Opset(22 if "bfloat16" in (y.dtype, name_of(grid.dtype)) else 20)
    return Node(opset, attrs, (Tensor.of("x", x), Tensor.of("grid", grid)), (y,))


def draw(rng: np.random.Generator, *, ordinary: bool = False) -> Node:
    """`ordinary` keeps the pixels finite and the coordinates within [-4, 4]."""

    def pick(options: tuple[Any, ...]) -> Any:
        return options[rng.integers(len(options))]

    attrs = {"mode": pick(MODES), "padding_mode": pick(PADDINGS), "align_corners": pick((0, 1))}
    sizes = [pick(_SIZES) for _ in range(pick((1, 2, 2, 2, 2, 2, 3, 3, 3, 4)))]
    points = [pick((1, 1, 2, 3)) for _ in sizes[1:]] + [pick((1, 2, 3, 5, 8))]
    batch, channels = pick((1, 1, 2, 3)), pick((1, 1, 2, 3))
    # One thing at most is large, so that a case stays quick on the slowest backend.
    match pick(("nothing",) * 5 + ("image", "image", "channels", "points")):
        case "image":
            sizes = [min(size, 4) for size in sizes]
            sizes[rng.integers(len(sizes))] = pick(_WIDTHS)
        case "channels":
            channels, sizes, points = pick(_AROUND_TILES), [min(size, 5) for size in sizes], [1] * len(sizes)
        case "points":
            channels, points = 1, [1] * (len(sizes) - 1) + [pick(_AROUND_TILES)]
    x_type = pick(_TYPES)
    grid_type = x_type if rng.random() < 0.95 else pick(_TYPES)

    x = rng.normal(size=(batch, channels, *sizes)) + pick((0, 0, 0, 10, 1000))
    x *= 10.0 ** (rng.uniform(-6, 6, pick(((), (), x.shape))) * pick((0, 1)))
    x = x.clip(-(largest := min(PRECISION[x_type].largest, 1e6)), largest)
    if not ordinary and rng.random() < 0.1:
        # How an infinite pixel with weight comes out depends on the order of operations, so only nearest gets one.
        x[rng.random(x.shape) < 0.2] = np.inf if attrs["mode"] == "nearest" else np.nan
    wild = not ordinary and pick((False, False, True))
    axes = [_coordinates(rng, (batch, *points), size, attrs["align_corners"], wild) for size in reversed(sizes)]
    grid = np.stack(axes, -1).clip(-4, 4) if ordinary else np.stack(axes, -1)
    return node_of(round_to(x, numpy_dtype(x_type)), round_to(grid, numpy_dtype(grid_type)), attrs)


def _coordinates(rng: np.random.Generator, shape: tuple[int, ...], size: int, aligned: int, wild: bool) -> Array:
    def at(position: Array) -> Array:
        return np.asarray((2 * position + 1 - size) / max(size - aligned, 1))

    sign = rng.choice([-1.0, 1.0], shape)
    ties = at(rng.integers(-2, size + 1, shape) + 0.5)
    kinds = [
        (8, rng.uniform(-1, 1, shape)),
        (3, at((sign > 0) * (size - 1) + rng.uniform(-2, 2, shape))),  # around an edge
        (2, at(rng.integers(-1, size + 1, shape))),  # on a pixel
        (2, ties),
        (1, ties * (1 + sign * 2.0**-23)),  # a rounding away from a tie
        (1, sign),
        (2, rng.uniform(-9, 9, shape)),
        (4 * wild, sign * 10.0 ** rng.uniform(1, rng.choice([12, 38]), shape)),
        (0.2 * wild, rng.choice([np.nan, np.inf, -np.inf], shape)),
    ]
    weights = np.array([weight for weight, _ in kinds], float)
    return np.asarray(np.choose(rng.choice(len(kinds), shape, p=weights / weights.sum()), [g for _, g in kinds]))


def simpler(node: Node, culprit: int | None) -> Iterator[Node]:
    """Candidates, the boldest first. `culprit` is the flat index of a wrong element, if there is one."""
    x, grid = (tensor.array() for tensor in node.tensors[:2])
    for new_x, new_grid in _fewer_points(x, grid, node.outputs[0].shape, culprit):
        yield node_of(new_x, new_grid, node.attrs)
    for name in node.attrs:
        yield node_of(x, grid, {key: value for key, value in node.attrs.items() if key != name})
    for new_x, new_grid in (*_smaller_images(x, grid, int(node.attrs.get("align_corners", 0))), *_rounder(x, grid)):
        yield node_of(new_x, new_grid, node.attrs)


def _fewer_points(x: Array, grid: Array, shape: tuple[int, ...], culprit: int | None) -> Iterator[tuple[Array, Array]]:
    def keeping(parts: list[slice]) -> tuple[Array, Array]:
        return x[parts[0], parts[1]].copy(), grid[(parts[0], *parts[2:])].copy()

    if culprit is not None:
        yield keeping([slice(i, i + 1) for i in np.unravel_index(culprit, shape)])
    for axis, size in enumerate(shape):
        for part in (slice(size // 2), slice(size // 2, None), slice(size - 1), slice(1, None)) if size > 1 else ():
            yield keeping([part if other == axis else slice(None) for other in range(len(shape))])


def _smaller_images(x: Array, grid: Array, aligned: int) -> Iterator[tuple[Array, Array]]:
    axes = x.ndim - 2
    for axis in range(axes):
        column, size = axes - 1 - axis, x.shape[2 + axis]
        if axes > 2 and grid.shape[1] == 1:  # an image is the plainest case, and every backend takes one
            yield x.take(0, 2 + axis), np.delete(grid[:, 0], column, -1)
        for kept in sorted({1, 2, size // 2, size - 1} & set(range(1, size))):
            yield x.take(range(kept), 2 + axis), grid
            for start in (0, size - kept):  # or crop it and leave the points on the pixels that they were on
                with np.errstate(all="ignore"):
                    moved = grid.astype(np.float64)
                    moved[..., column] *= size - aligned
                    moved[..., column] = (moved[..., column] + size - kept - 2 * start) / max(kept - aligned, 1)
                yield x.take(range(start, start + kept), 2 + axis), round_to(moved, grid.dtype)


def _rounder(x: Array, grid: Array) -> Iterator[tuple[Array, Array]]:
    with np.errstate(all="ignore"):
        pixels, points = x.astype(np.float64), grid.astype(np.float64)
        yield round_to(pixels, np.dtype("f4")), round_to(points, np.dtype("f4"))
    counting = np.arange(1.0, x.size + 1).reshape(x.shape)
    for values in (counting, counting % 2, np.where(np.isfinite(pixels), counting, pixels), *_shorter(pixels)):
        yield round_to(values, x.dtype), grid
    for column in range(grid.shape[-1]):
        g = points[..., column]
        powers = [np.copysign(10.0**exponent, g) for exponent in (1, 3, 5, 7, 9, 10, 20, 30)]
        for values in (np.zeros_like(g), *_shorter(g), *powers):
            changed = points.copy()
            changed[..., column] = values
            yield x, round_to(changed, grid.dtype)


def _shorter(values: Array) -> list[Array]:
    with np.errstate(all="ignore"):
        magnitude = 10.0 ** np.floor(np.log10(abs(values)))
        steps = (1, 0.5, 0.25, 0.125, magnitude, magnitude / 10, magnitude / 1000)
        rounded = [np.rint(values / step) * step + 0 for step in steps]
    return [np.where(np.isfinite(candidate), candidate, values) for candidate in rounded]


class GridSampleFuzzer(Fuzzer):
    def draw(self, rng: np.random.Generator) -> Node:
        return draw(rng)

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        return simpler(node, wrong_element)
