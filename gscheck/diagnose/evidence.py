"""A sample of a failed output, and the test of whether a simulated fault reproduces it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, name_of
from gscheck.core.failure_data import OutputSample
from gscheck.core.result import Suspect
from gscheck.judge.compare import Criterion, distance
from gscheck.ops.fault import FaultForm, SimulatedOutput

# This many wrong elements are clear evidence. So is one element that is off by this many times its rounding bound.
CLEAR_COUNT = 16
_CLEAR_FACTOR = 16
# A simulation may differ from the kernel by the slope times the error of a position. That is allowed for as this many
# roundings of the largest value, which suits a position of a few thousand pixels, but never as more than a fixed share.
_SLOPE_ROUNDINGS = 2048
_MAX_SLOPE_SHARE = 1e-4
#: All extra allowance stays below this share of the error that is to be explained.
_MAX_SHARE_OF_ERROR = 1 / 16
#: Two errors are alike if neither is more than this many times the other.
LIKE_ERROR_RATIO = 30
#: An integer error above this is clearly more than a choice between truncating and rounding.
_CLEAR_INTEGER_ERROR = 4
#: A fault that leaves garbage needs this many other elements to match, unless the garbage is all zeros or all NaN.
_MIN_MATCHES_BESIDE_GARBAGE = 8


class Fit(NamedTuple):
    """A variant of a fault that reproduces a failure. The flags are those of a `Suspect`."""

    variant: FaultForm
    together: bool = False
    weak: bool = False
    vague: bool = False
    presumed: bool = False

    def as_suspect(self) -> Suspect:
        fault = self.variant.fault
        return Suspect(fault.name, fault.description, fault.fix, self.together, self.weak, self.vague, self.presumed)


class Evidence:
    """Compares simulations with one sample. Every mask here has one entry for each of the sample's elements.

    Most simulations are either very near the backend's values or far from them. Only the rest need the rounding bound,
    for which `criterion` must compute the case's reference again.
    """

    def __init__(self, sample: OutputSample, criterion: Callable[[], Criterion]) -> None:
        self.sample = sample
        self._criterion = criterion
        self._error = distance(sample.actual, sample.reference)

    @cached_property
    def _rounding(self) -> Array:
        """The kernel and the simulation both round, so they may differ by twice the bound."""
        criterion = self._criterion()
        accepted = criterion.accepted_range(self.sample.elements, open_answers=not criterion.pinned)
        with np.errstate(over="ignore"):
            return 2 * accepted.spread(self.sample.reference)

    def is_reproduced_by(self, simulated: SimulatedOutput, noise: float = 0.0) -> bool:
        """`noise` makes the test looser, for a fault that rounds at every step. See `Fault.noise`."""
        gap = distance(self.sample.actual, simulated.values)
        if noise:
            limit = noise * finite_magnitude(self.sample.reference).max()
            return bool((gap <= limit).all() or (gap <= limit + self._rounding).all())
        if (self.sample.wrong & ~simulated.garbage & ~self._is_nearer_than_reference(gap)).any():
            return False
        return bool(self.explained_by(simulated).all())

    def is_overlapped_by(self, simulated: SimulatedOutput) -> bool:
        """Whether the simulation is wrong too, and by about as much, at most of the backend's wrong elements."""
        error = distance(simulated.values, self.sample.reference)
        is_alike = np.maximum(error, self._error) / LIKE_ERROR_RATIO <= np.minimum(error, self._error)
        spoilt = simulated.garbage | (is_alike & (error > self.sample.tolerated))
        return bool(2 * np.count_nonzero(spoilt & self.sample.wrong) >= np.count_nonzero(self.sample.wrong))

    def is_vague(self, simulated: SimulatedOutput) -> bool:
        """Whether the simulation's values at the backend's wrong elements are no evidence for it.

        That is so if they are garbage. It is also so if the whole sample is 0 or not finite, as many bugs give that.
        """
        sample = self.sample
        is_blank = not finite_magnitude(sample.actual).any()
        return bool(simulated.garbage[sample.wrong].all() or is_blank)

    def matches(self, simulated: SimulatedOutput) -> Array:
        """A mask of the elements where the simulation gives what the backend gave."""
        sample, values = self.sample, simulated.values
        gap = distance(sample.actual, values)
        extra = self._extra_rounding(values)
        possible = ~sample.wrong | self._is_nearer_than_reference(gap)
        # At a right element, it is enough that the simulated value would pass too.
        is_tolerated = distance(values, sample.reference) <= sample.tolerated
        matches: Array = possible & np.where(sample.wrong, gap <= extra, is_tolerated | (gap == 0))

        in_doubt = possible & ~matches & ~simulated.garbage
        if in_doubt.any():
            matches |= in_doubt & (gap <= self._rounding + np.where(sample.wrong, extra, 0))
            right = in_doubt & ~matches & ~sample.wrong
            matches[right] = ~self._criterion().rejects(values[right], sample.elements[right])
        return matches

    def _is_nearer_than_reference(self, gap: Array) -> Array:
        """At a wrong element a simulation must come much nearer than the right value does, however wide the bound."""
        return np.asarray((gap <= self._error / 2) & np.isfinite(gap) & (self._error > 0))

    def _extra_rounding(self, values: Array) -> Array:
        """A faulty kernel may sample where the image is steeper, and so round more than the bound allows here."""
        precision = PRECISION.get(name_of(values.dtype))
        if precision is None:
            # An integer may be truncated or rounded. Allow for that only if the error is clearly larger.
            return np.where(self._error > _CLEAR_INTEGER_ERROR, 1.0, 0.0)
        magnitude = finite_magnitude(values)
        with np.errstate(all="ignore"):
            from_slope = min(_SLOPE_ROUNDINGS * precision.unit, _MAX_SLOPE_SHARE) * magnitude.max()
            from_cast = 2 * precision.unit * magnitude
            return np.asarray(np.minimum(from_slope + from_cast, self._error * _MAX_SHARE_OF_ERROR))

    def explained_by(self, simulated: SimulatedOutput) -> Array:
        """Like `matches`, but also for a fault that leaves some elements as garbage, such as by not writing them.

        Garbage could be any value, so it would explain any error. It counts only if the backend is wrong at three
        quarters of those elements, and if either they are blank (all 0 or all NaN) or several other elements match.
        For example, a kernel that is right in channels 0 to 3 and returns noise in channel 4 has an unwritten tail;
        one that returns noise everywhere gets no name.
        """
        sample, garbage = self.sample, simulated.garbage
        matches = self.matches(simulated)
        if not garbage.any():
            return matches
        # Where the right value is 0, an unwritten element is often right by chance, so it says nothing.
        informative = garbage & (distance(np.zeros_like(sample.reference), sample.reference) > sample.tolerated)
        mostly_wrong = 4 * (informative & ~sample.wrong).sum() <= informative.sum()
        blank = bool((sample.actual[garbage] == 0).all() or np.isnan(sample.actual[garbage]).all())
        others_match = (~garbage & matches).sum() >= _MIN_MATCHES_BESIDE_GARBAGE
        return np.where(garbage, mostly_wrong and (blank or others_match), matches)

    @property
    def is_weak(self) -> bool:
        """Whether there are only a few errors of a few roundings each, which some fault would match by chance."""
        if self.sample.wrong.sum() >= CLEAR_COUNT:
            return False
        # An open element's range is wide because it has several answers, so it is no measure of rounding.
        is_open = self._criterion().expectation.open_mask().flat[self.sample.elements]
        slight = (self._error <= _CLEAR_FACTOR * self._rounding / 2) & ~is_open
        return bool(slight[self.sample.wrong].all())


def finite_magnitude(values: Array) -> Array:
    """The absolute values in float64, with 0 for NaN and the infinities."""
    with np.errstate(all="ignore"):
        sizes = abs(values.astype(np.float64))
    return np.where(np.isfinite(sizes), sizes, 0.0)
