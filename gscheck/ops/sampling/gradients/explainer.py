"""Relates an element of dX to the points that read its pixel, for failure messages and `explain`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.ops.parts import Derivation, Explainer, Reads, Region, SamplePoints
from gscheck.ops.sampling.explainer import index_region, listed
from gscheck.ops.sampling.gradients.image import ImageGradient
from gscheck.ops.sampling.gradients.operator import GradientOperator
from gscheck.ops.sampling.gradients.targets import right_targets
from gscheck.ops.sampling.sums import Sums
from gscheck.text import plural, two_digits

#: `explain` lists at most this many terms.
MAX_ROWS = 64


class GradientExplainer(Explainer):
    def __init__(self, operator: GradientOperator) -> None:
        self.operator = operator

    def _gradient(self, call: Call, policy: Policy = DEFAULT_POLICY) -> ImageGradient:
        (gradient,) = self.operator.sums(call, policy)
        assert isinstance(gradient, ImageGradient)
        return gradient

    def locate(self, call: Call, element: int) -> str:
        gradient = self._gradient(call)
        return _place(gradient, element, len(_terms(gradient, element)))

    def regions(self, call: Call, wrong: Array) -> Iterable[Region]:
        by_image, count = wrong.reshape(self._gradient(call).x.shape), int(wrong.sum())
        is_inner = np.zeros(by_image.shape[2:], bool)
        is_inner[tuple(slice(1, -1) if size > 1 else slice(None) for size in is_inner.shape)] = True
        if not (by_image & is_inner).any():
            yield Region("only in the outermost pixels", 1 - float(is_inner.mean()), count)
        if wrong.ndim > 2:
            wrong = wrong.reshape(*wrong.shape[:2], -1)
            yield index_region("batch item", np.asarray(wrong.any(axis=(1, 2))), count)
            yield index_region("channel", np.asarray(wrong.any(axis=(0, 2))), count)

    def reads(self, call: Call, elements: Array) -> list[Reads]:
        """A pixel's gradient has the weights that the forward pass gives to that pixel."""
        forward = self.operator.forward_call(call)
        x, others = forward.present_inputs[0], forward.inputs[1:]

        def output_for(pixel: int) -> Array:
            image = (np.arange(x.size) == pixel).reshape(x.shape).astype(np.float64)
            return self.operator.forward.reference(replace(forward, inputs=(image, *others)))[0].reshape(-1)

        constant = output_for(-1)  # This is a bias, or the value of the points that are extrapolated.
        return [Reads.of(np.arange(constant.size), np.nan_to_num(output_for(each) - constant)) for each in elements]

    def sample_points(self, call: Call, elements: Array) -> SamplePoints | None:
        """An element of dX is a pixel, and samples nothing."""
        return None

    def derivation(self, call: Call, element: int, policy: Policy) -> Derivation:
        gradient = self._gradient(call, policy)
        terms = _terms(gradient, element)
        table = [["point at pixel", "weight", "its gradient", "term"]]
        for *position, weight, value in terms[:MAX_ROWS].tolist():
            table.append([f"({listed(position)})", f"{weight:.9g}", f"{value:.9g}", f"{weight * value:.9g}"])
        if len(terms) > MAX_ROWS:
            table.append([f"{len(terms) - MAX_ROWS:,} more", "", "", ""])
        return Derivation(
            [_place(gradient, element, len(terms))], table if len(terms) else (), facts_of(gradient, element)
        )


def facts_of(sums: Sums, element: int) -> list[tuple[str, str]]:
    radius = two_digits(sums.bounds(np.array([element])).radius[0])
    return [("sum", f"{sums.run().flat[element]:.17g}"), ("rounding bound", f"±{radius} before the final cast")]


def _place(gradient: ImageGradient, element: int, taps: int) -> str:
    pixel = np.unravel_index(element, gradient.x.shape)[:1:-1]
    return f"at pixel ({', '.join(map(str, pixel))}), which is read by {plural(taps, 'tap')}"


@np.errstate(all="ignore")
def _terms(gradient: ImageGradient, element: int) -> Array:
    """A row for each tap that adds to an element: its point's position on each axis, its weight, and its point's dY."""
    found = [np.zeros((0, gradient.x.ndim))]
    for block in gradient.blocks():
        targets, weights = right_targets(block)
        chosen, channels = np.nonzero(targets.addresses == element)
        taps, rows = targets.taps[chosen], targets.rows[chosen]
        positions = [block.sampler.exact_position(block.points[rows], axis) for axis in block.sampler.axes]
        found.append(np.column_stack([*positions, weights[taps, rows], block.values[rows, channels]]))
    return np.concatenate(found)
