"""Pad: grow or crop a tensor at each end of its axes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node, Opset
from gscheck.model.tensor import Tensor
from gscheck.model.traits import Traits
from gscheck.ops.axes import RuleError, chosen_axes, numbers, padded
from gscheck.ops.exact import ExactCopy
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.signature import Attribute, Formal, Signature, Violation
from gscheck.ops.versions import Versions

MODES = ("constant", "reflect", "edge", "wrap")


def _signature(types: frozenset[str], inputs: int, modes: int) -> Signature:
    formals = (
        Formal("data", "T"),
        Formal("pads", "tensor(int64)", vector=True),
        Formal("constant_value", "T", optional=True),
        Formal("axes", "Tind", optional=True, vector=True),
    )
    return Signature(
        inputs=formals[:inputs],
        outputs=(Formal("output", "T"),),
        types={"T": types, "tensor(int64)": frozenset({"int64"}), "Tind": dtypes.INDICES},
        attributes={"mode": Attribute("string", "constant", choices=MODES[:modes])},
    )


def _amounts(inputs: Sequence[Tensor | None]) -> dict[int, tuple[int, int]]:
    """For each padded axis, what is added before and after. A negative amount crops."""
    data, pads, _, axes = padded(inputs, 4)
    assert data and pads  # noqa: PT018
    chosen = chosen_axes(axes, data.rank, data.rank)
    amounts = numbers(pads, 2 * len(chosen))
    return {axis: (amounts[n], amounts[n + len(chosen)]) for n, axis in enumerate(chosen)}


def _sources(size: int, before: int, after: int, mode: str, crop_first: bool) -> Array:
    """For each place along a padded axis, the index that it copies. Under `constant`, `size` is the fill."""
    index = np.arange(-before, size + after)
    if mode == "constant":
        return np.where((index >= 0) & (index < size), index, size)
    first = max(-before, 0) if crop_first else 0
    count = max(size - first - max(-after, 0), 1) if crop_first else size
    index -= first
    if mode == "reflect":
        period = max(2 * count - 2, 1)
        index = np.minimum(index % period, period - index % period)
    return np.asarray(first + (index % count if mode == "wrap" else index.clip(0, count - 1)))


def _pad(call: Call, *, crop_first: bool) -> Array:
    data, _, value, *_ = *call.inputs, None
    assert data is not None
    mode = call.keywords["mode"]
    for axis, (before, after) in _amounts(call.tensors).items():
        sources = _sources(data.shape[axis], before, after, mode, crop_first)
        if mode == "constant":
            shape = (*data.shape[:axis], 1, *data.shape[axis + 1 :])
            data = np.concatenate([data, np.full(shape, 0 if value is None else value.flat[0], data.dtype)], axis)
        data = data.take(sources, axis)
    return data


def _other_answers(call: Call, output: Array) -> list[Array]:
    crops = call.keywords["mode"] == "wrap" and (call.arrays[1] < 0).any()
    return [_pad(call, crop_first=False)] if crops else []


class Pad(BuiltInOperator):
    name = "Pad"
    versions = Versions(
        name,
        {
            Opset(11): _signature(dtypes.ALL - {"bfloat16", "bool"}, inputs=3, modes=3),
            Opset(13): _signature(dtypes.ALL, inputs=3, modes=3),
            Opset(18): _signature(dtypes.ALL, inputs=4, modes=3),
            Opset(19): _signature(dtypes.ALL, inputs=4, modes=4),
        },
    )
    bound = ExactCopy("whether a negative pad crops before or after wrapping", _other_answers)

    def check(self, node: Node) -> Iterator[Violation]:
        (data, pads, *_), value, mode = node.tensors, padded(node.inputs, 3)[2], self.keywords(node)["mode"]
        if value and value.size != 1:
            yield Violation(("inputs", value.name, "shape"), f"holds {value.size} values, but must hold one")
        shape = list(data.shape)
        for axis, (before, after) in _amounts(node.inputs).items():
            left = shape[axis] + min(before, 0) + min(after, 0)
            if shape[axis] + before + after < 0:
                raise RuleError(pads, f"crops more than the {shape[axis]} elements of axis {axis}")
            shape[axis] += before + after
            if mode != "constant" and left <= 0 and shape[axis]:
                raise RuleError(pads, f"leaves nothing on axis {axis} for {mode} to copy")
        yield from output_violations(node.outputs[0], data, shape)

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (_pad(call, crop_first=True),)

    def traits(self, node: Node) -> Traits:
        return replace(super().traits(node), choices=(("mode", str(self.keywords(node)["mode"])),))
