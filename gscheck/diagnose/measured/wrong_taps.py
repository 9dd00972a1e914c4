"""Say how measured taps differ from the right ones: first what all the elements have in common, then in examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.diagnose.measured.axes import reaches_outside
from gscheck.diagnose.measured.probing import ENOUGH, LOOSEST_FIT, Fits, Probing, aligned, are_multiples, decimals_of
from gscheck.diagnose.measured.taps import SIGNIFICANT, Fit
from gscheck.diagnose.measured.wrong_axes import WrongAxes
from gscheck.diagnose.replay import CLEARLY
from gscheck.ops.parts import Reads
from gscheck.ops.sampling.axis_map import AxisMap, combine_axes
from gscheck.ops.sampling.explainer import SamplingExplainer, listed
from gscheck.text import plural, some_of, two_digits

_MAX_EXAMPLES = 3


class Description(NamedTuple):
    statements: list[str]
    #: Whether other positions, another filter or another edge rule give the taps. Rounding follows no such rule.
    has_other_maps: bool = False


def describe(probing: Probing, wrong: Fits, right: Fits) -> Description:
    """`wrong` are of wrong elements, the worst first, and `right` of elements whose values were accepted."""
    rules, has_other_maps = _rules(probing, wrong, right)
    # The edge rule would only confuse an example that does not need it.
    places = sorted(wrong, key=lambda place: not _is_inside(probing, place))
    examples = places[:1] if rules else places[:: -(-len(places) // _MAX_EXAMPLES)]
    return Description([*rules, *(_example(probing, place, wrong[place]) for place in examples)], has_other_maps)


def _rules(probing: Probing, wrong: Fits, right: Fits) -> Description:
    """Of the ways to say where the taps are, the first that holds is the one that says most."""
    if not any(len(fit.reads.pixels) for fit in wrong.values()):
        return Description(
            [f"no pixel of {probing.input.name} has any weight in {plural(len(wrong), 'wrong element')}"]
        )
    moves = _moves(probing, wrong)
    if far := _far_offsets(probing, moves):
        return Description(far)
    if len(wrong) < ENOUGH:
        return Description([])
    if not isinstance(probing.explainer, SamplingExplainer):
        return Description(_weights(probing, wrong) + (_other_indices(probing, moves) or _centres(probing, wrong)))
    axes = WrongAxes(probing, probing.explainer, wrong, right)
    rules = axes.rules()
    places = rules or _other_indices(probing, moves) or axes.other_points() or axes.single_positions()
    return Description(_weights(probing, wrong) + places, has_other_maps=bool(rules))


def _is_inside(probing: Probing, place: int) -> bool:
    if not isinstance(probing.explainer, SamplingExplainer):
        return True
    sampler = probing.explainer.sampler(probing.call)
    point, _ = sampler.split(probing.elements[place : place + 1])
    return not any(reaches_outside(axis)[0] for axis in sampler.axis_maps(point))


# One element


def _example(probing: Probing, place: int, fit: Fit) -> str:
    pixels, right, measured = aligned(probing.right[place], fit.reads)
    gaps = abs(measured - right)
    differing = np.flatnonzero(
        gaps > min(gaps.max() / CLEARLY, SIGNIFICANT * fit.error + LOOSEST_FIT * probing.size_of_weights)
    )
    decimals = min(decimals_of(gaps.max() / 1000), decimals_of(fit.error) + 1)

    def reading(weights: Array) -> str:
        taps = sorted(differing[weights[differing] != 0], key=lambda each: -abs(weights[each]))
        words = [
            f"{probing.pixel_name(pixels[each])} by {round(weights[each], decimals) or weights[each]:.{decimals + 1}g}"
            for each in taps
        ]
        return some_of(words) if words else "nothing"

    subject, ending = probing.name(place), ""
    if isinstance(probing.explainer, SamplingExplainer):
        sampler = probing.explainer.sampler(probing.call)
        point, image = sampler.split(probing.elements[place : place + 1])
        axes = sampler.axis_maps(point)
        subject += f", at pixel ({listed(float(axis.position[0]) for axis in axes)}),"
        ending = _overrun(axes, pixels[(measured != 0) & (right == 0)] - image[0] * sampler.plane)
    others = int(np.count_nonzero(right) - np.count_nonzero(right[differing]))
    if others and np.delete(gaps, differing).max() <= SIGNIFICANT * fit.error + gaps.max() / CLEARLY**2:
        ending += f"; its {plural(others, 'other tap')} {'is' if others == 1 else 'are'} right"
    return f"{subject} weighs {reading(measured)}, where it should weigh {reading(right)}{ending}"


def _overrun(axes: Sequence[AxisMap], stray_offsets: Array) -> str:
    """A tap outside the image still has a place in memory, which a kernel reads if it does not check the bounds."""
    taps = [axis.taps() for axis in axes]
    offsets = combine_axes([each.indices * axis.stride for each, axis in zip(taps, axes, strict=True)])[:, 0]
    for offset, numbers in zip(offsets, np.ndindex(*(len(each.indices) for each in taps)), strict=True):
        index = [int(each.indices[number, 0]) for each, number in zip(taps, numbers, strict=True)]
        if offset in stray_offsets and not all(0 <= at < axis.size for at, axis in zip(index, axes, strict=True)):
            return f": in memory, that is where the tap ({listed(index)}) lies, which is outside the image"
    return ""


# The weights, wherever the pixels are


def _weights(probing: Probing, fits: Fits) -> list[str]:
    tolerance = probing.tolerances(fits)
    pairs = [aligned(probing.right[place], fit.reads)[1:] for place, fit in fits.items()]
    right, measured = (np.concatenate(each) for each in zip(*pairs, strict=True))
    counts = [len(each) for each, _ in pairs]
    errors = np.repeat([SIGNIFICANT * fit.error for fit in fits.values()], counts)

    facts = []
    for steps in (2**bits for bits in range(1, 17)):
        # Weights that are known too roughly, or of which there are too few, would be near such multiples by chance.
        chance = np.minimum(2 * errors * steps, 1)[measured != 0].prod()
        if are_multiples(measured, steps, errors) and chance < 1e-6:
            facts += [] if are_multiples(right, steps, errors) else [f"are multiples of 1/{steps}"]
            break
    factor = measured @ right / (right @ right or 1)
    if (abs(measured - factor * right) <= tolerance.repeat(counts)).all():
        facts.append(f"are {factor:.4g} times the right ones")
    else:
        sums = np.array([each.sum() for should_be, each in pairs if abs(should_be.sum() - 1) < 1e-6])
        if len(sums) >= ENOUGH and np.median(abs(sums - 1)) > 2 * np.median(errors):
            low, high = (round(each, decimals_of(abs(sums - 1).max() / 100)) for each in (sums.min(), sums.max()))
            facts.append(f"sum to {low:g}" if low == high else f"sum to between {low:g} and {high:g}")
    return [f"weights {', and '.join(facts)}"] if facts else []


# The pixels, where the weights are right


def _moves(probing: Probing, fits: Fits) -> Array:
    """Two rows: right pixels, and those that have their weights instead. Empty unless most elements are like that."""
    triples = zip(fits, fits.values(), probing.tolerances(fits), strict=True)
    pairs = list(filter(None, (_matched(probing.right[place], fit, tolerance) for place, fit, tolerance in triples)))
    return np.concatenate(pairs, axis=1) if 2 * len(pairs) >= len(fits) else np.zeros((2, 0), np.int64)


def _far_offsets(probing: Probing, moves: Array) -> list[str]:
    """An offset that overflows its type is off by a large power of two, which a single tap is seldom by chance."""
    unit = int(np.gcd.reduce(moves[1] - moves[0]))
    if unit < 256 or unit.bit_count() > 1 or unit in np.cumprod(probing.input.shape[::-1]):
        return []
    return [f"{_right_weights(probing)} at offsets that are off by multiples of {unit:,}"]


def _other_indices(probing: Probing, moves: Array) -> list[str]:
    (right, measured), shape = moves, probing.input.shape
    if not len(right):
        return []
    shifts, indices = measured - right, np.transpose(np.unravel_index(right, shape))
    changes = np.linalg.lstsq(indices, shifts)[0].round().astype(int)
    if (indices @ changes == shifts).all() and len(np.unique(right)) > 2 * len(shape):
        strides = np.cumprod([1, *shape[:0:-1]])[::-1]
        used = (strides + changes).tolist()
        return [f"{_right_weights(probing)} with the strides {used}, where they should be {strides.tolist()}"]
    facts = []
    for number, (own, others) in enumerate(zip(indices.T, np.unravel_index(measured, shape), strict=True)):
        if swaps := sorted({(int(a), int(b)) for a, b in zip(own, others, strict=True) if a != b}):
            facts.append(f"along axis {number}, {some_of([f'{b} for {a}' for a, b in swaps])}")
    if not np.ptp(shifts):
        facts.append(f"that is {plural(abs(shifts[0]), 'element')} {'later' if shifts[0] > 0 else 'earlier'} in memory")
    return [f"{_right_weights(probing)} at other indices: {'; '.join(facts)}"]


def _centres(probing: Probing, fits: Fits) -> list[str]:
    """An element that adds up many samples has no one position, but its weights still have a centre."""

    def centre(reads: Reads) -> Array:
        return np.average(np.unravel_index(reads.pixels, probing.input.shape), axis=1, weights=abs(reads.weights))

    pairs = [(probing.right[place], fit.reads) for place, fit in fits.items()]
    shifts = np.array(
        [centre(found) - centre(right) for right, found in pairs if len(right.pixels) * len(found.pixels)]
    )
    facts = []
    for number, along in enumerate(shifts.T):
        shift = np.median(along)
        count = np.count_nonzero(abs(along - shift) <= abs(shift) / CLEARLY**2)
        if abs(shift) > 1 / CLEARLY**2 and count >= max(ENOUGH, len(fits) / 2):
            where = f"{two_digits(abs(shift))} too {'high' if shift > 0 else 'low'}"
            facts.append(
                f"along axis {number}, the centre of the weights is {where} in {count} of {len(fits)} elements"
            )
    return facts


def _right_weights(probing: Probing) -> str:
    return f"the weights are right, but it reads {probing.input.name} {list(probing.input.shape)}"


def _matched(right: Reads, fit: Fit, tolerance: float) -> tuple[Array, Array] | None:
    """None unless some taps have moved, and nothing else has changed."""
    right, measured = (
        Reads(*(part[abs(each.weights) > 2 * tolerance] for part in each)) for each in (right, fit.reads)
    )
    if len(right.pixels) != len(measured.pixels) or np.array_equal(right.pixels, measured.pixels):
        return None
    by_weight = np.argsort(measured.weights)[np.argsort(np.argsort(right.weights))]
    for order in (np.arange(len(by_weight)), by_weight):
        if (abs(measured.weights[order] - right.weights) <= tolerance).all():
            return right.pixels, measured.pixels[order]
    return None
