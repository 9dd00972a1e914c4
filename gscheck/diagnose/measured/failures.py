"""Measure one failure of a finding, and say what differs. Check a fault's name against the same images."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array, is_float
from gscheck.core.failure_data import Measurement, OutputSample, spaced_indices
from gscheck.core.result import Result
from gscheck.diagnose.cases import SMALL_SIZE, Cases, Check
from gscheck.diagnose.measured import wrong_taps, wrong_values
from gscheck.diagnose.measured.noise import ValueRange
from gscheck.diagnose.measured.probing import Ask, Probing, can_be_probed, with_image
from gscheck.diagnose.measured.taps import SIGNIFICANT, Fit, NoAnswerError, Unfit, images_of_noise
from gscheck.diagnose.replay import CLEARLY, Failure, Likeness, Replay
from gscheck.judge.compare import distance
from gscheck.ops.fault import FaultForm

#: A case that took the backend more seconds than this is not run dozens of times.
_SLOWEST_CALL = 1.0
#: If one failure shows nothing, the next is measured, up to so many.
_MAX_FAILURES = 2
#: So many wrong elements are watched, and half as many right ones.
_WATCHED = 32
#: A search for taps that fails takes longest, so a failure is given up after this many.
_MAX_FAILED_FITS = 6
#: A name is checked on this many images.
_IMAGES_FOR_A_NAME = 3


def clearest_first(cases: Cases, failures: Collection[int]) -> list[int]:
    """The failures that can be measured. A precise type, an image of some size, and few but varied taps show most."""

    def obscurity(place: int) -> tuple[object, ...]:
        result, replay = cases.results[place], cases.replay(place)
        image, output = replay.node.tensors[0], replay.node.outputs[replay.output]
        return (
            result.facts.size > SMALL_SIZE,
            image.dtype not in ("float32", "float64"),
            result.counts.wrong < CLEARLY,
            result.errors.nonfinite > 0,
            replay.path.mode == "nearest",  # One tap gives a position only to the nearest pixel.
            any(min(each.shape[2:] or each.shape) < 5 for each in (image, output)),
            image.rank != 4,
            replay.simulator.terms,
            result.facts.size,
        )

    def has_few_weights(place: int) -> bool:
        """That is so if most points lie on pixels, or outside the image."""
        replay, sample = cases.replay(place), cases.results[place].errors.sample
        assert sample is not None
        reads = Probing(replay, sample.elements[spaced_indices(sample.wrong, CLEARLY // 2)], lambda case: None).right
        return len({round(weight, 3) for each in reads for weight in each.weights}) < CLEARLY

    results = cases.results
    quick = {place for place in failures if results[place].errors.sample and results[place].seconds < _SLOWEST_CALL}
    some = [place for place in cases.shuffled(quick)[: CLEARLY**2] if can_be_probed(cases.replay(place))]
    best = sorted(some, key=obscurity)[:CLEARLY]
    varied = next((place for place in best if not has_few_weights(place)), None)
    return sorted(best, key=lambda place: place != varied)


class Measured(NamedTuple):
    measurement: Measurement
    #: Whether it shows that the errors are no rounding, however small they are.
    rules_out_rounding: bool


def measure(
    cases: Cases, failures: Collection[int], ask: Callable[[Result, Case], Sequence[Array] | None]
) -> tuple[int, Measured] | None:
    """One of the failures, and what was measured on it."""
    for place in clearest_first(cases, failures)[:_MAX_FAILURES]:
        errors = cases.results[place].errors
        assert errors.sample is not None
        try:
            measured = _measure(cases.replay(place), errors.sample, partial(ask, cases.results[place]))
        except NoAnswerError:
            return None
        if measured:
            return place, measured
    return None


@np.errstate(all="ignore")
def _measure(replay: Replay, sample: OutputSample, ask: Ask) -> Measured | None:
    errors = distance(sample.actual, sample.reference)
    wrong, right = spaced_indices(sample.wrong, _WATCHED), spaced_indices(~sample.wrong, _WATCHED // 2)
    watched = np.concatenate([wrong[np.argsort(-errors[wrong], kind="stable")], right])
    probing = Probing(replay, sample.elements[watched], ask)
    if not probing.right:
        return None
    actual, errors = sample.actual[watched].astype(np.float64), errors[watched]

    fits: dict[int, Fit] = {}
    unfit: dict[Unfit, list[int]] = {kind: [] for kind in Unfit}
    for place in range(len(watched)):
        if len(unfit[Unfit.TOO_MANY_TAPS]) == _MAX_FAILED_FITS:
            break
        if isinstance(fit := probing.fit(place), Fit):
            fits[place] = fit
        elif place < len(wrong):
            unfit[fit].append(place)

    of_wrong = {place: fit for place, fit in fits.items() if place < len(wrong)}
    explained = [
        place for place, fit in of_wrong.items() if _explains(probing, place, fit, actual[place], errors[place])
    ]
    as_right = [place for place, fit in of_wrong.items() if place not in explained and _is_right(probing, place, fit)]
    places = max(explained, as_right, unfit[Unfit.NOT_LINEAR], key=len)
    if not places:
        return None
    has_other_maps = False
    if places is explained:
        others = {place: fit for place, fit in fits.items() if place >= len(wrong)}
        statements, has_other_maps = wrong_taps.describe(probing, {place: fits[place] for place in places}, others)
    elif places is as_right:
        statements = wrong_values.with_right_taps(probing, places, actual, len(wrong))
    else:
        statements = wrong_values.not_linear(probing, places)
    statements += wrong_values.without_an_image(probing, places)
    first = places[0]
    shown = (probing.name(first), probing.side_by_side(first, fits[first])) if first in fits else ("", ())
    return Measured(Measurement(tuple(statements), probing.input.name, *shown), has_other_maps)


def _explains(probing: Probing, place: int, fit: Fit, actual: float, error: float) -> bool:
    """Whether the taps are wrong, and give the wrong value that the case's own image got."""
    pixels = probing.own_pixels(fit.reads)
    predicted: Array = np.array([pixels @ fit.reads.weights + probing.constants[place]])
    sizes = np.nan_to_num(abs(pixels), posinf=0)
    scale = sizes.max(initial=0) / probing.responses.range.middle if is_float(probing.image.dtype) else 1
    doubt = 3 * (fit.error * sizes.sum() + fit.noise * scale)
    miss = distance(predicted, np.array([actual]))[0]
    return probing.difference(place, fit) > SIGNIFICANT * fit.error and miss < np.inf and miss <= error / 4 + doubt


def _is_right(probing: Probing, place: int, fit: Fit) -> bool:
    """A weight changes by far less than a thousandth as a correct kernel rounds a position.

    Nothing is known of weights that are lost in the rounding of a far larger constant.
    """
    size, doubt = probing.size_of_weights, SIGNIFICANT * fit.error
    return doubt < size / 4 and probing.difference(place, fit) <= doubt + size / 1000


def contradicts(form: FaultForm, cases: Cases, hits: Collection[int], check: Check) -> bool:
    """Whether a fault gave a failure's values only by chance, and does not give those of any other image."""
    places = clearest_first(cases, hits)
    if not places:
        return False
    replay = cases.replay(places[0])
    image = replay.node.tensors[0].array()
    for codes in images_of_noise(image.shape, _IMAGES_FOR_A_NAME):
        case = with_image(replay, ValueRange.of(image.dtype).image(codes))
        result = check(case)
        if result is None:
            return False
        other = Replay.of(result, case, replay.policy)
        if result.errors.sample:
            if Failure(other, result.errors.sample).compare([form]).likeness is Likeness.REPRODUCES:
                return False
        elif result.broken or not other.would_fail_with(form):
            return False
    return True
