"""The properties of a case that usually select one code path of a kernel rather than another."""

from dataclasses import dataclass
from typing import ClassVar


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

    @property
    def dtypes(self) -> set[str]:
        return {self.dtype, *(dtype for _, dtype in self.other_dtypes)}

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
        return labels

    @staticmethod
    def statement(name: str, value: str) -> str:
        """A sentence about one of the `labels`, such as "the input is 4-D"."""
        subjects = {"rank": "the input is", "alignment": "the corners are"}
        return f"{subjects.get(name, f'the {name} is')} {value}"

    def __str__(self) -> str:
        return ", ".join(self.labels().values())
