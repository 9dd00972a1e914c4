"""Put other images in place of one case's own, and watch some elements of the output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.failure_data import MeasuredTap
from gscheck.diagnose.measured.taps import MAX_PIXELS, SIGNIFICANT, Fit, NoAnswerError, Responses, Unfit
from gscheck.diagnose.replay import CLEARLY, Replay
from gscheck.judge.messages import element_name
from gscheck.ops import built_in_reference
from gscheck.ops.parts import Reads

#: Gives a backend's outputs for a new case, or None if it has none.
Ask = Callable[[Case], Sequence[Array] | None]
#: What some watched elements were measured to be, by their places.
Fits = Mapping[int, Fit]

#: Fewer elements than this have much in common by chance.
ENOUGH = 4
#: However large the errors are, a rule that is said to give the weights gives them to within this share.
LOOSEST_FIT = 0.004
_MAX_KEPT_TAPS = 64


def can_be_probed(replay: Replay) -> bool:
    image = replay.node.tensors[0]
    return replay.operator.explainer is not None and 0 < image.size <= MAX_PIXELS and image.dtype != "bool"


def with_image(replay: Replay, image: Array) -> Case:
    """Everything else stays, so that the backend takes the same path."""
    node = replay.node
    inputs = (replace(node.tensors[0], build=lambda: image), *node.inputs[1:])
    outputs = tuple(replace(output.without_pin(), tolerance=None) for output in node.outputs)
    return replace(replay.case, node=replace(node, inputs=inputs, outputs=outputs))


class Probing:
    """The watched elements are named by their place in `elements`. Any of its methods may raise NoAnswerError."""

    def __init__(self, replay: Replay, elements: Array, ask: Ask) -> None:
        assert replay.operator.explainer is not None
        self.replay, self.elements, self._ask = replay, elements, ask
        self.explainer = replay.operator.explainer
        self.call = replay.operator.call(replay.node).for_output(replay.output)
        self.input, self.output = replay.node.tensors[0], replay.node.outputs[replay.output]
        self.image = self.input.array()
        #: Empty if the operator is not linear in its image, as RoiAlign's "max" is not.
        self.right: Sequence[Reads] = self.explainer.reads(self.call, elements) or ()

    def values_for(self, image: Array) -> Array:
        outputs = self._ask(with_image(self.replay, image))
        if not outputs or [each.shape for each in outputs] != [each.shape for each in self.replay.node.outputs]:
            raise NoAnswerError
        return np.asarray(outputs[self.replay.output].flat[self.elements])

    @cached_property
    def responses(self) -> Responses:
        return Responses(self.values_for, self.image.shape, self.image.dtype)

    def fit(self, place: int) -> Fit | Unfit:
        return self.responses.fit(place, self.right[place])

    @cached_property
    def size_of_weights(self) -> float:
        """It is near 1, unless the operator multiplies by another input."""
        return max(float(abs(each.weights).max(initial=0)) for each in self.right) or 1.0

    def difference(self, place: int, fit: Fit) -> float:
        """The largest between a measured weight and the right one."""
        _, right, measured = aligned(self.right[place], fit.reads)
        return float(abs(measured - right).max(initial=0))

    def tolerances(self, fits: Fits) -> Array:
        """For each element, how near a rule must come to its weights. That is far nearer than the right ones are."""
        share = min(max(starmap(self.difference, fits.items())) / CLEARLY, LOOSEST_FIT * self.size_of_weights)
        return np.array([SIGNIFICANT * fit.error + share for fit in fits.values()])

    @cached_property
    def constants(self) -> Array:
        """What the backend gives for an image of zeros."""
        return self.values_for(np.zeros_like(self.image)).astype(np.float64)

    @cached_property
    def right_constants(self) -> Array:
        return np.asarray(self.reference_for(np.zeros_like(self.image)).flat[self.elements], np.float64)

    def reference_for(self, image: Array) -> Array:
        """The whole output."""
        return built_in_reference(replace(self.call, inputs=(image, *self.call.inputs[1:])))[0]

    def own_pixels(self, reads: Reads) -> Array:
        return np.asarray(self.image.flat[reads.pixels], np.float64)

    def name(self, place: int) -> str:
        return element_name(self.output, self.elements[place])

    def pixel_name(self, pixel: int) -> str:
        return element_name(self.input, pixel)

    def side_by_side(self, place: int, fit: Fit) -> tuple[MeasuredTap, ...]:
        """Of very many taps, these are the ones that differ most."""
        columns = aligned(self.right[place], fit.reads)
        kept = np.sort(np.argsort(-abs(columns[2] - columns[1]), kind="stable")[:_MAX_KEPT_TAPS])
        pixels, right, measured = (column[kept] for column in columns)
        indices = np.transpose(np.unravel_index(pixels, self.input.shape)).tolist()
        weights = zip(right.tolist(), measured.round(decimals_of(fit.error) + 1).tolist(), strict=True)
        return tuple(MeasuredTap(tuple(index), *pair) for index, pair in zip(indices, weights, strict=True))


def taps_of(replay: Replay, element: int, ask: Ask) -> tuple[MeasuredTap, ...] | str:
    """Those of one element, or else why they cannot be measured."""
    name = replay.node.tensors[0].name
    if not can_be_probed(replay):
        return f"{name} must have from 1 to {MAX_PIXELS:,} elements that are numbers"
    # The elements that follow show how much the backend rounds.
    probing = Probing(replay, (element + np.arange(CLEARLY)) % replay.node.outputs[replay.output].size, ask)
    try:
        fit = probing.fit(0) if probing.right else Unfit.NOT_LINEAR
    except NoAnswerError:
        return f"it gave no output of the right shape for other values of {name}"
    if fit is Unfit.TOO_MANY_TAPS:
        return "too many of them differ from the right ones"
    return f"the element is not linear in {name}" if fit is Unfit.NOT_LINEAR else probing.side_by_side(0, fit)


def aligned(right: Reads, measured: Reads) -> tuple[Array, Array, Array]:
    """Every pixel that either reads, with its right weight and its measured one."""
    pixels = np.union1d(right.pixels, measured.pixels)
    weights = np.zeros((2, len(pixels)))
    for row, reads in zip(weights, (right, measured), strict=True):
        row[np.searchsorted(pixels, reads.pixels)] = reads.weights
    return pixels, weights[0], weights[1]


def decimals_of(error: float) -> int:
    """How many decimal places a number has if it is known to within some error."""
    return int(np.clip(np.floor(-np.log10(error or 1e-12)), 1, 12))


def are_multiples(values: Array, steps: int, error: Array | float) -> bool:
    """Whether they are all whole multiples of 1 / `steps`."""
    return bool((abs(values - (values * steps).round() / steps) <= error).all())
