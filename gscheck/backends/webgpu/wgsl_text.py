"""What gscheck reads from the text of any WGSL shader, and the errors that it reports about one."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ENABLE = re.compile(r"\benable\s([^;]*);")
#: The type itself, one of its vector and matrix aliases such as `vec4h`, or a literal such as `0.5h`.
_USE_OF_F16 = re.compile(r"\bf16\b|\b(?:vec\d|mat\dx\d)h\b|(?<!\w)\d[\d.eE+-]*h\b")
_RESOURCE = re.compile(
    r"(?P<attributes>(?:@\w+\s*\([^)]*\)\s*)+) var \s* (?:<(?P<space>[^>]*)>)? \s* (?P<name>\w+)", re.VERBOSE
)


class Access(StrEnum):
    """How a shader may use a buffer. The values are WebGPU's names for the types of binding."""

    READ = "read-only-storage"
    WRITE = "storage"
    UNIFORM = "uniform"

    @property
    def address_space(self) -> str:
        """What stands between the brackets of `var<...>`."""
        return {Access.READ: "storage, read", Access.WRITE: "storage, read_write", Access.UNIFORM: "uniform"}[self]


class Slot(NamedTuple):
    """One binding that gscheck gives a shader. A shader's slots take the bindings of group 0 in order."""

    name: str
    access: Access


class ShaderError(Exception):
    """A shader does not compile, or does not fit its bindings. `line` and `column` are 0 if the place is not known."""

    def __init__(self, cause: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column

    @classmethod
    def at(cls, cause: str, code: str, offset: int) -> "ShaderError":
        return cls(cause, line=code.count("\n", 0, offset) + 1, column=offset - code.rfind("\n", 0, offset))


def without_comments(code: str) -> str:
    """Every character stays in its line and column."""
    return _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), code)


def enabled_extensions(code: str) -> set[str]:
    return {name.strip() for names in _ENABLE.findall(without_comments(code)) for name in names.split(",")}


def uses_f16(code: str) -> bool:
    return bool(_USE_OF_F16.search(without_comments(code)))


def with_f16_enabled(code: str) -> str:
    """No line is added, so the compiler's line numbers stay those of `code`."""
    return code if "f16" in enabled_extensions(code) else f"enable f16; {code}"


def find_contract_mismatch(code: str, slots: Sequence[Slot], entry_point: str, contract: str) -> ShaderError | None:
    """The first way in which a shader does not fit its call. `contract` names who set that, as "the manifest"."""
    code = without_comments(code)
    if not re.search(rf"\bfn\s+{re.escape(entry_point)}\b", code):
        return ShaderError(f"there is no function `{entry_point}`, which is the entry point of {contract}")
    for resource in _RESOURCE.finditer(code):
        numbers = dict(re.findall(r"@(group|binding)\s*\(\s*(\d+)[iu]?\s*\)", resource["attributes"]))
        if len(numbers) < 2:
            continue  # A number is given by a constant, which only the compiler can evaluate.
        group, binding = int(numbers["group"]), int(numbers["binding"])
        words = re.findall(r"\w+", resource["space"] or "")
        space = ", ".join(["storage", "read"] if words == ["storage"] else words)
        if group != 0:
            cause = f"is in group {group}, but {contract} has only group 0"
        elif binding >= len(slots):
            cause = f"is binding {binding}, but {contract} has only bindings 0 to {len(slots) - 1}"
        elif space != slots[binding].access.address_space:
            declared = f"var<{space}>" if space else "a texture or a sampler"
            wanted = f"{slots[binding].name}, as var<{slots[binding].access.address_space}>"
            cause = f"is declared as {declared}, but binding {binding} of {contract} is {wanted}"
        else:
            continue
        return ShaderError.at(f"`{resource['name']}` {cause}", code, resource.start())
    return None


def quote_line(text: str, line: int) -> str:
    """One line of a file, as an error shows it. Lines count from 1."""
    source_line = text.split("\n")[line - 1].rstrip().expandtabs(4)
    return f"{line:>4} | {source_line}"
