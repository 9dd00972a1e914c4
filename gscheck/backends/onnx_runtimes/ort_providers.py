"""Finds the ONNX Runtime execution provider that `-b ort:PROVIDER` names, whether built in or a plugin."""

import importlib
import os
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from gscheck.backends.onnx_runtimes.ort_packages import installation_hint
from gscheck.backends.registry import short_provider_name
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Options
from gscheck.text import suggest

CPU_PROVIDER = "CPUExecutionProvider"
_GPU_PROVIDERS = re.compile(r"(CUDA|Tensorrt|NvTensorRTRTX|ROCM|MIGraphX|Dml|WebGpu)ExecutionProvider")
_CUDA_PROVIDERS = ("cuda", "tensorrt", "nvtensorrtrtx")
_SWIFTSHADER_DRIVER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
_SOFTWARE_ADAPTER_VARIABLES = ("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "VK_ADD_DRIVER_FILES")


@dataclass(frozen=True)
class Provider:
    name: str  # The full name, such as "CUDAExecutionProvider".
    options: dict[str, str]
    plugin_device: Any = None  # The `OrtEpDevice` that a plugin runs on. A built-in provider has none.
    # A plugin comes from one of these: the file that `-O library=` names, or an installed package.
    plugin_library: str = ""
    plugin_package: str = ""

    @property
    def is_cpu(self) -> bool:
        return self.name == CPU_PROVIDER

    @property
    def is_gpu(self) -> bool:
        return bool(_GPU_PROVIDERS.fullmatch(self.name)) or self._hardware_type == "GPU"

    @property
    def is_software_gpu(self) -> bool:
        return self.is_gpu and self._hardware_type == "CPU"

    @property
    def features(self) -> frozenset[str]:
        """Fixtures mark their float16 cases with a WebGPU feature, which only a WebGPU adapter can lack.

        Any other provider is given those cases, and declines them if it has no float16 kernel.
        """
        if short_provider_name(self.name) == "webgpu":
            return frozenset()
        return frozenset({"shader-f16"})

    @property
    def device_name(self) -> str:
        name = "CPU" if self.is_cpu else self.name
        if self.plugin_device is None:
            return name
        hardware = self.plugin_device.device
        description = hardware.metadata.get("Description") or f"{hardware.vendor} {self._hardware_type}".strip()
        return f"{name} on {description}"

    @property
    def _hardware_type(self) -> str | None:
        if self.plugin_device is None:
            return None
        return str(self.plugin_device.device.type.name)

    def setup(self, ort: ModuleType) -> dict[str, object]:
        """What a reproducer needs in order to open a session on this provider."""
        variables = _SOFTWARE_ADAPTER_VARIABLES if short_provider_name(self.name) == "webgpu" else ()
        return {
            "provider": self.name,
            "provider_options": self.options,
            "is_plugin": self.plugin_device is not None,
            "plugin_library": self.plugin_library and str(Path(self.plugin_library).absolute()),
            "plugin_package": self.plugin_package,
            "needs_cuda_libraries": _needs_cuda_libraries(ort, self.name),
            "environment": {name: os.environ[name] for name in variables if name in os.environ},
        }

    def open_session(self, ort: ModuleType, model: bytes | str, settings: Any) -> Any:
        """Raises RuntimeError if the runtime chooses another provider."""
        if self.plugin_device is None:
            providers = [(self.name, self.options)]
        else:
            settings.add_provider_for_devices([self.plugin_device], self.options)
            providers = None
        session = ort.InferenceSession(model, settings, providers, enable_fallback=False)
        session.disable_fallback()  # Older releases ignore the keyword, and would repeat a failed run on the CPU.
        chosen = session.get_providers()[0]
        if chosen != self.name:
            raise RuntimeError(f"the session runs on {chosen}")
        return session


def find_provider(ort: ModuleType, asked: str, options: Options) -> Provider:
    """`asked` is a short or a full name, in any letter case."""
    if _needs_cuda_libraries(ort, asked):
        ort.preload_dlls()

    built_in = ort.get_available_providers()
    if name := _full_name(asked, built_in):
        return Provider(name, dict(options))

    # `-O python=` can choose a release that is older than plugin providers.
    takes_plugins = hasattr(ort, "register_execution_provider_library")
    if takes_plugins and (plugin := _find_plugin(ort, asked, options)):
        return plugin

    hint = installation_hint(short_provider_name(asked)) or suggest(asked, map(short_provider_name, built_in))
    raise BackendUnavailableError(f'this ONNX Runtime has no provider "{asked}"', hint)


def _needs_cuda_libraries(ort: ModuleType, provider: str) -> bool:
    """Without `preload_dlls`, the CUDA libraries of pip's nvidia packages are not found. Older releases lack it."""
    return short_provider_name(provider) in _CUDA_PROVIDERS and hasattr(ort, "preload_dlls")


def _find_plugin(ort: ModuleType, asked: str, options: Options) -> Provider | None:
    provider_options = dict(options)
    named_library = provider_options.pop("library", "")
    package = None if named_library else _installed_plugin(asked)
    library = str(package.get_library_path()) if package else named_library
    if short_provider_name(asked) == "webgpu" and not _has_hardware_gpu(ort):
        _allow_software_adapter()
    if library:
        ort.register_execution_provider_library(asked, library)
    for device in ort.get_ep_devices():
        if short_provider_name(device.ep_name) == short_provider_name(asked):
            return Provider(
                device.ep_name, provider_options, device, named_library, package.__name__ if package else ""
            )

    if library:
        raise BackendUnavailableError(f'the provider "{asked}" finds no device', "install the device's driver")
    return None


def _full_name(asked: str, providers: Sequence[str]) -> str | None:
    for provider in providers:
        if short_provider_name(provider) == short_provider_name(asked):
            return provider
    return None


def _installed_plugin(asked: str) -> ModuleType | None:
    """The first installed `onnxruntime-ep-*` package that offers this provider."""
    for module in pkgutil.iter_modules():
        if module.name.startswith("onnxruntime_ep_"):
            package = importlib.import_module(module.name)
            if _full_name(asked, package.get_ep_names()):
                return package
    return None


def _has_hardware_gpu(ort: ModuleType) -> bool:
    return any(found.device.type.name == "GPU" for found in ort.get_ep_devices())


def _allow_software_adapter() -> None:
    """Let the WebGPU provider run without a GPU, in this process only.

    The provider refuses lavapipe, so it is pointed at the SwiftShader driver that Chromium ships.
    """
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    user_chose_a_driver = "VK_ICD_FILENAMES" in os.environ or "VK_DRIVER_FILES" in os.environ
    if not user_chose_a_driver and _SWIFTSHADER_DRIVER.is_file():
        os.environ.setdefault("VK_ADD_DRIVER_FILES", str(_SWIFTSHADER_DRIVER))
