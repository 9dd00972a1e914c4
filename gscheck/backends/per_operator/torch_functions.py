"""The PyTorch function for each ONNX operator.

Each takes the torch module, the input tensors in ONNX's order, and the attributes by keyword.
"""

from collections.abc import Callable
from typing import Any

from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.signature import rank_refusal

_GRID_SAMPLE_RANKS = range(4, 6)


def _grid_sample(torch: Any, x: Any, grid: Any, *, mode: str, padding_mode: str, align_corners: int) -> Any:
    if x.ndim not in _GRID_SAMPLE_RANKS:
        raise NotImplementedError(rank_refusal(_GRID_SAMPLE_RANKS, x.ndim))
    torch_mode = OLD_MODES.get(mode, mode)  # PyTorch says "bilinear" and "bicubic", as ONNX did before opset 20.
    return torch.nn.functional.grid_sample(
        x, grid, mode=torch_mode, padding_mode=padding_mode, align_corners=bool(align_corners)
    )


def _affine_grid(torch: Any, theta: Any, size: Any, *, align_corners: int) -> Any:
    return torch.nn.functional.affine_grid(theta, size.tolist(), align_corners=bool(align_corners))


def _concat(torch: Any, *inputs: Any, axis: int) -> Any:
    return torch.cat(inputs, axis)


FUNCTIONS: dict[str, Callable[..., Any]] = {"GridSample": _grid_sample, "AffineGrid": _affine_grid, "Concat": _concat}
