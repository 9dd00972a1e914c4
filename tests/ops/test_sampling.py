"""The shared sampling code serves an operator that has no grid."""

from types import SimpleNamespace

import numpy as np
import pytest

from gscheck.core.policy import DEFAULT_POLICY
from gscheck.ops.fault import FaultForm
from gscheck.ops.sampling.expectation import SamplerExpectation
from gscheck.ops.sampling.faults import memory, precision
from gscheck.ops.sampling.faults.base import Faulty
from gscheck.ops.sampling.faults.registry import FaultRegistry
from gscheck.ops.sampling.faults.simulator import SamplerSimulator
from gscheck.ops.sampling.filters import Filter
from gscheck.ops.sampling.rounding import FilterLimits, RoundingModel, Window, WindowSums
from gscheck.ops.sampling.sampler import Sampler

SHIFT = 0.3
X = np.random.default_rng(0).normal(size=(2, 5, 4, 6)).astype(np.float32)
ELEMENTS = np.arange(X.size)


class Shift(Sampler):
    """A toy operator, which moves the image by a fraction of a pixel along every axis and clamps at the edges."""

    pads_with_zeros = False

    def __init__(self, x):
        super().__init__(x, x.shape[2:], "linear", DEFAULT_POLICY.working_precision("float32"))

    def position(self, points, axis):
        return points // axis.stride % axis.size + SHIFT

    def pad(self, index, axis):
        return index.clip(0, axis.size - 1) * axis.stride

    def all_taps(self, points):
        return [self.taps_at(self.position(points, axis), axis) for axis in self.axes]


class ShiftRounding(RoundingModel):
    DRIFT = 1e-6

    def __init__(self, sampler):
        super().__init__(sampler, [FilterLimits(taps=2, gain=1, weight_errors=4)] * len(sampler.axes))

    def nearest_indices(self, points, axis, *, open_answers):
        return [np.rint(self.sampler.position(points, axis)).astype(int)]

    def window(self, points, axis):
        position = self.sampler.position(points, axis)
        index = np.ceil(position).astype(int) + np.array([[-1], [0], [1]])
        weight, shift, error = Filter("linear").bounds(abs(index - position), self.DRIFT)
        return Window(self.sampler.pad(index, axis), weight, shift, error * self.precision.unit, self.least_weight)

    def window_sums(self):
        return [WindowSums(shifts=2 * self.DRIFT, errors=4 * self.precision.unit)] * len(self.sampler.axes)


class FaultyShift(Faulty, Shift):
    pass


class ShiftSimulator(SamplerSimulator):
    def new_sampler(self, sampler_class, keywords):
        return sampler_class(self.correct.x)


def shifted_in_float32(x):
    for axis in (2, 3):
        size = x.shape[axis]
        following = x.take(np.minimum(np.arange(size) + 1, size - 1), axis)
        x = x + np.float32(SHIFT) * (following - x)
    return x


def test_the_bound_admits_a_correct_kernel_and_little_more():
    sampler = Shift(X)
    expectation = SamplerExpectation(ShiftRounding(sampler), sampler.run())
    accepted = expectation.accepted_range(ELEMENTS, open_answers=False)
    actual = shifted_in_float32(X).ravel()
    assert accepted.admits(actual).all()
    assert not accepted.admits(actual + np.float32(1e-4)).any()
    assert accepted.spread(expectation.values.ravel()).max() <= expectation.widest_error()


@pytest.mark.parametrize(
    ("shared", "invisible"),
    [
        (memory.faults, {"offset_in_16_bits", "offset_in_float32", "past_dispatch_limit"}),
        (
            precision.faults,
            {
                "float32_result",
                "subnormals_flushed",
                "small_values_flushed",
                "nonfinite_pixels_dropped",
                "wrong_output_type",
            },
        ),
    ],
)
def test_shared_faults_run_as_mix_ins(shared, invisible):
    """`invisible` names the faults that change no value of a small, ordinary float32 image."""
    registry = FaultRegistry()
    registry.include(shared, list(shared.members), base=FaultyShift)
    sampler = Shift(X)
    reference = sampler.run()
    simulate = ShiftSimulator(SimpleNamespace(keywords={}, attrs={}), sampler).at(ELEMENTS, reference.ravel())
    unchanged = set()
    for name, fault in registry.members.items():
        outputs = [simulate([FaultForm(fault, variant)]).values for variant in range(fault.variant_count)]
        if all(np.array_equal(output, reference.ravel()) for output in outputs):
            unchanged.add(name)
    assert unchanged == invisible
