"""Subgroups as the WGSL standard has them, on a compiler that differs.

A browser wants `enable subgroups;` before any use of subgroups. wgpu refuses that line, and takes the uses without it.
So gscheck checks for the line itself, and hides it from wgpu.
"""

import re

from gscheck.backends.webgpu.wgsl_text import ShaderError, enabled_extensions, without_comments

#: The standard's name for both the device's feature and the shader's extension.
SUBGROUPS = "subgroups"
#: The language feature that adds the built-in values `subgroup_id` and `num_subgroups`, which wgpu has.
SUBGROUP_ID = "subgroup_id"

_USE = re.compile(
    r"""\b(?P<function>
        subgroup(?:All|Any|And|Or|Xor|Min|Max|Elect|Ballot|Broadcast(?:First)?|Shuffle(?:Up|Down|Xor)?
            |(?:Exclusive|Inclusive)?(?:Add|Mul))
        | quad(?:Broadcast|Swap(?:X|Y|Diagonal))
    ) \s*\(
    | @builtin \s*\(\s* (?P<value>subgroup_(?:size|id|invocation_id)|num_subgroups)\b""",
    re.VERBOSE,
)
#: It matches only directives that stand before the first declaration, so the compiler still refuses any other.
_DIRECTIVE = re.compile(r"\s*(?P<directive>(?P<keyword>enable|requires|diagnostic)\b(?P<names>[^;]*);)")
#: wgpu's words for what the standard allows and wgpu lacks, and what each is about.
_GAPS = {
    "`subgroupElect`": "`subgroupElect`",
    "`subgroup_uniformity`": "`requires subgroup_uniformity;`",
    "Workgroup size is multi dimensional": "a subgroup's ids in a workgroup of several dimensions",
    "Subgroup operation is invalid": "an operand of a subgroup function; write an invocation's id as a u32",
}


def require_directive(code: str) -> None:
    """Raises ShaderError at the first use of subgroups, if they are not enabled."""
    if SUBGROUPS in enabled_extensions(code):
        return
    code = without_comments(code)
    own_functions = re.findall(r"\bfn\s+(\w+)", code)  # A shader may emulate a built-in function under its name.
    for use in _USE.finditer(code):
        if use["function"] not in own_functions:
            cause = f"`{use['function'] or use['value']}` needs `enable subgroups;`, or a browser refuses the shader"
            raise ShaderError.at(cause, code, use.start())


def without_directives(code: str) -> str:
    """The shader for wgpu, with all else on the same lines."""
    bare = without_comments(code)
    position = 0
    while match := _DIRECTIVE.match(bare, position):
        start, position = match.span("directive")
        names = [name.strip() for name in match["names"].split(",") if name.strip()]
        hidden = {"enable": SUBGROUPS, "requires": SUBGROUP_ID}.get(match["keyword"])
        if hidden in names:
            kept = ",".join(name for name in names if name != hidden)
            text = (f"{match['keyword']} {kept};" if kept else "") + "\n" * match["directive"].count("\n")
            code = code[:start] + text.ljust(position - start) + code[position:]
    return code


def gap_in_wgpu(error: ShaderError) -> str:
    """The reason to decline, if the error may be wgpu's fault and not the shader's."""
    return next((f"wgpu cannot compile {what}" for words, what in _GAPS.items() if words in str(error)), "")
