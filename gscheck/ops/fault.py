"""A named way for a kernel to be wrong, which can be executed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gscheck.model.dtypes import Array


class SimulatedOutput(NamedTuple):
    """What a kernel with the fault returns for some elements."""

    values: Array
    garbage: Array  # where it returns whatever was in memory; `values` has a stand-in there


@dataclass(frozen=True, eq=False)
class Fault(ABC):
    name: str
    kind: str
    wrong: str
    fix: str
    variants: int = 1  # the forms that it takes, such as one for each tile width; the first is the usual one
    needs_large: bool = False  # only tensors of many millions of elements show it
    per_path: bool = True  # it can lurk in one of a kernel's specialised paths alone
    changes_type: bool = False
    usual_type: str = ""  # in a case without this type, it is named only if no other fault fits
    noise: float = 0.0  # how far, relative to the largest value, its roundings may differ from the imitation's

    @abstractmethod
    def applies(self, traits: Mapping[str, str]) -> bool:
        """Whether it can show at all in a case with these traits."""


#: Gives, for a fault and the number of one of its forms, its imitation of some elements that were chosen before.
Imitator = Callable[[Fault, int], SimulatedOutput]
