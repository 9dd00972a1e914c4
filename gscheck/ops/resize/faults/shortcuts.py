"""Faults in which a short cut for special sizes or scales is taken where it does not hold."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.resize.attributes import CROP
from gscheck.ops.resize.faults.base import BY_SCALE, ResizeFaulty, all_except, under
from gscheck.ops.resize.scaling import Scaling
from gscheck.ops.sampling.faults import memory
from gscheck.ops.sampling.faults.registry import FaultRegistry
from gscheck.ops.sampling.taps import Axis

faults = FaultRegistry()
KIND = "short cuts"
_WHEN_TO_COPY = "Leave an axis alone only if its scale is 1 and its roi is 0 to 1."
_OTHER_READING = (
    "On one reading of the specification's text, the scale is the ratio of the two sizes, whatever scales says. "
    "Only ONNX's own tests exclude that."
)


def _unchanged(axis: Axis) -> Scaling:
    return Scaling(axis.size, axis.size, Fraction(1))


faults.include(memory.faults, ["input_copied"], base=ResizeFaulty)
faults.members["input_copied"] = replace(faults.members["input_copied"], fix=f"{_WHEN_TO_COPY} {_OTHER_READING}")


@faults.add(
    "roi_ignored_at_scale_1",
    KIND,
    "An axis whose scale is 1 is copied, although roi crops it.",
    "Leave an axis alone only if its roi is 0 to 1 too.",
    when=under([CROP]),
)
class RoiIgnoredAtScaleOne(ResizeFaulty):
    def scaling(self, axis: Axis) -> Scaling:
        scaling = super().scaling(axis)
        return _unchanged(axis) if scaling.scale == 1 else scaling


@faults.add(
    "axis_copied",
    KIND,
    "An axis that keeps its size is copied, although its scale or its roi moves the positions.",
    f"{_WHEN_TO_COPY} {_OTHER_READING}",
    when=under(all_except("align_corners")),
)
class AxisCopied(ResizeFaulty):
    def scaling(self, axis: Axis) -> Scaling:
        scaling = super().scaling(axis)
        return _unchanged(axis) if scaling.output_size == axis.size else scaling


@faults.add(
    "pixels_doubled",
    KIND,
    "Where an axis doubles in size, each pixel is simply repeated.",
    "That holds only for a scale of exactly 2, and only for some transformations and nearest modes.",
    per_path=False,
    when=under(modes=["nearest"]),
)
class PixelsDoubled(ResizeFaulty):
    def positions(self, axis: Axis) -> Array:
        if self.scaling(axis).output_size == 2 * axis.size:
            return np.arange(2.0 * axis.size) // 2
        return super().positions(axis)


@faults.add(
    "scale_recomputed",
    KIND,
    "The scale is worked out again from the rounded output size.",
    f"Use the value in scales for the positions, and round only the size. {_OTHER_READING}",
    when=under(BY_SCALE),
)
class ScaleRecomputed(ResizeFaulty):
    def scaling(self, axis: Axis) -> Scaling:
        return super().scaling(axis).with_own_ratio()
