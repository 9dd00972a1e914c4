"""The JSON form of a value, for writing and for reading. It follows from the value's fields and their types.

A field's key is its name in camel case. Scripts depend on the keys, so a test holds them to the report's schema.
"""

import dataclasses
from collections.abc import Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from gscheck.core.policy import FULL_PRECISION, KernelPrecision
from gscheck.core.result import PARTS, Result

JsonObject = dict[str, Any]

_OTHER_KEYS = {"nbytes": "bytes"}
#: These fields of a result matter only while the run lasts. Its picture is listed apart, to keep its line short.
_UNREPORTED = {"asked_opset", "revision", "other_shapes", "worst", "sample", "plane", "picture", *PARTS}


@cache
def _keys(kind: Any) -> dict[str, str]:
    """For each field that is reported, its key."""
    names = kind._fields if issubclass(kind, tuple) else [field.name for field in dataclasses.fields(kind)]
    return {name: _OTHER_KEYS.get(name, _camel_case(name)) for name in names if name not in _UNREPORTED}


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def to_json(value: Any) -> JsonObject | None:
    """The form of a dataclass, one level deep. `json.dumps` calls this again for each one that lies inside."""
    if isinstance(value, KernelPrecision) and not value:
        return None
    parts: list[Any] = [value, *(getattr(value, part) for part in PARTS)] if isinstance(value, Result) else [value]
    return {key: getattr(part, name) for part in parts for name, key in _keys(part.__class__).items()}


def from_json(kind: Any, data: Any) -> Any:
    """The value of a type, from data that the schema accepts. A missing key gives the field's default."""
    arguments = get_args(kind)
    if data is None:
        return FULL_PRECISION if kind is KernelPrecision else None
    if isinstance(kind, UnionType):
        return from_json(next(each for each in arguments if each is not NoneType), data)
    if get_origin(kind) is tuple:
        kinds = arguments[:1] * len(data) if arguments[-1] is ... else arguments
        return tuple(map(from_json, kinds, data))
    if kind is Result:
        return Result(**_fields(Result, data), **{name: part(**_fields(part, data)) for name, part in PARTS.items()})
    if dataclasses.is_dataclass(kind):
        return kind(**_fields(kind, data))  # type: ignore[operator]
    return kind(data) if isinstance(kind, type) and issubclass(kind, Enum) else data


_types_of = cache(get_type_hints)


def _fields(kind: Any, data: Mapping[str, Any]) -> JsonObject:
    return {name: from_json(_types_of(kind)[name], data[key]) for name, key in _keys(kind).items() if key in data}
