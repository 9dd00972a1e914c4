"""Smaller and rounder versions of a Resize case, with which the fuzzer reduces one that fails."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Attrs, Node
from gscheck.core.tensor import Tensor
from gscheck.ops.resize.attributes import CROP, TRANSFORMATION
from gscheck.ops.resize.recipes import node_of
from gscheck.ops.resize.scaling import named_inputs

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class _Parts:
    """A node, taken apart. An input that it lacks is an empty list."""

    x: Array
    attrs: Attrs
    roi: list[float]
    scales: list[float]
    sizes: list[int]

    @property
    def axes(self) -> list[int]:
        """The axes that the lists refer to."""
        return [axis % self.x.ndim for axis in self.attrs.get("axes", range(self.x.ndim))]


def simpler_nodes(node: Node) -> Iterator[Node]:
    """The largest change comes first."""
    x, roi, scales, sizes = named_inputs(node.inputs, node.opset)
    parts = _Parts(x.array(), node.attrs, _values(roi), _values(scales), _values(sizes))
    for change in (_smaller_axes, _fewer_attributes, _rounder_values):
        for simpler in change(parts):
            candidate = node_of(simpler.x, simpler.attrs, roi=simpler.roi, scales=simpler.scales, sizes=simpler.sizes)
            if candidate.outputs[0].size:
                yield candidate


def _values(tensor: Tensor | None) -> list[Any]:
    return list(tensor.array().tolist()) if tensor else []


def _smaller_axes(parts: _Parts) -> Iterator[_Parts]:
    for axis, size in enumerate(parts.x.shape):
        place = parts.axes.index(axis) if axis in parts.axes else None
        for kept in _smaller(size):
            cropped = replace(parts, x=parts.x.take(range(kept), axis))
            if place is not None and parts.scales and kept == 1:
                yield replace(cropped, scales=_with(parts.scales, place, 1))
            if place is not None and parts.sizes:
                in_proportion = max(round(parts.sizes[place] * kept / size), 1)
                for output_size in dict.fromkeys([kept, in_proportion]):
                    yield replace(cropped, sizes=_with(parts.sizes, place, output_size))
            yield cropped
        if place is not None and parts.sizes:
            for output_size in _smaller(parts.sizes[place]):
                yield replace(parts, sizes=_with(parts.sizes, place, output_size))


def _smaller(size: int) -> list[int]:
    return [smaller for smaller in sorted({1, 2, size // 2, size - 1}) if 0 < smaller < size]


def _with(values: list[Number], place: int, value: Number) -> list[Number]:
    return [value if number == place else old for number, old in enumerate(values)]


def _fewer_attributes(parts: _Parts) -> Iterator[_Parts]:
    for dropped in parts.attrs:
        attrs = {name: value for name, value in parts.attrs.items() if name != dropped}
        if dropped != "axes":  # The lists would then be too short.
            yield replace(parts, attrs=attrs, roi=parts.roi if attrs.get(TRANSFORMATION) == CROP else [])


def _rounder_values(parts: _Parts) -> Iterator[_Parts]:
    with np.errstate(all="ignore"):
        pixels = parts.x.astype(np.float64)
    yield replace(parts, x=round_to(pixels, np.dtype(np.float32)))
    counting = np.arange(1.0, pixels.size + 1).reshape(pixels.shape)
    for values in (counting, counting % 2, np.where(np.isfinite(pixels), counting, pixels), np.rint(pixels)):
        yield replace(parts, x=round_to(values, parts.x.dtype))

    for place, scale in enumerate(parts.scales):
        for rounder in _rounder(scale):
            if rounder > 0:
                yield replace(parts, scales=_with(parts.scales, place, rounder))
    for place, end in enumerate(parts.roi):
        for rounder in _rounder(end):
            yield replace(parts, roi=_with(parts.roi, place, rounder))


def _rounder(value: float) -> list[float]:
    return [round(value * steps) / steps for steps in (1, 2, 4, 10)]
