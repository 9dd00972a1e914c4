"""A summary of a case's inputs that is small enough to keep in every result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gscheck.core.tensor import Shape

#: A size, a magnitude, a yes or no, or the name of a kind.
FactorValue = int | float | bool | str


@dataclass(frozen=True)
class Profile:
    """An operator's `Factors` make it, and read the value of each factor from it."""

    shapes: tuple[Shape, ...]  # Those of the inputs.
    #: What the inputs' values are like, by the name of a factor.
    data: Mapping[str, FactorValue] = field(hash=False)


class Factor(NamedTuple):
    """A property of a case by which a kernel may choose a fast path, such as the number of channels."""

    name: str
    #: The subject of a sentence about its value, such as "the batch". For a yes or no, the whole sentence for yes.
    subject: str
    #: For a yes or no, the sentence for no.
    negation: str = ""
