"""What preprocessing often does beside resizing: it reorders the channels, and scales and shifts each one's values."""

from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.tools.identify.pair import Pair


class ChannelMap(NamedTuple):
    """Output channel c is `gains[c]` times the resized channel `sources[c]`, plus `offsets[c]`."""

    sources: Array
    gains: Array
    offsets: Array
    #: The share of the output's spread that this leaves unexplained, in the worst channel.
    misfit: float

    @staticmethod
    def fitted(resized: Array, actual: Array) -> "ChannelMap | None":
        """Both are (channels, pixels). None if the output's channels do not each follow one of the input's."""
        if not (np.ptp(resized, axis=1).all() and np.ptp(actual, axis=1).all()):
            return None
        count = len(actual)
        correlations = abs(np.corrcoef(actual, resized)[:count, count:])
        sources = correlations.argmax(axis=1)
        if len(set(sources)) < count:
            return None
        lines = [np.polyfit(resized[source], values, 1) for source, values in zip(sources, actual, strict=True)]
        misfit = float(np.sqrt(max(1 - correlations.max(axis=1).min() ** 2, 0)))
        gains, offsets = np.transpose(lines)
        return ChannelMap(sources, gains, offsets, misfit) if gains.all() else None

    @property
    def reorders(self) -> bool:
        return bool((self.sources != np.arange(len(self.sources))).any())

    def without_noise(self, size: float, tolerance: float) -> "ChannelMap":
        """Leave out a gain or an offset that changes no value of some size by more than rounding does."""
        gains = np.where(abs(self.gains - 1) * size <= tolerance, 1, self.gains)
        return self._replace(gains=gains, offsets=np.where(abs(self.offsets / gains) <= tolerance, 0, self.offsets))

    def undone(self, pair: Pair) -> Pair:
        """The pair that the function would give without this."""
        gains, offsets = (each.reshape(-1, *[1] * len(pair.sizes)) for each in (self.gains, self.offsets))
        return pair._replace(y=((pair.y - offsets) / gains)[:, np.argsort(self.sources)])
