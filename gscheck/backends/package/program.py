"""Plan one variant for one call: its buffers, and the bindings and the dispatch of each pass. Nothing here runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gscheck.backends.package.arguments import Arguments
from gscheck.backends.package.expressions import Expression, PackageError
from gscheck.backends.package.helpers import STORAGE, Storage, as_float32
from gscheck.backends.package.manifest import Derived, Field, Pass, Repeat, StorageBinding, UniformBinding, Variant
from gscheck.backends.package.sandbox import Scope
from gscheck.backends.webgpu.wgsl_text import Access, Slot
from gscheck.core.dtypes import Array

_FIELD_DTYPES = {"u32": "uint32", "i32": "int32", "f32": "float32"}
#: A uniform struct is padded to a multiple of this many 32-bit words.
_STRUCT_WORDS = 4
_MAX_SIZE = (1 << 32) - 1
#: The most turns that a `repeat` may take, together with those around it.
_MAX_TURNS = 10_000


class Scratch(NamedTuple):
    storage: Storage
    size: int
    starts_as_zeros: bool


class PlannedBinding(NamedTuple):
    slot: Slot
    wgsl_type: str
    content: str | Array  # The name of a tensor or an intermediate, or the words of a uniform struct.


@dataclass(frozen=True)
class PlannedPass:
    shader: str
    entry_point: str
    scope: Scope  # What its template sees.
    bindings: tuple[PlannedBinding, ...]
    workgroups: tuple[int, int, int]


@dataclass(frozen=True)
class Program:
    arguments: Arguments
    scratch: Mapping[str, Scratch]
    passes: tuple[PlannedPass, ...]  # Those that have any work to do.
    limits: Mapping[str, int]  # Those of the device that it is planned for.


def with_derived(scope: Scope, derive: Derived) -> Scope:
    extended = dict(scope)
    for name, expression in derive.items():
        extended[name] = expression.evaluate_or_undefined(extended)
    return extended


def plan_program(variant: Variant, arguments: Arguments, scope: Scope) -> Program:
    """Raises PackageError."""
    limits = scope["device"]["limits"]
    if not any(output.tensor.size for output in arguments.outputs.values()):
        return Program(arguments, scratch={}, passes=(), limits=limits)
    scope = with_derived(scope, variant.derive)
    scratch = {
        name: Scratch(STORAGE[each.dtype], math.prod(evaluate_shape(each.shape, scope)), each.starts_as_zeros)
        for name, each in variant.intermediates.items()
    }
    storages = {name: each.storage for name, each in {**arguments.inputs, **arguments.outputs}.items()}
    storages |= {name: each.storage for name, each in scratch.items()}
    unrolled = _unroll(variant.steps, {"repeat": {}, **scope}, _MAX_TURNS)
    passes = [_plan_pass(each, with_derived(seen, each.derive), storages) for each, seen in unrolled]
    return Program(arguments, scratch, tuple(each for each in passes if each), limits)


def _unroll(steps: Sequence[Pass | Repeat], scope: Scope, max_turns: int) -> Iterator[tuple[Pass, Scope]]:
    for step in steps:
        if isinstance(step, Pass):
            yield step, scope
            continue
        count = step.count.whole_number(scope, 0, max_turns)
        for turn in range(count):
            turns = {**scope["repeat"], "index": turn, "count": count, step.index: turn, f"{step.index}_count": count}
            yield from _unroll(step.steps, {**scope, "repeat": turns}, max_turns // count)


def evaluate_shape(expression: Expression, scope: Scope) -> list[int]:
    sizes = expression.evaluate(scope)
    if not isinstance(sizes, list):
        raise expression.mistake(sizes, "a list of sizes")
    return [expression.as_whole_number(size, 0, _MAX_SIZE) for size in sizes]


def _plan_pass(spec: Pass, scope: Scope, storages: Mapping[str, Storage]) -> PlannedPass | None:
    limit = scope["device"]["limits"]["maxComputeWorkgroupsPerDimension"]
    x, y, z = (expression.whole_number(scope, 0, limit) for expression in spec.dispatch)
    if x * y * z == 0:
        return None

    structs, bindings = [], []
    for binding in spec.bindings:
        if isinstance(binding, UniformBinding):
            structs.append(_struct_declaration(binding))
            slot = Slot(binding.name, Access.UNIFORM)
            bindings.append(PlannedBinding(slot, binding.struct_name, _struct_words(binding, scope)))
        else:
            slot = Slot(binding.name, binding.access)
            bindings.append(PlannedBinding(slot, _array_type(binding, scope, storages), binding.buffer))
    variables = [
        f"@group(0) @binding({number}) var<{slot.access.address_space}> {slot.name}: {wgsl_type};"
        for number, (slot, wgsl_type, _) in enumerate(bindings)
    ]
    env = {"device": scope["device"], "wgsl": {"resourceDeclarations": "\n".join([*structs, *variables])}}
    return PlannedPass(spec.shader, spec.entry_point, {**scope, "env": env}, tuple(bindings), (x, y, z))


def _array_type(binding: StorageBinding, scope: Scope, storages: Mapping[str, Storage]) -> str:
    if binding.buffer not in storages:
        cause = f'binds "{binding.buffer}", which this case lacks; add `present.{binding.buffer}` to "when"'
        raise PackageError(binding.place, cause)
    element_type = storages[binding.buffer].wgsl
    if binding.element_type:
        element_type = binding.element_type.evaluate(scope)
        if not isinstance(element_type, str):
            raise binding.element_type.mistake(element_type, "a WGSL type")
    if binding.length:
        return f"array<{element_type}, {binding.length.whole_number(scope, 1, _MAX_SIZE)}u>"
    return f"array<{element_type}>"


def _struct_declaration(binding: UniformBinding) -> str:
    members = []
    for field in binding.fields:
        wgsl_type = field.scalar if field.width == 1 else f"vec{field.width}<{field.scalar}>"
        members.append(f"{field.name}: {wgsl_type}")
    return f"struct {binding.struct_name} {{ {', '.join(members)} }};"


def _struct_words(binding: UniformBinding, scope: Scope) -> Array:
    """The struct in WGSL's layout, where a vec2 starts at a multiple of 2 words, and a vec3 or vec4 at one of 4."""
    words: list[int] = []
    for field in binding.fields:
        alignment = 4 if field.width == 3 else field.width
        words += [0] * (-len(words) % alignment)
        words += _field_values(field, scope).view(np.uint32).tolist()
    return np.array(words + [0] * (-len(words) % _STRUCT_WORDS), np.uint32)


def _field_values(field: Field, scope: Scope) -> Array:
    value = field.value.evaluate(scope)
    values: list[Any] = [value] if field.width == 1 else value
    if not isinstance(values, list) or len(values) != field.width:
        raise field.value.mistake(value, f"a list of {field.width} numbers")
    dtype = _FIELD_DTYPES[field.scalar]
    if field.scalar != "f32":
        limits = np.iinfo(dtype)
        return np.array([field.value.as_whole_number(each, limits.min, limits.max) for each in values], dtype)
    for each in values:
        if not isinstance(each, int | float):
            raise field.value.mistake(each, "a number")
    return np.array([as_float32(each) for each in values])
