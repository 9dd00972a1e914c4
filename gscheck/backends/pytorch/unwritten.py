"""Notice a PyTorch function that leaves a part of its output unwritten.

The function allocates its own output, so gscheck cannot poison that. PyTorch can: in its deterministic mode, it fills
what `torch.empty` and its relatives return, in Python, in C++ and in compiled code alike. A function may take another
path in that mode, so the answer that is judged comes from an ordinary call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from gscheck.backends.guards import Writes, checked_outputs
from gscheck.core.dtypes import Array, is_float
from gscheck.core.tensor import Tensor

#: The level of the deterministic mode at which an operator that has no deterministic form still runs.
_ONLY_WARN = 1
#: The functions and methods that return uninitialised memory.
_ALLOCATORS = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")


def require_written(
    torch: Any, run: Callable[[], Sequence[Array]], declared: Sequence[Tensor], outputs: Sequence[Array]
) -> None:
    """Raises MisbehavedError if a part of the `outputs`, which `run` has just returned, was never written."""
    with _filling_new_tensors(torch):
        filled = run()
        if [each.shape for each in filled] != [each.shape for each in outputs]:
            return
        masks = [_holds_fill(output) for output in filled]
        # An element that holds the fill in both runs may be one that the kernel computes so. But it may also lie in
        # memory that an earlier fill left behind, and then it follows when new tensors get zeros.
        in_both = [mask & _holds_fill(output) for mask, output in zip(masks, outputs, strict=True)]
        if any(mask.any() for mask in in_both):
            with _zeroing_new_tensors(torch):
                zeroed = run()
            masks = [mask & ~(both & _holds_fill(y)) for mask, both, y in zip(masks, in_both, zeroed, strict=True)]
    found = zip(declared, filled, masks, strict=False)
    checked_outputs([Writes(Tensor.of(each.name, y), y, mask, underrun=0, overrun=0) for each, y, mask in found])


@contextmanager
def _filling_new_tensors(torch: Any) -> Iterator[None]:
    level = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(max(level, _ONLY_WARN))
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(level)


def _holds_fill(output: Array) -> Array:
    """PyTorch fills a new tensor with NaN, or with the largest value of its type."""
    if is_float(output.dtype):
        return np.asarray(np.isnan(output))
    return np.asarray(output == (True if output.dtype == bool else np.iinfo(output.dtype).max))


@cache  # With a new class, `torch.compile` would compile the function again.
def _zeroing_new_tensors(torch: Any) -> Any:
    """This reaches only the tensors that Python code allocates."""
    owners = (torch, torch.Tensor)
    allocators = tuple(getattr(owner, name) for owner in owners for name in _ALLOCATORS if hasattr(owner, name))

    class Zeroing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            returned = function(*args, **(kwargs or {}))
            if function in allocators:
                returned.detach().zero_()
            return returned

    return Zeroing()
