"""The PyTorch function for each ONNX operator, and how a user's function stands in for `grid_sample`.

A mapping takes the inputs in ONNX's order and the attributes by keyword. It only states the call, so that
`gscheck bench` does not time it.
"""

import inspect
from collections.abc import Callable
from typing import Any

from gscheck.backends.per_operator.torch_call import TorchCall
from gscheck.backends.per_operator.torch_resize import resize
from gscheck.errors import BackendUnavailableError
from gscheck.model.node import Call
from gscheck.model.tensor import Tensor
from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.signature import rank_refusal

_GRID_SAMPLE_RANKS = range(4, 6)
_GRID_SAMPLE_INPUTS = ("input", "grid")
_GRID_SAMPLE_OPTIONS = ("mode", "padding_mode", "align_corners")

#: The inputs whose last axis holds the coordinates of a point, each as an operator and a position.
COORDINATE_INPUTS = {("GridSample", 1)}


def _grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int) -> TorchCall:
    if x.rank not in _GRID_SAMPLE_RANKS:
        raise NotImplementedError(rank_refusal(_GRID_SAMPLE_RANKS, x.rank))
    torch_mode = OLD_MODES.get(mode, mode)  # PyTorch says "bilinear" and "bicubic", as ONNX did before opset 20.
    options = {"mode": torch_mode, "padding_mode": padding_mode, "align_corners": bool(align_corners)}
    return TorchCall("nn.functional.grid_sample", (x, grid), options)


def _affine_grid(theta: Tensor, size: Tensor, *, align_corners: int) -> TorchCall:
    return TorchCall(
        "nn.functional.affine_grid", (theta, size.array().tolist()), {"align_corners": bool(align_corners)}
    )


def _concat(*inputs: Tensor, axis: int) -> TorchCall:
    return TorchCall("cat", (inputs, axis))


_MAPPINGS: dict[str, Callable[..., TorchCall]] = {
    "GridSample": _grid_sample,
    "Resize": resize,
    "AffineGrid": _affine_grid,
    "Concat": _concat,
}


def torch_call(call: Call) -> TorchCall:
    """Raises NotImplementedError if PyTorch has no function for the call."""
    if call.op not in _MAPPINGS:
        raise NotImplementedError(f"gscheck maps no PyTorch function to {call.op}")
    return _MAPPINGS[call.op](*call.input_tensors, **call.keywords)


def call_of_users_function(call: Call, *, options_by_position: bool) -> TorchCall:
    """The function must have the signature of `torch.nn.functional.grid_sample`."""
    if call.op != "GridSample":
        raise NotImplementedError(f"-O function= runs GridSample, not {call.op}")
    own = torch_call(call)
    if options_by_position:
        return TorchCall(own.function, (*own.arguments, *(own.keywords[name] for name in _GRID_SAMPLE_OPTIONS)))
    return own


def callable_of(torch: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass of autograd.Function is run through its `apply`."""
    if isinstance(function, torch.autograd.function.FunctionMeta):
        function = function.apply
    return function


def takes_options_by_keyword(function: Callable[..., Any], name: str) -> bool:
    """A signature that fits neither way is one error at the start, where it would otherwise be one in every case."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A function of a C++ extension has no signature, and often no names for its parameters.
        return False
    by_position = _accepts(signature, *_GRID_SAMPLE_INPUTS, *_GRID_SAMPLE_OPTIONS)
    by_keyword = _accepts(signature, *_GRID_SAMPLE_INPUTS, **dict.fromkeys(_GRID_SAMPLE_OPTIONS))
    if not by_position and not by_keyword:
        wanted = ", ".join([*_GRID_SAMPLE_INPUTS, *_GRID_SAMPLE_OPTIONS])
        raise BackendUnavailableError(f"{name}({', '.join(signature.parameters)}) cannot be called as {name}({wanted})")
    # An autograd.Function's `apply` shows (*args, **kwargs), and yet may refuse keywords.
    has_args = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in signature.parameters.values())
    if has_args and by_position:
        return False
    return by_keyword


def _accepts(signature: inspect.Signature, *arguments: object, **keywords: object) -> bool:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
