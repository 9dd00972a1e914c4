"""The other ways to read Resize's specification. Each is the reference with one stage overridden, and is as right."""

from collections.abc import Iterator
from fractions import Fraction

from gscheck.core.node import Call
from gscheck.ops.resize.attributes import CROP, SHIFTED, TRANSFORMATION
from gscheck.ops.resize.reference import Resizer
from gscheck.ops.resize.scaling import Scaling, named_inputs
from gscheck.ops.resize.transformations import Line, line_of
from gscheck.ops.sampling.taps import Axis


class FractionalLength(Resizer):
    """The length is the scale times the input's size. Older releases of onnx took it so, and pinned it in tests."""

    def length(self, axis: Axis) -> Fraction:
        scaling = self.scaling(axis)
        return scaling.scale * scaling.size


class OwnRatio(Resizer):
    """The specification defines the scale twice: as the policy's common one, and as the ratio of an axis's lengths."""

    def scaling(self, axis: Axis) -> Scaling:
        return super().scaling(axis).with_own_ratio()


class ShiftedAtScaleOne(Resizer):
    """The formula moves even an axis that is not resized, but runtimes leave such an axis alone."""

    def line(self, axis: Axis) -> Line:
        return line_of(self.transformation, self.scaling(axis), self.length(axis))


def other_readings(call: Call) -> Iterator[tuple[str, type[Resizer]]]:
    """Those that may differ from the reference on this call, each with the question that it answers."""
    transformation = call.keywords[TRANSFORMATION]
    keeps_ratio = call.keywords["keep_aspect_ratio_policy"] != "stretch"
    if transformation in ("align_corners", CROP):
        yield "whether the resized length is rounded before positions are computed from it", FractionalLength
    if keeps_ratio and named_inputs(call.input_tensors, call.opset).sizes:
        yield "whether an axis has the policy's scale or the ratio of its own sizes", OwnRatio
    if transformation == SHIFTED:
        yield f"whether {SHIFTED} moves an axis whose scale is 1", ShiftedAtScaleOne
