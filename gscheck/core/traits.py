"""The properties of a case that usually select one code path of a kernel rather than another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

_COMMON_ATTRIBUTES = ("mode", "padding_mode", "align_corners")
_SUBJECTS = {
    "rank": "the input is",
    "type": "the type is",
    "mode": "the mode is",
    "padding": "the padding is",
    "alignment": "the corners are",
}


@dataclass(frozen=True)
class Traits:
    """Two cases with equal traits are taken to run on the same *path* of a kernel."""

    #: The key of the element types in `labels`.
    TYPE_LABEL: ClassVar[str] = "type"

    rank: int
    dtype: str
    #: The inputs whose type differs from `dtype`, as (name, type), such as ("grid", "float32").
    other_dtypes: tuple[tuple[str, str], ...] = ()
    # These are None if the operator has no such attribute.
    mode: str | None = None
    padding_mode: str | None = None
    align_corners: bool | None = None
    #: Any further attributes that select a path, as (name, value), such as ("antialias", 1).
    other_attributes: tuple[tuple[str, str | int], ...] = ()

    @property
    def dtypes(self) -> set[str]:
        return {self.dtype, *(dtype for _, dtype in self.other_dtypes)}

    def attributes(self) -> dict[str, Any]:
        """All the attributes that select the path, with the names and values that ONNX gives them."""
        aligned = None if self.align_corners is None else int(self.align_corners)
        common = zip(_COMMON_ATTRIBUTES, (self.mode, self.padding_mode, aligned), strict=True)
        return {name: value for name, value in (*common, *self.other_attributes) if value is not None}

    def with_attributes(self, changes: Mapping[str, Any]) -> "Traits":
        """A change to an attribute that does not select this path is ignored."""
        common = {name: changes[name] for name in _COMMON_ATTRIBUTES if name in changes}
        others = tuple((name, changes.get(name, value)) for name, value in self.other_attributes)
        return replace(self, other_attributes=others, **common)

    def labels(self) -> dict[str, str]:
        """The traits as reports show them, such as {"rank": "4-D", "type": "float16 with a float32 grid"}."""
        types = self.dtype
        for name, dtype in self.other_dtypes:
            types += f" with a {dtype} {name}"
        labels = {"rank": f"{self.rank}-D", self.TYPE_LABEL: types}
        if self.mode is not None:
            labels["mode"] = self.mode
        if self.padding_mode is not None:
            labels["padding"] = self.padding_mode
        if self.align_corners is not None:
            labels["alignment"] = "aligned" if self.align_corners else "unaligned"
        return labels | {name: str(value) for name, value in self.other_attributes}

    @staticmethod
    def statement(name: str, value: str) -> str:
        """A sentence about one of the `labels`, such as "the input is 4-D"."""
        return f"{_SUBJECTS.get(name, f'{name} is')} {value}"

    @staticmethod
    def words(labels: Mapping[str, str]) -> list[str]:
        """The values of some `labels`. A bare number says nothing, so it gets its name, as in "antialias=1"."""
        return [f"{name}={value}" if value.isdigit() else value for name, value in labels.items()]

    def __str__(self) -> str:
        return ", ".join(self.words(self.labels()))
