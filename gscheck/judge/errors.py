"""How large the errors of a failed output are, which way they point, and where they lie."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from gscheck.blocks import map_blocks, slices
from gscheck.core.dtypes import Array
from gscheck.core.failure_data import OutputSample, spaced_indices
from gscheck.core.node import Call
from gscheck.core.result import Bias
from gscheck.judge.compare import Comparison, Criterion, allowance, distance
from gscheck.ops.parts import Explainer, Region

#: A region is named only if errors placed at random would all fall in it less often than this.
_MAX_CHANCE = 0.05
#: A region that covers this much of the output says nothing.
_MAX_SHARE = 0.99
#: "From a flat index on" says less than a region with a name, so it wins only if it is smaller by this factor.
_TAIL_PENALTY = 1.1
#: A sample has up to this many wrong elements, and as many right ones.
SAMPLE_SIZE = 48
_FEW = 8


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
        return ErrorSize(
            deviation=float(errors.max(initial=0, where=finite)),
            nonfinite=finite.size - int(np.count_nonzero(finite)),
            scale=_largest_finite(criterion.expected[block].astype(np.float64)),
            bias=_bias(got, expected),
        )

    blocks = map_blocks(size_in, slices(values.size))
    if len(blocks) == 1:
        return blocks[0]
    return ErrorSize(
        deviation=max(block.deviation for block in blocks),
        nonfinite=sum(block.nonfinite for block in blocks),
        scale=max(block.scale for block in blocks),
        bias=tuple(bias for bias in Bias if all(bias in block.bias for block in blocks)),
    )


def _largest_finite(values: Array) -> float:
    largest = float(max(values.max(), -values.min()))
    return largest if math.isfinite(largest) else float(abs(values).max(initial=0, where=np.isfinite(values)))


_HAS_BIAS: dict[Bias, Callable[[Any, Any], Any]] = {
    Bias.ZERO: lambda got, expected: got == 0,
    Bias.NOT_FINITE: lambda got, expected: (got != got) | (abs(got) == math.inf),
    Bias.TOWARDS_ZERO: lambda got, expected: abs(got) < abs(expected),
    Bias.AWAY_FROM_ZERO: lambda got, expected: abs(got) > abs(expected),
    Bias.LOW: operator.lt,
    Bias.HIGH: operator.gt,
}


def _bias(got: Array, expected: Array) -> tuple[Bias, ...]:
    """A few elements rule out most biases, and far sooner than all of them would."""
    few = list(zip(*(values[:_FEW].astype(np.float64).tolist() for values in (got, expected)), strict=True))
    return tuple(
        bias
        for bias, holds in _HAS_BIAS.items()
        if all(starmap(holds, few)) and holds(got.astype(np.float64), expected.astype(np.float64)).all()
    )


@dataclass(frozen=True)
class ErrorPattern:
    description: str
    region: str  # The description without a flat index, which differs from case to case.


def find_error_pattern(
    call: Call, criterion: Criterion, comparison: Comparison, explainer: Explainer | None
) -> ErrorPattern | None:
    """The smallest region of the output that holds every error."""
    regions = explainer.regions(call, comparison.wrong.reshape(criterion.output.shape)) if explainer else ()
    best = min(filter(_is_significant, regions), key=lambda region: region.share, default=None)

    tail = _tail(comparison)
    if tail and _is_significant(tail) and (best is None or tail.share * _TAIL_PENALTY < best.share):
        return ErrorPattern(tail.description, "only from some flat index on")
    return ErrorPattern(best.description, best.description) if best else None


def _tail(comparison: Comparison) -> Region | None:
    """The output from its first error on. Any errors have a first one, so this counts only if half of it is wrong."""
    size = comparison.wrong.size
    start = int(comparison.wrong.argmax())
    if 2 * comparison.wrong_count < size - start:
        return None
    return Region(f"only from flat index {start:,} on", 1 - start / size, comparison.wrong_count - 1)


def _is_significant(region: Region) -> bool:
    return region.share**region.independent_errors < _MAX_CHANCE and region.share < _MAX_SHARE


def take_sample(actual: Array, criterion: Criterion, wrong: Array) -> OutputSample:
    """An open element that passes is left out, because it is no evidence for or against any fault."""
    right = ~wrong
    if criterion.expectation.questions:
        right &= ~criterion.expectation.open_mask().reshape(-1)
    elements = np.concatenate([spaced_indices(wrong, SAMPLE_SIZE), spaced_indices(right, SAMPLE_SIZE)])
    reference = criterion.expectation.values.reshape(-1)[elements]
    tolerated = np.zeros(len(elements)) + allowance(reference, criterion.tolerance)
    return OutputSample(elements, wrong[elements], actual.reshape(-1)[elements], reference, tolerated)
