"""Reads ONNX Runtime's errors.

It raises the same exception classes for what it does not support and for real failures, so only the text tells
them apart.
"""

import re
from functools import lru_cache

from gscheck.backends.protocol import BrokenBackendError, NoKernelError, is_device_fault
from gscheck.core.node import Opset

#: The provider lacks a kernel, and falling back to the CPU is off.
_FELL_BACK = re.compile(r"fallback to CPU EP has been explicitly disabled|Provider type for .* is not set")
_NO_KERNEL = re.compile(
    r"Could not find an implementation|No Op registered|Failed to find kernel|official(ly)? released"
    r"|Unsupported model IR version|is not a registered function/op"
)
_LIMITATION = re.compile(
    r"NOT_IMPLEMENTED|only support|supports only|not (yet |currently )?(supported|implemented)"
    r"|unsupported|does(n't| not) support|Only \S+ (or \S+ |and \S+ )?tensors? (is|are) supported"
    r"|must be (non-empty|positive)|exceeds maximum allowed",
    re.IGNORECASE,
)
#: Limitations that are worded like complaints about the input. Each is quoted closely, so that it hides no real error.
_NARROWER_THAN_ONNX = re.compile(
    r"exclude_outside can be set to 1 when|and bicubic modes are supported"  # Resize
    r"|Input X must be 4D \(N, C, H, W\)"  # DeformConv
    r"|is not defined for empty set with bool type"  # ReduceMax and ReduceMin
    r"|should be smaller than kernel"  # The pooling operators
)
#: "[ONNXRuntimeError] : 1 : FAIL : ", or everything up to "Status Message: ". A message can have both.
_PREAMBLE = re.compile(r"^.*?\[ONNXRuntimeError\] : \d+ : \w+ : |^.*?Status Message: ", re.DOTALL)
#: A C++ file and line, followed by a failed condition, a function's signature or a function's name.
_SOURCE_LOCATION = re.compile(
    r"\S+\.(?:cc|h|cu|cpp):\d+ (?:.*?was false\. |.*?\)(?: const)?(?: \[with .*?\])? (?=[A-Z]|exclude_)|\w+ )"
)


def translate_error(error: Exception, provider: str, opset: Opset) -> Exception:
    """The exception that the backend protocol asks for in place of the runtime's own."""
    if is_device_fault(error):
        return BrokenBackendError(plain_message(error))
    if _FELL_BACK.search(str(error)):
        return NoKernelError(f"{provider} has no kernel for this at {opset}, and it would fall back to the CPU")
    exception_class, message = _classify(str(error))
    return exception_class(message)


@lru_cache  # The patterns are slow, and a run gets the same few refusals hundreds of times.
def _classify(message: str) -> tuple[type[Exception], str]:
    if _NO_KERNEL.search(message):
        return NoKernelError, plain_message(message)
    if _LIMITATION.search(message) or _NARROWER_THAN_ONNX.search(message):
        return NotImplementedError, plain_message(message)
    return RuntimeError, plain_message(message)


def plain_message(error: Exception | str) -> str:
    """The message on one line, without its status codes and C++ signatures."""
    message = _PREAMBLE.sub("", str(error))
    message = _PREAMBLE.sub("", message)
    message = _SOURCE_LOCATION.sub("", message)
    message = message.replace(" node with name ''", "")
    return " ".join(message.split())
