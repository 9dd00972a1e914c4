"""One cell of the table: would a kernel with some fault have done on this case what the backend did?"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import PRECISION, Array, is_float
from gscheck.core.failure_data import OutputSample
from gscheck.core.node import Opset
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.judge.compare import Criterion, allowance, distance
from gscheck.judge.expected import Expected
from gscheck.ops import find_operator
from gscheck.ops.fault import FaultForm, FaultSimulator, Simulate, SimulatedOutput
from gscheck.ops.inexact import underflow_limit
from gscheck.ops.space import Point
from gscheck.oracle.expected import expect

#: One thing is clearly larger than another if it is this many times as large. So many wrong elements are clear, too.
CLEARLY = 16
#: "Most" means this share.
MOST = 3 / 4
#: A kernel that computes in a narrow type seldom errs by more than this many roundings of its largest value.
NOISE_ROUNDINGS = 32
#: On a case that passed, a fault is simulated on this many elements.
_ELEMENTS_OF_A_PASS = 192
#: A simulation takes fewer elements where they would have more terms than this between them.
_TERMS_OF_A_SAMPLE = 20_000


class Likeness(Enum):
    NONE = auto()
    OVERLAPS = auto()  # The fault would spoil most of the same elements, but with other values.
    REPRODUCES = auto()


class Cell(NamedTuple):
    """How a fault compares with a failure. The flags are those of a `Suspect`."""

    likeness: Likeness
    weak: bool = False
    vague: bool = False
    presumed: bool = False
    partial: bool = False


class Replay:
    """A case that is opened again. Its inputs and its reference are built only if they are needed."""

    def __init__(self, case: Case, opset: int | None, policy: Policy, output: int = 0) -> None:
        """`opset` is the one at which the backend ran it, since some faults depend on how attributes are spelled.

        `output` is the number of the output that the simulator and the criterion are for.
        """
        assert case.node is not None
        self.operator = find_operator(case.op)
        node = case.node.with_cached_inputs()
        as_run = Opset(opset or node.opset.version, node.opset.domain)
        # A node of an old model is judged as the version converter made it, and cannot be moved back.
        if as_run != node.opset and not self.operator.versions.violation_if_moved(node, as_run):
            node = replace(node, opset=as_run)
        self.case, self.node = replace(case, node=node), node
        self.policy = policy
        self.output = output
        self.path = self.operator.traits(node)
        self._precision = policy.working_precision(*(tensor.dtype for tensor in node.inputs if tensor))

    @staticmethod
    def of(result: Result, case: Case, policy: Policy) -> "Replay":
        return Replay(result.as_answered(case), result.opset, policy, result.errors.worst_output)

    @cached_property
    def point(self) -> Point:
        assert self.operator.space is not None
        return self.operator.space.measure(self.path, self.operator.call(self.node))

    @cached_property
    def simulator(self) -> FaultSimulator:
        assert self.operator.catalogue is not None
        return self.operator.catalogue.simulator(self.operator.call(self.node).for_output(self.output))

    @cached_property
    def criterion(self) -> Criterion:
        expected = expect(self.case, self.policy)
        assert isinstance(expected, Expected), "an operator that has a catalogue has a reference"
        return expected.criteria[self.output]

    def noise(self, forms: Sequence[FaultForm], *outputs: Array) -> float:
        """How far a kernel that rounds to a narrow type at every step may be from a simulation, which does not."""
        precision = self._precision
        if any(form.fault.is_noisy for form in forms):
            precision = replace(precision, kernel="float16")
        elif not precision.has_narrow_values:
            return 0.0
        largest = max(float(_finite_sizes(values).max(initial=0)) for values in outputs)
        return NOISE_ROUNDINGS * (PRECISION[precision.kernel].unit * largest + underflow_limit(precision))

    @cached_property
    def _some_elements(self) -> tuple[Array, Array, Simulate]:
        """The first and the last element are among them, since that is where guards and tails go wrong."""
        size = self.node.outputs[self.output].size
        count = min(_ELEMENTS_OF_A_PASS, _affordable(self))
        elements = np.arange(min(size, count))
        if size > count:
            elements = np.concatenate([[0, size - 1], np.random.default_rng(0).integers(size, size=count)])
        simulate = self.simulator.at(elements)
        return elements, simulate([]).values, simulate

    @cached_property
    def _other_outputs(self) -> list["Replay"]:
        numbers = range(len(self.node.outputs))
        return [Replay(self.case, None, self.policy, number) for number in numbers if number != self.output]

    def would_fail_with(self, form: FaultForm) -> bool:
        """Whether a kernel with this fault would clearly fail the case, however it rounds."""
        return form.fault.applies(self.path) and any(each._is_spoilt_by(form) for each in (self, *self._other_outputs))

    def _is_spoilt_by(self, form: FaultForm) -> bool:
        elements, right, simulate = self._some_elements
        values, _, stray = simulate([form])
        # A real kernel rounds otherwise than the simulation, so a part of each error must be enough to fail it.
        errors = distance(values, right) * (1 - MOST)
        changed = (errors > self.noise([form], values, right)) & ~stray
        if form.fault.narrows_to and not is_float(values.dtype):
            changed &= distance(values, right) > 1  # The slightest change of rounding can tip an integer.
        if not changed.any():  # This spares the reference for most cases.
            return False
        changed &= errors > allowance(right, self.criterion.tolerance)
        if changed.any():
            changed[changed] = errors[changed] > self.criterion.rounding_bound(elements[changed])
        return bool(self.criterion.rejects(values[changed], elements[changed]).any())


class Failure:
    """A replayed case, and a sample of what the backend returned. Each mask has one entry for each sampled element."""

    def __init__(self, replay: Replay, sample: OutputSample) -> None:
        self.replay = replay
        self._sample = sample.thinned(_affordable(replay))
        self._errors = distance(self._sample.actual, self._sample.reference)
        #: What a simulation's time depends on. Some of it is spent on whole axes, however few the elements.
        self.terms = replay.simulator.terms * (len(self._sample.elements) + CLEARLY)

    @cached_property
    def _simulate(self) -> Simulate:
        return self.replay.simulator.at(self._sample.elements)

    @cached_property
    def _rounding(self) -> Array:
        """The rounding bound. Most simulations are so near the backend's values, or so far, that it is not needed."""
        return self.replay.criterion.accepted_range(self._sample.elements, open_answers=True).spread(
            self._sample.reference
        )

    @np.errstate(all="ignore")
    def compare(self, forms: Sequence[FaultForm]) -> Cell:
        sample, simulated = self._sample, self._simulate(forms)
        misses = self._misses(simulated, self.replay.noise(forms, simulated.values, sample.reference))
        if not misses[sample.wrong].any():
            # Many bugs give zeros or NaN, so those are no evidence unless the fault also says just where they lie.
            telling = sample.wrong if misses.any() else np.ones_like(misses)
            is_blank = not _finite_sizes(sample.actual[telling]).any()
            is_vague = is_blank or simulated.garbage[sample.wrong].all() or any(form.fault.is_noisy for form in forms)
            if not (misses.any() and (is_vague or self._is_slight)):
                return Cell(Likeness.REPRODUCES, self._is_slight, bool(is_vague), partial=bool(misses.any()))
        errors = distance(simulated.values, sample.reference)
        is_alike = np.maximum(errors, self._errors) / CLEARLY**2 <= np.minimum(errors, self._errors)
        spoils = simulated.garbage | (is_alike & (errors > sample.tolerated))
        return Cell(Likeness.OVERLAPS if spoils[sample.wrong].mean() >= 1 / 2 else Likeness.NONE)

    def is_given_exactly_by(self, form: FaultForm) -> bool:
        """To reproduce a failure, it is enough to come far nearer to the wrong values than the right ones are."""
        sample = self._sample
        return bool((distance(sample.actual, self._simulate([form]).values) <= sample.tolerated)[sample.wrong].all())

    def _misses(self, simulated: SimulatedOutput, noise: float) -> Array:
        """A mask of the elements where the simulation is not within rounding of what the backend gave.

        It is true for all unless the simulation is much nearer than the right value to most of the wrong ones.
        """
        sample, values, garbage = self._sample, simulated.values, simulated.garbage
        gaps = distance(sample.actual, values)
        if noise:
            largest = PRECISION[self.replay.policy.precision or "float16"].largest
            gaps[~np.isfinite(sample.actual) & (_finite_sizes(values) > largest)] = 0
        exact = sample.wrong & ~garbage
        is_nearer = (gaps <= self._errors / 2) & np.isfinite(gaps) & (self._errors > 0)
        if np.count_nonzero(is_nearer & exact) < MOST * np.count_nonzero(exact) or not self._fits_garbage(simulated):
            return np.ones_like(garbage)

        # A faulty kernel may sample where the image is steeper, and so round more than the bound allows here.
        slack = np.where(sample.wrong, np.where(is_nearer, self._errors / CLEARLY, 0), sample.tolerated) + noise
        far = ~garbage & ((gaps > slack) | np.isinf(gaps))
        if far.any():
            far &= (gaps > slack + 2 * self._rounding) | np.isinf(gaps)  # The kernel and the simulation both round.
        if far.any() and not far[sample.wrong].any():
            # Where the backend is right, it is enough that the simulation is right too.
            far[far] = self.replay.criterion.rejects(values[far], sample.elements[far])
        return np.asarray(far)

    def _fits_garbage(self, simulated: SimulatedOutput) -> bool:
        """Garbage could be any value, so it would explain any error.

        It counts only if the backend is wrong at most of those elements, and if either they are blank or other elements
        are right. For example, a kernel that is right in channels 0 to 3 and returns noise in channel 4 has an
        unwritten tail, and one that returns noise everywhere gets no name.
        """
        sample, garbage = self._sample, simulated.garbage
        if not garbage.any():
            return True
        # Where the right value is 0, an unwritten element is often right by chance, so it says nothing.
        telling = garbage & (distance(np.zeros_like(sample.reference), sample.reference) > sample.tolerated)
        is_blank = (sample.actual[garbage] == 0).all() or np.isnan(sample.actual[garbage]).all()
        is_mostly_wrong = np.count_nonzero(telling & sample.wrong) >= MOST * np.count_nonzero(telling)
        return bool(is_mostly_wrong and (is_blank or np.count_nonzero(~garbage) >= CLEARLY / 2))

    @cached_property
    def _is_slight(self) -> bool:
        """Whether there are only a few errors of a few roundings each, which some fault would match by chance."""
        wrong = self._sample.wrong
        if np.count_nonzero(wrong) >= CLEARLY or np.isinf(self._errors[wrong]).any():
            return False
        bound = self.replay.criterion.rounding_bound(self._sample.elements[wrong])
        return bool((self._errors[wrong] <= CLEARLY * bound).all())


def _affordable(replay: Replay) -> int:
    """How many elements to simulate at most. With hundreds of taps each, a few say as much as many."""
    return max(_TERMS_OF_A_SAMPLE // replay.simulator.terms, 2 * CLEARLY)


def _finite_sizes(values: Array) -> Array:
    """The absolute values in float64, with 0 for NaN and the infinities."""
    with np.errstate(all="ignore"):
        sizes = abs(values.astype(np.float64))
    return np.where(np.isfinite(sizes), sizes, 0.0)
