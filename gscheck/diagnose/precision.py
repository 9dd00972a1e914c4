"""Find out whether a backend fails only because it computes in a narrower type than the run allowed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.dtypes import PRECISION, Array, is_float
from gscheck.core.node import Call
from gscheck.core.policy import KernelPrecision, NarrowerFit, Policy, Thoroughness
from gscheck.core.result import FailureKind, Result
from gscheck.core.tensor import Output
from gscheck.core.traits import Traits
from gscheck.diagnose.cases import MAX_PASSES, SMALL_SIZE, Cases
from gscheck.diagnose.cover import groups_of
from gscheck.diagnose.replay import MOST, NOISE_ROUNDINGS, Replay
from gscheck.judge.compare import Criterion, distance
from gscheck.judge.outputs import TIGHT_TOLERANCE
from gscheck.ops import built_in_reference
from gscheck.ops.fault import Fault

#: The precisions that kernels have in practice. The one that allows the least comes first.
_CANDIDATES = (
    KernelPrecision(positions="float32"),
    KernelPrecision("float32"),
    KernelPrecision("float16"),
    KernelPrecision(positions="float16"),
    KernelPrecision("float16", "float16"),
    KernelPrecision("bfloat16"),
    KernelPrecision("bfloat16", "bfloat16"),
)
#: A precision must explain this share of the failures. One that only leaves them open would hide a fault.
_MIN_SHARE_EXPLAINED = 0.25
#: A sum of more terms than this may round by as much as its value in any 16-bit type, and its bound is very slow.
_MAX_TERMS = 1024
#: The bound adds up the worst case of every step, so most real rounding errors are below this share of it.
_TYPICAL_SHARE_OF_BOUND = 1 / 4


def with_narrower_fit(
    cases: Cases, results: Sequence[Result], new: Sequence[int], faults: Sequence[Fault], present: KernelPrecision
) -> Iterator[tuple[int, Result]]:
    """If one precision accepts all the wrong values of the `new` failures, yield those with that recorded."""
    failures = {place: results[place] for place in new if results[place].failure is FailureKind.WRONG_VALUES}
    # Any precision replaces a stated tolerance, so a failure that only the tolerance caused needs no second look.
    sampled = {place: result for place, result in failures.items() if result.cause != TIGHT_TOLERANCE}
    if not sampled or any(result.errors.sample is None for result in sampled.values()):
        return
    by_name = {fault.name: fault for fault in faults}
    rejudged = cache(lambda place: Rejudged(cases.replay(place), sampled[place]))

    def has_real_fault(place: int, precision: KernelPrecision) -> bool:
        clear = [by_name[each.name] for each in sampled[place].evidence.suspects if each.is_clear]
        return bool(clear) and not any(fault.is_allowed_at(precision) for fault in clear)

    # The failures that are likeliest to lie beyond any rounding are judged again, and some others.
    likeliest = sorted(
        sampled,
        key=lambda place: (
            not has_real_fault(place, _CANDIDATES[-1]),
            not sampled[place].errors.nonfinite,
            -sampled[place].errors.relative,
        ),
    )
    chosen = sorted(
        {*likeliest[:MAX_PASSES], *cases.shuffled(sampled)[: MAX_PASSES // 2]},
        key=lambda place: sampled[place].facts.size,
    )
    chosen = [
        place
        for place, total in zip(chosen, np.cumsum([sampled[place].facts.size for place in chosen]), strict=True)
        if total <= 2 * MAX_PASSES * SMALL_SIZE
    ] or chosen[:1]
    needed = _MIN_SHARE_EXPLAINED * len(chosen)
    too_loose: list[KernelPrecision] = []
    for precision in _candidates(present):
        # A failure that a real fault reproduces does not speak for a precision, even if it lies inside the bound.
        witnesses = [place for place in chosen if not has_real_fault(place, precision)]
        if len(witnesses) < needed or any(map(precision.allows, too_loose)):
            continue
        rejected = next((place for place in chosen if rejudged(place).at(precision) is Rejudgement.REJECTED), None)
        if rejected is not None:
            chosen.sort(key=lambda place: place != rejected)  # It may well rule out the next precision too.
        elif sum(rejudged(place).at(precision) is Rejudgement.EXPLAINED for place in witnesses) >= needed:
            cause = _common_cause(cases, results, sampled, by_name, precision)
            # A float32 failure that this precision merely leaves open is not the arithmetic of a float16 kernel.
            explained = {
                _type_of(sampled[place]) for place in chosen if rejudged(place).at(precision) is Rejudgement.EXPLAINED
            }
            for place, result in failures.items():
                has_cause = cause and (place not in chosen or _type_of(result) in explained)
                checked = Thoroughness.PRESUMED if place in sampled else Thoroughness.WHOLE
                result = result.changed(
                    narrower=NarrowerFit(precision, rejudged(place).checked if place in chosen else checked)
                )
                yield place, result.changed(cause=cause, suspects=(), overlaps=()) if has_cause else result
            return
        else:
            too_loose.append(precision)  # It accepts errors that are no rounding, and a looser one would hide more.


def _type_of(result: Result) -> str:
    return result.facts.traits[Traits.TYPE_LABEL]


def _candidates(present: KernelPrecision) -> Iterator[KernelPrecision]:
    for candidate in _CANDIDATES:
        combined = KernelPrecision(candidate.values or present.values, candidate.positions or present.positions)
        if combined != present and combined.allows(present):
            yield combined


def _common_cause(
    cases: Cases,
    results: Sequence[Result],
    failures: Mapping[int, Result],
    faults: Mapping[str, Fault],
    precision: KernelPrecision,
) -> str:
    """A kernel that rounds at every step fits one narrow fault here and another there, but it has only one cause.

    This is empty if one fault accounts for most of the failures. It is also empty if no narrow fault comes near any of
    them, since a slight error of any cause would lie inside the bound.
    """
    near = {
        name
        for result in failures.values()
        for name in (*result.evidence.overlaps, *(each.name for each in result.evidence.suspects))
    }
    named = [len(group.places) for group in groups_of(results, cases.places) if group.suspect]
    if not any(faults[name].narrows_to for name in near) or max(named, default=0) >= MOST * len(failures):
        return ""
    return f"arithmetic with {precision}"


class Rejudgement(Enum):
    REJECTED = auto()  # Some value is wrong at that precision too.
    UNCHECKED = auto()  # That precision accepts the values, but they are no evidence for it.
    EXPLAINED = auto()


class _Excerpt(NamedTuple):
    call: Call
    output: Output
    reference: Array
    elements: Array  # Where the failure's values belong in `output`.


class Rejudged:
    """A failure that still has its sample."""

    def __init__(self, replay: Replay, result: Result) -> None:
        self._replay = replay
        self._node, self._operator, self._policy = replay.node, replay.operator, replay.policy
        self._elements, self._values = _wrong_values(result)
        self.checked = Thoroughness.WHOLE if len(self._elements) == result.counts.wrong else Thoroughness.SAMPLE
        self._relative_error = result.errors.relative
        self._outcomes: dict[KernelPrecision, Rejudgement] = {}

    def at(self, precision: KernelPrecision) -> Rejudgement:
        if precision not in self._outcomes:
            self._outcomes[precision] = self._judge(self._policy.at(precision))
        return self._outcomes[precision]

    def _judge(self, policy: Policy) -> Rejudgement:
        if self._operator.catalogue and self._replay.simulator.terms > _MAX_TERMS:
            return Rejudgement.REJECTED
        call, output, reference, elements = self._excerpt
        (expectation,) = self._operator.expectations(call, [reference], policy)
        criterion = Criterion(output, expectation, policy.tolerance, policy.arithmetic, policy.kernel_precision)
        if criterion.rejects(self._values, elements).any():
            return Rejudgement.REJECTED
        open_share = criterion.inconclusive_mask().flat[elements].mean()
        is_explained = open_share <= 0.5 and self._looks_like_rounding(criterion, elements)
        return Rejudgement.EXPLAINED if is_explained else Rejudgement.UNCHECKED

    def _looks_like_rounding(self, criterion: Criterion, elements: Array) -> bool:
        """The bound of a 16-bit type is wide enough to hold a real bug too."""
        errors = distance(self._values, criterion.expected[elements])
        if not is_float(self._values.dtype) and errors.max() <= 1:
            return False  # Another cast gives such errors at any precision.
        values, positions = criterion.precision.values, criterion.precision.position_type
        if (
            values in ("float16", "bfloat16")
            and positions == "float32"
            and self._relative_error > NOISE_ROUNDINGS * PRECISION[values].unit
        ):
            return False
        bound = criterion.rounding_bound(elements)
        is_near_the_bound = (errors > _TYPICAL_SHARE_OF_BOUND * bound) & (bound > 0)
        return bool(is_near_the_bound.mean() < 0.5)

    @cached_property
    def _excerpt(self) -> _Excerpt:
        assert self._operator.bound is not None, "only an operator that has a bound keeps a sample"
        number = self._replay.output
        call, elements = self._operator.bound.excerpt(
            self._operator.call(self._node).for_output(number), self._elements
        )
        (reference,) = built_in_reference(call)
        whole = self._node.outputs[number]
        output = replace(whole, shape=reference.shape, build=None)
        if whole.pinned:
            pin = reference.copy()
            pin.flat[elements] = whole.array().flat[self._elements]
            output = replace(output, build=lambda: pin)
        return _Excerpt(call, output, reference, elements)


def _wrong_values(result: Result) -> tuple[Array, Array]:
    """The wrong elements that were kept, in order, and what the backend gave for each."""
    sample, plane = result.errors.sample, result.errors.plane
    assert sample is not None
    elements, values = sample.elements[sample.wrong], sample.actual[sample.wrong]
    if plane:  # The sample may lack the worst element, which is the likeliest to show a real fault.
        elements = np.append(elements, plane.start + plane.worst)
        values = np.append(values, plane.actual.flat[[plane.worst]])
    elements, firsts = np.unique(elements, return_index=True)
    return elements, values[firsts]
