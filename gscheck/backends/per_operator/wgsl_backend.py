"""The backend behind `webgpu` and `wgsl:FILE`. It runs a GridSample shader under the contract in docs/wgsl.md."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gscheck.backends.per_operator.wgsl_source import Shader, Specialisation, needs_f16, specialisation_for
from gscheck.backends.per_operator.wgsl_splitting import Piece, split_to_fit
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.webgpu.device import GpuDevice, ShaderError
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.model.backend import Options
from gscheck.model.dtypes import Array
from gscheck.model.node import Call
from gscheck.ops.signature import rank_refusal
from gscheck.text import plural

_MAX_SPATIAL_AXES = 4  # `Params` holds the spatial sizes in a vec4.


class ShaderBackend:
    def __init__(self, shader: Shader, name: str, version: str, options: Options) -> None:
        self.shader = shader
        self.gpu = GpuDevice(options.get("adapter"))
        self.info = self.gpu.info(name, f"{version} (wgpu {self.gpu.wgpu.__version__})")
        self.max_binding_bytes = _binding_limit(self.gpu, options.get("max_binding"))
        self._pipelines: dict[str, Any] = {}
        # Compile the shader now, so that a compile error is reported once and not for every case.
        if not self._why_unsupported(shader.first_specialisation):
            self._pipeline(shader.first_specialisation)
        self.workgroup_size = shader.workgroup_size()

    def run(self, call: Call) -> Sequence[Array]:
        if call.op != "GridSample":
            raise NotImplementedError(f"runs GridSample, not {call.op}")
        specialisation = specialisation_for(call)
        if reason := self._why_unsupported(specialisation):
            raise NotImplementedError(reason)
        pipeline = self._pipeline(specialisation)

        x, grid = call.present_inputs
        y = np.empty(call.outputs[0].shape, x.dtype)
        unwritten = np.zeros(y.shape, bool)
        overrun = 0
        for piece in split_to_fit(Piece(x, grid, y, unwritten), self.max_binding_bytes):
            overrun += self._run_piece(pipeline, piece)

        if overrun:
            raise _overrun_error(overrun, y)
        if unwritten.any():
            raise _unwritten_error(unwritten, y, call.outputs[0].name)
        return [y]

    def _run_piece(self, pipeline: Any, piece: Piece) -> int:
        """Fill in the piece's output and mask. Return the number of elements written past the output's end."""
        result = self.gpu.dispatch(
            pipeline,
            inputs=[piece.x, piece.grid],
            params=_params(piece),
            output_dtype=piece.y.dtype,
            output_size=piece.y.size,
            workgroups=math.ceil(piece.y.size / self.workgroup_size),
        )
        piece.y[...] = result.values.reshape(piece.y.shape)
        piece.unwritten[...] = result.unwritten.reshape(piece.y.shape)
        return result.overrun

    def _why_unsupported(self, specialisation: Specialisation) -> str:
        """The reason to decline, or "" if both the shader and the adapter support this specialisation."""
        rank = int(specialisation["rank"])
        listed_ranks = [int(listed) for listed in self.shader.supports["rank"]]
        ranks = range(min(listed_ranks), max(listed_ranks) + 1)
        if rank not in ranks:
            return rank_refusal(ranks, rank)
        if reason := self.shader.why_unsupported(specialisation):
            return reason
        if needs_f16(specialisation) and "shader-f16" not in self.gpu.features:
            return "float16 needs shader-f16, which this adapter lacks"
        return ""

    def _pipeline(self, specialisation: Specialisation) -> Any:
        code = self.shader.specialise(specialisation)
        if code not in self._pipelines:
            try:
                self._pipelines[code] = self.gpu.compile(code)
            except ShaderError as error:
                raise GscheckError(self.shader.format_error(str(error), error.line, error.column)) from None
        return self._pipelines[code]


def _binding_limit(gpu: GpuDevice, max_binding: str | None) -> int:
    """The device's limit in bytes, or the `max_binding` option if that is lower."""
    if max_binding is None:
        return gpu.max_binding_bytes
    if not max_binding.isdecimal():
        raise BackendUnavailableError(f'max_binding is a number of bytes, not "{max_binding}"')
    return min(gpu.max_binding_bytes, int(max_binding))


def _params(piece: Piece) -> Array:
    """The shader's `Params` struct."""
    batch, channels, *out_size = piece.y.shape
    in_size = piece.x.shape[2:]
    points = math.prod(out_size)
    fields = [piece.y.size, batch, channels, points, *_size_vector(in_size), *_size_vector(out_size)]
    return np.array(fields, np.uint32)


def _size_vector(sizes: Sequence[int]) -> list[int]:
    """Spatial sizes as the shader gets them: innermost first, and padded with ones."""
    padding = [1] * (_MAX_SPATIAL_AXES - len(sizes))
    return [*reversed(sizes), *padding]


def _overrun_error(overrun: int, y: Array) -> MisbehavedError:
    message = (
        f"overrun: {plural(overrun, 'element')} written past the end of the output; "
        "stop at params.count, as the buffer is longer than that"
    )
    return MisbehavedError("elements written past the end of the output", message, [y])


def _unwritten_error(unwritten: Array, y: Array, output_name: str) -> MisbehavedError:
    count = int(unwritten.sum())
    first_index = ",".join(map(str, np.unravel_index(unwritten.argmax(), y.shape)))
    message = f"{count:,} of {plural(y.size, 'element')} never written, the first at {output_name}[{first_index}]"
    return MisbehavedError("elements never written", message, [y])
