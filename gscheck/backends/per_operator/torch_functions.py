"""The PyTorch function for each ONNX operator, and how a user's function stands in for `grid_sample`.

Each takes the torch module, the input tensors in ONNX's order, and the attributes by keyword.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from gscheck.backends.per_operator.torch_resize import resize
from gscheck.errors import BackendUnavailableError
from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.signature import rank_refusal

_GRID_SAMPLE_RANKS = range(4, 6)
_GRID_SAMPLE_INPUTS = ("input", "grid")
_GRID_SAMPLE_OPTIONS = ("mode", "padding_mode", "align_corners")

#: The inputs whose last axis holds the coordinates of a point, each as an operator and a position.
COORDINATE_INPUTS = {("GridSample", 1)}


def _grid_sample(
    torch: Any,
    x: Any,
    grid: Any,
    *,
    mode: str,
    padding_mode: str,
    align_corners: int,
    function: Callable[..., Any] | None = None,
) -> Any:
    if x.ndim not in _GRID_SAMPLE_RANKS:
        raise NotImplementedError(rank_refusal(_GRID_SAMPLE_RANKS, x.ndim))
    torch_mode = OLD_MODES.get(mode, mode)  # PyTorch says "bilinear" and "bicubic", as ONNX did before opset 20.
    if function is None:
        function = torch.nn.functional.grid_sample
    return function(x, grid, mode=torch_mode, padding_mode=padding_mode, align_corners=bool(align_corners))


def _affine_grid(torch: Any, theta: Any, size: Any, *, align_corners: int) -> Any:
    return torch.nn.functional.affine_grid(theta, size.tolist(), align_corners=bool(align_corners))


def _concat(torch: Any, *inputs: Any, axis: int) -> Any:
    return torch.cat(inputs, axis)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "GridSample": _grid_sample,
    "Resize": resize,
    "AffineGrid": _affine_grid,
    "Concat": _concat,
}


def functions_calling(torch: Any, function: Callable[..., Any], name: str) -> dict[str, Callable[..., Any]]:
    """A table like FUNCTIONS, for a user's function that has the signature of `torch.nn.functional.grid_sample`."""
    kernel = callable_of(torch, function)
    if takes_options_by_position(torch, function, name):
        kernel = partial(_call_by_position, kernel)
    return {"GridSample": partial(_grid_sample, function=kernel)}


def takes_options_by_position(torch: Any, function: Callable[..., Any], name: str) -> bool:
    return not _takes_options_by_keyword(callable_of(torch, function), name)


def callable_of(torch: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass of autograd.Function is run through its `apply`."""
    if isinstance(function, torch.autograd.function.FunctionMeta):
        function = function.apply
    return function


def _call_by_position(function: Callable[..., Any], x: Any, grid: Any, **options: Any) -> Any:
    return function(x, grid, *(options[name] for name in _GRID_SAMPLE_OPTIONS))


def _takes_options_by_keyword(function: Callable[..., Any], name: str) -> bool:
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
