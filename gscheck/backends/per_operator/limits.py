"""The cases that the onnx package is too slow for, and those that a runtime is known to have no kernel for."""

import re
from types import ModuleType

from gscheck.core.backend import MissingKernel
from gscheck.core.node import Call

#: The package computes these operators, like GridSample, one element at a time in Python.
_SLOW_OPERATORS = re.compile(r"Resize|Upsample|.*Pool|.*RoiAlign|DeformConv|Col2Im|ConvTranspose|LRN|MaxUnpool")
_SLOW_OPERATOR_ELEMENTS = 50_000
_OTHER_OPERATOR_ELEMENTS = 1 << 26
_GRID_SAMPLE_ELEMENTS = 8192
_GRID_SAMPLE_TAPS = 32_768  # This counts the pixels read for all output elements together.

#: ONNX defines these without a function body, so a runtime that has no kernel for one has no other way to run it.
_NEED_A_KERNEL = ("GridSample",)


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


def limit_of_openvino(call: Call) -> str:
    """Why it has no kernel for a call, where its own errors name whichever shape it happens to check first."""
    return "DeformConv takes only rank 4" if call.op == "DeformConv" and call.present_inputs[0].ndim != 4 else ""


def missing_bfloat16_kernels(ort: ModuleType, provider: str) -> frozenset[MissingKernel]:
    """Other types are simply tried. Trying bfloat16 costs a second, which its library takes to import."""
    all_kernels = getattr(ort.capi.onnxruntime_pybind11_state, "get_all_opkernel_def", None)
    if all_kernels is None:  # Some builds leave the table out.
        return frozenset()
    with_bfloat16 = {
        kernel.op_name
        for kernel in all_kernels()
        if kernel.provider == provider
        and any("tensor(bfloat16)" in types for types in kernel.type_constraints.values())
    }
    return frozenset(MissingKernel(op, "bfloat16") for op in _NEED_A_KERNEL if op not in with_bfloat16)
