"""Images of a wanted kind and magnitude, as a few numbers from which a fixture's generators can build them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array, numpy_dtype, round_to
from gscheck.core.splitmix import uniform_values
from gscheck.core.tensor import Shape
from gscheck.ops.sampling.pixel_kinds import PixelKind

#: An image of one sign has no pixel below this share of its largest, so that any sum of a few pixels is large.
_LOWEST_SHARE = 0.7
#: Outliers are this many times the other pixels. With much more, a tolerance that suits them would hide the others.
_OUTLIER_FACTOR = 1e3


class Replacement(NamedTuple):
    """Special values for every so many elements of a tensor, as the `replace` generator takes them."""

    values: tuple[float, ...]
    every: int | None  # With None, only the element `first` is replaced.
    first: int = 0

    def apply_to(self, array: Array) -> None:
        replaced = array.reshape(-1)[self.first :: self.every or max(array.size, 1)]
        replaced[:] = round_to(np.resize(np.array(self.values, np.float64), replaced.size), array.dtype)


@dataclass(frozen=True)
class PixelRecipe:
    """Uniformly random pixels, perhaps with special values among them."""

    seed: int
    low: float
    high: float
    replacement: Replacement | None = None

    def build(self, shape: Shape, dtype: str) -> Array:
        values = uniform_values(self.seed, np.arange(math.prod(shape)), self.low, self.high)
        x = round_to(values, numpy_dtype(dtype)).reshape(shape)
        if self.replacement:
            self.replacement.apply_to(x)
        return x


def pixel_recipe(kind: PixelKind, largest: float, *, spacing: int, seed: int) -> PixelRecipe:
    """One pixel in every `spacing` is NaN, infinite or an outlier, if the kind has such pixels.

    The first pixel is one of them, because many kernels read it in place of a tap that lies outside the image.
    """
    largest = short(largest)
    signed = PixelRecipe(seed, -largest, largest)
    match kind:
        case PixelKind.POSITIVE:
            return replace(signed, low=short(_LOWEST_SHARE * largest))
        case PixelKind.NEGATIVE:
            return replace(signed, high=-short(_LOWEST_SHARE * largest))
        case PixelKind.SPARSE:
            return replace(signed, replacement=Replacement((0,), every=2, first=1))
        case PixelKind.WITH_NAN:
            return replace(signed, replacement=Replacement((math.nan,), spacing))
        case PixelKind.WITH_INFINITY:
            return replace(signed, replacement=Replacement((math.inf, -math.inf), spacing))
        case PixelKind.WITH_OUTLIERS:
            others = short(largest / _OUTLIER_FACTOR)
            return PixelRecipe(seed, -others, others, Replacement((largest, -largest), spacing))
    return signed


def short(number: float) -> float:
    """The number to three digits, which keeps a fixture small and readable."""
    return float(f"{number:.3g}")
