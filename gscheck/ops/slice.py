"""Slice: keep a range of each axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node, Opset
from gscheck.core.tensor import Shape, Tensor
from gscheck.ops.axes import chosen_axes, pad_with_none, read_integers
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.plain_bounds import ExactCopy
from gscheck.ops.signature import Formal, RuleError, Signature, Versions, Violation

INT32_MAX = 2**31 - 1
#: An end with one of these values, the largest of each index type, means "to the end of the axis".
INT_MAX = (INT32_MAX, 2**63 - 1)
QUESTION = "a negative step with an end of INT_MAX"


def _signature(types: frozenset[str]) -> Signature:
    return Signature(
        inputs=(
            Formal("data", "T"),
            Formal("starts", "Tind", vector=True),
            Formal("ends", "Tind", vector=True),
            Formal("axes", "Tind", optional=True, vector=True),
            Formal("steps", "Tind", optional=True, vector=True),
        ),
        outputs=(Formal("output", "T"),),
        types={"T": types, "Tind": dtypes.INDICES},
    )


def _ranges(inputs: Sequence[Tensor | None], *, to_the_first: bool) -> list[range]:
    """The indices kept along every axis. `to_the_first` reads INT_MAX as "all the way" when going backwards."""
    data, starts, ends, axes, steps = pad_with_none(inputs, 5)
    assert data is not None
    assert starts is not None
    assert ends is not None
    start_values = read_integers(starts)
    count = len(start_values)
    if count > data.rank:
        raise RuleError(starts, f"has {count} values, but {data.name} has rank {data.rank}")
    if axes:
        read_integers(axes, count)  # This raises unless there is one axis for each start.
    step_values = read_integers(steps, count) if steps else [1] * count
    if steps and 0 in step_values:
        raise RuleError(steps, "a step cannot be 0")
    sliced_axes = chosen_axes(axes, data.rank, default_count=count)
    end_values = read_integers(ends, count)

    kept = [range(size) for size in data.shape]
    for axis, start, end, step in zip(sliced_axes, start_values, end_values, step_values, strict=True):
        kept[axis] = _axis_range(data.shape[axis], start, end, step, to_the_first=to_the_first)
    return kept


def _axis_range(size: int, start: int, end: int, step: int, *, to_the_first: bool) -> range:
    first = start + size if start < 0 else start
    stop = end + size if end < 0 else end
    if step > 0:
        return range(_clamp(first, 0, size), _clamp(stop, 0, size), step)
    if to_the_first and end in INT_MAX:
        stop = -1
    return range(_clamp(first, 0, size - 1), _clamp(stop, -1, size - 1), step)


def _clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


def _readings(inputs: Sequence[Tensor | None]) -> dict[Shape, list[range]]:
    """The kept indices, by output shape: first as the specification has them, then ONNX Runtime's if they differ."""
    readings = {}
    for to_the_first in (False, True):
        ranges = _ranges(inputs, to_the_first=to_the_first)
        readings[tuple(len(kept) for kept in ranges)] = ranges
    return readings


def _chosen_reading(inputs: Sequence[Tensor | None], declared_shape: Shape) -> list[range]:
    """The reading that gives the shape that the case declares, or else the specification's."""
    readings = _readings(inputs)
    if declared_shape in readings:
        return readings[declared_shape]
    return next(iter(readings.values()))


def _take(data: Array, ranges: Sequence[range]) -> Array:
    for axis, kept in enumerate(ranges):
        data = data.take(np.fromiter(kept, np.int64), axis)
    return data


def _other_answers(call: Call, output: Array) -> list[Array]:
    readings = _readings(call.input_tensors)
    return [_take(call.present_inputs[0], ranges) for shape, ranges in readings.items() if shape != output.shape]


class Slice(BuiltInOperator):
    name = "Slice"
    versions = Versions(name, {Opset(11): _signature(dtypes.ALL - {"bfloat16"}), Opset(13): _signature(dtypes.ALL)})
    bound = ExactCopy(QUESTION, _other_answers)

    def check(self, node: Node) -> Iterator[Violation]:
        (output,) = node.outputs
        ranges = _chosen_reading(node.inputs, output.shape)
        yield from output_violations(output, node.tensors[0], [len(kept) for kept in ranges])

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (_take(call.present_inputs[0], _chosen_reading(call.input_tensors, call.outputs[0].shape)),)
