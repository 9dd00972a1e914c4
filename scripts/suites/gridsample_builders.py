"""What the GridSample suites `core`, `edge` and `large` share.

Sizes and positions are listed outermost axis first, as in a shape. A table that is keyed by a number, such as
`{1: (4,), 2: (3, 4)}`, is keyed by the number of spatial axes.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from gscheck.core.traits import Traits
from gscheck.ops.gridsample.recipes import Shapes
from scripts.suites.builders import SHORT_TYPES, Suite, alignment_name, fractions, tensor

OP = "ai.onnx.GridSample"
MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")
FLOATS = ("float32", "float16", "float64")


class KernelPath(NamedTuple):
    """A combination of rank, types and attributes. Real kernels often have separate code for each."""

    axes: int  # The number of spatial axes.
    dtype: str
    mode: str
    padding: str
    aligned: int
    grid_type: str = ""  # Empty if the grid has the image's type.

    @staticmethod
    def of(traits: Traits) -> "KernelPath":
        return KernelPath(traits.rank - 2, traits.dtype, traits.mode, traits.padding_mode, int(traits.align_corners))

    @property
    def traits(self) -> Traits:
        other_dtypes = (("grid", self.grid_type),) if self.grid_type else ()
        return Traits(self.rank, self.dtype, other_dtypes, self.mode, self.padding, bool(self.aligned))

    @property
    def rank(self) -> int:
        return self.axes + 2

    @property
    def name(self) -> str:
        words = [f"rank{self.rank}", SHORT_TYPES.get(self.dtype, self.dtype)]
        if self.grid_type:
            words.append(f"grid_{SHORT_TYPES[self.grid_type]}")
        words += [self.mode, self.padding, alignment_name(self.aligned)]
        return "_".join(words)

    def coordinate(self, position: float, size: int) -> float:
        """The grid coordinate of a position in pixels."""
        return round((2 * position + 1 - size) / max(size - self.aligned, 1), 6)

    def row_of(self, count: int) -> tuple[int, ...]:
        """The spatial shape of a grid that is one row of `count` points."""
        return (1,) * (self.axes - 1) + (count,)


def paths(
    *,
    axes: Sequence[int] = (1, 2, 3),
    types: Sequence[str] = FLOATS,
    modes: Sequence[str] = MODES,
    paddings: Sequence[str] = PADDINGS,
    alignments: Sequence[int] = (0, 1),
) -> list[KernelPath]:
    """Every combination of these values."""
    return [KernelPath(*values) for values in itertools.product(axes, types, modes, paddings, alignments)]


def size_name(shapes: Shapes) -> str:
    """Such as n2_c3_5x7_to_4x4."""
    image, points = ("x".join(map(str, sizes)) for sizes in (shapes.image, shapes.points))
    return f"n{shapes.batch}_c{shapes.channels}_{image}_to_{points}"


def add_case(
    suite: Suite,
    path: KernelPath,
    purpose: str,
    *,
    note: str,
    shapes: Shapes,
    pixels: list | dict,
    grid: list | dict,
    attrs: dict | None = None,
    states_tolerance: bool = True,
    **case_keys: Any,
) -> None:
    """Add the case PATH_PURPOSE. It states all of the path's attributes, unless `attrs` replaces them."""
    if attrs is None:
        attrs = {"mode": path.mode, "padding_mode": path.padding, "align_corners": path.aligned}
    inputs = {
        "x": tensor(path.dtype, shapes.x, pixels),
        "grid": tensor(path.grid_type or path.dtype, shapes.grid, grid),
    }
    name = f"{path.name}_{purpose}"
    suite.add(name, note, attrs=attrs, inputs=inputs, output=tensor(path.dtype, shapes.y), **case_keys)
    if not states_tolerance:
        suite.without_tolerance.add(name)


def shared_grid(suite: Suite, path: KernelPath, name: str, *, sizes: Sequence[int], points: list[list[float]]) -> dict:
    """Turn points that are given in pixels into grid data, which the file stores once."""
    values = []
    for point in points:
        coordinates = [path.coordinate(position, size) for position, size in zip(point, sizes, strict=True)]
        values += reversed(coordinates)  # A grid lists the innermost axis first.
    return suite.shared(f"{name}_rank{path.rank}_{alignment_name(path.aligned)}", values)


def points_inside(name: str, sizes: Sequence[int], count: int) -> list[list[float]]:
    """Random points within the image, in pixels. None is near a pixel's centre or halfway between two."""
    draws = iter(fractions(name, 2 * count * len(sizes)))

    def position(size: int) -> float:
        fraction = 0.08 + 0.7 * next(draws)
        if fraction > 0.43:
            fraction += 0.14  # This leaves a gap from 0.43 to 0.57.
        pixel = int(next(draws) * max(size - 1, 1))
        return pixel + fraction if size > 1 else 0.0

    return [[position(size) for size in sizes] for _ in range(count)]
