"""The Resize nodes that give an output's shape, and which of them give its values."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Attrs
from gscheck.diagnose.measured.axes import Line
from gscheck.ops.resize.attributes import NEAREST_MODES, TRANSFORMATION
from gscheck.ops.resize.scaling import IDENTITY, Scaling, line_of
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.filters import KEYS_COEFFICIENT, Filter
from gscheck.tools.identify.layout import Layout
from gscheck.tools.identify.pair import Pair, Points, some_lines
from gscheck.tools.identify.rounding import Rounding
from gscheck.tools.identify.subject import MAX_SIZE

#: Those of PyTorch and OpenCV, and of Pillow and TensorFlow. Any other is found by measuring.
_COEFFICIENTS = (KEYS_COEFFICIENT, -0.5)
_TRANSFORMATIONS = ("half_pixel", "asymmetric", "align_corners")

#: For each image axis.
Scales = tuple[Fraction, ...]


class Crop(NamedTuple):
    """One axis is resized to `size` pixels, of which the output has those from `start` on."""

    size: int
    start: int = 0


class Resize(NamedTuple):
    mode: str
    transformation: str
    nearest_mode: str = NEAREST_MODES[0]
    coefficient: float = KEYS_COEFFICIENT
    antialias: int = 0
    exclude_outside: int = 0
    scales: Scales | None = None  # None if the node is given the output's sizes.
    crops: tuple[Crop, ...] = ()  # For each image axis, if only a part of the node's output is kept.

    @property
    def attributes(self) -> Attrs:
        """Those that have an effect."""
        attributes: dict[str, object] = {"mode": self.mode, TRANSFORMATION: self.transformation}
        if self.mode == "nearest":
            return {**attributes, "nearest_mode": self.nearest_mode}
        if self.mode == "cubic":
            attributes["cubic_coeff_a"] = self.coefficient
        attributes["antialias"] = self.antialias
        if self.mode == "cubic" or self.antialias:
            attributes["exclude_outside"] = self.exclude_outside
        return attributes

    def axes(self, pair: Pair) -> list[AxisMap]:
        axes = []
        for number, (size, kept) in enumerate(pair.sizes):
            output_size, start = self.crops[number] if self.crops else Crop(kept)
            scale = self.scales[number] if self.scales else Fraction(output_size, size)
            scaling = Scaling(size, output_size, scale)
            line = IDENTITY if scaling.is_identity else line_of(self.transformation, scaling, Fraction(output_size))
            stretch = float(1 / scale) if self.antialias and scale < 1 else 1.0
            filter = Filter(self.mode, self.coefficient, self.nearest_mode, stretch, bool(self.exclude_outside))
            axis = AxisMap(number, size, 1, filter, "border", is_copied=scaling.is_identity)
            axes.append(axis.at(line.positions(output_size)[start : start + kept]))
        return axes

    def uncropped(self, layout: Layout) -> Layout:
        """With the sizes of the node's own output."""
        sizes = {axis: crop.size for axis, crop in zip(layout.image_axes, self.crops, strict=False)}
        return layout._replace(sizes=tuple(sizes.get(axis, size) for axis, size in enumerate(layout.sizes)))

    def stored_scales(self, layout: Layout) -> Array:
        """For each of the input's axes. float32 has no 0.7, and with the number below it ten pixels become six."""
        scales = np.ones(len(layout.sizes), np.float32)
        scales[layout.image_axes] = self.scales
        is_short = scales.astype(np.float64) * layout.input_shape < layout.sizes
        return np.where(is_short, np.nextafter(scales, np.inf), scales)

    def gives_shape_of(self, pair: Pair) -> bool:
        pairs = zip(self.scales, pair.sizes, strict=True) if self.scales else ()
        return all(math.floor(scale * size) == output_size for scale, (size, output_size) in pairs)


def all_resizes(
    pair: Pair, scales: Iterable[Scales | None], coefficients: Sequence[float] = _COEFFICIENTS
) -> list[Resize]:
    """The plainest come first. The two variants of half_pixel are left out where they cannot differ from it."""
    filters = [Resize("nearest", "", rule) for rule in NEAREST_MODES]
    for antialias, exclude_outside in itertools.product((0, 1), repeat=2):
        if antialias or not exclude_outside:
            filters.append(Resize("linear", "", antialias=antialias, exclude_outside=exclude_outside))
    for coefficient, antialias, exclude_outside in itertools.product(coefficients, (0, 1), (0, 1)):
        filters.append(Resize("cubic", "", NEAREST_MODES[0], coefficient, antialias, exclude_outside))

    resizes = []
    for each in dict.fromkeys(scales):
        resizes.append(Resize("nearest", "asymmetric", "floor", scales=each))  # Exporters write this for a repeat.
        transformations = list(_TRANSFORMATIONS)
        transformations += ["pytorch_half_pixel"] if 1 in pair.y.shape[2:] else []
        transformations += ["half_pixel_symmetric"] if each else []
        combinations = itertools.product(filters, transformations)
        resizes += [filter._replace(transformation=name, scales=each) for filter, name in combinations]
    return [resize for resize in dict.fromkeys(resizes) if resize.gives_shape_of(pair)]


def with_crops(resizes: Iterable[Resize], pair: Pair, lines: Sequence[Line]) -> Iterator[Resize]:
    """If the lines cover only a part of the image, the nodes with the crops that put their centres of weight there."""
    axes = list(zip(pair.sizes, lines, strict=True))
    if all(size - kept * line.slope <= 1 for (size, kept), line in axes):
        return
    if any(line.slope * MAX_SIZE < size for (size, _), line in axes):
        return  # The axis is flipped, or its positions hardly move.
    for resize in resizes:
        ends = int(resize.transformation == "align_corners")
        sizes = [max(round((size - ends) / line.slope) + ends, kept) for (size, kept), line in axes]
        if sizes == list(pair.x.shape[2:]):
            continue  # It only crops.
        from_the_start = resize._replace(crops=tuple(map(Crop, sizes))).axes(pair)
        crops = []
        for size, line, axis in zip(sizes, lines, from_the_start, strict=True):
            shift = np.mean(line.at(np.arange(len(axis.position))) - centres_of(axis)) / line.slope
            crops.append(Crop(size, int(np.clip(round(shift), 0, size - len(axis.position)))))
        yield resize._replace(crops=tuple(crops))


def centres_of(axis: AxisMap) -> Array:
    """Each output pixel's centre of weight. Under nearest it shows, as the position does not, which pixel is taken."""
    indices, weights = axis.filter.around(axis.near())
    return np.asarray((indices * weights).sum(axis=0) / weights.sum(axis=0))


def usual_maps(pair: Pair) -> list[list[AxisMap]]:
    """For each of the common transformations, the axes of nearest."""
    return [Resize("nearest", name).axes(pair) for name in _TRANSFORMATIONS]


def likely_scales(pair: Pair) -> list[Scales]:
    """A function that is given a factor, such as 0.3 or 1/3, rounds the output's size, so the sizes do not tell it."""

    def plainest(denominators: Sequence[int], sizes: Sequence[tuple[int, int]]) -> Fraction | None:
        low = max(Fraction(output_size, size) for size, output_size in sizes)
        high = min(Fraction(output_size + 1, size) for size, output_size in sizes)
        return next((each for d in denominators if (each := Fraction(math.ceil(low * d), d)) < high), None)

    found = []
    resized = [sizes for sizes in pair.sizes if sizes[0] != sizes[1]]
    for denominators in ([10, 100, 1000], range(1, 17)):
        common = plainest(denominators, resized) if resized else None
        factors = [1 if sizes not in resized else common or plainest(denominators, [sizes]) for sizes in pair.sizes]
        if all(factors):
            found.append(tuple(Fraction(factor or 1) for factor in factors))
    return found


class Match(NamedTuple):
    """A node that gives a pair's output."""

    resize: Resize
    rounding: Rounding
    #: Whether the function takes the other pixel at some positions that lie between two.
    differs_on_ties: bool


class Trial:
    """Tries nodes on one pair. Many have the same taps there, and are computed once."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._lines = some_lines(pair.everywhere)
        self._alike: dict[Resize, Resize] = {}
        self._by_taps: dict[bytes, Resize] = {}
        self._predictions: dict[Resize, Array] = {}
        #: The output on the lines, as (channels, pixels).
        self.actual = _by_channel(pair.output_at(points) for points in self._lines)

    def _first_alike(self, resize: Resize) -> Resize:
        if resize not in self._alike:
            taps = b"".join(_signature(axis) for axis in resize.axes(self.pair))
            self._alike[resize] = self._by_taps.setdefault(taps, resize)
        return self._alike[resize]

    def predicted(self, resize: Resize) -> Array:
        """What the node makes of the lines, in the form of `actual`."""
        resize = self._first_alike(resize)
        if resize not in self._predictions:
            axes = resize.axes(self.pair)
            self._predictions[resize] = _by_channel(self.pair.resampled(axes, points) for points in self._lines)
        return self._predictions[resize]

    def error(self, resize: Resize) -> float:
        """The root of the mean square."""
        predicted = self.predicted(resize)
        if self.pair.is_whole:
            predicted = predicted.clip(*self.pair.limits)
        return float(np.sqrt(np.mean((predicted - self.actual) ** 2)))

    def ranked(self, resizes: Iterable[Resize]) -> list[Resize]:
        """The nearest come first, and of those that only rounding tells apart, the plainest."""
        errors = {resize: self.error(resize) for resize in resizes if resize.gives_shape_of(self.pair)}
        floor = 1.01 * min(errors.values(), default=0) + self.pair.slack * float(np.ptp(self.actual)) / 4
        return sorted(errors, key=lambda resize: max(errors[resize], floor))

    def fitting(self, resizes: Iterable[Resize]) -> list[Resize]:
        return [match.resize for match in self.matches(resizes)]

    def matches(self, resizes: Iterable[Resize], *, everywhere: bool = False) -> Iterator[Match]:
        """Best first. They are checked on the lines, or on every pixel."""
        grids = [self.pair.everywhere] if everywhere else self._lines
        found: dict[Resize, Match | None] = {}
        is_exact = has_missed = False
        for resize in self.ranked(resizes):
            # Behind a node that misses, the others are worse still. Only ties can put the right nearest there.
            if has_missed and (resize.mode != "nearest" or is_exact):
                continue
            alike = self._first_alike(resize)
            if alike not in found:
                found[alike] = self._match(alike, grids)
            match = found[alike]
            has_missed |= match is None
            if match and not (is_exact and match.differs_on_ties):
                is_exact = not match.differs_on_ties
                yield match._replace(resize=resize)

    def _match(self, resize: Resize, grids: Sequence[Points]) -> Match | None:
        pair, axes = self.pair, resize.axes(self.pair)
        rounding = Rounding.of(pair, axes, pair.everywhere)
        if all(rounding.explains(pair, axes, points) for points in grids):
            return Match(resize, rounding, differs_on_ties=False)
        if resize.mode == "nearest" and all(pair.differs_only_on_ties(axes, points) for points in grids):
            return Match(resize, rounding, differs_on_ties=True)
        return None


def _signature(axis: AxisMap) -> bytes:
    """Two maps have the same one if they make the same of some noise."""
    _, pixels, weights = axis.taps()
    noise = np.random.default_rng(0).random(axis.size)
    return bytes((noise[pixels] * weights).sum(axis=0).round(9).tobytes())


def _by_channel(grids: Iterable[Array]) -> Array:
    return np.concatenate([np.moveaxis(grid, 1, 0).reshape(grid.shape[1], -1) for grid in grids], axis=1)
