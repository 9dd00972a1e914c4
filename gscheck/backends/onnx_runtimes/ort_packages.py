"""Says how to install an ONNX Runtime provider, and how to repair an installation that another one overwrote.

`onnxruntime` and `onnxruntime-gpu` are two pip packages that install into the same folder, so the later one overwrites
the earlier. pip still lists both, and answers `pip install onnxruntime-gpu` with "already satisfied".
"""

import importlib.util
from types import ModuleType

from gscheck.backends.protocol import import_optional, pip_command
from gscheck.errors import BackendUnavailableError

_CPU_BUILD = "onnxruntime"
_GPU_BUILD = "onnxruntime-gpu"
#: By provider, the build of the whole runtime that has it.
_BUILDS = {"cuda": _GPU_BUILD, "tensorrt": _GPU_BUILD, "openvino": "onnxruntime-openvino"}
#: By provider, the package that adds it to any build.
_PLUGINS = {"webgpu": "onnxruntime-ep-webgpu"}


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
