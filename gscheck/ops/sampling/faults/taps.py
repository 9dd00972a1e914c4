"""A fault in the choice of taps, which each operator registers under a condition of its own."""

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.taps import Taps


class Truncates(Faulty):
    """The variant says what is worked out from the truncated position: "taps only", or "taps and fraction"."""

    def taps(self, position: Array) -> Taps:
        indices, weights = super().taps(position)
        shift = (np.trunc(position) - np.floor(position)).astype(np.int64)
        if self.variant == "taps and fraction":
            weights = self.weights(position - np.trunc(position))
        return Taps([index + shift for index in indices], weights)
