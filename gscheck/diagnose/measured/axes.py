"""Find the axis maps that give some measured taps: the positions, the filter and the edge rule of each axis."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.diagnose.measured.filters import OtherFilter, known_filters
from gscheck.ops.sampling.axis_map import EXTRAPOLATION, NOWHERE, AxisMap
from gscheck.ops.sampling.filters import Filter

#: What a tap outside the image does, by the `padding`, `aligned` and `excludes_outside` that make it do so.
_EDGES = {
    ("border", False, False): "reads the nearest pixel",
    ("border", False, True): "is left out, and the others share its weight",
    ("zeros", False, False): "reads 0",
    ("reflection", False, False): "is mirrored at the image's edge",
    ("reflection", True, False): "is mirrored at the outermost pixel's centre",
}
#: Fitting a line or a coefficient is repeated so often, as each moves the other a little.
_REFINEMENTS = 4
#: Of the maps that fit one axis, this many are tried together with those of the other axes.
_RIVALS = 4


class MeasuredTaps(NamedTuple):
    """The taps of n points. A point that has fewer than the others is filled up with weights of 0."""

    indices: Sequence[Array]  # For each axis, (taps, n).
    weights: Array  # (taps, n)
    tolerance: Array  # How far each point's weights may be from those of a map that fits.

    def of_points(self, chosen: Array) -> "MeasuredTaps":
        return MeasuredTaps([each[:, chosen] for each in self.indices], self.weights[:, chosen], self.tolerance[chosen])


class Line(NamedTuple):
    """Positions as a function of a coordinate."""

    slope: float
    offset: float

    @staticmethod
    def through(coordinates: Array, positions: Array) -> "Line":
        centred = coordinates - coordinates.mean()
        slope = float(centred @ positions / (centred @ centred))
        return Line(slope, float(positions.mean() - slope * coordinates.mean()))

    def at(self, coordinates: Array) -> Array:
        return self.slope * coordinates + self.offset

    def formula(self, letter: str) -> str:
        offset = round(self.offset, 3)
        return f"{self.slope:.5g} {letter}" + (f" {'-' if offset < 0 else '+'} {abs(offset):g}" if offset else "")


class Guess(NamedTuple):
    """Where the search for one axis begins. Of two maps that fit, the one that is more like `axis` wins."""

    axis: AxisMap
    step: float = 1.0  # The distance between output pixels, which antialiasing and the means depend on.
    #: Other positions to try, as they are.
    positions: Sequence[Array] = ()
    #: The positions may be any linear function of one of these. With None among them, they may be anything.
    coordinates: Sequence[Array | None] = ()


def fit_axes(taps: MeasuredTaps, guesses: Sequence[Guess], slack: float = 0.0) -> list[AxisMap] | None:
    """The maps that give all the taps, or None. A position may be off by `slack`, which lets rounding tip a tie."""
    rivals = []
    for indices, guess in zip(taps.indices, guesses, strict=True):
        along = _AxisTaps(indices, taps, guess.axis, slack)
        rivals.append(list(itertools.islice(along.fitting_maps(guess), _RIVALS)))
        if not rivals[-1]:
            return None
    return next((list(axes) for axes in itertools.product(*rivals) if _gives(axes, taps, slack)), None)


def fit_axis(taps: MeasuredTaps, guess: Guess, slack: float) -> AxisMap | None:
    """The same for one axis, which has no rivals to weigh."""
    maps = _AxisTaps(taps.indices[0], taps, guess.axis, slack).fitting_maps(guess)
    return next((axis for axis in maps if _gives([axis], taps, slack)), None)


def _gives(axes: Sequence[AxisMap], taps: MeasuredTaps, slack: float) -> bool:
    """Each axis's own test has found no weight elsewhere, so only the measured taps need be compared."""
    fits = np.zeros(len(taps.tolerance), bool)
    for shift in {0.0, -slack, slack}:
        parts = [_weights_at(axis.at(axis.position + shift), at) for axis, at in zip(axes, taps.indices, strict=True)]
        weights = np.prod([at_taps for at_taps, _ in parts], axis=0) * (taps.weights != 0)
        totals = np.prod([total for _, total in parts], axis=0)
        misses = np.maximum(abs(weights - taps.weights).max(axis=0), abs(totals - taps.weights.sum(axis=0)) / 4)
        fits |= misses <= taps.tolerance
    return bool(fits.all())


def _pixels_and_weights(axis: AxisMap) -> tuple[Array, Array]:
    _, pixels, weights = axis._replace(stride=1).taps()
    return pixels, np.where((pixels < NOWHERE) & ~axis.is_extrapolated(), weights, 0)


def _weights_at(axis: AxisMap, indices: Array) -> tuple[Array, Array]:
    """The weights that a map gives to (taps, n) pixels, and the sum of all its weights for each point."""
    pixels, weights = _pixels_and_weights(axis)
    return _summed_at(indices, pixels, weights), weights.sum(axis=0)


def _summed_at(indices: Array, pixels: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("ijn,jn->in", indices[:, None] == pixels, weights))


def _shares(weights: Array) -> Array:
    total = weights.sum(axis=0)
    return np.asarray(weights / np.where(abs(total) > 1e-9, total, np.inf))


class _AxisTaps:
    """The weights summed over the other axes, which scale them. So they are compared as shares of their sum."""

    def __init__(self, indices: Array, taps: MeasuredTaps, guess: AxisMap, slack: float) -> None:
        size = guess.size
        self._indices, self._slack = indices, slack
        self._shares = _shares(taps.weights)
        self._summed = _summed_at(indices, indices, self._shares)
        self._centres = (indices * self._shares).sum(axis=0)
        total = abs(taps.weights.sum(axis=0))
        self._tolerance = 4 * taps.tolerance / np.maximum(total, 1e-9)
        self._says_nothing = total < 8 * taps.tolerance
        is_on_edge = (((indices == 0) | (indices == size - 1)) & (taps.weights != 0)).any(axis=0)
        is_between = (self._centres > 0.01) & (self._centres < size - 1.01)
        #: The points whose centres of weight move with their positions. In a small image, most touch its edge.
        self._is_inner = ~self._says_nothing & (~is_on_edge if np.count_nonzero(~is_on_edge) > 2 else is_between)
        self._is_inner &= (guess.position >= 0) & (guess.position <= size - 1)  # The others may be mirrored.

    def fitting_maps(self, guess: Guess) -> Iterator[AxisMap]:
        """One of ONNX's filters at other positions is likelier than one that ONNX has not."""
        first = guess.axis
        all_filters = dict.fromkeys([first.filter._replace(excludes_outside=False), *known_filters(guess.step)])
        for kind in (Filter, OtherFilter):
            # One that is stretched over more pixels than were measured cannot fit, and may have very many taps.
            filters = [each for each in all_filters if type(each) is kind and each.stretch <= len(self._indices) + 1]
            for position, filter in itertools.product((first.position, *guess.positions), filters):
                yield from self._with_each_edge(first._replace(position=position, filter=filter), guess)
            # A rule for rounding only shifts the positions, so one is enough once those may move.
            movable = [
                each for each in filters if each.mode != "nearest" or each.nearest_rule == first.filter.nearest_rule
            ]
            for coordinate, filter in itertools.product(guess.coordinates, movable):
                if axis := self._placed(first._replace(filter=filter), coordinate):
                    yield from self._with_each_edge(axis, guess)

    def _with_each_edge(self, axis: AxisMap, guess: Guess) -> Iterator[AxisMap]:
        if axis.filter.mode == "cubic" and not self._fits(axis)[self._is_inner].all():
            axis = self._with_coefficient(axis)
        if not self._fits(axis)[self._is_inner & ~reaches_outside(axis)].all():
            return
        yield from (each for each in with_each_edge(axis, guess.axis) if self._fits(each).all())

    def _fits(self, axis: AxisMap) -> Array:
        fits: Array = self._says_nothing.copy()
        for shift in {0.0, -self._slack, self._slack}:
            pixels, weights = _pixels_and_weights(axis.at(axis.position + shift))
            shares = _shares(weights)
            at_own = _summed_at(pixels, pixels, shares) - _summed_at(pixels, self._indices, self._shares)
            at_measured = _summed_at(self._indices, pixels, shares) - self._summed
            fits |= np.maximum(abs(at_own).max(axis=0), abs(at_measured).max(axis=0)) <= self._tolerance
        return fits

    def _placed(self, axis: AxisMap, coordinate: Array | None) -> AxisMap | None:
        """With the positions at which the filter has the measured centres of weight."""
        inner = self._is_inner
        if np.count_nonzero(inner) < 3:
            return None
        position = self._centres
        for number in range(_REFINEMENTS):
            if number:
                # Most filters have their centre of weight a little beside their position.
                pixels, weights = _pixels_and_weights(axis)
                position = axis.position + self._centres - (pixels * _shares(weights)).sum(axis=0)
            if coordinate is not None and len(np.unique(coordinate[inner])) < 3:
                position = axis.position + (position - axis.position)[inner].mean()
            elif coordinate is not None:
                position = Line.through(coordinate[inner], position[inner]).at(coordinate)
            axis = axis.at(position)
            if axis.filter.mode == "cubic":
                axis = self._with_coefficient(axis)
        return axis

    def _with_coefficient(self, axis: AxisMap) -> AxisMap:
        """Cubic's weights are linear in its coefficient. This has as few digits as the measurement needs."""
        at_0, at_1 = (_weights_at(axis.with_filter(coefficient=each), self._indices)[0] for each in (0.0, -1.0))
        counts = self._is_inner * (self._shares != 0)
        change = (at_0 - at_1) * counts
        if not abs(change).max() > self._tolerance.min():
            return axis
        coefficient = float(((self._summed - at_0) * change).sum() / (change**2).sum())
        rounded = (axis.with_filter(coefficient=each) for each in (round(4 * coefficient) / 4, round(coefficient, 2)))
        exact = axis.with_filter(coefficient=round(coefficient, 4))
        return next((each for each in rounded if self._fits(each)[self._is_inner].all()), exact)


def reaches_outside(axis: AxisMap) -> Array:
    """A mask of the points for which the edge rule matters."""
    indices, weights = axis.filter.around(axis._replace(padding="border").near())
    return np.asarray((~axis.is_inside(indices) & (abs(weights) > 1e-9)).any(axis=0))


def with_each_edge(axis: AxisMap, likeliest: AxisMap) -> Iterator[AxisMap]:
    for padding, aligned, excludes_outside in dict.fromkeys([_edge_of(likeliest), *_EDGES]):
        yield axis._replace(padding=padding, aligned=aligned).with_filter(excludes_outside=excludes_outside)


def _edge_of(axis: AxisMap) -> tuple[str, bool, bool]:
    return axis.padding, axis.aligned and axis.padding == "reflection", axis.filter.excludes_outside


def describe_edge(axis: AxisMap) -> str:
    """What follows "a tap outside the image"."""
    padding, aligned, excludes_outside = _edge_of(axis)
    return _EDGES["border" if padding == EXTRAPOLATION else padding, aligned, excludes_outside]
