"""A sample of a failed output, and the test of whether a simulated fault reproduces it."""

import numpy as np

from gscheck.judge.compare import Criterion, distance
from gscheck.model.dtypes import PRECISION, Array, name_of
from gscheck.ops.fault import SimulatedOutput

# This many wrong elements are clear evidence. So is one element that is off by this many times its rounding bound.
_CLEAR_COUNT = 16
_CLEAR_FACTOR = 16
# A simulation may differ from the kernel by the slope times the error of a position. That is allowed for as this many
# roundings of the largest value, which suits a position of a few thousand pixels, but never as more than a fixed share.
_SLOPE_ROUNDINGS = 2048
_MAX_SLOPE_SHARE = 1e-4
#: All extra allowance stays below this share of the error that is to be explained.
_MAX_SHARE_OF_ERROR = 1 / 16
#: An integer error above this is clearly more than a choice between truncating and rounding.
_CLEAR_INTEGER_ERROR = 4
#: A fault that leaves garbage needs this many other elements to match, unless the garbage is all zeros or all NaN.
_MIN_MATCHES_BESIDE_GARBAGE = 8


class Evidence:
    """Some elements of a failed output, both wrong and right ones. Every array here has one entry for each."""

    def __init__(self, actual: Array, criterion: Criterion, wrong: Array, elements: Array) -> None:
        self.elements = elements
        self.wrong = wrong[elements]
        self._criterion = criterion
        self._actual = actual.reshape(-1)[elements]
        self._reference = criterion.expectation.values.flat[elements]
        self._error = distance(self._actual, self._reference)
        accepted = criterion.accepted_range(elements, open_answers=not criterion.pinned)
        # The kernel and the simulation both round, so they may differ by twice the bound.
        with np.errstate(over="ignore"):
            self._rounding = 2 * accepted.spread(self._reference)
        self._matches: dict[bytes, Array] = {}

    def matches(self, simulated: SimulatedOutput) -> Array:
        """A mask of the elements where the simulation gives what the backend gave."""
        key = simulated.values.tobytes()  # On one small case, many faults give the same values.
        if key not in self._matches:
            self._matches[key] = self._match(simulated.values)
        return self._matches[key]

    def _match(self, values: Array) -> Array:
        gap = distance(self._actual, values)
        # At a wrong element, the simulation must come much nearer than the right value does, however wide the bound.
        limit = np.minimum(self._rounding + self._extra_rounding(values), self._error / 2)
        reproduces_error = (gap <= limit) & (self._error > 0)
        # At a right element, it is enough that the simulated value would pass too.
        also_right = (gap <= self._rounding) | self._would_pass(values)
        return np.asarray(np.where(self.wrong, reproduces_error, also_right))

    def _extra_rounding(self, values: Array) -> Array:
        """A faulty kernel may sample where the image is steeper, and so round more than the bound allows here."""
        precision = PRECISION.get(name_of(values.dtype))
        if precision is None:
            # An integer may be truncated or rounded. Allow for that only if the error is clearly larger.
            return np.where(self._error > _CLEAR_INTEGER_ERROR, 1.0, 0.0)
        magnitude = _finite_magnitude(values)
        with np.errstate(all="ignore"):
            from_slope = min(_SLOPE_ROUNDINGS * precision.unit, _MAX_SLOPE_SHARE) * magnitude.max()
            from_cast = 2 * precision.unit * magnitude
            return np.asarray(np.minimum(from_slope + from_cast, self._error * _MAX_SHARE_OF_ERROR))

    def _would_pass(self, values: Array) -> Array:
        """Only the entries for right elements have a meaning."""
        in_doubt = ~self.wrong & (values != self._reference)
        passes: Array = ~in_doubt
        if in_doubt.any():
            passes[in_doubt] = ~self._criterion.rejects(values[in_doubt], self.elements[in_doubt])
        return passes

    def explained_by(self, simulated: SimulatedOutput) -> Array:
        """Like `matches`, but also for a fault that leaves some elements as garbage, such as by not writing them.

        Garbage could be any value, so it would explain any error. It counts only if the backend is wrong at three
        quarters of those elements, and if either they are blank (all 0 or all NaN) or several other elements match.
        For example, a kernel that is right in channels 0 to 3 and returns noise in channel 4 has an unwritten tail;
        one that returns noise everywhere gets no name.
        """
        matches = self.matches(simulated)
        garbage = simulated.garbage
        if not garbage.any():
            return matches
        # Where the right value is 0, an unwritten element is often right by chance, so it says nothing.
        informative = garbage & (self._reference != 0)
        mostly_wrong = 4 * (informative & ~self.wrong).sum() <= informative.sum()
        blank = bool((self._actual[garbage] == 0).all() or np.isnan(self._actual[garbage]).all())
        others_match = (~garbage & matches).sum() >= _MIN_MATCHES_BESIDE_GARBAGE
        return np.where(garbage, mostly_wrong and (blank or others_match), matches)

    def is_near(self, simulated: SimulatedOutput, noise: float) -> bool:
        """A looser test, for a fault that rounds at every step. See `Fault.noise`."""
        limit = self._rounding + noise * _finite_magnitude(self._reference).max()
        return bool((distance(self._actual, simulated.values) <= limit).all())

    @property
    def is_weak(self) -> bool:
        """Whether there are only a few errors of a few roundings each, which some fault would match by chance."""
        # An open element's range is wide because it has several answers, so it is no measure of rounding.
        is_open = self._criterion.expectation.open_mask().flat[self.elements]
        slight = (self._error <= _CLEAR_FACTOR * self._rounding / 2) & ~is_open
        return bool(self.wrong.sum() < _CLEAR_COUNT and slight[self.wrong].all())


def _finite_magnitude(values: Array) -> Array:
    """The absolute values in float64, with 0 for NaN and the infinities."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(abs(values.astype(np.float64)), posinf=0))
