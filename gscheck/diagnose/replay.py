"""A case that has been judged already, opened again so that faults can be simulated on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gscheck.core.case import Case
from gscheck.core.dtypes import Array
from gscheck.core.failure_data import OutputSample
from gscheck.core.node import Opset
from gscheck.core.policy import Policy
from gscheck.core.result import Result
from gscheck.diagnose.budget import Budget, cost_of_building, cost_of_simulating
from gscheck.diagnose.evidence import CLEAR_COUNT, Evidence, Fit
from gscheck.diagnose.narrow_evidence import NarrowEvidence, rounding_noise
from gscheck.judge.compare import Criterion, allowance, distance
from gscheck.judge.expected import Expected
from gscheck.ops import find_operator
from gscheck.ops.fault import Fault, FaultForm, FaultSimulator, Simulate, SimulatedOutput
from gscheck.oracle.expected import expect

#: A fault that is already suspected is confirmed on this many wrong elements, and as many right ones.
_CONFIRMING_SIZE = 12
# On a case that passed, a fault is simulated on this many elements, and on the last few, where tails go wrong.
_REFUTING_SIZE = 192
_TAIL_SIZE = 8
#: A real kernel rounds differently from the simulation, so a pass refutes a fault only if the simulation's error is
#: this many times the allowed one.
_REFUTING_FACTOR = 4


class Replay:
    """It builds the inputs and the reference only when they are needed, and charges all its work to the budget."""

    def __init__(self, case: Case, result: Result, policy: Policy, budget: Budget) -> None:
        assert case.node is not None
        assert result.opset is not None
        self._operator = find_operator(case.op)
        assert self._operator.catalogue is not None
        self.catalogue = self._operator.catalogue
        # Some faults depend on how the attributes were spelled for the backend, which may have run an older opset.
        opset = Opset(result.opset, case.node.opset.domain)
        if self._operator.versions.violation_if_moved(case.node, opset):
            opset = case.node.opset  # The case is what the version converter made of a node of an old model.
        self._node = replace(case.node.with_cached_inputs(), opset=opset)
        self._case = replace(case, node=self._node)
        self._policy = policy
        self._precision = policy.working_precision(*(tensor.dtype for tensor in self._node.inputs if tensor))
        self._budget = budget
        self._terms = self.catalogue.terms_per_point(self._node)
        self._channels = self.catalogue.values_per_point(self._node)
        self.result = result
        self.traits = self._operator.traits(self._node)

    @cached_property
    def faults(self) -> list[Fault]:
        """Those of the catalogue's faults that are still faults at the precision of the run."""
        return [fault for fault in self.catalogue.faults if not fault.is_allowed_at(self._policy.kernel_precision)]

    @cached_property
    def _simulator(self) -> FaultSimulator:
        self._budget.pay(cost_of_building(self.result.size))
        return self.catalogue.simulator(self._operator.call(self._node))

    @cached_property
    def _criterion(self) -> Criterion:
        self._budget.pay(cost_of_simulating(self._terms, self._node.outputs[0].size))
        expected = expect(self._case, self._policy)
        assert isinstance(expected, Expected), "an operator that has a catalogue has a reference"
        return expected.criteria[0]

    def cost(self, element_count: int) -> float:
        """The cost of one simulation. It computes every channel of each element's point."""
        return cost_of_simulating(self._terms, min(element_count * self._channels, self._node.outputs[0].size))

    def can_afford(self, simulations: int = 1, element_count: int = 2 * _CONFIRMING_SIZE) -> bool:
        return self._budget.can_pay(cost_of_building(self.result.size) + simulations * self.cost(element_count))

    def simulation_at(self, elements: Array, reference: Array) -> Simulate:
        simulate = self._simulator.at(elements, reference)

        def simulate_and_pay(variants: Sequence[FaultForm]) -> SimulatedOutput:
            self._budget.pay(self.cost(len(elements)))
            return simulate(variants)

        return simulate_and_pay

    def prepare(self, sample: OutputSample) -> tuple[Evidence, Simulate]:
        simulate = self.simulation_at(sample.elements, sample.reference)
        if self._precision.has_narrow_values:
            return NarrowEvidence(sample, lambda: self._criterion, self._precision), simulate
        return Evidence(sample, lambda: self._criterion), simulate

    # A case that failed

    @cached_property
    def _confirming(self) -> tuple[Evidence, Simulate]:
        assert self.result.sample is not None
        return self.prepare(self.result.sample.thinned(wrong=_CONFIRMING_SIZE, right=_CONFIRMING_SIZE))

    def is_reproduced_by(self, variants: Sequence[FaultForm]) -> bool:
        evidence, simulate = self._confirming
        return evidence.is_reproduced_by(simulate(variants), max(variant.fault.noise for variant in variants))

    def confirm(self, fit: Fit) -> Fit | None:
        """`fit` was found on another case. If its variant reproduces this one too, say how good that evidence is."""
        evidence, simulate = self._confirming
        fault = fit.variant.fault
        simulated = simulate([fit.variant])
        if not evidence.is_reproduced_by(simulated, fault.noise):
            return None
        # With a few finite errors it would take the rounding bound to tell, so the other case's word is taken.
        is_weak = fit.weak and self.result.wrong < CLEAR_COUNT and not self.result.nonfinite
        unspecific = bool(simulated.garbage.all()) and (fault.variant_count > 1 or fit.weak)
        return Fit(fit.variant, weak=is_weak or unspecific, vague=bool(fault.noise) or evidence.is_vague(simulated))

    def is_overlapped_by(self, variant: FaultForm) -> bool:
        evidence, simulate = self._confirming
        return evidence.is_overlapped_by(simulate([variant]))

    # A case that passed

    @cached_property
    def _refuting(self) -> tuple[Array, Array, Simulate]:
        size = self._node.outputs[0].size
        elements = np.arange(max(size - _REFUTING_SIZE, 0), size)
        if size > _REFUTING_SIZE:
            elements[:-_TAIL_SIZE] = np.random.default_rng(0).integers(size, size=_REFUTING_SIZE - _TAIL_SIZE)
        reference = self._criterion.expectation.values.flat[elements]
        return elements, reference, self.simulation_at(elements, reference)

    def refutes(self, variant: FaultForm) -> bool:
        """Whether a kernel with this fault would clearly have failed the case."""
        elements, reference, simulate = self._refuting
        values, garbage, is_unwritten = simulate([variant])
        error = distance(values, reference) / _REFUTING_FACTOR
        suspect = error > allowance(reference, self._criterion.tolerance)
        if self._precision.has_narrow_values:
            suspect &= distance(values, reference) > rounding_noise(self._precision, values, reference)
        if not is_unwritten:
            suspect &= ~garbage
        if not suspect.any():
            return False
        elements, values, error = elements[suspect], values[suspect], error[suspect]
        beyond_rounding = error > self._criterion.rounding_bound(elements)
        return bool(self._criterion.rejects(values[beyond_rounding], elements[beyond_rounding]).any())
