"""Mutation testing of one case: would `run` fail a kernel that has this fault?"""

from collections.abc import Iterator, Set
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array, is_float
from gscheck.core.node import Call
from gscheck.core.policy import DEFAULT_POLICY, Policy
from gscheck.core.traits import Traits
from gscheck.judge.compare import Criterion, allowance, default_tolerance
from gscheck.judge.expected import Expected
from gscheck.judge.outputs import with_lean
from gscheck.ops import find_operator
from gscheck.ops.fault import Catalogue, Fault, FaultForm, Simulate
from gscheck.oracle.expected import expect

# A fault is simulated on this many random elements of an output, and on its last few, where tails go wrong.
_SAMPLE_SIZE = 1500
_TAIL_SIZE = 64
#: No fault that needs huge tensors shows unless one has more elements than this.
_LARGE_SIZE = 4_000_000
#: A tolerance that is this many times both the rounding bound and the type's default is far looser than needed.
_LOOSE_FACTOR = 10
#: An integer may be truncated or rounded, so a tolerance of up to 1 is fair.
_FAIR_INTEGER_TOLERANCE = 1


class Mutant(NamedTuple):
    """A kernel that is correct except for one form of one fault."""

    form: FaultForm
    #: The one path of the kernel that has the fault. None if the whole kernel has it.
    path: Traits | None

    @property
    def fault(self) -> Fault:
        return self.form.fault


class Weakness(StrEnum):
    CONSTANT_INPUT = "a constant input, which hides a wrong index"
    STALE_PIN = "a pin that the reference contradicts"
    NOTHING_JUDGED = "every element is open, so nothing is judged"
    TIGHT_TOLERANCE = "a tolerance tighter than rounding, which may blame a correct kernel"
    LOOSE_TOLERANCE = "a tolerance far looser than needed"


class AuditedCase:
    def __init__(self, case: Case, policy: Policy = DEFAULT_POLICY) -> None:
        operator = find_operator(case.op)
        assert case.node is not None
        assert operator.catalogue is not None
        self._case = case
        self._policy = policy
        self._catalogue = operator.catalogue
        self._is_large = any(tensor.size > _LARGE_SIZE for tensor in case.node.tensors)
        self.traits = operator.traits(case.node)

    @cached_property
    def _expected(self) -> Expected:
        expected = expect(self._case, self._policy)
        assert isinstance(expected, Expected), "an operator that has a catalogue has a reference"
        return expected

    @cached_property
    def _outputs(self) -> list["_AuditedOutput"]:
        call, criteria = self._expected.call, self._expected.criteria
        return [_AuditedOutput(call.for_output(number), each, self._catalogue) for number, each in enumerate(criteria)]

    def caught_among(self, mutants: Set[Mutant]) -> set[Mutant]:
        caught: set[Mutant] = set()
        for fault in self._catalogue.faults:
            if not fault.applies(self.traits) or (fault.needs_large and not self._is_large):
                continue
            for form in fault.forms:
                # On this case, these two mutants give the same output.
                alike = mutants & {Mutant(form, None), Mutant(form, self.traits)}
                if alike and any(output.catches(form) for output in self._outputs):
                    caught |= alike
        return caught

    def weaknesses(self) -> list[Weakness]:
        image = self._expected.call.present_inputs[find_operator(self._case.op).image_position]
        found = [Weakness.CONSTANT_INPUT] if image.size > 1 and (image == image.flat[0]).all() else []
        criteria = self._expected.criteria
        if any(each.output.size for each in criteria) and all(each.inconclusive_mask().all() for each in criteria):
            found.append(Weakness.NOTHING_JUDGED)
        return list(dict.fromkeys([*found, *(each for output in self._outputs for each in output.weaknesses())]))


class _AuditedOutput:
    """It applies the criterion that `run` applies, but to a sample of the elements, as all of them would be slow."""

    def __init__(self, call: Call, criterion: Criterion, catalogue: Catalogue) -> None:
        self._call = call
        self._criterion = criterion
        self._catalogue = catalogue
        self._elements = _sample(criterion.output.size)

    @cached_property
    def _simulate(self) -> Simulate:
        return self._catalogue.simulator(self._call).at(self._elements)

    @cached_property
    def _stale(self) -> Array:
        """A mask of the elements where even the reference fails the pin. They would seem to catch every fault."""
        return self._criterion.rejects(self._criterion.expectation.values.flat[self._elements], self._elements)

    def catches(self, form: FaultForm) -> bool:
        if form.fault.changes_type or not self._elements.size:
            return form.fault.changes_type
        values = self._simulate([form]).values
        criterion = self._criterion
        if values.size == criterion.expected.size and not is_float(values.dtype):  # A bias shows only in the whole.
            criterion = with_lean(values.reshape(criterion.output.shape), criterion)
        return bool((criterion.rejects(values, self._elements) & ~self._stale).any())

    def weaknesses(self) -> Iterator[Weakness]:
        if self._stale.any():
            yield Weakness.STALE_PIN
        if not self._criterion.allows_rounding and (weakness := self._weakness_of_tolerance()):
            yield weakness

    def _weakness_of_tolerance(self) -> Weakness | None:
        criterion, elements = self._criterion, self._elements
        if not criterion.pinned:
            elements = elements[~criterion.expectation.open_mask().flat[elements]]
        if not elements.size:
            return None
        expected = criterion.expected[elements]
        needed = criterion.rounding_bound(elements)
        stated = allowance(expected, criterion.tolerance)
        if np.any(stated < needed):
            return Weakness.TIGHT_TOLERANCE
        default = default_tolerance(criterion.output.dtype, criterion.expectation)
        fair = _LOOSE_FACTOR * allowance(expected, default) if is_float(expected.dtype) else _FAIR_INTEGER_TOLERANCE
        is_loose = stated > np.maximum(_LOOSE_FACTOR * needed.max(), fair)
        return Weakness.LOOSE_TOLERANCE if np.mean(is_loose) > 0.5 else None


def _sample(size: int) -> Array:
    if size <= _SAMPLE_SIZE:
        return np.arange(size)
    random_elements = np.random.default_rng(0).integers(size, size=_SAMPLE_SIZE)
    return np.union1d(random_elements, np.arange(size - _TAIL_SIZE, size))
