"""An operator that only says where it samples gets a reference, a bound and the shared faults."""

import numpy as np
import pytest

from gscheck.core.policy import DEFAULT_POLICY
from gscheck.ops.sampling.axis_map import spatial_axes
from gscheck.ops.sampling.expectation import SamplerExpectation
from gscheck.ops.sampling.faults import arithmetic, memory, taps
from gscheck.ops.sampling.faults.simulator import SamplingSimulator
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.rounding import RoundingModel
from gscheck.ops.sampling.sampler import Sampler

SHIFT = 0.3
X = np.random.default_rng(0).normal(size=(2, 5, 4, 6)).astype(np.float32)
ELEMENTS = np.arange(X.size)


class Shift(Sampler):
    """A toy operator, which moves the image by a fraction of a pixel along every axis and clamps at the edges."""

    def __init__(self, x):
        axes = spatial_axes(x.shape[2:], Filter("linear"), "border")
        super().__init__(x, x.shape[2:], axes, DEFAULT_POLICY.working_precision("float32"))

    def position(self, points, axis):
        return self.output_index(points, axis) + SHIFT

    def with_attributes(self, changes):
        return self


class ShiftRounding(RoundingModel):
    def drift(self, points, axis):
        return np.full(len(points), 1e-6)


def shifted_in_float32(x, shift=SHIFT):
    for axis in (2, 3):
        size = x.shape[axis]
        following = x.take(np.minimum(np.arange(size) + 1, size - 1), axis)
        x = x + np.float32(shift) * (following - x)
    return x


def simulated(*forms):
    return SamplingSimulator(Shift(X), {}).at(ELEMENTS)(forms).values.reshape(X.shape)


def test_the_bound_admits_a_correct_kernel_and_little_more():
    sampler = Shift(X)
    accepted = SamplerExpectation(ShiftRounding(sampler), sampler.run()).accepted_range(ELEMENTS, open_answers=False)
    actual = shifted_in_float32(X).ravel()
    assert accepted.admits(actual).all()
    assert not accepted.admits(actual + np.float32(1e-4)).any()


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([], shifted_in_float32(X)),
        ([taps.half_pixel_shift], shifted_in_float32(X, SHIFT + 0.5)),
        ([taps.weights_swapped], shifted_in_float32(X, 1 - SHIFT)),
        ([memory.first_image_reused], shifted_in_float32(X[[0, 0]])),
        ([memory.channel_tail_unwritten], shifted_in_float32(X) * np.float32([1, 1, 1, 1, 0])[:, None, None]),
        ([arithmetic.float16_result], shifted_in_float32(X.astype(np.float16).astype(np.float32))),
        ([taps.half_pixel_shift, taps.weights_swapped, memory.first_image_reused], shifted_in_float32(X[[0, 0]], 0.2)),
    ],
)
def test_shared_faults_give_the_values_of_a_kernel_that_has_them(faults, expected):
    np.testing.assert_allclose(simulated(*(fault.forms[0] for fault in faults)), expected, atol=1e-6)
