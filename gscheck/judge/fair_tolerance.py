"""The tolerance to state for an output: fair to every correct kernel, and no looser than it must be."""

import math
from typing import Any

import numpy as np

from gscheck.blocks import slices
from gscheck.judge.compare import distance
from gscheck.model.dtypes import PRECISION, name_of
from gscheck.ops.expectation import Expectation


def fair_tolerance(expectation: Expectation) -> dict[str, Any]:
    """The keys to add to the output. There are none where no pair of numbers would be fair, as near a tie."""
    values = expectation.values.reshape(-1)
    precision = PRECISION.get(name_of(values.dtype))
    # The last place of a narrow type grows with the value, and so should its tolerance.
    relative = _up(2 * precision.unit) if precision and precision.unit > PRECISION["float32"].unit else 0
    judged, absolute, exact = ~expectation.open_mask().reshape(-1), 0.0, True
    for block in slices(values.size):
        elements = np.flatnonzero(judged[block]) + block.start
        expected, accepted = values[elements], expectation.accepted_range(elements, open_answers=False)
        reach = np.max([distance(end, expected) for end in (*accepted.low, *accepted.high)], axis=0, initial=0)
        if not reach.any():
            continue
        if precision is None or not accepted.is_range or np.isinf(reach).any():
            return {}
        size = np.nan_to_num(abs(expected.astype(np.float64)), posinf=0)
        absolute, exact = max(absolute, float((reach - relative * size).max())), False
    return {"tolerance": _up(absolute)} | ({"relTolerance": relative} if relative and not exact else {})


def _up(number: float) -> float:
    """Round up to two digits."""
    if number <= 0:
        return 0
    digits, exponent = f"{number:.9e}".split("e")
    return float(f"{math.floor(float(digits) * 10) + 1}e{int(exponent) - 1}")
