"""What a package's manifest holds. docs/packages.md explains each key."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gscheck.backends.package.expressions import Expression
from gscheck.backends.webgpu.wgsl_text import Access
from gscheck.core.case import Requirements
from gscheck.errors import Problem

#: Named values. Each may use the ones before it.
Derived = Mapping[str, Expression]


@dataclass(frozen=True)
class TensorSpec:
    name: str
    onnx_name: str
    dtype: str  # A type variable, or a type. If it is empty, any type will do.
    optional: bool
    rank: Expression | None
    shape: Expression | None
    storage: str | None  # The 32-bit type that stands in for int64.


@dataclass(frozen=True)
class ValueSpec:
    """An attribute, or one of `args`, which are ONNX's scalar inputs."""

    name: str
    onnx_name: str
    required: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()
    is_arg: bool = False


@dataclass(frozen=True)
class Field:
    name: str
    scalar: str  # u32, i32 or f32.
    width: int  # 1 for a scalar, and otherwise the length of the vector.
    value: Expression


@dataclass(frozen=True)
class UniformBinding:
    name: str
    struct_name: str
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class StorageBinding:
    name: str  # Its name in WGSL.
    buffer: str  # A tensor or an intermediate.
    access: Access
    element_type: Expression | None
    length: Expression | None
    place: Problem


Binding = UniformBinding | StorageBinding


@dataclass(frozen=True)
class Intermediate:
    """A buffer in which one pass leaves its results for another."""

    dtype: str
    shape: Expression
    starts_as_zeros: bool


@dataclass(frozen=True)
class Pass:
    shader: str
    entry_point: str
    derive: Derived
    bindings: tuple[Binding, ...]
    dispatch: tuple[Expression, ...]  # The numbers of workgroups along x, y and z.
    place: Problem  # Where the manifest names the shader.


@dataclass(frozen=True)
class Repeat:
    """A loop over passes."""

    index: str  # Its passes see the number of the turn as `repeat.INDEX`.
    count: Expression
    steps: tuple["Pass | Repeat", ...]


def passes_in(steps: Iterable[Pass | Repeat]) -> Iterator[Pass]:
    """Each pass once, however often it is repeated."""
    for step in steps:
        yield from passes_in(step.steps) if isinstance(step, Repeat) else [step]


@dataclass(frozen=True)
class Variant:
    id: str
    priority: float
    requires: Requirements
    when: tuple[Expression, ...]
    demote_when: tuple[Expression, ...]
    superseded_by: tuple[str, ...]
    derive: Derived
    intermediates: Mapping[str, Intermediate]
    steps: tuple[Pass | Repeat, ...]  # The manifest's `passes`.
    #: What it uses that gscheck does not know, such as 'the key "offset"'. If there is any, its steps may be missing.
    unknown: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    domain: str
    op: str
    since_version: int | None
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    attributes: tuple[ValueSpec, ...]
    args: tuple[ValueSpec, ...]
    type_constraints: Mapping[str, tuple[str, ...]]
    tunables: Mapping[str, Any]  # Their defaults.
    derive: Derived
    requires: Requirements
    when: tuple[Expression, ...]
    variants: tuple[Variant, ...]
    unknown: tuple[str, ...]  # As for a variant, but outside all of them.
