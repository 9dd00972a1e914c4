"""GridSample as autograd functions on CPU tensors: a correct one, and faulty ones whose bug needs PyTorch to show."""

import torch
from torch.autograd.function import once_differentiable

from tests.support import gradient_kernels

MODES = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}


def _array(tensor):
    # NumPy has no bfloat16 of its own, and the kernels widen 16-bit types anyway.
    return tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32)).numpy()


def _gradients(ctx, grad_output):
    image, grid = ctx.saved_tensors
    arrays = map(_array, (grad_output, image, grid))
    dx, dgrid = gradient_kernels.grid_sample_grad_folded(*arrays, **ctx.attributes)
    return torch.from_numpy(dx).to(image.dtype), torch.from_numpy(dgrid).to(grid.dtype)


def _wanted(ctx, dx, dgrid):
    return dx if ctx.needs_input_grad[0] else None, dgrid if ctx.needs_input_grad[1] else None, None, None, None


class Correct(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, grid, mode, padding_mode, align_corners):
        if mode == "bicubic" and input.dim() == 5:
            raise NotImplementedError("bicubic sampling of a 5-D input is not supported")
        ctx.save_for_backward(input, grid)
        ctx.attributes = {"mode": MODES[mode], "padding_mode": padding_mode, "align_corners": int(align_corners)}
        output = gradient_kernels.grid_sample(_array(input), _array(grid), **ctx.attributes)
        # The copy keeps the result from being a view, which autograd would not let a caller change in place.
        return torch.from_numpy(output).to(input.dtype, copy=True)

    @staticmethod
    @once_differentiable
    def backward(ctx, grad_output):
        return _wanted(ctx, *_gradients(ctx, grad_output))


class ChannelsLastMiswritten(Correct):
    @staticmethod
    @once_differentiable
    def backward(ctx, grad_output):
        dx, dgrid = _gradients(ctx, grad_output)
        layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(dx.dim())
        if layout is not None and not grad_output.is_contiguous() and grad_output.is_contiguous(memory_format=layout):
            dx = dx.as_strided(dx.shape, torch.empty_like(dx, memory_format=layout).stride())
        return _wanted(ctx, dx, dgrid)


class NeedsInputGradient(Correct):
    @staticmethod
    @once_differentiable
    def backward(ctx, grad_output):
        if not ctx.needs_input_grad[0]:
            raise RuntimeError("there is no buffer for the gradient of the input")
        return _wanted(ctx, *_gradients(ctx, grad_output))


class BufferNotCleared(Correct):
    @staticmethod
    @once_differentiable
    def backward(ctx, grad_output):
        dx, dgrid = _gradients(ctx, grad_output)
        # The buffer belongs to the graph and not to the process, so that no result depends on an unrelated call.
        ctx.buffer = getattr(ctx, "buffer", 0) + dx
        return _wanted(ctx, ctx.buffer.clone(), dgrid)


FAULTY = {
    "ChannelsLastMiswritten": (
        "The input's gradient takes the layout of a channels-last grad_output but is filled as if it were contiguous "
        "(reported for trilinear interpolate). https://github.com/pytorch/pytorch/pull/117373"
    ),
    "NeedsInputGradient": (
        "The backward pass raises when only the grid requires a gradient. "
        "https://github.com/PaddlePaddle/Paddle/pull/70147"
    ),
    "BufferNotCleared": (
        "The input's gradient is added to a buffer that is never cleared, so a second backward pass through a "
        "retained graph includes the first (reported across separate graphs, and closed as a fault of the "
        "environment). https://github.com/pytorch/pytorch/issues/185495"
    ),
}
