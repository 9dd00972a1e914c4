"""Pad: grow or crop a tensor at each end of its axes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node, Opset
from gscheck.core.tensor import Tensor
from gscheck.core.traits import Traits
from gscheck.ops.axes import chosen_axes, pad_with_none, read_integers
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.plain_bounds import ExactCopy
from gscheck.ops.signature import Attribute, Formal, RuleError, Signature, Versions, Violation

MODES = ("constant", "reflect", "edge", "wrap")


def _signature(types: frozenset[str], *, input_count: int, mode_count: int) -> Signature:
    formals = (
        Formal("data", "T"),
        Formal("pads", "tensor(int64)", vector=True),
        Formal("constant_value", "T", optional=True),
        Formal("axes", "Tind", optional=True, vector=True),
    )
    return Signature(
        inputs=formals[:input_count],
        outputs=(Formal("output", "T"),),
        types={"T": types, "tensor(int64)": frozenset({"int64"}), "Tind": dtypes.INDICES},
        attributes={"mode": Attribute("string", "constant", choices=MODES[:mode_count])},
    )


def _amounts(inputs: Sequence[Tensor | None]) -> dict[int, tuple[int, int]]:
    """For each padded axis, what is added before and after. A negative amount crops."""
    data, pads, _, axes = pad_with_none(inputs, 4)
    assert data is not None
    assert pads is not None
    chosen = chosen_axes(axes, data.rank, default_count=data.rank)
    amounts = read_integers(pads, 2 * len(chosen))
    befores, afters = amounts[: len(chosen)], amounts[len(chosen) :]
    return {axis: (before, after) for axis, before, after in zip(chosen, befores, afters, strict=True)}


def _source_indices(size: int, amounts: tuple[int, int], mode: str, *, crop_first: bool) -> Array:
    """For each place along a padded axis, the index that it copies. Under `constant`, index `size` is the fill value.

    With `crop_first`, only the elements that survive a negative amount are copied into the padding.
    """
    before, after = amounts
    index = np.arange(-before, size + after)
    if mode == "constant":
        return np.where((index >= 0) & (index < size), index, size)
    first = 0
    count = size
    if crop_first:
        first = max(-before, 0)
        count = max(size - first - max(-after, 0), 1)
    index -= first
    if mode == "wrap":
        return first + index % count
    if mode == "reflect":
        period = max(2 * count - 2, 1)
        index = np.minimum(index % period, period - index % period)
    return np.asarray(first + index.clip(0, count - 1))


def _pad(call: Call, *, crop_first: bool) -> Array:
    data, _, constant_value = pad_with_none(call.inputs, 3)
    assert data is not None
    mode = call.keywords["mode"]
    for axis, amounts in _amounts(call.input_tensors).items():
        sources = _source_indices(data.shape[axis], amounts, mode, crop_first=crop_first)
        if mode == "constant":
            fill_value = 0 if constant_value is None else constant_value.flat[0]
            fill_shape = (*data.shape[:axis], 1, *data.shape[axis + 1 :])
            data = np.concatenate([data, np.full(fill_shape, fill_value, data.dtype)], axis)
        data = data.take(sources, axis)
    return data


def _other_answers(call: Call, output: Array) -> list[Array]:
    pads = call.present_inputs[1]
    if call.keywords["mode"] == "wrap" and (pads < 0).any():
        return [_pad(call, crop_first=False)]
    return []


class Pad(BuiltInOperator):
    name = "Pad"
    versions = Versions(
        name,
        {
            Opset(11): _signature(dtypes.ALL - {"bfloat16", "bool"}, input_count=3, mode_count=3),
            Opset(13): _signature(dtypes.ALL, input_count=3, mode_count=3),
            Opset(18): _signature(dtypes.ALL, input_count=4, mode_count=3),
            Opset(19): _signature(dtypes.ALL, input_count=4, mode_count=4),
        },
    )
    bound = ExactCopy("whether a negative pad crops before or after wrapping", _other_answers)

    def check(self, node: Node) -> Iterator[Violation]:
        data, pads, *_ = node.tensors
        _, _, value = pad_with_none(node.inputs, 3)
        mode = self.keywords(node)["mode"]
        if value and value.size != 1:
            yield Violation(("inputs", value.name, "shape"), f"holds {value.size} values, but must hold one")
        shape = list(data.shape)
        for axis, (before, after) in _amounts(node.inputs).items():
            surviving = shape[axis] + min(before, 0) + min(after, 0)
            if shape[axis] + before + after < 0:
                raise RuleError(pads, f"crops more than the {shape[axis]} elements of axis {axis}")
            shape[axis] += before + after
            if mode != "constant" and surviving <= 0 and shape[axis] > 0:
                raise RuleError(pads, f"leaves nothing on axis {axis} for {mode} to copy")
        yield from output_violations(node.outputs[0], data, shape)

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (_pad(call, crop_first=True),)

    def traits(self, node: Node) -> Traits:
        return replace(super().traits(node), mode=str(self.keywords(node)["mode"]))
