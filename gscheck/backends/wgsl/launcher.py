"""A shader on a device, under any contract: its pipelines, its dispatches, and the check of what it wrote."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from gscheck.backends.guards import Writes, checked_outputs
from gscheck.backends.protocol import MisbehavedError
from gscheck.backends.webgpu.device import NO_F16, GpuDevice
from gscheck.backends.webgpu.kernel import Buffer, Dispatch, Kernel, load_kernel
from gscheck.backends.webgpu.wgsl_text import ShaderError
from gscheck.backends.wgsl.shader import Shader, Specialisation
from gscheck.core.backend import Options
from gscheck.core.dtypes import Array
from gscheck.errors import BackendUnavailableError, GscheckError

#: A tensor must leave at least this much of a binding for the guard.
_MIN_GUARD_BYTES = 4100


class Launcher:
    def __init__(self, shader: Shader, options: Options) -> None:
        self.shader = shader
        self.gpu = GpuDevice(options.get("adapter"))
        self.max_tensor_bytes = _tensor_limit(self.gpu, options.get("max_binding"))
        # Compile the shader now, so that a compile error is reported once and not for every case.
        if not self._why_unsupported(shader.first_specialisation):
            try:
                self.pipeline(shader.first_specialisation)
            except NotImplementedError as error:
                raise BackendUnavailableError(f"{shader.file_name}: {error}") from None
        self._workgroup_size = shader.workgroup_size()

    def pipeline(self, specialisation: Specialisation) -> Any:
        """Compile the shader, or decline a specialisation that it or the adapter does not support."""
        if reason := self._why_unsupported(specialisation):
            raise NotImplementedError(reason)
        accesses = tuple(slot.access for slot in self.shader.contract.slots)
        try:
            return self.gpu.compile(self.shader.specialise(specialisation), accesses)
        except ShaderError as error:
            raise GscheckError(self.shader.explain(error)) from None

    def load(self, pipeline: Any, buffers: Mapping[str, Buffer], count: int) -> AbstractContextManager[Kernel]:
        """A kernel of at least `count` invocations. `buffers` has one for the name of each slot."""
        # Workgroups that do not fit one dimension are laid out in several rows of equal length.
        workgroups = math.ceil(count / self._workgroup_size)
        rows = max(math.ceil(workgroups / self.gpu.max_workgroups), 1)
        names = [slot.name for slot in self.shader.contract.slots]
        return load_kernel(self.gpu, buffers, [Dispatch(pipeline, names, (math.ceil(workgroups / rows), rows, 1))])

    def _why_unsupported(self, specialisation: Specialisation) -> str:
        if reason := self.shader.why_unsupported(specialisation):
            return reason
        return NO_F16 if self.shader.needs_f16(specialisation) and "shader-f16" not in self.gpu.features else ""


def _tensor_limit(gpu: GpuDevice, max_binding: str | None) -> int:
    """The bytes of the largest tensor that the device can bind, or the `max_binding` option if that is lower."""
    limit = gpu.max_binding_bytes - _MIN_GUARD_BYTES
    if max_binding is None:
        return limit
    if not max_binding.isdecimal():
        raise BackendUnavailableError(f'max_binding is a number of bytes, not "{max_binding}"')
    return min(limit, int(max_binding))


def require_exact_writes(writes: Writes, size_field: str, outputs: Sequence[Array]) -> None:
    """Raise MisbehavedError, with all the call's `outputs`, unless all of one was written and nothing after it."""
    try:
        checked_outputs([writes])
    except MisbehavedError as error:
        advice = f"; stop at params.{size_field}, as the buffer is longer than that" if writes.overrun else ""
        raise MisbehavedError(error.problem, f"{error}{advice}", outputs) from None
