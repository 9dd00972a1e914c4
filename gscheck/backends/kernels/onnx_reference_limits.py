"""The largest cases that the onnx package's evaluator finishes within several seconds."""

import re

from gscheck.model.node import Call

#: The package computes these operators one element at a time, in Python.
_SLOW_OPERATORS = re.compile(r"Resize|Upsample|.*Pool|.*RoiAlign|DeformConv|Col2Im|ConvTranspose|LRN|MaxUnpool")


def max_output_elements(call: Call) -> int:
    if call.op == "GridSample":
        taps_per_axis = {"cubic": 4, "nearest": 1}.get(call.keywords["mode"], 2)
        axes = max(call.arrays[0].ndim - 2, 0)
        return min(8192, 32_768 // int(taps_per_axis**axes))
    if _SLOW_OPERATORS.fullmatch(call.op):
        return 50_000
    return 1 << 26
