"""The case space of a backward pass: that of the forward pass, and what dY is like, and which gradients are wanted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from gscheck.core.dtypes import FLOATS, Array, round_to
from gscheck.core.node import Call, Node
from gscheck.core.tensor import MemoryLayout, Tensor
from gscheck.core.traits import Traits
from gscheck.ops.sampling.dimensions import MAGNITUDE, PIXEL_KIND, over
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.images import (
    Magnitude,
    PixelKind,
    PixelRecipe,
    extremes,
    magnitude_of,
    pixel_kind,
    pixel_recipe,
)
from gscheck.ops.space import (
    CaseSpace,
    Chance,
    Class,
    Dimension,
    Point,
    Row,
    SizeClass,
    SizeDimension,
    combinations,
    pick,
    pick_early,
)

#: The positions of the outputs that a case asks for.
_WANTED: Mapping[Class, list[int]] = {"both": [0, 1], "dX alone": [0], "dGrid alone": [1]}
WANTED = Dimension("wanted", list(_WANTED), "what is wanted")
DY_LAYOUT = Dimension("dY's layout", list(MemoryLayout), "dY's layout")
_KINDS = (PixelKind.SIGNED, PixelKind.POSITIVE, PixelKind.SPARSE, PixelKind.WITH_NAN, PixelKind.WITH_INFINITY)
DY_KIND = Dimension("dY", _KINDS, "dY")
#: A loss is often a mean, which makes dY small, or is scaled up so that it is not.
_LARGEST_DY = {Magnitude.UNIT: 1.5, Magnitude.SMALL: 0.002, Magnitude.LARGE: 200}
DY_MAGNITUDE = Dimension("dY's size", list(_LARGEST_DY), "the largest of dY")
_CROWDS = (SizeClass("1", lambda n: n == 1, ()), SizeClass("2 to 32", lambda n: n <= 32, ()), over(32))
CROWDING = SizeDimension("points for each pixel", _CROWDS, "the number of points for each pixel")


def dy_recipe(row: Row, size: int, chance: Chance) -> PixelRecipe:
    """An element of dX has many terms, so special values must be rare for most of them to stay finite."""
    largest = _LARGEST_DY[Magnitude(str(row[DY_MAGNITUDE]))]
    if row[DY_LAYOUT] == MemoryLayout.BROADCAST:  # It is one value everywhere, as when the loss is a sum.
        return PixelRecipe(0, largest, largest)
    kind, seed = PixelKind(str(row[DY_KIND])), pick(chance, range(1000))
    return pixel_recipe(kind, largest, spacing=max(size // 3, 7) | 1, seed=seed)


class GradientSpace(CaseSpace):
    def __init__(self, operator: GradientOperator) -> None:
        assert operator.forward.space is not None
        self._operator = operator
        self._forward = operator.forward.space
        has_a_choice = len(operator.versions.newest.outputs) > 1
        self.own_dimensions = (*[WANTED] * has_a_choice, DY_LAYOUT, DY_KIND, DY_MAGNITUDE)
        self.free_dimensions = (*self._forward.free_dimensions, *self.own_dimensions)
        self.twins = self._forward.twins

    def _has_a_gradient(self, path: Traits) -> bool:
        attributes = self._operator.versions.newest.attributes
        choices = ((value, attributes[name].choices) for name, value in path.attributes().items())
        return path.dtype in FLOATS and all(value in allowed for value, allowed in choices)

    def paths(self) -> list[Traits]:
        return list(filter(self._has_a_gradient, self._forward.paths()))

    def drawn_paths(self) -> dict[Traits, float]:
        return {path: weight for path, weight in self._forward.drawn_paths().items() if self._has_a_gradient(path)}

    def measure(self, path: Traits, call: Call) -> Point:
        dy, x, *_ = call.present_inputs
        ends, point = extremes(dy), dict(self._forward.measure(path, self._operator.forward_call(call)))
        if WANTED in self.own_dimensions:
            point[WANTED] = next(name for name, positions in _WANTED.items() if positions == call.output_positions)
        point[DY_LAYOUT] = call.layouts.get(call.input_names[0], MemoryLayout.CONTIGUOUS)
        point[DY_KIND] = pixel_kind(dy, ends)
        if magnitude := magnitude_of(ends.magnitude, path.dtype):
            point[DY_MAGNITUDE] = magnitude
        point[CROWDING] = -(-dy.size // max(x.size, 1))
        return point

    def classes_at(self, point: Point) -> Row:
        return self._forward.classes_at(point)

    def goals(self) -> dict[str, list[Row]]:
        """A class that the forward pass's first goal combines with others is wanted by itself here."""
        first, *_ = self._forward.goals().values()
        unused = () if WANTED in self.own_dimensions else (MAGNITUDE, PIXEL_KIND)  # dX does not depend on X's values.
        forward = dict.fromkeys(item for row in first for item in row.items() if item[0] not in unused)
        own = [(each, value) for each in (*self.own_dimensions, CROWDING) for value in each.classes]
        wanted: list[Row] = list(combinations(WANTED)) if WANTED in self.own_dimensions else [{}]
        return {
            "each class of the forward pass": [{each: value} for each, value in forward],
            "each class of dY": [{**row, each: value} for row in wanted for each, value in own if each is not WANTED],
        }

    def _backward(self, forward: Node, point: Point, chance: Chance) -> Node:
        (y,) = forward.outputs
        row = {
            each: point[each] if point.get(each) in each.classes else each.classes[0] for each in self.own_dimensions
        }
        dy = Tensor.of("dY", dy_recipe(row, y.size, chance).build(y.shape, y.dtype))
        dy = replace(dy, layout=MemoryLayout(str(row[DY_LAYOUT])))
        return self._operator.node_for(forward, dy, _WANTED[row.get(WANTED, "dX alone")])

    def build(self, path: Traits, point: Point, rng: Generator) -> Node:
        return self._backward(self._forward.build(path, point, rng), point, rng)

    @cached_property
    def _drawn_paths(self) -> Sequence[Traits]:
        return list(self.drawn_paths())

    def draw(self, rng: Generator, path: Traits | None = None) -> Node:
        forward = self._forward.draw(rng, path or pick(rng, self._drawn_paths))
        row = {each: pick_early(rng, [each.classes[0], *each.classes]) for each in self.own_dimensions}
        return self._backward(forward, row, rng)

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        """An element of dX belongs to no one point, so the forward pass is shrunk as if it had crashed."""
        dy, forward, positions = node.tensors[0], self._operator.forward_node(node), node.output_positions

        def with_dy(of: Node, values: Array, wanted: Sequence[int] = positions) -> Node:
            (y,) = of.outputs
            values = round_to(np.resize(values, y.shape), of.tensors[0].array().dtype)
            return self._operator.node_for(of, replace(Tensor.of(dy.name, values), layout=dy.layout), wanted)

        values = dy.array().astype(np.float64)
        yield from (with_dy(forward, values, [position]) for position in positions)
        for smaller in self._forward.simpler(forward, None):
            yield with_dy(smaller, values)
            yield with_dy(smaller, np.ones(1))
        yield from (with_dy(forward, each) for each in (np.ones(1), np.arange(1.0, 10), np.rint(values)))
