"""A WebGPU device, through wgpu. It compiles a shader, runs it, and notes which output elements it wrote."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gscheck.backends.device_faults import is_device_fault, reports_device_fault
from gscheck.backends.protocol import BrokenBackendError, import_optional
from gscheck.backends.webgpu.adapters import adapter_name, choose_adapter, is_software, list_adapters
from gscheck.model.backend import Info
from gscheck.model.dtypes import Array, DType

#: The output buffer has this much spare room at its end. A write past the output lands there and can be seen.
GUARD_BYTES = 4096
#: The output buffer starts full of a NaN that no arithmetic produces. These are its bits, by element size.
POISON_BITS = {2: 0x7EA5, 4: 0x7FC5A5A5}

#: Bindings 0 to 3 are the two inputs, the output and the parameters.
_BINDING_TYPES = ("read-only-storage", "read-only-storage", "storage", "uniform")
_BINDING_ALIGNMENT = 4
#: Within this size, a shader's 32-bit element indices cannot overflow.
_MAX_BINDING_BYTES = 1 << 30
_MAX_WORKGROUPS_PER_DIMENSION = 65_535
_OPTIONAL_FEATURES = {"shader-f16", "subgroup"}

_DEVICE_LOST = "the WebGPU device was lost"
_ERROR_HEADINGS = ("Validation Error", "Caused by:", "In wgpu")
_ERROR_PREFIX = re.compile(r"^(Shader '.*?' )?(\w+ )*error: |^= ")
_ERROR_LOCATION = re.compile(r":(\d+):(\d+)\s*$", re.MULTILINE)


class ShaderError(Exception):
    """A shader does not compile. `line` and `column` are 0 if the compiler gives no location."""

    def __init__(self, cause: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column


class DispatchResult(NamedTuple):
    values: Array
    unwritten: Array  # A mask of the `values` that the shader did not write.
    overrun: int  # The number of elements written past the end.


class GpuDevice:
    def __init__(self, asked_adapter: str | None) -> None:
        self.wgpu = import_optional("wgpu")
        self._adapters = list_adapters()
        self.adapter = choose_adapter(self._adapters, asked_adapter)
        self.features = frozenset(self.adapter.features) & _OPTIONAL_FEATURES
        self.device = self.adapter.request_device_sync(required_features=sorted(self.features))
        self.limits = {_camel_case(name): value for name, value in self.device.limits.items()}
        entries = [
            {"binding": number, "visibility": "COMPUTE", "buffer": {"type": binding_type}}
            for number, binding_type in enumerate(_BINDING_TYPES)
        ]
        self._bind_group_layout = self.device.create_bind_group_layout(entries=entries)
        self._pipeline_layout = self.device.create_pipeline_layout(bind_group_layouts=[self._bind_group_layout])

    def info(self, name: str, version: str) -> Info:
        features = self.features
        if "subgroup" in features:
            features |= {"subgroups"}  # The WebGPU standard's name differs from wgpu's.
        other_devices = tuple(
            f"{number}: {adapter_name(adapter)}"
            for number, adapter in enumerate(self._adapters)
            if adapter is not self.adapter
        )
        return Info(
            name,
            version,
            adapter_name(self.adapter),
            gpu=True,
            webgpu=True,
            software=is_software(self.adapter),
            features=features,
            limits=self.limits,
            checks_inputs=False,
            other_devices=other_devices,
        )

    @property
    def max_binding_bytes(self) -> int:
        """The size of the largest tensor that can be bound, with room left for the guard and for alignment."""
        limit: int = min(self.limits["maxStorageBufferBindingSize"], self.limits["maxBufferSize"], _MAX_BINDING_BYTES)
        return limit - GUARD_BYTES - _BINDING_ALIGNMENT

    def compile(self, code: str) -> Any:
        """Return the compute pipeline of the shader's `main`."""
        try:
            module = self.device.create_shader_module(code=code)
            return self.device.create_compute_pipeline(
                layout=self._pipeline_layout, compute={"module": module, "entry_point": "main"}
            )
        except self.wgpu.GPUError as error:
            shader_error = _shader_error(str(error))
        if reports_device_fault(str(shader_error)):
            raise BrokenBackendError(_DEVICE_LOST)
        raise shader_error

    def dispatch(
        self,
        pipeline: Any,
        *,
        inputs: Sequence[Array],
        params: Array,
        output_dtype: DType,
        output_size: int,
        workgroups: int,
    ) -> DispatchResult:
        """Run a shader on two inputs. An output element that still holds the poison afterwards was never written."""
        item_size = output_dtype.itemsize
        poison = POISON_BITS[item_size]
        poisoned = np.full(output_size + GUARD_BYTES // item_size, poison, f"u{item_size}")

        try:
            bits = self._run(pipeline, inputs, poisoned, params, workgroups)
        except Exception as error:
            if is_device_fault(error):
                raise BrokenBackendError(_DEVICE_LOST) from error
            raise

        output_bits = bits[:output_size]
        guard_bits = bits[output_size : poisoned.size]
        return DispatchResult(
            values=output_bits.view(output_dtype),
            unwritten=output_bits == poison,
            overrun=int((guard_bits != poison).sum()),
        )

    def _run(self, pipeline: Any, inputs: Sequence[Array], output: Array, params: Array, workgroups: int) -> Array:
        """`output` is what the output buffer holds at first. Return what it holds after the dispatch."""
        input_buffers = [self._create_buffer(array, "STORAGE") for array in inputs]
        output_buffer = self._create_buffer(output, "STORAGE|COPY_SRC")
        buffers = [*input_buffers, output_buffer, self._create_buffer(params, "UNIFORM")]
        try:
            self._submit(pipeline, buffers, workgroups)
            return np.frombuffer(self.device.queue.read_buffer(output_buffer), output.dtype)
        finally:
            for buffer in buffers:
                buffer.destroy()

    def _submit(self, pipeline: Any, buffers: Sequence[Any], workgroups: int) -> None:
        # Workgroups that do not fit one dimension are laid out in several rows of equal length.
        max_columns = min(self.limits["maxComputeWorkgroupsPerDimension"], _MAX_WORKGROUPS_PER_DIMENSION)
        rows = math.ceil(workgroups / max_columns)
        columns = math.ceil(workgroups / rows)

        entries = [{"binding": number, "resource": {"buffer": buffer}} for number, buffer in enumerate(buffers)]
        encoder = self.device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, self.device.create_bind_group(layout=self._bind_group_layout, entries=entries))
        compute_pass.dispatch_workgroups(columns, rows)
        compute_pass.end()
        self.device.queue.submit([encoder.finish()])

    def _create_buffer(self, array: Array, usage: str) -> Any:
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        # A binding's size must be a multiple of 4 bytes, and an empty binding aborts the process.
        padding = -raw.size % _BINDING_ALIGNMENT if raw.size else _BINDING_ALIGNMENT
        if padding:
            raw = np.concatenate([raw, np.zeros(padding, np.uint8)])
        return self.device.create_buffer_with_data(data=raw, usage=usage)


def _camel_case(name: str) -> str:
    """wgpu's "max-buffer-size" is the WebGPU standard's "maxBufferSize"."""
    return re.sub(r"-(\w)", lambda match: match[1].upper(), name)


def _shader_error(report: str) -> ShaderError:
    """Take the cause and the location from wgpu's report, which also has headings and an excerpt of the source."""
    causes = []
    for line in map(str.strip, report.splitlines()):
        is_prose = re.match(r"[A-Za-z=]", line)  # The excerpt's lines start with a number or a frame.
        if is_prose and not line.startswith(_ERROR_HEADINGS):
            causes.append(_ERROR_PREFIX.sub("", line))
    cause = "; ".join(dict.fromkeys(causes))
    if location := _ERROR_LOCATION.search(report):
        return ShaderError(cause, line=int(location[1]), column=int(location[2]))
    return ShaderError(cause)
