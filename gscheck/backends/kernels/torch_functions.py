"""ONNX operators in PyTorch's terms. Each takes the torch module, tensors in ONNX's order, and attributes."""

from collections.abc import Callable
from typing import Any

from gscheck.ops.gridsample.operator import OLD_MODES
from gscheck.ops.signature import rank_refusal


def _grid_sample(torch: Any, x: Any, grid: Any, *, mode: str, padding_mode: str, align_corners: int) -> Any:
    if x.ndim not in (ranks := range(4, 6)):
        raise NotImplementedError(rank_refusal(ranks, x.ndim))
    if x.dtype != grid.dtype:
        raise NotImplementedError("takes an image and a grid of one float type")
    return torch.nn.functional.grid_sample(x, grid, OLD_MODES.get(mode, mode), padding_mode, bool(align_corners))


FUNCTIONS: dict[str, Callable[..., Any]] = {"GridSample": _grid_sample}
