"""ONNX operators in PyTorch's terms. Each takes the torch module, tensors in ONNX's order, and attributes."""

from collections.abc import Callable
from typing import Any

from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.signature import rank_refusal


def _grid_sample(torch: Any, x: Any, grid: Any, *, mode: str, padding_mode: str, align_corners: int) -> Any:
    if x.ndim not in (ranks := range(4, 6)):
        raise NotImplementedError(rank_refusal(ranks, x.ndim))
    return torch.nn.functional.grid_sample(x, grid, OLD_MODES.get(mode, mode), padding_mode, bool(align_corners))


def _affine_grid(torch: Any, theta: Any, size: Any, *, align_corners: int) -> Any:
    return torch.nn.functional.affine_grid(theta, size.tolist(), bool(align_corners))


def _concat(torch: Any, *inputs: Any, axis: int) -> Any:
    return torch.cat(inputs, axis)


FUNCTIONS: dict[str, Callable[..., Any]] = {"GridSample": _grid_sample, "AffineGrid": _affine_grid, "Concat": _concat}
