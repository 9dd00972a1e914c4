"""A kernel that is ready to run on a WebGPU device: its buffers are there, and its shaders are compiled."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gscheck.backends.guards import GUARD_BYTES
from gscheck.backends.protocol import BrokenBackendError, Stopwatch, is_device_fault
from gscheck.backends.webgpu.device import BINDING_ALIGNMENT, DEVICE_LOST, GpuDevice, read_wgpu_error
from gscheck.core.dtypes import Array
from gscheck.errors import GscheckError

_TIMESTAMP_BYTES = 8
_LARGEST_ELEMENT_BYTES = 16  # A vec4<f32>.


class Buffer(NamedTuple):
    content: Array  # What it holds at first.
    offset: int = 0  # Shaders see it from this byte on.
    size: int | None = None  # They see this many bytes, or else all the rest.
    is_uniform: bool = False
    is_cleared: bool = False  # It is filled with zeros before each run.


class Dispatch(NamedTuple):
    pipeline: Any
    buffers: Sequence[str]  # Their names, in the order of the bindings.
    workgroups: tuple[int, int, int]


def guarded_buffer(gpu: GpuDevice, poisoned: Array, *, binds_guard: bool = True) -> Buffer:
    """The buffer for the bytes of a `poisoned_buffer`.

    WebGPU keeps every write within its binding. So the guard after the output is bound too, as far as the device
    allows, and an overrun lands there. An index is unsigned, so the guard before the output need not be.
    """
    size = poisoned.size - 2 * GUARD_BYTES
    if binds_guard:
        size = min(size + GUARD_BYTES, gpu.max_binding_bytes)
    return Buffer(poisoned, offset=GUARD_BYTES, size=_aligned(size))


@contextlib.contextmanager
def load_kernel(gpu: GpuDevice, buffers: Mapping[str, Buffer], dispatches: Sequence[Dispatch]) -> Iterator["Kernel"]:
    """Copy the buffers to the device, and free them afterwards."""
    with contextlib.ExitStack() as cleanup:
        try:
            on_device = {}
            for name, buffer in buffers.items():
                on_device[name] = _create_buffer(gpu, buffer)
                cleanup.callback(on_device[name].destroy)
            yield Kernel(gpu, buffers, on_device, dispatches)
        except Exception as error:
            if is_device_fault(error):
                raise BrokenBackendError(DEVICE_LOST) from error
            if isinstance(error, gpu.wgpu.GPUValidationError):
                raise GscheckError(f"WebGPU refuses the dispatch: {read_wgpu_error(str(error))}") from None
            raise


class Kernel:
    def __init__(
        self, gpu: GpuDevice, buffers: Mapping[str, Buffer], on_device: Mapping[str, Any], passes: Sequence[Dispatch]
    ) -> None:
        self._gpu = gpu
        self._device = gpu.device
        self._buffers = buffers
        self._on_device = on_device
        self._passes = [(dispatch, self._bind_group(dispatch)) for dispatch in passes]

    def run(self) -> None:
        self._device.queue.submit([self._encode().finish()])

    def read(self, name: str) -> Array:
        """Wait for the device, and return what a buffer holds, with the type and shape of its first content."""
        content = self._buffers[name].content
        raw = self._device.queue.read_buffer(self._on_device[name])
        return np.frombuffer(raw, content.dtype, content.size).reshape(content.shape)

    def time_on_device(self, seconds_per_tick: float) -> float:
        """Run once, and return the seconds from the start of the first dispatch to the end of the last."""
        queries = self._device.create_query_set(type="timestamp", count=2)
        resolved = self._device.create_buffer(size=2 * _TIMESTAMP_BYTES, usage="QUERY_RESOLVE|COPY_SRC")
        encoder = self._encode({"query_set": queries, "beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1})
        encoder.resolve_query_set(queries, 0, 2, resolved, 0)
        self._device.queue.submit([encoder.finish()])
        start, end = np.frombuffer(self._device.queue.read_buffer(resolved), np.uint64).tolist()
        return float(end - start) * seconds_per_tick

    def time_on_host(self) -> float:
        """Run once, and return the seconds from submitting the commands until the device has finished them."""
        commands = self._encode().finish()
        began = time.perf_counter()
        self._device.queue.submit([commands])
        self._device.queue.on_submitted_work_done_sync()
        return time.perf_counter() - began

    def _bind_group(self, dispatch: Dispatch) -> Any:
        entries = []
        for number, name in enumerate(dispatch.buffers):
            buffer, on_device = self._buffers[name], self._on_device[name]
            resource = {"buffer": on_device, "offset": buffer.offset, "size": buffer.size or on_device.size}
            entries.append({"binding": number, "resource": resource})
        return self._device.create_bind_group(layout=dispatch.pipeline.get_bind_group_layout(0), entries=entries)

    def _encode(self, timestamp_writes: Mapping[str, Any] | None = None) -> Any:
        encoder = self._device.create_command_encoder()
        for name, buffer in self._buffers.items():
            if buffer.is_cleared:
                encoder.clear_buffer(self._on_device[name])
        # WebGPU makes each dispatch see what the ones before it wrote, so they can share one compute pass.
        compute_pass = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for dispatch, bind_group in self._passes:
            compute_pass.set_pipeline(dispatch.pipeline)
            compute_pass.set_bind_group(0, bind_group)
            compute_pass.dispatch_workgroups(*dispatch.workgroups)
        compute_pass.end()
        return encoder


def kernel_stopwatch(gpu: GpuDevice, kernels: Sequence[Kernel]) -> Stopwatch:
    """One run is a run of each of the kernels, as a case that is too large for a binding has several."""
    tick = gpu.seconds_per_tick
    # Some drivers offer timestamps and write only zeros.
    if tick and kernels[0].time_on_device(tick) > 0:
        method = "the dispatches alone, by the device's timestamps"
        return Stopwatch(lambda: sum(kernel.time_on_device(tick) for kernel in kernels), method)
    method = "from submitting the dispatches until they are done, as the device has no timestamps"
    return Stopwatch(lambda: sum(kernel.time_on_host() for kernel in kernels), method)


def _aligned(size: int) -> int:
    """The size of the smallest binding that holds this many bytes."""
    if size == 0:
        return _LARGEST_ELEMENT_BYTES  # WebGPU wants room for one element, and an empty binding aborts the process.
    return size + -size % BINDING_ALIGNMENT


def _create_buffer(gpu: GpuDevice, buffer: Buffer) -> Any:
    raw = np.ascontiguousarray(buffer.content).reshape(-1).view(np.uint8)
    if padding := _aligned(raw.size) - raw.size:
        raw = np.concatenate([raw, np.zeros(padding, np.uint8)])
    usage = "UNIFORM" if buffer.is_uniform else "STORAGE|COPY_SRC|COPY_DST"
    return gpu.device.create_buffer_with_data(data=raw, usage=usage)
