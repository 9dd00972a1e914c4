"""The largest cases that the onnx package's evaluator finishes within several seconds."""

import re

from gscheck.model.node import Call

#: The package computes these operators, like GridSample, one element at a time in Python.
_SLOW_OPERATORS = re.compile(r"Resize|Upsample|.*Pool|.*RoiAlign|DeformConv|Col2Im|ConvTranspose|LRN|MaxUnpool")
_SLOW_OPERATOR_ELEMENTS = 50_000
_OTHER_OPERATOR_ELEMENTS = 1 << 26
_GRID_SAMPLE_ELEMENTS = 8192
_GRID_SAMPLE_TAPS = 32_768  # This counts the pixels read for all output elements together.


def is_too_slow(op: str, input_elements: int) -> bool:
    """For a node of a model, whose output has no known size yet."""
    return input_elements > _SLOW_OPERATOR_ELEMENTS and bool(_SLOW_OPERATORS.fullmatch(op)) and "Global" not in op


def max_output_elements(call: Call) -> int:
    if call.op == "GridSample":
        taps_per_axis = {"cubic": 4, "nearest": 1}.get(call.keywords["mode"], 2)
        spatial_axes = max(call.present_inputs[0].ndim - 2, 0)
        taps_per_element: int = taps_per_axis**spatial_axes
        return min(_GRID_SAMPLE_ELEMENTS, _GRID_SAMPLE_TAPS // taps_per_element)
    if _SLOW_OPERATORS.fullmatch(call.op):
        return _SLOW_OPERATOR_ELEMENTS
    return _OTHER_OPERATOR_ELEMENTS
