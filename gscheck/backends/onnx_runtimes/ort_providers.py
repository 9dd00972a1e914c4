"""ONNX Runtime's execution providers: find the one that `-b ort:PROVIDER` names, load it, or say how to install it."""

import importlib
import importlib.util
import os
import pkgutil
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from gscheck.backends.onnx_runtimes.ort_errors import plain_message
from gscheck.backends.protocol import import_optional, pip_command
from gscheck.backends.registry import short_provider_name
from gscheck.core.backend import Options
from gscheck.errors import BackendUnavailableError
from gscheck.files import STDERR
from gscheck.text import suggest

# Says how to install an ONNX Runtime provider, and how to repair an installation that another one overwrote.
#
# `onnxruntime` and `onnxruntime-gpu` are two pip packages that install into the same folder, so the later one
# overwrites the earlier. pip still lists both, and answers `pip install onnxruntime-gpu` with "already satisfied".


_CPU_BUILD = "onnxruntime"
_GPU_BUILD = "onnxruntime-gpu"
#: By provider, the build of the whole runtime that has it.
_BUILDS = {"cuda": _GPU_BUILD, "tensorrt": _GPU_BUILD, "openvino": "onnxruntime-openvino"}
#: By provider, the package that adds it to any build.
_PLUGINS = {"webgpu": "onnxruntime-ep-webgpu"}

CPU_PROVIDER = "CPUExecutionProvider"
_GPU_PROVIDERS = re.compile(r"(CUDA|Tensorrt|NvTensorRTRTX|ROCM|MIGraphX|Dml|WebGpu)ExecutionProvider")
_CUDA_PROVIDERS = ("cuda", "tensorrt", "nvtensorrtrtx")
_SWIFTSHADER_DRIVER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
_SOFTWARE_ADAPTER_VARIABLES = ("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "VK_ADD_DRIVER_FILES")
#: A model of one Identity node at opset 16. It is stored as bytes because a worker may lack the onnx package.
IDENTITY_MODEL = (
    b'\x08\x08\x12\x07gscheck:Z\n\x1a\n\x06input0\x12\x06output"\x08Identity\x12\x08Identity'
    b"Z\x14\n\x06input0\x12\n\n\x08\x08\x01\x12\x04\n\x02\x08\x01"
    b"b\x1c\n\x06output\x12\x12\n\x10\x08\x01\x12\x0c\n\n\x12\x08output_0B\x04\n\x00\x10\x10"
)
#: The log level that prints only fatal errors. The errors of a case also come back as exceptions.
LOG_FATAL_ONLY = 4
_LOG_WARNINGS = 2
_MISSING_LIBRARY = re.compile(r"(\S+): cannot open shared object file")
_CUDA_LIBRARIES = ("libcu", "libnvrtc")
_GET_AN_ADAPTER = "install your GPU's Vulkan driver, or SwiftShader: apt-get install chromium-common"


def import_runtime() -> ModuleType:
    # Uninstalling one of two builds removes the files that they share. At most a folder with no code in it remains.
    found = importlib.util.find_spec("onnxruntime")
    if found is None or found.origin is None:
        for build in (*_BUILDS.values(), _CPU_BUILD):
            if _installed_version(build):
                raise BackendUnavailableError(f"files of {build} are missing", f"run: {_reinstall_command(build)}")
    return import_optional("onnxruntime")


def installation_hint(provider: str) -> str:
    """How to get a provider that the runtime lacks, given its short name. Empty if no package is known to have it."""
    if provider in _PLUGINS:
        return f"run: {pip_command('install', _PLUGINS[provider])}"
    build = _BUILDS.get(provider)
    if build is None:
        return ""
    if not _installed_version(build):
        return f"run: {pip_command('install', build)}"
    if _installed_version(_CPU_BUILD):
        return f"{_CPU_BUILD} has overwritten {build}, so run: {_reinstall_command(build)}"
    return f"{build} is installed but is not the one in use, so run: {_reinstall_command(build)}"


def _reinstall_command(build: str) -> str:
    """The version stays as it is, because it must match the user's CUDA libraries.

    The CPU build stays on pip's list. If it were uninstalled, pip would bring it back with gscheck's next upgrade.
    """
    return pip_command("install", "--force-reinstall", "--no-deps", f"{build}=={_installed_version(build)}")


def _installed_version(package: str) -> str | None:
    from importlib import metadata  # This import is slow, and only a failed start needs it.

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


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


# Makes sure that an execution provider really loads, and finds out why if it does not.
#
# ONNX Runtime lists every provider that it was built with. If one's libraries are missing, it only logs that, and makes
# the session on the CPU.


def load_provider(ort: ModuleType, provider: Provider) -> None:
    """Raises BackendUnavailableError if the provider does not load."""
    with tempfile.TemporaryFile() as log_file:
        try:
            with _logging_to(log_file, ort):
                provider.open_session(ort, IDENTITY_MODEL, ort.SessionOptions())
        except Exception as error:
            log_file.seek(0)
            log = log_file.read().decode(errors="replace")
            raise _load_error(provider, error, log) from error


@contextmanager
def _logging_to(file: IO[bytes], ort: ModuleType) -> Iterator[None]:
    """The runtime logs from C++, so the file descriptor has to be redirected, and not `sys.stderr`."""
    original = os.dup(STDERR)
    os.dup2(file.fileno(), STDERR)
    ort.set_default_logger_severity(_LOG_WARNINGS)
    try:
        yield
    finally:
        ort.set_default_logger_severity(LOG_FATAL_ONLY)
        os.dup2(original, STDERR)
        os.close(original)


def _load_error(provider: Provider, error: Exception, log: str) -> BackendUnavailableError:
    if missing := _MISSING_LIBRARY.search(f"{log}\n{error}"):
        library = missing[1]
        cause = f"{provider.name} does not load: the library {library} is missing"
        return BackendUnavailableError(cause, _library_hint(library))
    message = plain_message(error)
    if "WebGPU adapter" in message:
        return BackendUnavailableError(f"{provider.name} does not load: {message}", _GET_AN_ADAPTER)
    os.write(STDERR, log.encode())  # An error that has no hint is shown together with the worker's output.
    return BackendUnavailableError(f"{provider.name} does not load: {message}")


def _library_hint(library: str) -> str:
    if library.startswith("libcuda.so"):
        return "install NVIDIA's driver"
    if library.startswith(_CUDA_LIBRARIES):
        return f"add its folder to LD_LIBRARY_PATH, or run: {pip_command('install', 'onnxruntime-gpu[cuda,cudnn]')}"
    return "install it, and add its folder to LD_LIBRARY_PATH"
