"""Judge the wrong values of one failure again, at another precision."""

from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array, is_float
from gscheck.core.node import Call
from gscheck.core.policy import KernelPrecision, Policy, Thoroughness
from gscheck.core.result import Result
from gscheck.core.tensor import Output
from gscheck.judge.compare import Criterion, distance
from gscheck.ops import built_in_reference, find_operator

#: A sum of more terms than this may round by as much as its value in any 16-bit type, and its bound is very slow.
_MAX_TERMS = 1024
#: A precision explains a failure only if it accepts most of the wrong values without leaving them open.
_MAX_OPEN_SHARE = 0.5
#: The bound adds up the worst case of every step, so most real rounding errors are below this share of it.
_TYPICAL_SHARE_OF_BOUND = 1 / 4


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
    """A failure that still has its sample. `policy` is the one by which it failed."""

    def __init__(self, case: Case, result: Result, policy: Policy) -> None:
        assert case.node is not None
        self._node = case.node
        self._operator = find_operator(case.op)
        self._policy = policy
        self._elements, self._values = _wrong_values(result)
        self.checked = Thoroughness.WHOLE if len(self._elements) == result.wrong else Thoroughness.SAMPLE
        self._outcomes: dict[KernelPrecision, Rejudgement] = {}

    def at(self, precision: KernelPrecision) -> Rejudgement:
        if precision not in self._outcomes:
            self._outcomes[precision] = self._judge(self._policy.at(precision))
        return self._outcomes[precision]

    def _judge(self, policy: Policy) -> Rejudgement:
        catalogue = self._operator.catalogue
        if catalogue and catalogue.terms_per_point(self._node) > _MAX_TERMS:
            return Rejudgement.REJECTED
        call, output, reference, elements = self._excerpt
        (expectation,) = self._operator.expectations(call, [reference], policy)
        criterion = Criterion(output, expectation, policy.tolerance, policy.arithmetic, policy.kernel_precision)
        if criterion.rejects(self._values, elements).any():
            return Rejudgement.REJECTED
        open_share = criterion.inconclusive_mask().flat[elements].mean()
        is_explained = open_share <= _MAX_OPEN_SHARE and self._looks_like_rounding(criterion, elements)
        return Rejudgement.EXPLAINED if is_explained else Rejudgement.UNCHECKED

    def _looks_like_rounding(self, criterion: Criterion, elements: Array) -> bool:
        """The bound of a 16-bit type is wide enough to hold a real bug too."""
        errors = distance(self._values, criterion.expected[elements])
        if not is_float(self._values.dtype) and errors.max() <= 1:
            return False  # Another cast gives such errors at any precision.
        bound = criterion.rounding_bound(elements)
        is_near_the_bound = (errors > _TYPICAL_SHARE_OF_BOUND * bound) & (bound > 0)
        return bool(is_near_the_bound.mean() < 0.5)

    @cached_property
    def _excerpt(self) -> _Excerpt:
        assert self._operator.bound is not None, "only an operator that has a bound keeps a sample"
        call, elements = self._operator.bound.excerpt(self._operator.call(self._node), self._elements)
        (reference,) = built_in_reference(call)
        whole = self._node.outputs[0]
        output = replace(whole, shape=reference.shape, build=None)
        if whole.pinned:
            pin = reference.copy()
            pin.flat[elements] = whole.array().flat[self._elements]
            output = replace(output, build=lambda: pin)
        return _Excerpt(call, output, reference, elements)


def _wrong_values(result: Result) -> tuple[Array, Array]:
    """The wrong elements that were kept, in order, and what the backend gave for each."""
    sample, plane = result.sample, result.plane
    assert sample is not None
    elements, values = sample.elements[sample.wrong], sample.actual[sample.wrong]
    if plane:  # The sample may lack the worst element, which is the likeliest to show a real fault.
        elements = np.append(elements, plane.start + plane.worst)
        values = np.append(values, plane.actual.flat[[plane.worst]])
    elements, firsts = np.unique(elements, return_index=True)
    return elements, values[firsts]
