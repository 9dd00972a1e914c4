"""Say how the axis maps that give a sampling operator's measured taps differ from the right ones."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.diagnose.measured.axes import Guess, Line, MeasuredTaps, describe_edge, fit_axes, reaches_outside
from gscheck.diagnose.measured.filters import describe_filter
from gscheck.diagnose.measured.probing import ENOUGH, Fits, Probing, are_multiples, decimals_of
from gscheck.diagnose.replay import CLEARLY, MOST
from gscheck.judge.messages import element_name
from gscheck.ops.sampling.axis_map import AxisMap
from gscheck.ops.sampling.explainer import SamplingExplainer, axis_name
from gscheck.text import all_of, plural, two_digits

_MAX_EXAMPLES = 3
#: A point is recognised by what it samples from so many images.
_IMAGES_FOR_A_POINT = 4


class WrongAxes:
    """Each public method gives statements that hold for the measured elements, or none."""

    def __init__(self, probing: Probing, explainer: SamplingExplainer[Any], wrong: Fits, right: Fits) -> None:
        self._probing, self._explainer = probing, explainer
        self._sampler = sampler = explainer.sampler(probing.call)
        fits = {**wrong, **right}
        self._elements = probing.elements[list(fits)]
        self._points, images = sampler.split(self._elements)
        self._is_wrong = np.arange(len(fits)) < len(wrong)

        self._offsets = np.zeros((max(len(fit.reads.pixels) for fit in fits.values()), len(fits)), np.int64)
        weights = np.zeros(self._offsets.shape)
        for column, (fit, image) in enumerate(zip(fits.values(), images, strict=True)):
            self._offsets[: len(fit.reads.pixels), column] = fit.reads.pixels - image * sampler.plane
            weights[: len(fit.reads.pixels), column] = fit.reads.weights
        indices = [self._offsets // axis.stride % axis.size for axis in sampler.axes]
        self._taps = MeasuredTaps(indices, weights, probing.tolerances(fits))

    def rules(self) -> list[str]:
        """A rule for all the elements is best. Otherwise it is for the wrong ones."""
        axes = self._sampler.axis_maps(self._points)
        is_near = np.all([abs(axis.position) < CLEARLY * axis.size for axis in axes], axis=0)
        return self._differences("", is_near) or self._differences("where it is wrong, ", is_near & self._is_wrong)

    def single_positions(self) -> list[str]:
        """Inside the image, a point's weights show its position even if no rule gives that."""
        is_inside = ~np.any([reaches_outside(axis) for axis in self._sampler.axis_maps(self._points)], axis=0)
        return self._differences("inside the image, ", is_inside & self._is_wrong, is_free=True)

    def other_points(self) -> list[str]:
        """Whether the wrong elements have the taps that other points should have."""
        sampler, taps = self._sampler, self._taps.of_points(self._is_wrong)
        planes = np.random.default_rng(0).uniform(-1, 1, (_IMAGES_FOR_A_POINT, sampler.plane))
        measured = (planes[:, self._offsets[:, self._is_wrong] % sampler.plane] * taps.weights).sum(axis=1)
        images = (np.resize(plane, self._probing.image.shape) for plane in planes)
        outputs = np.array([self._probing.reference_for(image).reshape(sampler.output_shape)[:, 0] for image in images])
        by_point = outputs.reshape(len(planes), -1)

        pairs = []
        for element, samples, tolerance in zip(self._elements, measured.T, taps.tolerance, strict=False):
            (points,) = np.nonzero((abs(by_point - samples[:, None]) <= 2 * tolerance).all(axis=0))
            if len(points) == 1:
                channel = element // sampler.points_per_item % sampler.channels
                pairs.append((element, sampler.elements_of(points)[0, channel]))
        if len(pairs) < MOST * len(taps.tolerance):
            return []
        shown = sorted(pairs)[:: -(-len(pairs) // _MAX_EXAMPLES)]
        names = [" as ".join(element_name(self._probing.output, each) for each in pair) for pair in shown]
        return [f"it samples at the positions of other elements: {all_of(names)}"]

    def _differences(self, lead: str, chosen: Array, *, is_free: bool = False) -> list[str]:
        offsets = self._offsets[:, chosen]
        if (
            np.count_nonzero(chosen & self._is_wrong) < ENOUGH
            or ((offsets < 0) | (offsets >= self._sampler.plane)).any()
        ):
            return []
        points, taps = self._points[chosen], self._taps.of_points(chosen)
        right = self._sampler.axis_maps(points)
        coordinates = [self._explainer.coordinate(self._sampler, points, axis) for axis in right]
        guesses = []
        for axis, own in zip(right, coordinates, strict=True):
            step = abs(Line.through(own, axis.position).slope) if np.ptp(own) else 0
            sources = [own, *(each for each in coordinates if each is not own), *[None] * is_free]
            guesses.append(Guess(axis, step or 1.0, coordinates=sources))

        axes_by_text: dict[str, list[str]] = {}
        for should_be, found in zip(right, fit_axes(taps, guesses) or (), strict=False):
            for text in self._of_axis(should_be, found, coordinates, float(taps.tolerance.max())):
                axes_by_text.setdefault(text, []).append(axis_name(found))
        return [f"{lead}along {all_of(names)}, {text}" for text, names in axes_by_text.items()]

    def _of_axis(self, right: AxisMap, found: AxisMap, coordinates: Sequence[Array], error: float) -> Iterator[str]:
        if abs(found.position - right.position).max() > error:
            yield self._line(right, found, coordinates, error) or _one_by_one(right.position, found.position, error)
        if describe_filter(found.filter) != describe_filter(right.filter):
            yield f"the filter is {describe_filter(found.filter)}, where it should be {describe_filter(right.filter)}"
        if describe_edge(found) != describe_edge(right) and reaches_outside(right).any():
            yield f"a tap outside the image {describe_edge(found)}; one that is right {describe_edge(right)}"

    def _line(self, right: AxisMap, found: AxisMap, coordinates: Sequence[Array], error: float) -> str:
        noun, letter = self._explainer.coordinate_names
        own, moves = coordinates[right.number], found.position - right.position
        if np.ptp(moves) <= error:
            return f"positions are {_pixels(abs(moves.mean()))} too {'high' if moves.mean() > 0 else 'low'}"
        for axis in sorted(self._sampler.axes, key=lambda axis: axis.number != right.number):
            coordinate = coordinates[axis.number]
            if not (np.ptp(own) and np.ptp(coordinate)):
                continue
            line, should_be = Line.through(coordinate, found.position), Line.through(own, right.position)
            if abs(line.at(coordinate) - found.position).max() > error:
                continue
            if coordinate is own and np.allclose(line, should_be, rtol=0.002, atol=0.002):
                return f"positions drift by {two_digits(line.slope - should_be.slope)} pixels for each {noun}"
            formula = line.formula(letter if coordinate is own else f"({letter} of {axis_name(axis)})")
            size = plural(right.size, "pixel")
            return f"positions are {formula}, where they should be {should_be.formula(letter)}, on {size}"
        return ""


def _one_by_one(right: Array, found: Array, error: float) -> str:
    gaps, decimals = abs(found - right), decimals_of(error / CLEARLY)
    pairs = dict.fromkeys(f"{found[each]:.{decimals}f} for {right[each]:.{decimals}f}" for each in np.argsort(-gaps))
    text = f"positions are off by up to {_pixels(gaps.max())} ({', '.join(list(pairs)[:_MAX_EXAMPLES])})"
    steps = next(2**bits for bits in range(64) if are_multiples(found, 2**bits, error))
    is_telling = steps > 1 and steps * error < 1 / 8 and not are_multiples(right, steps, error)
    return f"{text}, and are multiples of 1/{steps}" if is_telling else text


def _pixels(distance: float) -> str:
    number = f"{distance:.4g}" if distance >= 10 else two_digits(distance)
    return f"{number} pixel{'' if number == '1' else 's'}"
