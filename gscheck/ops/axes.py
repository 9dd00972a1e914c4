"""Inputs that hold a few whole numbers, such as axes and sizes, and that an operator's rules must read."""

from collections.abc import Sequence

from gscheck.model.tensor import Tensor
from gscheck.ops.signature import Violation
from gscheck.text import plural

_MOST = 64


class RuleError(Exception):
    """A broken rule after which nothing else can be checked."""

    def __init__(self, tensor: Tensor, cause: str) -> None:
        super().__init__(cause)
        self.violation = Violation(("inputs", tensor.name), cause)


def numbers(tensor: Tensor, count: int | None = None) -> list[int]:
    if tensor.rank != 1 or tensor.size > _MOST or "int" not in tensor.dtype or tensor.build is None:
        raise RuleError(tensor, f"must be a short list of integers, not {tensor.dtype} {list(tensor.shape)}")
    if count not in (None, tensor.size):
        raise RuleError(tensor, f"has {plural(tensor.size, 'value')}, but needs {count}")
    return [int(number) for number in tensor.array()]


def chosen_axes(axes: Tensor | None, rank: int, default: int) -> list[int]:
    """The axes that an optional input names, counted from the front. Without it, the first `default`."""
    if axes is None:
        return list(range(default))
    named = numbers(axes)
    if any(not -rank <= axis < rank for axis in named):
        raise RuleError(axes, f"{named} names an axis that a tensor of rank {rank} does not have")
    if len({axis % rank for axis in named}) < len(named):
        raise RuleError(axes, f"{named} names an axis twice")
    return [axis % rank for axis in named]


def padded(inputs: Sequence[Tensor | None], count: int) -> list[Tensor | None]:
    """With None for each optional input that is left off the end."""
    return [*inputs, *[None] * count][:count]
