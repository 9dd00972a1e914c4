"""A grid_sample with a backward pass of its own, which has a bug."""

import torch
from torch.nn.functional import grid_sample


class Warp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, grid, mode, padding_mode, align_corners):
        if input.dim() != 4 or input.dtype != torch.float32 or (mode, padding_mode) != ("bilinear", "zeros"):
            raise NotImplementedError("only 4-D float32, bilinear with zeros")
        ctx.save_for_backward(input, grid)
        ctx.align_corners = align_corners
        return grid_sample(input, grid, mode, padding_mode, align_corners)

    @staticmethod
    def backward(ctx, dy):
        input, grid = ctx.saved_tensors
        dx, dgrid = torch.ops.aten.grid_sampler_2d_backward(dy, input, grid, 0, 0, ctx.align_corners, [True, True])
        return dx, 2 * dgrid, None, None, None
