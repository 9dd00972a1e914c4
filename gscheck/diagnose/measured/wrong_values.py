"""Say what was measured where wrong taps do not explain a failure, so that the kernel is not linear in its image."""

from collections.abc import Iterator, Sequence

import numpy as np

from gscheck.core.dtypes import Array, is_float
from gscheck.diagnose.measured.noise import rounding_of
from gscheck.diagnose.measured.probing import Probing
from gscheck.diagnose.measured.taps import SIGNIFICANT
from gscheck.diagnose.replay import CLEARLY, MOST
from gscheck.judge.compare import distance
from gscheck.text import all_of, plural, two_digits

#: An element's own pixels are listed if it has no more than this.
_MAX_LISTED_PIXELS = 8


def not_linear(probing: Probing, places: Sequence[int]) -> list[str]:
    responses, place, x = probing.responses, places[0], probing.input.name
    values, means = responses.values[:, place], responses.of_means[:, place]
    if not np.isfinite(values).all():
        return [f"{probing.name(place)} is {values[~np.isfinite(values)][0]:g} even if all of {x} is finite and small"]
    first, second = values[: 2 * len(means)].reshape(2, -1)
    pair = abs(means - (first + second) / 2).argmax()
    outputs = (
        f"{first[pair]:.4g} for one image and {second[pair]:.4g} for another, but {means[pair]:.4g} for their mean"
    )
    got, exact = responses.values[:, places].ravel(), _right_values(probing, places).ravel()
    is_wrong = abs(got - exact) > got.std() / CLEARLY
    return [f"it is not linear in {x}: {probing.name(place)} is {outputs}", *_mapping(probing, exact, got, is_wrong)]


def with_right_taps(probing: Probing, places: Sequence[int], actual: Array, wrong_count: int) -> list[str]:
    """`actual` is from the case's own image, where the first `wrong_count` of the watched elements are wrong."""
    right = zip(probing.right, probing.right_constants, strict=True)
    exact = np.array([probing.own_pixels(reads) @ reads.weights + constant for reads, constant in right])
    shown = [*places, *range(wrong_count, len(exact))]
    found = list(_rounding(probing, places))
    found += _mapping(probing, exact[shown], actual[shown], np.array(shown) < wrong_count)
    found += _other_pixels(probing, places[0], actual[places[0]], exact[places[0]])
    if not found and not without_an_image(probing, places):
        pixels = probing.own_pixels(probing.right[places[0]])
        found = ["on other images the results are right too, so the error depends on the pixels' values"]
        if 0 < len(pixels) <= _MAX_LISTED_PIXELS:
            found[0] += f"; {probing.name(places[0])} reads {all_of(f'{each:.6g}' for each in pixels)}"
    return [f"the pixels and the weights are right in {plural(len(places), 'wrong element')}", *found]


def without_an_image(probing: Probing, places: Sequence[int]) -> list[str]:
    got, right = probing.constants[places], probing.right_constants[places]
    differs = distance(got, right) > np.nan_to_num(abs(right), posinf=0) / CLEARLY
    if differs.mean() < MOST:
        return []
    number = differs.argmax()
    text = f"{probing.name(places[number])} is {got[number]:.6g} if {probing.input.name} is all zeros"
    if right[number]:
        return [f"{text}, where it should be {right[number]:.6g}"]
    return [f"{text}, so that comes from stray memory or from a constant"]


def _right_values(probing: Probing, places: Sequence[int]) -> Array:
    """For the images of noise, before the final cast."""
    sums = [probing.responses.pixels(probing.right[each].pixels) @ probing.right[each].weights for each in places]
    return np.asarray(np.transpose(sums) + probing.right_constants[places])


def _rounding(probing: Probing, places: Sequence[int]) -> Iterator[str]:
    """What the images of noise show of the way in which a sum becomes a result."""
    exact = _right_values(probing, places)
    errors = probing.responses.values[:, places] - exact
    once = rounding_of(np.dtype(probing.image.dtype), float(abs(exact).mean()))
    # A correct kernel's rounded positions are the same for every image, and change the results by less than this.
    if is_float(probing.image.dtype):
        once = np.maximum(once, 2e-6)
    mean, scatter = float(errors.mean()), float(errors.std())
    if abs(mean) > max(once / 2, SIGNIFICANT * scatter / errors.size**0.5):
        yield f"on other images the results are on average {two_digits(abs(mean))} too {'high' if mean > 0 else 'low'}"
        yield from _of_a_flat_image(probing, places)
    if scatter > SIGNIFICANT * once:
        share = scatter / abs(exact).mean()
        cause = "as if rounded to fewer digits" if share < 1 / CLEARLY**2 else "so it is not quite linear"
        yield f"on other images the results are off by about {two_digits(share)} of their size, {cause}"


def _of_a_flat_image(probing: Probing, places: Sequence[int]) -> Iterator[str]:
    """This shows the sum of the weights, where each alone is too small to be told from the right one."""
    _, level = probing.responses.range.ends
    got = probing.values_for(np.full_like(probing.image, level))[places].astype(np.float64)
    right = np.array([probing.right[each].weights.sum() for each in places]) * level + probing.right_constants[places]
    if (abs(right - level) < 1e-6 * level).all():
        yield f"if every pixel is {level:g}, they are {got.mean():.5g} on average"


def _mapping(probing: Probing, exact: Array, got: Array, is_wrong: Array) -> Iterator[str]:
    """What the kernel makes of the weighted sums, where that follows a plain rule."""
    sums, results = exact[is_wrong], got[is_wrong]
    if not is_float(probing.image.dtype) and len(sums):
        turns = (results - sums) / 2.0 ** (8 * probing.image.itemsize)
        if (abs(turns - turns.round()) < 1 / CLEARLY).all() and turns.round().all():
            yield f"it wraps: a sum of {sums[0]:.6g} gives {results[0]:.0f}"
            return
    distinct = np.unique(results)
    if len(distinct) > 2 or len(results) < 2 * len(distinct):
        return
    for value in distinct:
        own = sums[distance(results, np.full_like(results, value)) == 0]
        low, high = own.min(), own.max()
        span = f"of {low:.6g}" if f"{low:.6g}" == f"{high:.6g}" else f"from {low:.6g} to {high:.6g}"
        right_ones = exact[~is_wrong]
        clamps = (low > value and (right_ones <= low).all()) or (high < value and (right_ones >= high).all())
        yield f"{'it clamps: ' if clamps and len(right_ones) else ''}sums {span} all give {value:.6g}"


def _other_pixels(probing: Probing, place: int, actual: float, exact: float) -> Iterator[str]:
    """Find by halving a pixel that has no weight in an element, and spoils it all the same."""
    image, own = probing.image, probing.right[place].pixels
    error = distance(np.array([actual]), np.array([exact]))[0]

    def is_wrong_with(others: Array) -> bool:
        kept, part = np.concatenate([own, others]), np.zeros_like(image)
        part.flat[kept] = image.flat[kept]
        value = probing.values_for(part)[place : place + 1].astype(np.float64)
        return bool(distance(value, np.array([exact]))[0] >= error / 2)

    if is_wrong_with(own):
        return
    suspects = np.setdiff1d(np.flatnonzero(image if np.isfinite(image).all() else ~np.isfinite(image)), own)
    while len(suspects) > 1:
        first, second = np.array_split(suspects, 2)
        suspects = first if is_wrong_with(first) else second
    culprit = "the pixels that have no weight in it"
    if len(suspects) and is_wrong_with(suspects):
        culprit = (
            f"{probing.pixel_name(suspects[0])}, which is {float(image.flat[suspects[0]]):.6g} and has no weight in it"
        )
    yield f"{probing.name(place)} is made wrong by {culprit}"
