"""A WebGPU device through wgpu: choosing the adapter, compiling, and a dispatch whose output is watched."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gscheck.backends.protocol import need
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info
from gscheck.model.dtypes import Array, DType

#: Room past the end of the output, where an overrun lands and shows instead of being discarded.
GUARD_BYTES = 4096
#: NaNs with a payload that no arithmetic makes, by element size.
POISON = {2: 0x7EA5, 4: 0x7FC5A5A5}

_TYPE_ORDER = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|swiftshader|basic render", re.IGNORECASE)
_GET_AN_ADAPTER = "install your GPU's Vulkan driver, or a software one: apt-get install mesa-vulkan-drivers libvulkan1"


class ShaderError(Exception):
    """A shader does not compile. `line` is 0 if the compiler names none."""

    def __init__(self, cause: str, line: int, column: int) -> None:
        super().__init__(cause)
        self.line, self.column = line, column


class Dispatched(NamedTuple):
    values: Array
    unwritten: Array  # a mask over `values`
    overrun: int  # the elements written past the end


def adapter_name(adapter: Any) -> str:
    return f"{adapter.info['device']} via {adapter.info['backend_type']}"


def _choose(adapters: Sequence[Any], asked: str | None) -> Any:
    if not adapters:
        raise BackendUnavailableError("there is no WebGPU adapter", _GET_AN_ADAPTER)
    if asked is None:
        return adapters[0]
    for number, adapter in enumerate(adapters):
        if asked == str(number) or (not asked.isdigit() and asked.lower() in adapter_name(adapter).lower()):
            return adapter
    choices = "; ".join(f"{number}: {adapter_name(adapter)}" for number, adapter in enumerate(adapters))
    raise BackendUnavailableError(f'no adapter matches "{asked}"', f"give a number or part of a name ({choices})")


def list_adapters() -> list[Any]:
    """Best first: hardware before software, and OpenGL, which has no float16, after the other interfaces."""

    def rank(adapter: Any) -> tuple[bool, bool, int]:
        kind = adapter.info["adapter_type"]
        order = _TYPE_ORDER.index(kind) if kind in _TYPE_ORDER else 0
        return _is_software(adapter), adapter.info["backend_type"].startswith("OpenGL"), order

    return sorted(need("wgpu").gpu.enumerate_adapters_sync(), key=rank)


def _is_software(adapter: Any) -> bool:
    return adapter.info["adapter_type"] == "CPU" or bool(_SOFTWARE.search(adapter.info["device"]))


def _camel_case(name: str) -> str:
    return re.sub(r"-(\w)", lambda match: match[1].upper(), name)


class GpuDevice:
    def __init__(self, asked: str | None) -> None:
        self.wgpu = need("wgpu")
        adapters = list_adapters()
        self.adapter = _choose(adapters, asked)
        self.others = [f"{n}: {adapter_name(a)}" for n, a in enumerate(adapters) if a is not self.adapter]
        self.features = frozenset(self.adapter.features) & {"shader-f16", "subgroup"}
        self.device = self.adapter.request_device_sync(required_features=sorted(self.features))
        self.limits = {_camel_case(name): value for name, value in self.device.limits.items()}
        kinds = ("read-only-storage", "read-only-storage", "storage", "uniform")
        entries = [{"binding": n, "visibility": "COMPUTE", "buffer": {"type": kind}} for n, kind in enumerate(kinds)]
        self._bindings = self.device.create_bind_group_layout(entries=entries)
        self._layout = self.device.create_pipeline_layout(bind_group_layouts=[self._bindings])

    def info(self, name: str, version: str) -> Info:
        features = self.features | ({"subgroups"} if "subgroup" in self.features else set())  # WebGPU's name for it
        return Info(
            name,
            version,
            adapter_name(self.adapter),
            gpu=True,
            software=_is_software(self.adapter),
            features=features,
            limits=self.limits,
            checks_inputs=False,
            other_devices=tuple(self.others),
        )

    @property
    def largest_binding(self) -> int:
        """In bytes, less the guard. Capped so that a shader's 32-bit element numbers cannot overflow."""
        limit: int = min(self.limits["maxStorageBufferBindingSize"], self.limits["maxBufferSize"], 1 << 30)
        return limit - GUARD_BYTES - 4

    def compile(self, code: str) -> Any:
        try:
            module = self.device.create_shader_module(code=code)
            return self.device.create_compute_pipeline(
                layout=self._layout, compute={"module": module, "entry_point": "main"}
            )
        except self.wgpu.GPUError as error:
            lines = [line.strip() for line in str(error).splitlines()]
            noise = ("Validation Error", "Caused by:", "In wgpu")
            said = [line for line in lines if re.match(r"[A-Za-z=]", line) and not line.startswith(noise)]
            cause = "; ".join(dict.fromkeys(re.sub(r"^(Shader '.*?' )?(\w+ )*error: |^= ", "", line) for line in said))
            place = re.search(r":(\d+):(\d+)\s*$", str(error), re.MULTILINE)
            raise ShaderError(cause, int(place[1]) if place else 0, int(place[2]) if place else 0) from None

    def dispatch(
        self, pipeline: Any, inputs: Sequence[Array], params: Array, dtype: DType, count: int, workgroups: int
    ) -> Dispatched:
        """Bind two inputs, a poisoned output of `count` elements and the parameters, and run."""
        poison = POISON[dtype.itemsize]
        start = np.full(count + GUARD_BYTES // dtype.itemsize, poison, f"u{dtype.itemsize}")
        buffers = [self._buffer(array, "STORAGE") for array in inputs]
        buffers += [output := self._buffer(start, "STORAGE|COPY_SRC"), self._buffer(params, "UNIFORM")]
        try:
            entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
            rows = -(-workgroups // min(self.limits["maxComputeWorkgroupsPerDimension"], 65535))
            encoder = self.device.create_command_encoder()
            compute = encoder.begin_compute_pass()
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, self.device.create_bind_group(layout=self._bindings, entries=entries))
            compute.dispatch_workgroups(-(-workgroups // rows), rows)
            compute.end()
            self.device.queue.submit([encoder.finish()])
            bits = np.frombuffer(self.device.queue.read_buffer(output), start.dtype)[: start.size]
        finally:
            for buffer in buffers:
                buffer.destroy()
        return Dispatched(bits[:count].view(dtype), bits[:count] == poison, int((bits[count:] != poison).sum()))

    def _buffer(self, array: Array, usage: str) -> Any:
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        # A binding is a multiple of 4 bytes, and an empty one aborts the process.
        if short := (-raw.size % 4 if raw.size else 4):
            raw = np.concatenate([raw, np.zeros(short, np.uint8)])
        return self.device.create_buffer_with_data(data=raw, usage=usage)
