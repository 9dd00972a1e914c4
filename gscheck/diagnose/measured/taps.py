"""Find which pixels some output elements read, and with which weights, from the outputs for images of noise.

Each image gives one equation for every element at once. An element has far fewer taps than there are images, so a few
dozen equations single them out from any number of pixels. The equations to spare show that the answer is no accident.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array, DType
from gscheck.core.tensor import Shape
from gscheck.diagnose.measured.noise import LARGEST_CODE, ValueRange, random_codes, rounding_of
from gscheck.diagnose.replay import CLEARLY
from gscheck.ops.parts import Reads

_IMAGES = 48
#: The search for taps does not see so many of the images. Taps that fit by chance do not fit those too.
_HELD_OUT = 8
#: No more taps than this can be found, although an element may have any number of others that are right.
_MAX_TAPS = 30
#: The means of so many pairs of the images are given to the kernel too.
_MEANS = 4
#: The images are kept in memory, and every pixel is a candidate, so a larger input is not measured.
MAX_PIXELS = 1 << 19
#: A weight, or a difference between two, counts if it is this many standard errors in size.
SIGNIFICANT = 5

#: Gives the chosen elements of the backend's output for another first input. It raises NoAnswerError if it has none.
Probe = Callable[[Array], Array]


class NoAnswerError(Exception):
    pass


class Fit(NamedTuple):
    """What one element was measured to be."""

    reads: Reads
    constant: float  # What it adds to the weighted pixels.
    noise: float  # The standard deviation of what the weights leave unexplained.
    error: float  # The standard error of a weight.


class Unfit(Enum):
    NOT_LINEAR = auto()
    TOO_MANY_TAPS = auto()


class Responses:
    """The backend's answers for the images. Arrays have one row for each image, and one column for each element."""

    def __init__(self, probe: Probe, shape: Shape, dtype: DType) -> None:
        self.range = ValueRange.of(dtype)
        self._shape = shape
        codes = images_of_noise(shape)
        outputs = np.array([probe(self.range.image(each)) for each in codes])
        pairs = codes[: 2 * _MEANS].reshape(2, _MEANS, *shape) // 2
        with np.errstate(invalid="ignore"):
            self.values = outputs.astype(np.float64)
            #: Those for the mean of image k and image k + `len(of_means)`.
            self.of_means = np.array([probe(self.range.image(each)) for each in pairs.sum(axis=0)], np.float64)
            bends = self.of_means - self.values[: 2 * _MEANS].reshape(2, _MEANS, -1).mean(axis=0)
            # A linear kernel gives the mean of its two outputs, but for three roundings. So this measures those.
            scatter = np.sqrt((bends**2).mean(axis=0) / 1.5)
            self._rounding = np.zeros(len(scatter)) + rounding_of(outputs.dtype, abs(self.values).max(axis=0))
            signal = np.maximum(self.values.std(axis=0), LARGEST_CODE * self.range.step)
        self.is_linear: Array = np.isfinite(self.values).all(axis=0) & (scatter < signal / CLEARLY)
        usual = np.sqrt((scatter[self.is_linear] ** 2).mean()) if self.is_linear.any() else 0
        self._noise_limit = 2 * np.maximum(np.maximum(scatter, usual), self._rounding)
        self._codes = codes.reshape(len(codes), -1)

    def pixels(self, indices: Array) -> Array:
        """The values that some pixels had in each image."""
        return np.asarray(self.range.middle + self._codes[:, indices] * np.float64(self.range.step))

    def fit(self, column: int, right: Reads) -> Fit | Unfit:
        """The right taps only say where to look first."""
        if not self.is_linear[column]:
            return Unfit.NOT_LINEAR
        nothing = Reads(np.zeros(0, np.int64), np.zeros(0))
        for assumed, start in ((nothing, right.pixels), (nothing, nothing.pixels), (right, nothing.pixels)):
            rest = self.values[:, column] - self.pixels(assumed.pixels) @ assumed.weights
            for pixels in self._growing_sets(rest, start):
                if self._solve(rest, pixels).noise <= self._noise_limit[column]:
                    found = self._without_chance_taps(rest, pixels, self._rounding[column])
                    reads = Reads.of(*map(np.concatenate, zip(assumed, found.reads, strict=True)))
                    cancels = np.isin(reads.pixels, pixels) & (abs(reads.weights) <= SIGNIFICANT * found.error)
                    return found._replace(reads=Reads(reads.pixels[~cancels], reads.weights[~cancels]))
        return Unfit.TOO_MANY_TAPS

    def _solve(self, values: Array, pixels: Array, least_noise: float = 0.0) -> Fit:
        """By least squares, over as many images as there are values."""
        columns = np.column_stack([self._codes[: len(values), pixels], np.ones(len(values))])
        inverse = np.linalg.pinv(columns)
        solution = inverse @ values
        noise = max(
            float(np.linalg.norm(values - columns @ solution)) / (len(values) - len(solution)) ** 0.5, least_noise
        )
        weights = solution[:-1] / self.range.step
        error = (
            noise * np.linalg.norm(inverse[:-1], axis=1).max(initial=1 / LARGEST_CODE / len(values)) / self.range.step
        )
        return Fit(Reads(pixels, weights), solution[-1] - self.range.middle * weights.sum(), noise, error)

    def _without_chance_taps(self, values: Array, pixels: Array, least_noise: float) -> Fit:
        fit = self._solve(values, pixels, least_noise)
        return self._solve(values, pixels[abs(fit.reads.weights) > SIGNIFICANT * fit.error], least_noise)

    def _growing_sets(self, values: Array, pixels: Array) -> Iterator[Array]:
        """Each set has one more pixel: that which is most like what the others leave unexplained."""
        seen = values[:-_HELD_OUT]
        while len(pixels) <= _MAX_TAPS:
            yield pixels
            if len(pixels) == self._codes.shape[1]:
                return
            fit = self._solve(seen, pixels)
            rest = seen - self.pixels(pixels)[: len(seen)] @ fit.reads.weights - fit.constant
            likeness = ((rest / (np.linalg.norm(rest) or 1)).astype(np.float32) @ self._directions) ** 2 * len(seen)
            # The best of n pixels reaches 2 ln n by chance. Taps lie side by side, and a neighbour has few rivals.
            neighbours = self._neighbours(pixels)
            likeness[neighbours] += 2 * np.log(len(likeness) / max(len(neighbours), 1))
            likeness[pixels] = -1
            pixels = np.append(pixels, likeness.argmax())

    @cached_property
    def _directions(self) -> Array:
        """For each pixel, a column of length 1."""
        columns = self._codes[:-_HELD_OUT].astype(np.float32)
        columns /= np.sqrt(np.einsum("ij,ij->j", columns, columns))
        return columns

    def _neighbours(self, pixels: Array) -> Array:
        strides = np.cumprod([1, *self._shape[:0:-1]])
        neighbours = np.unique(pixels[:, None] + np.concatenate([strides, -strides]))
        return np.asarray(neighbours[(neighbours >= 0) & (neighbours < self._codes.shape[1])])


def images_of_noise(shape: Shape, count: int = _IMAGES) -> Array:
    """Their codes, which are the same in every run."""
    return random_codes(np.random.default_rng(0), (count, *shape))
