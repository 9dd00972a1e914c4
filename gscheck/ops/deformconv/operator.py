"""DeformConv's versions and rules."""

import math
from collections.abc import Iterator

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Attrs, Call, Node, Opset
from gscheck.core.tensor import Tensor
from gscheck.ops.axes import pad_with_none
from gscheck.ops.deformconv.reference import Geometry, pool_for
from gscheck.ops.deformconv.space import DeformConvSpace
from gscheck.ops.fault import Catalogue
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.sampling.pools.expectation import PoolBound
from gscheck.ops.sampling.pools.explainer import PoolExplainer
from gscheck.ops.signature import Attribute, Formal, RuleError, Signature, Versions, Violation
from gscheck.text import plural

#: ONNX sets no upper limit on the rank. gscheck does, because each sample has 2^axes taps.
_RANKS = range(3, 9)
#: For each list among the attributes, its values for one axis and the least that each may be.
_LISTS = {"kernel_shape": (1, 1), "strides": (1, 1), "dilations": (1, 1), "pads": (2, 0)}


def _signature(floats: frozenset[str]) -> Signature:
    required = [Formal(name, "T") for name in ("X", "W", "offset")]
    return Signature(
        inputs=(*required, Formal("B", "T", optional=True, vector=True), Formal("mask", "T", optional=True)),
        outputs=(Formal("Y", "T"),),
        types={"T": floats},
        attributes={"group": Attribute("int", 1), "offset_group": Attribute("int", 1)}
        | {name: Attribute("ints") for name in _LISTS},
        ranks=_RANKS,
    )


class DeformConv(BuiltInOperator):
    name = "DeformConv"
    versions = Versions(name, {Opset(19): _signature(dtypes.IEEE_FLOATS), Opset(22): _signature(dtypes.FLOATS)})
    bound = PoolBound(pool_for)
    catalogue = Catalogue("gscheck.ops.deformconv.faults", suites=("deformconv",))
    space = DeformConvSpace()
    explainer = PoolExplainer(pool_for, "batch item")

    def check(self, node: Node) -> Iterator[Violation]:
        x, w, offset, bias, mask = pad_with_none(node.inputs, 5)
        if x is None or w is None or x.rank not in _RANKS:
            return  # The signature reports this.
        for each in filter(None, (w, offset, bias, mask)):
            if each.dtype != x.dtype:
                yield Violation(("inputs", each.name, "dtype"), f"is {each.dtype}, but {x.name} is {x.dtype}")
        if w.rank != x.rank or not all(w.shape[2:]):
            raise RuleError(w, f"has the shape {list(w.shape)}, which is no kernel for {x.name}'s rank of {x.rank}")
        if not all(x.shape[2:]):
            raise RuleError(x, "has no pixels to sample")
        keywords = self.keywords(node)
        if violations := list(_attribute_violations(x, w, keywords)):
            yield from violations
            return
        sizes = Geometry.of(w.shape[2:], keywords).output_sizes(x.shape[2:])
        if min(sizes) < 0:
            raise RuleError(w, f"reaches further than the padded {x.name} does")

        samples = keywords["offset_group"] * math.prod(w.shape[2:])
        for tensor, shape in (
            (w, (w.shape[0], x.shape[1] // keywords["group"], *w.shape[2:])),
            (offset, (x.shape[0], samples * len(sizes), *sizes)),
            (bias, w.shape[:1]),
            (mask, (x.shape[0], samples, *sizes)),
        ):
            if tensor and tensor.shape != shape:
                cause = f"is {list(tensor.shape)}, but the attributes and the other inputs give {list(shape)}"
                yield Violation(("inputs", tensor.name, "shape"), cause)
        yield from output_violations(node.outputs[0], x, (x.shape[0], w.shape[0], *sizes))

    def reference(self, call: Call) -> tuple[Array, ...]:
        pool = pool_for(call)
        return (round_to(pool.run(), pool.x.dtype),)


def _attribute_violations(x: Tensor, w: Tensor, keywords: Attrs) -> Iterator[Violation]:
    for name, (per_axis, least) in _LISTS.items():
        values, count = keywords.get(name), per_axis * (x.rank - 2)
        if values and (len(values) != count or not all(least <= value < 2**31 for value in values)):
            yield Violation(("attrs", name), f"is {list(values)}, but must be {plural(count, 'value')} from {least} up")
    if tuple(keywords.get("kernel_shape") or w.shape[2:]) != w.shape[2:]:
        yield Violation(("attrs", "kernel_shape"), f"is not the shape of the kernel in {w.name}, {list(w.shape[2:])}")
    for name, counts in (("group", (x.shape[1], w.shape[0])), ("offset_group", (x.shape[1],))):
        if keywords[name] < 1 or any(count % keywords[name] for count in counts):
            channels = " and ".join(map(str, counts))
            yield Violation(("attrs", name), f"is {keywords[name]}, but must divide the channels, {channels}")
