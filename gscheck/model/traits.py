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
    #: What the attributes select, as (name, value), such as ("mode", "cubic").
    choices: tuple[tuple[str, str], ...] = ()

    @property
    def dtypes(self) -> set[str]:
        return {self.dtype, *(dtype for _, dtype in self.other_dtypes)}

    def choice(self, name: str) -> str:
        return dict(self.choices)[name]

    def labels(self) -> dict[str, str]:
        """The traits as reports show them, such as {"rank": "4-D", "type": "float16 with a float32 grid"}."""
        types = self.dtype
        for name, dtype in self.other_dtypes:
            types += f" with a {dtype} {name}"
        return {"rank": f"{self.rank}-D", self.TYPE_LABEL: types, **dict(self.choices)}

    def __str__(self) -> str:
        return ", ".join(self.labels().values())
