"""Concat: join tensors along one axis."""

from collections.abc import Iterator

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array
from gscheck.core.node import Call, Node, Opset
from gscheck.core.tensor import Shape
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.plain_bounds import ExactCopy
from gscheck.ops.signature import Attribute, Formal, Signature, Versions, Violation


def _signature(types: frozenset[str]) -> Signature:
    return Signature(
        inputs=(Formal("inputs", "T", variadic=True),),
        outputs=(Formal("concat_result", "T"),),
        types={"T": types},
        attributes={"axis": Attribute("int", required=True)},
    )


def _other_sizes(shape: Shape, axis: int) -> list[int]:
    sizes = list(shape)
    del sizes[axis]
    return sizes


class Concat(BuiltInOperator):
    name = "Concat"
    versions = Versions(name, {Opset(11): _signature(dtypes.ALL - {"bfloat16"}), Opset(13): _signature(dtypes.ALL)})
    bound = ExactCopy()

    def check(self, node: Node) -> Iterator[Violation]:
        first, *others, output = node.tensors
        axis = node.attrs["axis"]
        if not -first.rank <= axis < first.rank:
            yield Violation(("attrs", "axis"), f"{first.name} has rank {first.rank}, so there is no axis {axis}")
            return
        shape = list(first.shape)
        for tensor in others:
            if tensor.rank != first.rank or _other_sizes(tensor.shape, axis) != _other_sizes(first.shape, axis):
                cause = f"is {list(tensor.shape)}, but must be like {list(first.shape)} on every axis but {axis}"
                yield Violation(("inputs", tensor.name, "shape"), cause)
                return
            shape[axis] += tensor.shape[axis]
        yield from output_violations(output, first, shape)

    def reference(self, call: Call) -> tuple[Array, ...]:
        return (np.concatenate(call.present_inputs, call.keywords["axis"]),)
