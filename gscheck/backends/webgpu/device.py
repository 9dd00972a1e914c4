"""A WebGPU device, through wgpu: which adapter it comes from, what it offers, and the shaders that it compiles."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from gscheck.backends.protocol import BrokenBackendError, import_optional, reports_device_fault
from gscheck.backends.webgpu import subgroups
from gscheck.backends.webgpu.limits import workgroup_memory_probe
from gscheck.backends.webgpu.subgroups import SUBGROUPS
from gscheck.backends.webgpu.wgsl_text import Access, ShaderError, enabled_extensions
from gscheck.core.backend import Info
from gscheck.errors import BackendUnavailableError

_TYPES_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_SOFTWARE_DEVICES = re.compile(r"llvmpipe|lavapipe|swiftshader|basic render", re.IGNORECASE)
#: The names that browsers give to the vendors, by PCI id.
_VENDORS = {0x1002: "amd", 0x106B: "apple", 0x10DE: "nvidia", 0x13B5: "arm", 0x5143: "qualcomm", 0x8086: "intel"}
_GET_AN_ADAPTER = "install your GPU's Vulkan driver, or a software one: apt-get install mesa-vulkan-drivers libvulkan1"

#: The size of a binding must be a multiple of this.
BINDING_ALIGNMENT = 4
DEVICE_LOST = "the WebGPU device was lost"
NO_F16 = "float16 needs shader-f16, which this adapter lacks"
#: Within this size, a shader's 32-bit element indices cannot overflow.
_MAX_BINDING_BYTES = 1 << 30
_MAX_WORKGROUPS_PER_DIMENSION = 65_535
#: wgpu's names for the features that a shader may use, and the standard's.
_OPTIONAL_FEATURES = {"shader-f16": "shader-f16", "subgroup": SUBGROUPS, SUBGROUPS: SUBGROUPS}
_TIMESTAMPS = "timestamp-query"
#: A package may give each case a shader of its own, so not every pipeline can be kept.
_MAX_KEPT_PIPELINES = 512
_ERROR_HEADINGS = ("Validation Error", "Caused by:", "In wgpu")
_ERROR_PREFIX = re.compile(r"^(Shader '.*?' )?(\w+ )*error: |^= ")
_ERROR_LOCATION = re.compile(r":(\d+):(\d+)\s*$", re.MULTILINE)
_SIZE_IN_ERROR = re.compile(r"must be at least (\d+)")


def list_adapters() -> list[Any]:
    """Every adapter, best first."""
    return sorted(import_optional("wgpu").gpu.enumerate_adapters_sync(), key=_sort_key)


def choose_adapter(adapters: Sequence[Any], asked: str | None) -> Any:
    """`asked` is a position in the list or a part of a name. None chooses the best adapter."""
    if not adapters:
        raise BackendUnavailableError("there is no WebGPU adapter", _GET_AN_ADAPTER)
    if asked is None:
        return adapters[0]
    for number, adapter in enumerate(adapters):
        if asked == str(number):
            return adapter
        if not asked.isdigit() and asked.lower() in adapter_name(adapter).lower():
            return adapter
    choices = "; ".join(f"{number}: {adapter_name(adapter)}" for number, adapter in enumerate(adapters))
    raise BackendUnavailableError(f'no adapter matches "{asked}"', f"give a number or part of a name ({choices})")


def adapter_name(adapter: Any) -> str:
    return f"{adapter.info['device']} via {adapter.info['backend_type']}"


def is_software(adapter: Any) -> bool:
    return adapter.info["adapter_type"] == "CPU" or bool(_SOFTWARE_DEVICES.search(adapter.info["device"]))


def browser_info(adapter: Any) -> dict[str, Any]:
    """A browser's `adapter.info`, as far as wgpu knows it."""
    info = adapter.info
    # Metal gives no PCI id.
    vendor = "apple" if info["device"].startswith("Apple") else _VENDORS.get(info["vendor_id"], info["vendor"].lower())
    return {
        "vendor": vendor,
        "architecture": info["architecture"].lower(),
        "isFallbackAdapter": is_software(adapter),
        # wgpu misspells these keys. The last resort is the range that the standard allows.
        "subgroupMinSize": info.get("subgroup_min_size") or info.get("stackgroup_min_size") or 4,
        "subgroupMaxSize": info.get("subgroup_max_size") or info.get("stackgroup_max_size") or 128,
    }


def _sort_key(adapter: Any) -> tuple[bool, bool, int]:
    """Hardware comes before software. OpenGL has no float16, so it comes after the other graphics APIs."""
    is_opengl = adapter.info["backend_type"].startswith("OpenGL")
    adapter_type = adapter.info["adapter_type"]
    type_order = _TYPES_BEST_FIRST.index(adapter_type) if adapter_type in _TYPES_BEST_FIRST else 0
    return is_software(adapter), is_opengl, type_order


class GpuDevice:
    def __init__(self, asked_adapter: str | None, limits: Mapping[str, int] | None = None) -> None:
        """A limit that is not given is the best that the adapter has."""
        self.wgpu = import_optional("wgpu")
        self._adapters = list_adapters()
        self.adapter = choose_adapter(self._adapters, asked_adapter)
        offered = frozenset(self.adapter.features)
        self.features = frozenset(_OPTIONAL_FEATURES[name] for name in offered & _OPTIONAL_FEATURES.keys())
        self.device = self.adapter.request_device_sync(
            required_features=sorted(offered & {*_OPTIONAL_FEATURES, _TIMESTAMPS}), required_limits=dict(limits or {})
        )
        self.limits = {_camel_case(name): value for name, value in self.device.limits.items()}
        self.compile = lru_cache(_MAX_KEPT_PIPELINES)(self._compile)

    def info(self, name: str, version: str) -> Info:
        other_devices = tuple(
            f"{number}: {adapter_name(adapter)}"
            for number, adapter in enumerate(self._adapters)
            if adapter is not self.adapter
        )
        return Info(
            name,
            f"{version} (wgpu {self.wgpu.__version__})",
            adapter_name(self.adapter),
            gpu=True,
            webgpu=True,
            software=is_software(self.adapter),
            features=self.features,
            limits=self.limits,
            checks_inputs=False,
            other_devices=other_devices,
        )

    @property
    def max_binding_bytes(self) -> int:
        limit: int = min(self.limits["maxStorageBufferBindingSize"], self.limits["maxBufferSize"], _MAX_BINDING_BYTES)
        return limit

    @property
    def max_workgroups(self) -> int:
        """In one dimension of a dispatch. Some adapters allow more than any browser does."""
        limit: int = min(self.limits["maxComputeWorkgroupsPerDimension"], _MAX_WORKGROUPS_PER_DIMENSION)
        return limit

    @property
    def seconds_per_tick(self) -> float | None:
        """The unit of the device's timestamps, or None if it has none that can be used."""
        from wgpu.backends.wgpu_native._ffi import lib

        # Browsers count nanoseconds, but wgpu counts the device's own ticks, and only its C API gives their length.
        if _TIMESTAMPS not in self.device.features or not hasattr(lib, "wgpuQueueGetTimestampPeriod"):
            return None
        return float(lib.wgpuQueueGetTimestampPeriod(self.device.queue._internal)) * 1e-9

    def _compile(self, code: str, bindings: Sequence[Access], entry_point: str = "main") -> Any:
        """Return the compute pipeline. Raises ShaderError, or declines a shader that only a browser could compile."""
        subgroups.require_directive(code)
        if SUBGROUPS in enabled_extensions(code) and SUBGROUPS not in self.features:
            raise NotImplementedError("the shader has `enable subgroups;`, and this adapter lacks that feature")
        code = subgroups.without_directives(code)
        entries = [
            {"binding": number, "visibility": "COMPUTE", "buffer": {"type": access.value}}
            for number, access in enumerate(bindings)
        ]
        try:
            module = self.device.create_shader_module(code=code)
            self._check_workgroup_memory(code, entry_point)
            group_layout = self.device.create_bind_group_layout(entries=entries)
            layout = self.device.create_pipeline_layout(bind_group_layouts=[group_layout])
            compute = {"module": module, "entry_point": entry_point}
            return self.device.create_compute_pipeline(layout=layout, compute=compute)
        except self.wgpu.GPUError as error:
            shader_error = read_wgpu_error(str(error))
        if reports_device_fault(str(shader_error)):
            raise BrokenBackendError(DEVICE_LOST)
        if reason := subgroups.gap_in_wgpu(shader_error):
            raise NotImplementedError(reason)
        raise shader_error

    def _check_workgroup_memory(self, code: str, entry_point: str) -> None:
        """A browser checks this limit, and wgpu does not."""
        limit = self.limits["maxComputeWorkgroupStorageSize"]
        try:
            if probe := workgroup_memory_probe(code, entry_point, limit):
                self.device.create_shader_module(code=probe)
        except self.wgpu.GPUError as error:
            if size := _SIZE_IN_ERROR.search(str(error)):
                cause = f"the shader has {int(size[1]):,} bytes of workgroup memory"
                raise ShaderError(f"{cause}, and the limit maxComputeWorkgroupStorageSize is {limit:,}") from None


def _camel_case(name: str) -> str:
    """wgpu's "max-buffer-size" is the WebGPU standard's "maxBufferSize"."""
    return re.sub(r"-(\w)", lambda match: match[1].upper(), name)


def read_wgpu_error(report: str) -> ShaderError:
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
