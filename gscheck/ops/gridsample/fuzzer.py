"""Random GridSample cases with the features that kernels get wrong, and simpler versions of one that fails."""

import itertools
from collections.abc import Iterator

from numpy.random import Generator

from gscheck.core.node import Node
from gscheck.core.traits import Traits
from gscheck.ops.gridsample import shrinking
from gscheck.ops.gridsample.ladder_draws import draw_from_ladders
from gscheck.ops.gridsample.node import node_of
from gscheck.ops.gridsample.reference import MODES, PADDINGS
from gscheck.ops.gridsample.small_draws import AXIS_COUNTS, SAME_TYPES_CHANCE, TYPES, draw_small
from gscheck.ops.parts import Fuzzer

#: This share of the cases comes from the ladders. The others are small, and have more kinds of coordinate.
_LADDER_SHARE = 0.5


class GridSampleFuzzer(Fuzzer):
    def paths(self) -> dict[Traits, float]:
        types = dict.fromkeys(TYPES)
        weights = {}
        for axes, x_type, grid_type in itertools.product(dict.fromkeys(AXIS_COUNTS), types, types):
            is_mixed = grid_type != x_type
            grid_share = (
                (1 - SAME_TYPES_CHANCE) * TYPES.count(grid_type) / len(TYPES) if is_mixed else SAME_TYPES_CHANCE
            )
            weight = AXIS_COUNTS.count(axes) * TYPES.count(x_type) * grid_share
            other_dtypes = (("grid", grid_type),) if is_mixed else ()
            for attributes in itertools.product(MODES, PADDINGS, (False, True)):
                weights[Traits(axes + 2, x_type, other_dtypes, *attributes)] = weight
        return weights

    def draw(self, rng: Generator, path: Traits | None = None) -> Node:
        # The ladders describe cases of one type.
        if path and not path.other_dtypes and rng.random() < _LADDER_SHARE:
            return draw_from_ladders(rng, path)
        return draw_small(rng, path)

    def simpler(self, node: Node, wrong_element: int | None) -> Iterator[Node]:
        x, grid = (tensor.array() for tensor in node.tensors[:2])
        for inputs in shrinking.smaller_outputs(x, grid, node.outputs[0].shape, wrong_element):
            yield node_of(*inputs, node.attrs)
        for dropped in node.attrs:
            yield node_of(x, grid, {name: value for name, value in node.attrs.items() if name != dropped})
        for inputs in shrinking.smaller_images(x, grid, int(node.attrs.get("align_corners", 0))):
            yield node_of(*inputs, node.attrs)
        for inputs in shrinking.rounder_values(x, grid):
            yield node_of(*inputs, node.attrs)
