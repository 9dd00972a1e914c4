"""RoiAlign's versions and rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gscheck.core import dtypes
from gscheck.core.dtypes import Array, round_to
from gscheck.core.node import Call, Node, Opset
from gscheck.core.policy import DEFAULT_POLICY
from gscheck.core.tensor import Tensor
from gscheck.core.traits import Traits
from gscheck.ops.fault import Catalogue
from gscheck.ops.operator import BuiltInOperator, output_violations
from gscheck.ops.roialign.reference import MODES, TRANSFORMATION, TRANSFORMATIONS, pool_for, sides_of
from gscheck.ops.roialign.space import RoiAlignSpace, path_of
from gscheck.ops.sampling.pools.expectation import PoolBound
from gscheck.ops.sampling.pools.explainer import PoolExplainer
from gscheck.ops.signature import Attribute, Formal, RuleError, Signature, Versions, Violation

#: Before this opset no box is moved by half a pixel. From it on, every box is unless an attribute says otherwise.
_SHIFTED_FROM = Opset(16)
# ONNX sets no limit on the samples. gscheck does, because a few numbers can ask for any amount of work and memory.
_MAX_BOXES = 1 << 22
_MAX_SAMPLES_OF_A_BIN = 1 << 20
_MAX_SAMPLES = 1 << 28


def _signature(opset: int) -> Signature:
    attributes = {
        "mode": Attribute("string", MODES[0], choices=MODES),
        "output_height": Attribute("int", 1),
        "output_width": Attribute("int", 1),
        "sampling_ratio": Attribute("int", 0),
        "spatial_scale": Attribute("float", 1.0),
    }
    if Opset(opset) >= _SHIFTED_FROM:
        attributes[TRANSFORMATION] = Attribute("string", TRANSFORMATIONS[0], choices=TRANSFORMATIONS)
    return Signature(
        inputs=(Formal("X", "T1"), Formal("rois", "T1"), Formal("batch_indices", "T2", vector=True)),
        outputs=(Formal("Y", "T1"),),
        types={"T1": dtypes.FLOATS if opset >= 22 else dtypes.IEEE_FLOATS, "T2": frozenset({"int64"})},
        attributes=attributes,
        ranks=range(4, 5),
    )


class RoiAlign(BuiltInOperator):
    name = "RoiAlign"
    versions = Versions(name, {Opset(opset): _signature(opset) for opset in (10, 16, 22)}, redefined_at=_SHIFTED_FROM)
    bound = PoolBound(pool_for)
    catalogue = Catalogue("gscheck.ops.roialign.faults", suites=("roialign",))
    space = RoiAlignSpace()
    explainer = PoolExplainer(pool_for, "box")

    def check(self, node: Node) -> Iterator[Violation]:
        x, rois, items, y = node.tensors
        keywords = self.keywords(node)
        if x.rank != 4:
            return  # The signature reports this.
        if rois.dtype != x.dtype:
            yield Violation(("inputs", rois.name, "dtype"), f"is {rois.dtype}, but {x.name} is {x.dtype}")
        if rois.rank != 2 or rois.shape[1] != 4:
            raise RuleError(rois, f"has the shape {list(rois.shape)}, but must be [boxes, 4]")
        if items.shape != rois.shape[:1]:
            raise RuleError(
                items, f"has the shape {list(items.shape)}, but must be [{rois.shape[0]}], one for each box"
            )
        if rois.size and not all(x.shape[2:]):
            raise RuleError(x, "has no pixels to sample")
        for name, least in (("output_height", 1), ("output_width", 1), ("sampling_ratio", 0)):
            if not least <= keywords[name] < 2**31:
                yield Violation(("attrs", name), f"is {keywords[name]}, but must be from {least} to 2^31 - 1")
                return
        if not abs(keywords["spatial_scale"]) < dtypes.PRECISION["float32"].largest:
            yield Violation(("attrs", "spatial_scale"), "must be finite")
            return
        yield from output_violations(
            y, x, (items.size, x.shape[1], keywords["output_height"], keywords["output_width"])
        )
        _check_boxes(x, rois, items, keywords)

    def reference(self, call: Call) -> tuple[Array, ...]:
        pool = pool_for(call)
        return (round_to(pool.run(), pool.x.dtype),)

    def keywords(self, node: Node) -> dict[str, Any]:
        keywords = super().keywords(node)
        return keywords | {TRANSFORMATION: "output_half_pixel"} if node.opset < _SHIFTED_FROM else keywords

    def traits(self, node: Node) -> Traits:
        keywords = self.keywords(node)
        return path_of(node.tensors[0].dtype, keywords["mode"], keywords[TRANSFORMATION])


def _check_boxes(x: Tensor, rois: Tensor, items: Tensor, keywords: dict[str, Any]) -> None:
    if items.size > _MAX_BOXES:
        raise RuleError(rois, f"has {items.size:,} boxes, but gscheck takes at most {_MAX_BOXES:,}")
    if not items.size or rois.build is None or items.build is None:
        return
    numbers, boxes = items.array(), rois.array().astype(np.float64)
    if wrong := np.flatnonzero((numbers < 0) | (numbers >= x.shape[0])).tolist():
        raise RuleError(items, f"puts box {wrong[0]} in batch item {numbers[wrong[0]]}, but {x.name} has {x.shape[0]}")
    if wrong := np.flatnonzero(~np.isfinite(boxes).all(axis=1)).tolist():
        raise RuleError(rois, f"gives box {wrong[0]} a coordinate that is not finite")
    across, down = sides_of(boxes, keywords, DEFAULT_POLICY.working_precision(x.dtype))
    counts = across.count_range[1].astype(np.float64) * down.count_range[1]
    if counts.max() > _MAX_SAMPLES_OF_A_BIN or counts.sum() * across.bins * down.bins > _MAX_SAMPLES:
        limits = f"{_MAX_SAMPLES_OF_A_BIN:,} in one bin and {_MAX_SAMPLES:,} in all"
        raise RuleError(
            rois, f"needs {counts.max():.3g} samples in each bin of a box, but gscheck takes at most {limits}"
        )
