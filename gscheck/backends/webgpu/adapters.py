"""Lists the WebGPU adapters, and chooses the one that `-O adapter=` asks for."""

import re
from collections.abc import Sequence
from typing import Any

from gscheck.backends.protocol import import_optional
from gscheck.errors import BackendUnavailableError

_TYPES_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_SOFTWARE_DEVICES = re.compile(r"llvmpipe|lavapipe|swiftshader|basic render", re.IGNORECASE)
#: The names that browsers give to the vendors, by PCI id.
_VENDORS = {0x1002: "amd", 0x106B: "apple", 0x10DE: "nvidia", 0x13B5: "arm", 0x5143: "qualcomm", 0x8086: "intel"}
_GET_AN_ADAPTER = "install your GPU's Vulkan driver, or a software one: apt-get install mesa-vulkan-drivers libvulkan1"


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
