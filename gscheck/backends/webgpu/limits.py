"""The limits that a browser gives a device, and the one limit that wgpu does not check."""

import re
from collections.abc import Mapping

from gscheck.backends.webgpu.wgsl_text import without_comments

#: From the WebGPU standard's table of limits: all that a compute shader with buffers can meet.
DEFAULT_LIMITS = {
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxBufferSize": 256 << 20,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupStorageSize": 16 << 10,
    "maxComputeWorkgroupsPerDimension": 65_535,
    "maxStorageBufferBindingSize": 128 << 20,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBufferBindingSize": 64 << 10,
    "maxUniformBuffersPerShaderStage": 12,
}
#: A smaller alignment is the better one, so a requirement, which states a minimum, never changes these.
_DEFAULT_ALIGNMENTS = {"minStorageBufferOffsetAlignment": 256, "minUniformBufferOffsetAlignment": 256}

_WORKGROUP_VARIABLE = re.compile(r"\bvar\s*<\s*workgroup\s*,?\s*>\s*(\w+)\s*:([^;]+);")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")
#: A name that is not a member, as in `a.name`.
_NAME = re.compile(r"(?<![.\w])\w+")
_LOCAL_NAME = re.compile(r"\b(?:let|var|const)\s+(\w+)|(\w+)\s*:")
_OVERRIDE = re.compile(r"(?:@id\s*\([^)]*\)\s*)?\boverride\b(?=[^;]*=)")


def granted_limits(of_adapter: Mapping[str, int], *asked: Mapping[str, float]) -> dict[str, int]:
    """The defaults, each raised to the most that is asked, as far as the adapter allows."""
    granted = dict(_DEFAULT_ALIGNMENTS)
    for name, default in DEFAULT_LIMITS.items():
        wanted = max([default, *(limits.get(name, 0) for limits in asked)])
        granted[name] = int(min(wanted, of_adapter.get(name, default)))
    return granted


def workgroup_memory_probe(code: str, entry_point: str, limit: int) -> str | None:
    """A shader that the compiler refuses if the entry point has more workgroup memory than the limit.

    WebGPU rounds each variable up to 16 bytes, as `@align(16)` does, and a member may not be larger than its `@size`.
    So the compiler works out the sizes of the types. The result is None if there is no workgroup memory.
    """
    code = without_comments(code)
    types = dict(_WORKGROUP_VARIABLE.findall(code))
    used = sorted(types.keys() & _names_reached(code, entry_point)) if types else []
    if not used:
        return None
    members = ", ".join(f"@align(16) {name}: {types[name]}" for name in used)
    structs = f"struct GsWorkgroup {{ {members} }}\nstruct GsLimit {{ @size({limit}) all: GsWorkgroup }}"
    # An override may give the length of a workgroup array, but not of a member. Each keeps its default here.
    return f"{_OVERRIDE.sub('const', code)}\n{structs}"


def _names_reached(code: str, entry_point: str) -> set[str]:
    """The global names that a function uses, itself or through the functions that it calls."""
    functions = {match[1]: _up_to_closing_brace(code[match.end() :]) for match in _FUNCTION.finditer(code)}
    reached, waiting = {entry_point}, [entry_point]
    while waiting:
        text = functions.get(waiting.pop(), "")
        local_names = {declared or typed for declared, typed in _LOCAL_NAME.findall(text)}
        found = set(_NAME.findall(text)) - local_names - reached
        reached |= found
        waiting += found
    return reached


def _up_to_closing_brace(text: str) -> str:
    depth = 0
    for brace in re.finditer(r"[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[: brace.end()]
    return text
