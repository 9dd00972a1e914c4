"""`ort` and `ort:PROVIDER`: ONNX Runtime, on the CPU or on one named execution provider and no other."""

import ctypes
import importlib
import os
import pkgutil
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gscheck.backends.onnx_runtimes.models import Sessions
from gscheck.backends.protocol import Backend, NoKernelError, need
from gscheck.errors import BackendUnavailableError
from gscheck.model.backend import Info, Options
from gscheck.model.dtypes import NAMES_BY_CODE, ONNX_CODES, Array, name_of, numpy_dtype
from gscheck.model.node import Call
from gscheck.ops import trivial_call
from gscheck.text import suggest

CPU = "CPUExecutionProvider"
#: Below this, starting a pool of threads takes longer than the case. Larger cases still try the threaded paths.
_THREADED_ELEMENTS = 1 << 15
_GPU_PROVIDERS = re.compile(r"(CUDA|Tensorrt|NvTensorRTRTX|ROCM|MIGraphX|Dml|WebGpu)ExecutionProvider")
_SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
_PACKAGES = {"webgpu": "onnxruntime-ep-webgpu", "cuda": "onnxruntime-gpu", "tensorrt": "onnxruntime-gpu"}

# ONNX Runtime raises one class for what it lacks and for what is wrong, so only the words tell them apart.
_NO_KERNEL = re.compile(
    r"Could not find an implementation|No Op registered|Failed to find kernel|official(ly)? released"
    r"|Unsupported model IR version|is not a registered function/op"
)
_FELL_BACK = re.compile(r"fallback to CPU EP has been explicitly disabled|Provider type for .* is not set")
_LIMITATION = re.compile(
    r"NOT_IMPLEMENTED|only support|supports only|not (yet |currently )?(supported|implemented)"
    r"|unsupported|does(n't| not) support|Only \S+ (or \S+ |and \S+ )?tensors? (is|are) supported"
    r"|must be (non-empty|positive)|exceeds maximum allowed",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |^.*?Status Message: ", re.DOTALL)
_SOURCE_PLACE = re.compile(
    r"\S+\.(?:cc|h|cu|cpp):\d+ (?:.*?was false\. |.*?\)(?: const)?(?: \[with .*?\])? (?=[A-Z])|\w+ )"
)


class OrtBackend:
    def __init__(self, provider: str, options: Options) -> None:
        self.ort = need("onnxruntime")
        self.ort.disable_telemetry_events()
        self.ort.set_default_logger_severity(4)  # its errors come back as exceptions too
        self.options = dict(options)
        self.provider, self.devices = self._find(provider or "cpu")
        self.sessions = Sessions(self._open)
        self.info = self._describe()

    def _find(self, asked: str) -> tuple[str, list[Any]]:
        """The provider's full name and, for a plugin, the device that it will run on."""
        built_in = self.ort.get_available_providers()
        if provider := _named(asked, built_in):
            return provider, []
        library = self.options.pop("library", None)
        plugins = [library] if library else _installed_plugins(asked)
        if _short(asked) == "webgpu" and not any(d.device.type.name == "GPU" for d in self.ort.get_ep_devices()):
            _allow_software_adapter()
        for path in plugins[:1]:
            self.ort.register_execution_provider_library(asked, path)
        devices = self.ort.get_ep_devices()
        if provider := _named(asked, [device.ep_name for device in devices]):
            return provider, [device for device in devices if device.ep_name == provider][:1]
        if plugins:
            raise BackendUnavailableError(f'the provider "{asked}" finds no device', "install the device's driver")
        package_name = _PACKAGES.get(_short(asked))
        hint = f"run: pip install {package_name}" if package_name else suggest(asked, map(_short, built_in))
        raise BackendUnavailableError(f'this ONNX Runtime has no provider "{asked}"', hint)

    def _describe(self) -> Info:
        device, gpu, software = "CPU" if self.provider == CPU else self.provider, False, False
        if self.provider != CPU:
            self._prove_provider()
            gpu = bool(_GPU_PROVIDERS.fullmatch(self.provider))
        for found in self.devices:
            hardware = found.device
            software = gpu and hardware.type.name == "CPU"
            gpu |= hardware.type.name == "GPU"
            name = hardware.metadata.get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()
            device += f" on {name}"
        return Info("ONNX Runtime", self.ort.__version__, device, gpu, software, runs_graphs=True)

    def _prove_provider(self) -> None:
        """A provider can be listed and still fail to load. That is no start, rather than many declines."""
        try:
            self.sessions.get(trivial_call())
        except Exception as error:
            if not _FELL_BACK.search(str(error)):
                hint = "install your GPU's Vulkan driver, or SwiftShader: apt-get install chromium-common"
                cause = f"{self.provider} does not load: {_cause(error)}"
                raise BackendUnavailableError(cause, hint if "WebGPU adapter" in cause else "") from error

    def _open(self, model: bytes, call: Call) -> Any:
        settings = self.ort.SessionOptions()
        settings.log_severity_level = 4
        # Idle threads that spin, and an arena that never shrinks, would only take from the reference.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        settings.enable_cpu_mem_arena = False
        if sum(output.size for output in call.outputs) < _THREADED_ELEMENTS:
            settings.intra_op_num_threads = 1
        if self.provider != CPU:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        if self.devices:
            settings.add_provider_for_devices(self.devices, self.options)
        providers = None if self.devices else [(self.provider, self.options)]
        session = self.ort.InferenceSession(model, settings, providers, enable_fallback=False)
        if session.get_providers()[0] != self.provider:
            raise RuntimeError(f"the session runs on {session.get_providers()[0]}")
        return session

    def run(self, call: Call) -> Sequence[Array]:
        try:
            session = self.sessions.get(call)
            types = {name_of(a.dtype) for a in call.arrays} | {output.dtype for output in call.outputs}
            if "bfloat16" in types:
                return self._run_as_bits(session, call)
            outputs: list[Array] = session.run(None, call.feeds)
            return outputs
        except Exception as error:
            if _FELL_BACK.search(str(error)):
                cause = f"{self.provider} has no kernel for this at {call.opset}, and it would fall back to the CPU"
                raise NoKernelError(cause) from error
            if _NO_KERNEL.search(str(error)):
                raise NoKernelError(_cause(error)) from error
            if _LIMITATION.search(str(error)):
                raise NotImplementedError(_cause(error)) from error
            raise RuntimeError(_cause(error)) from error

    def _run_as_bits(self, session: Any, call: Call) -> list[Array]:
        """The NumPy interface has no bfloat16."""
        wrap = self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type
        feeds = {
            name: wrap(array.view(f"u{array.itemsize}"), ONNX_CODES[name_of(array.dtype)])
            for name, array in call.feeds.items()
        }
        outputs = []
        for value in session.run_with_ort_values(None, feeds):
            raw = bytearray(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()))
            outputs.append(np.frombuffer(raw, numpy_dtype(NAMES_BY_CODE[value.element_type()])).reshape(value.shape()))
        return outputs


def _installed_plugins(provider: str) -> list[str]:
    """The libraries of the installed plugin packages that offer this provider."""
    names = (package.name for package in pkgutil.iter_modules() if package.name.startswith("onnxruntime_ep_"))
    packages = map(importlib.import_module, names)
    return [package.get_library_path() for package in packages if _named(provider, package.get_ep_names())]


def _allow_software_adapter() -> None:
    """For this worker only. The provider refuses lavapipe, and runs on the SwiftShader that Chromium ships."""
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    chosen = {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys()
    if not chosen and _SWIFTSHADER.is_file():
        os.environ.setdefault("VK_ADD_DRIVER_FILES", str(_SWIFTSHADER))


def _short(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


def _named(asked: str, providers: Sequence[str]) -> str | None:
    return next((provider for provider in providers if _short(provider) == _short(asked)), None)


def _cause(error: Exception) -> str:
    """The message without its status codes and C++ signatures."""
    message = _PREAMBLE.sub("", _PREAMBLE.sub("", str(error)))
    return " ".join(_SOURCE_PLACE.sub("", message).replace(" node with name ''", "").split())


def start(argument: str, options: Options) -> Backend:
    return OrtBackend(argument, options)
