"""Check the number, shapes and types of outputs, before any value is compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from gscheck.model.dtypes import Array, name_of
from gscheck.model.result import FailureKind
from gscheck.model.tensor import Tensor
from gscheck.text import plural


@dataclass(frozen=True)
class Mismatch:
    kind: FailureKind
    message: str
    cause: str  # The message without the shapes, which differ from case to case.


def find_mismatch(outputs: Sequence[Array], declared: Sequence[Tensor]) -> Mismatch | None:
    if len(outputs) != len(declared):
        message = f"returned {plural(len(outputs), 'output')}, expected {len(declared)}"
        return Mismatch(FailureKind.WRONG_OUTPUT_COUNT, message, message)
    for actual, output in zip(outputs, declared, strict=True):
        if actual.shape != output.shape:
            message = f"{output.name} has the shape {list(actual.shape)}, expected {list(output.shape)}"
            return Mismatch(FailureKind.WRONG_SHAPE, message, f"{output.name} has the wrong shape")
        if name_of(actual.dtype) != output.dtype:
            message = f"{output.name} has the type {actual.dtype}, expected {output.dtype}"
            return Mismatch(FailureKind.WRONG_TYPE, message, message)
    return None
