"""Inputs that hold a few whole numbers, such as axes and sizes, and that an operator's rules must read."""

from collections.abc import Sequence
from typing import TypeVar

from gscheck.core.dtypes import INTEGERS
from gscheck.core.tensor import Tensor
from gscheck.ops.signature import RuleError
from gscheck.text import plural

Input = TypeVar("Input")

#: The longest list that the rules will read. Reading one builds the tensor, so a huge one must be refused first.
_LONGEST_LIST = 64


def read_integers(tensor: Tensor, count: int | None = None) -> list[int]:
    """The values of a short list of integers. If `count` is given, there must be that many."""
    if tensor.rank != 1 or tensor.size > _LONGEST_LIST or tensor.dtype not in INTEGERS or tensor.build is None:
        raise RuleError(tensor, f"must be a short list of integers, not {tensor.dtype} {list(tensor.shape)}")
    if count is not None and tensor.size != count:
        raise RuleError(tensor, f"has {plural(tensor.size, 'value')}, but needs {count}")
    return [int(number) for number in tensor.array()]


def chosen_axes(axes: Tensor | None, rank: int, *, default_count: int) -> list[int]:
    """The axes that an optional input names, counted from the front. Without it, the first `default_count`."""
    if axes is None:
        return list(range(default_count))
    named = read_integers(axes)
    if cause := axes_problem(named, rank):
        raise RuleError(axes, cause)
    return [axis % rank for axis in named]


def axes_problem(named: list[int], rank: int) -> str:
    """Why a list cannot name axes of a tensor of this rank, or "" if it can."""
    if any(not -rank <= axis < rank for axis in named):
        return f"{named} names an axis that a tensor of rank {rank} does not have"
    if len({axis % rank for axis in named}) < len(named):
        return f"{named} names an axis twice"
    return ""


def pad_with_none(inputs: Sequence[Input | None], count: int) -> list[Input | None]:
    """The first `count` inputs, with None for each optional one that is left off the end."""
    return [inputs[position] if position < len(inputs) else None for position in range(count)]
