"""Run the backward pass of a PyTorch function through autograd."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from gscheck.backends.protocol import NO_BACKWARD, is_device_fault

#: What PyTorch says of an autograd.Function, a custom operator and an operator of its own that has no backward.
_NOT_DIFFERENTIABLE = re.compile(r"implement (either )?the backward|no autograd formula|derivative for .* is not impl")


def gradients(torch: Any, forward: Callable[[], Any], dy: Any, wanted: Sequence[Any], image: Any) -> list[Any]:
    """`forward` computes from the tensors `wanted` and `image`. Raises NotImplementedError if it has no backward.

    Only those that are wanted require a gradient, so that a function's own tests of `needs_input_grad` are tested too.
    """
    found = _backward(torch, forward, dy, wanted)
    if all(each is None for each in found) and _backward(torch, forward, dy, [image])[0] is None:
        raise NotImplementedError(NO_BACKWARD)
    # In training, a gradient of None acts as zeros.
    return [torch.zeros_like(tensor) if each is None else each for tensor, each in zip(wanted, found, strict=True)]


def _backward(torch: Any, forward: Callable[[], Any], dy: Any, wanted: Sequence[Any]) -> Sequence[Any]:
    y = _recorded(torch, forward, wanted)
    if not isinstance(y, torch.Tensor) or not y.requires_grad:
        return [None] * len(wanted)
    if y.shape != dy.shape:  # The forward pass's own cases judge its shape, of which several may be right.
        raise NotImplementedError(f"the forward pass gives the shape {list(y.shape)}, which is not that of dY")
    try:
        found: Sequence[Any] = torch.autograd.grad(y, wanted, dy, allow_unused=True)
    except RuntimeError as error:
        if not _NOT_DIFFERENTIABLE.search(str(error)):
            raise
        return [None] * len(wanted)
    return found


def _recorded(torch: Any, forward: Callable[[], Any], wanted: Sequence[Any]) -> Any:
    """The forward pass's output. None if it runs only where no gradient is required, as `Tensor.numpy` does."""
    try:
        for tensor in wanted:
            tensor.requires_grad_()
        with torch.enable_grad():
            return forward()
    except RuntimeError as error:
        if is_device_fault(error):
            raise
    for tensor in wanted:
        tensor.requires_grad_(False)
    forward()
    return None
