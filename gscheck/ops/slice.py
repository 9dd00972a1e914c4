"""Slice: keep a range of each axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.model import dtypes
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node, Opset
from gscheck.model.tensor import Shape, Tensor
from gscheck.ops.axes import RuleError, chosen_axes, numbers, padded
from gscheck.ops.exact import ExactCopy
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.signature import Formal, Signature, Violation
from gscheck.ops.versions import Versions

INT_MAX = (2**31 - 1, 2**63 - 1)
QUESTION = "a negative step with an end of INT_MAX"


def _signature(types: frozenset[str]) -> Signature:
    bounds = (
        Formal(name, "Tind", name in ("axes", "steps"), vector=True) for name in ("starts", "ends", "axes", "steps")
    )
    return Signature((Formal("data", "T"), *bounds), (Formal("output", "T"),), {"T": types, "Tind": dtypes.INDICES})


def _ranges(inputs: Sequence[Tensor | None], *, to_the_first: bool) -> list[range]:
    """The indices kept along every axis. `to_the_first` reads INT_MAX as "all the way" when going backwards."""
    data, starts, ends, axes, steps = padded(inputs, 5)
    assert data and starts and ends  # noqa: PT018
    count = len(numbers(starts))
    if count > data.rank:
        raise RuleError(starts, f"has {count} values, but {data.name} has rank {data.rank}")
    if axes:
        numbers(axes, count)
    strides = numbers(steps, count) if steps else [1] * count
    if steps and 0 in strides:
        raise RuleError(steps, "a step cannot be 0")
    kept = [range(size) for size in data.shape]
    bounds = zip(chosen_axes(axes, data.rank, count), numbers(starts), numbers(ends, count), strides, strict=True)
    for axis, start, end, step in bounds:
        size = data.shape[axis]
        start, stop = (bound + size if bound < 0 else bound for bound in (start, end))
        if step > 0:
            kept[axis] = range(min(max(start, 0), size), min(max(stop, 0), size), step)
        else:
            stop = -1 if to_the_first and end in INT_MAX else stop
            kept[axis] = range(min(max(start, 0), size - 1), min(max(stop, -1), size - 1), step)
    return kept


def _readings(inputs: Sequence[Tensor | None]) -> dict[Shape, list[range]]:
    """By the output's shape: as the text has it, and as ONNX Runtime does if that differs."""
    readings = (_ranges(inputs, to_the_first=to_the_first) for to_the_first in (False, True))
    return {tuple(map(len, ranges)): ranges for ranges in readings}


def _take(data: Array, ranges: Sequence[range]) -> Array:
    for axis, kept in enumerate(ranges):
        data = data.take(np.fromiter(kept, np.int64), axis)
    return data


def _other_answers(call: Call, output: Array) -> list[Array]:
    readings = _readings(call.tensors)
    return [_take(call.arrays[0], ranges) for shape, ranges in readings.items() if shape != output.shape]


class Slice(BuiltInOperator):
    name = "Slice"
    versions = Versions(name, {Opset(11): _signature(dtypes.ALL - {"bfloat16"}), Opset(13): _signature(dtypes.ALL)})
    bound = ExactCopy(QUESTION, _other_answers)

    def check(self, node: Node) -> Iterator[Violation]:
        (output,), shapes = node.outputs, list(_readings(node.inputs))
        yield from output_violations(output, node.tensors[0], output.shape if output.shape in shapes else shapes[0])

    def reference(self, call: Call) -> tuple[Array, ...]:
        """Where the two readings differ, the one whose shape the case declares."""
        readings = _readings(call.tensors)
        return (_take(call.arrays[0], readings.get(call.outputs[0].shape) or next(iter(readings.values()))),)
