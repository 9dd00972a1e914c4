"""Compare simulations with the output of a kernel that computes in a narrow type.

A simulation computes at full precision, so even the right fault misses such a kernel's values by its rounding. The
rounding bound is no measure of that, since it holds for the pixels that a correct kernel reads, and not a faulty one.
"""

from collections.abc import Callable

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, is_float
from gscheck.core.failure_data import OutputSample
from gscheck.core.policy import WorkingPrecision
from gscheck.diagnose.evidence import Evidence, finite_magnitude
from gscheck.judge.compare import Criterion, distance
from gscheck.ops.fault import SimulatedOutput
from gscheck.ops.inexact import underflow_limit

#: A real kernel seldom errs by more than this many roundings of its largest value. No verdict depends on this.
_NOISE_ROUNDINGS = 32


def rounding_noise(precision: WorkingPrecision, *outputs: Array) -> float:
    """How far a kernel that has a fault may be from the simulation of that fault, for outputs of about these values."""
    largest = max(float(finite_magnitude(values).max(initial=0)) for values in outputs)
    final_cast = 0 if is_float(outputs[0].dtype) else 1
    return _NOISE_ROUNDINGS * (PRECISION[precision.kernel].unit * largest + underflow_limit(precision)) + final_cast


class NarrowEvidence(Evidence):
    def __init__(self, sample: OutputSample, criterion: Callable[[], Criterion], precision: WorkingPrecision) -> None:
        super().__init__(sample, criterion)
        self._precision = precision

    def is_reproduced_by(self, simulated: SimulatedOutput, noise: float = 0.0) -> bool:
        """`matches` allows for noise already. With a fault's own on top of it, any slight error would fit."""
        return bool(self.explained_by(simulated).all())

    def matches(self, simulated: SimulatedOutput) -> Array:
        """Noise may be as large as a slight error, so it excuses one only if the fault explains most of the others."""
        sample, values = self.sample, simulated.values
        gap = distance(sample.actual, values)
        is_close = gap <= rounding_noise(self._precision, values, sample.reference)
        overflows = ~np.isfinite(sample.actual) & (finite_magnitude(values) > PRECISION[self._precision.kernel].largest)
        is_nearer = self._is_nearer_than_reference(gap) | overflows
        explains_most = 2 * np.count_nonzero(is_nearer & sample.wrong) > np.count_nonzero(sample.wrong)
        matches: Array = overflows | (is_close & (is_nearer | explains_most | ~sample.wrong))
        return matches if matches.all() else matches | super().matches(simulated)
