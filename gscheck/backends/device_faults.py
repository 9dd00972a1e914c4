"""Recognises the errors after which a GPU stays unusable for the life of the process.

After an illegal memory access, every later CUDA call fails with the same error, and a lost WebGPU device never comes
back. Libraries raise ordinary exceptions for these, so only the text tells. A needless restart only costs time, so
any error of the CUDA runtime counts.
"""

import re
import traceback
from functools import lru_cache

_DEVICE_FAULT = re.compile(
    r"\b(CUDA|cuDNN|cuBLAS|cuFFT|HIP) (failure|error)"  # ONNX Runtime and PyTorch
    r"|\bcudaError\w|\bCUDA_ERROR_|Error \[(CUDA|HIP)\]|illegal memory access"  # CuPy, Numba, Triton and PyCUDA
    r"|\bdevice( \"[^\"]*\")?\]? (is |was )?lost|DEVICE_(LOST|REMOVED)",  # wgpu, Dawn, Vulkan and Direct3D
    re.IGNORECASE,
)


@lru_cache  # The pattern is slow, and a backend that declines many cases repeats its messages.
def reports_device_fault(message: str) -> bool:
    return bool(_DEVICE_FAULT.search(message))


def is_device_fault(error: BaseException) -> bool:
    """Whether this exception, or one that led to it, reports such an error."""
    link: traceback.TracebackException | None = traceback.TracebackException.from_exception(error, limit=0)
    while link:
        if reports_device_fault(str(link)):
            return True
        link = link.__cause__ or link.__context__
    return False
