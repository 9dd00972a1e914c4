"""Add to what a case expects the evidence that one backend's outputs call for: room for rounding, or a doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gscheck.core.dtypes import Array
from gscheck.core.observation import Observation
from gscheck.judge.compare import Criterion
from gscheck.judge.expected import Expected, NothingExpected
from gscheck.judge.messages import find_mismatch
from gscheck.ops import operator_of
from gscheck.ops.plain_bounds import UnboundedExpectation
from gscheck.oracle.expected import OutsideExpected
from gscheck.oracle.inquiry import Inquiry
from gscheck.oracle.opinions import differences, independent_runtimes

_LOST_IN_ROUNDING = "its terms cancel so far that rounding could explain even an output of zeros"


def weigh(expected: Expected | NothingExpected, observation: Observation) -> Expected | NothingExpected:
    """Call this before `judge`. It changes nothing for an operator that has a built-in reference."""
    outputs = observation.outputs
    if not isinstance(expected, OutsideExpected) or outputs is None:
        return expected
    if find_mismatch(outputs, [criterion.output for criterion in expected.criteria]):
        return expected

    inquiry = expected.inquiry
    criteria = tuple(
        allowing_for_rounding(criterion, number, outputs[number], inquiry)
        for number, criterion in enumerate(expected.criteria)
    )
    wrong = [criterion.rejects(actual.reshape(-1)) for criterion, actual in zip(criteria, outputs, strict=True)]
    if not any(mask.any() for mask in wrong):
        if any(map(_only_rounding_accepts_zeros, criteria, expected.criteria)):
            return NothingExpected(_LOST_IN_ROUNDING)
        if all(criterion.pinned for criterion in criteria):
            return replace(expected, criteria=criteria)

    doubt = inquiry.ignored
    if not doubt and (runtime := _runtime_on_backends_side(observation, criteria, wrong, inquiry)):
        doubt = f"{runtime} sides with the backend against {operator_of(expected.call).oracle}"
    return replace(expected, criteria=criteria, doubt=doubt)


def without_backend(expected: Expected | NothingExpected) -> Expected | NothingExpected:
    """For outputs that are stored to judge any backend later. A runtime that disagrees is then doubt enough."""
    if not isinstance(expected, OutsideExpected):
        return expected
    if all(criterion.pinned for criterion in expected.criteria):
        return expected
    doubt = expected.inquiry.ignored or expected.inquiry.dissent
    return NothingExpected(doubt) if doubt else expected


def allowing_for_rounding(criterion: Criterion, number: int, actual: Array, inquiry: Inquiry) -> Criterion:
    """If `actual` misses a default tolerance, add room for the case's own sensitivity to rounding."""
    if not criterion.allows_rounding or not criterion.rejects(actual.reshape(-1)).any():
        return criterion
    error = inquiry.rounding_error(number, actual, criterion.expected)
    if error is None:
        return criterion
    assert isinstance(criterion.expectation, UnboundedExpectation)
    return replace(criterion, expectation=criterion.expectation.allowing(error))


def _only_rounding_accepts_zeros(widened: Criterion, plain: Criterion) -> bool:
    if widened is plain:
        return False
    zeros = np.zeros_like(plain.expected)
    return bool(plain.rejects(zeros).any() and not widened.rejects(zeros).any())


def _runtime_on_backends_side(
    observation: Observation, criteria: Sequence[Criterion], wrong: Sequence[Array], inquiry: Inquiry
) -> str:
    """An independent runtime that contradicts the oracle, and gives the backend's value wherever that is rejected."""
    assert observation.outputs is not None
    failed = [number for number, criterion in enumerate(criteria) if not criterion.pinned and wrong[number].any()]
    opinion = inquiry.opinion(independent_runtimes(observation)) if failed else None
    if opinion is None or not any((inquiry.disputed(opinion, number) & wrong[number]).any() for number in failed):
        return ""
    for number in failed:
        actual, theirs = observation.outputs[number], opinion.outputs[number]
        apart = differences(actual, theirs) & wrong[number]
        if apart.any():
            apart &= differences(actual, theirs, inquiry.rounding_error(number, actual, theirs))
        if apart.any() and _misses_stated_tolerance(criteria[number], actual, theirs, apart):
            return ""
    return opinion.runtime


def _misses_stated_tolerance(criterion: Criterion, actual: Array, theirs: Array, mask: Array) -> bool:
    """Whether the backend would fail at these elements even if the runtime's output were the pin."""
    pinned = replace(criterion, output=replace(criterion.output, build=lambda: theirs))
    elements = np.flatnonzero(mask)
    return bool(pinned.rejects(actual.reshape(-1)[elements], elements).any())
