"""Reads from ONNX Runtime's own table of kernels which cases it would refuse."""

from types import ModuleType

from gscheck.model.backend import MissingKernel

#: ONNX defines these without a function body, so a runtime that has no kernel for one has no other way to run it.
_NEED_A_KERNEL = ("GridSample",)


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
