"""Run a GridSample shader under the binding contract of docs/wgsl.md."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gscheck.backends.kernels.wgsl_source import Shader, Variant, needs_f16, variant_of
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.webgpu.device import GpuDevice, ShaderError
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.model.backend import Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.ops.signature import rank_refusal
from gscheck.text import plural


class ShaderBackend:
    def __init__(self, shader: Shader, name: str, version: str, options: Options) -> None:
        self.shader, self.gpu = shader, GpuDevice(options.get("adapter"))
        self.info = self.gpu.info(name, f"{version} (wgpu {self.gpu.wgpu.__version__})")
        self.largest_binding = self.gpu.largest_binding
        if (asked := options.get("max_binding")) is not None:
            if not asked.isdecimal():
                raise BackendUnavailableError(f'max_binding is a number of bytes, not "{asked}"')
            self.largest_binding = min(self.largest_binding, int(asked))
        self._pipelines: dict[str, Any] = {}
        if not self._refusal(shader.first_variant):
            self._pipeline(shader.first_variant)  # a shader that does not compile is one message, not one a case
        self.workgroup_size = shader.workgroup_size()

    def _refusal(self, variant: Variant) -> str:
        ranks = sorted(map(int, self.shader.supports["rank"]))
        if not ranks[0] <= int(variant["rank"]) <= ranks[-1]:
            return rank_refusal(range(ranks[0], ranks[-1] + 1), int(variant["rank"]))
        no_f16 = needs_f16(variant) and "shader-f16" not in self.gpu.features
        return self.shader.refusal(variant) or "float16 needs shader-f16, which this adapter lacks" * no_f16

    def _pipeline(self, variant: Variant) -> Any:
        code = self.shader.code(variant)
        if code not in self._pipelines:
            try:
                self._pipelines[code] = self.gpu.compile(code)
            except ShaderError as error:
                raise GscheckError(self.shader.quote(str(error), error.line, error.column)) from None
        return self._pipelines[code]

    def run(self, call: Call) -> Sequence[Array]:
        if call.op != "GridSample":
            raise NotImplementedError(f"runs GridSample, not {call.op}")
        if refusal := self._refusal(variant := variant_of(call)):
            raise NotImplementedError(refusal)
        pipeline, (x, grid) = self._pipeline(variant), call.arrays
        y = np.empty(call.outputs[0].shape, x.dtype)
        unwritten, overrun = np.zeros(y.shape, bool), 0
        for x_part, grid_part, y_part, unwritten_part in self._pieces(x, grid, y, unwritten):
            groups = -(-y_part.size // self.workgroup_size)
            done = self.gpu.dispatch(
                pipeline, [x_part, grid_part], _params(x_part, y_part), y.dtype, y_part.size, groups
            )
            y_part[...], unwritten_part[...] = done.values.reshape(y_part.shape), done.unwritten.reshape(y_part.shape)
            overrun += done.overrun
        if overrun:
            cause = f"overrun: {plural(overrun, 'element')} written past the end of the output"
            raise MisbehavedError(
                "elements written past the end of the output",
                f"{cause}; stop at params.count, as the buffer is longer than that",
                [y],
            )
        if count := int(unwritten.sum()):
            first = ",".join(map(str, np.unravel_index(unwritten.argmax(), y.shape)))
            cause = (
                f"{count:,} of {plural(y.size, 'element')} never written, the first at {call.outputs[0].name}[{first}]"
            )
            raise MisbehavedError("elements never written", cause, [y])
        return [y]

    def _pieces(self, x: Array, grid: Array, *outputs: Array) -> Iterator[tuple[Array, ...]]:
        """Halve a case until each part fits a binding. Every part is a whole GridSample of its own."""
        y, fits = outputs[0], self.largest_binding
        if y.size == 0:
            return
        if max(x.nbytes, grid.nbytes, y.nbytes) <= fits:
            yield x, grid, *outputs
            return
        # Channels are split only while that helps, and points only once the image fits.
        useful = [True, max(x.nbytes, y.nbytes) > fits, *[x.nbytes <= fits] * (y.ndim - 2)]
        axis = next((axis for axis, size in enumerate(y.shape) if size > 1 and useful[axis]), None)
        if axis is None:
            raise NotImplementedError(f"one channel of the image is larger than a binding of {fits:,} bytes")
        xs = np.array_split(x, 2, axis) if axis < 2 else [x, x]
        grids = [grid, grid] if axis == 1 else np.array_split(grid, 2, max(axis - 1, 0))
        for half in zip(xs, grids, *(np.array_split(output, 2, axis) for output in outputs), strict=True):
            yield from self._pieces(*half)


def _params(x: Array, y: Array) -> Array:
    def innermost_first(shape: tuple[int, ...]) -> list[int]:
        return [*reversed(shape[2:]), 1, 1, 1][:4]

    counts = [y.size, *y.shape[:2], math.prod(y.shape[2:])]
    return np.array([*counts, *innermost_first(x.shape), *innermost_first(y.shape)], np.uint32)
