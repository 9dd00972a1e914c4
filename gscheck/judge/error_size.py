"""How large the errors of a failed output are, and which way they point."""

from typing import NamedTuple

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.judge.compare import Comparison, Criterion, distance
from gscheck.model.dtypes import Array
from gscheck.model.result import Bias


class ErrorSize(NamedTuple):
    deviation: float  # The largest finite error.
    nonfinite: int  # The wrong elements whose error is not finite, because of a NaN or an infinity.
    scale: float  # The largest finite expected value, of right and wrong elements alike.
    bias: tuple[Bias, ...]

    @property
    def relative(self) -> float:
        """An error is compared with itself where every expected value is smaller, so this is at most 1."""
        return self.deviation / max(self.scale, self.deviation) if self.deviation else 0.0


def error_size(actual: Array, criterion: Criterion, comparison: Comparison) -> ErrorSize:
    values = actual.reshape(-1)

    def size_in(block: slice) -> ErrorSize:
        wrong = comparison.wrong[block]
        got, expected = values[block][wrong], criterion.expected[block][wrong]
        errors = distance(got, expected)
        finite = np.isfinite(errors)
        sizes = abs(criterion.expected[block].astype(np.float64))
        return ErrorSize(
            deviation=float(errors.max(initial=0, where=finite)),
            nonfinite=int(np.count_nonzero(~finite)),
            scale=float(sizes.max(initial=0, where=np.isfinite(sizes))),
            bias=_bias(got.astype(np.float64), expected.astype(np.float64)),
        )

    blocks = map_blocks(size_in, slices(values.size))
    return ErrorSize(
        deviation=max(block.deviation for block in blocks),
        nonfinite=sum(block.nonfinite for block in blocks),
        scale=max(block.scale for block in blocks),
        bias=tuple(bias for bias in Bias if all(bias in block.bias for block in blocks)),
    )


def _bias(got: Array, expected: Array) -> tuple[Bias, ...]:
    masks = {
        Bias.ZERO: got == 0,
        Bias.NOT_FINITE: ~np.isfinite(got),
        Bias.TOWARDS_ZERO: abs(got) < abs(expected),
        Bias.AWAY_FROM_ZERO: abs(got) > abs(expected),
        Bias.LOW: got < expected,
        Bias.HIGH: got > expected,
    }
    return tuple(bias for bias, mask in masks.items() if mask.all())
