"""How strong a set of cases is: what it covers, which faults it would catch, and which cases are weak."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gscheck.fixture.cursor import Cursor
from gscheck.fixture.fixture import Fixture
from gscheck.fixture.writing import write_fixture
from gscheck.judge.compare import DEFAULT_TOLERANCES, Criterion, allowance
from gscheck.model.case import Case
from gscheck.model.dtypes import Array
from gscheck.model.node import Call, Node
from gscheck.model.policy import DEFAULT_POLICY
from gscheck.model.tensor import Tolerance
from gscheck.ops import find_operator
from gscheck.ops.fault import Fault, Simulate
from gscheck.ops.operator import BuiltInOperator, Operator

#: A fault is tried on this many elements of an output, and on its last few.
_SAMPLE, _TAIL = 1500, 64
#: A tolerance this many times both the rounding bound and the type's default is far looser than needed.
_LOOSE = 10

KernelPath = tuple[str, ...]  # the values of a case's traits


class Mutant(NamedTuple):
    """One form of a fault: in a whole kernel, or confined to one path of it."""

    fault: Fault
    variant: int
    path: KernelPath | None


class Audit:
    def __init__(self, operator: Operator) -> None:
        assert operator.catalogue
        self.operator, self.catalogue = operator, operator.catalogue
        self.paths = {tuple(traits.labels().values()): traits for traits in operator.catalogue.paths()}
        faults = operator.catalogue.faults
        self.mutants = [Mutant(fault, variant, None) for fault in faults for variant in range(fault.variant_count)]
        self.mutants += [
            Mutant(fault, 0, path)
            for path, traits in self.paths.items()
            for fault in faults
            if fault.per_path and fault.applies(traits)
        ]
        self.alive = set(self.mutants)
        self.cases = 0
        self.covered: set[KernelPath] = set()
        self.seen: dict[str, set[str]] = defaultdict(set)
        self.weak: dict[str, list[str]] = defaultdict(list)

    def add(self, case: Case, node: Node) -> None:
        traits = self.operator.traits(node).labels()
        self.cases += 1
        self.covered.add(tuple(traits.values()))
        for name, value in traits.items():
            self.seen[name].add(value)
        probe = _Probe(case, node)
        self.alive -= probe.catches(self.alive)
        for weakness in probe.weaknesses():
            self.weak[weakness].append(case.id)

    def survivors(self) -> dict[Fault, int]:
        """The faults that get through in a whole kernel, with the number of their forms that do."""
        forms = [mutant.fault for mutant in self.mutants if mutant in self.alive and mutant.path is None]
        return {fault: forms.count(fault) for fault in dict.fromkeys(forms)}

    def tally(self, *, large: bool = False) -> tuple[int, int]:
        """The faults caught in every form, and the faults in all."""
        faults = [fault for fault in self.catalogue.faults if fault.needs_large == large]
        survivors = self.survivors()
        return sum(fault not in survivors for fault in faults), len(faults)

    def confined(self) -> tuple[list[Mutant], int]:
        """The confined faults that get through, and the number of confined faults."""
        mutants = [mutant for mutant in self.mutants if mutant.path]
        return [mutant for mutant in mutants if mutant in self.alive], len(mutants)

    def remedies(self, pool: Iterable[Case], *, confined: bool) -> list[Case]:
        """A few cases of `pool` that between them catch the survivors."""
        wanted = {mutant for mutant in self.alive if confined or mutant.path is None}
        chosen: list[tuple[Case, set[Mutant]]] = []
        for case in pool:
            if not wanted:
                break
            if case.node and (caught := _Probe(case, case.node).catches(wanted)):
                chosen.append((case, caught))
                wanted -= caught
        # A case that was chosen early may catch nothing that the later ones miss.
        kept: list[Case] = []
        unclaimed = {mutant for _, caught in chosen for mutant in caught}
        for case, _ in reversed(chosen):
            if case.node and (caught := _Probe(case, case.node).catches(unclaimed)):
                kept.append(case)
                unclaimed -= caught
        return kept[::-1]


class _Probe:
    """One case, judged as `run` would judge it, on a sample of its first output."""

    def __init__(self, case: Case, node: Node) -> None:
        operator = find_operator(case.op)
        assert isinstance(operator, BuiltInOperator)
        assert operator.catalogue
        self.catalogue = operator.catalogue
        self.operator, self.node, self.traits = operator, node, find_operator(case.op).traits(node)
        size = node.outputs[0].size
        sample = np.random.default_rng(0).integers(size, size=_SAMPLE) if size > _SAMPLE else np.arange(size)
        self.elements = np.union1d(sample, np.arange(max(size - _TAIL, 0), size))

    @cached_property
    def call(self) -> Call:
        return self.operator.call(self.node)

    @cached_property
    def criterion(self) -> Criterion:
        return Criterion(
            self.node.outputs[0],
            self.operator.expectations(self.call, self.operator.reference(self.call), DEFAULT_POLICY)[0],
        )

    @cached_property
    def imitate(self) -> Simulate:
        return self.catalogue.simulator(self.call, self.criterion.expectation.values).at(self.elements)

    @cached_property
    def stale(self) -> Array:
        """Where a correct kernel would fail the pin, which would seem to catch every fault."""
        return self.criterion.rejects(self.criterion.expectation.values.flat[self.elements], self.elements)

    def catches(self, mutants: set[Mutant]) -> set[Mutant]:
        path, caught = tuple(self.traits.labels().values()), set[Mutant]()
        for fault in self.catalogue.faults:
            for variant in range(fault.variant_count) if fault.applies(self.traits) else ():
                at_stake = mutants & {Mutant(fault, variant, None), Mutant(fault, variant, path)}
                if at_stake and self._catches(fault, variant):
                    caught |= at_stake
        return caught

    def _catches(self, fault: Fault, variant: int) -> bool:
        criterion = self.criterion
        if not self.elements.size:
            return fault.changes_type
        values = self.imitate(fault, variant).values
        return values.dtype != criterion.expected.dtype or bool(
            (criterion.rejects(values, self.elements) & ~self.stale).any()
        )

    def weaknesses(self) -> Iterator[str]:
        criterion = self.criterion
        first = self.call.arrays[0]
        if first.size > 1 and (first == first.flat[0]).all():
            yield "a constant input, which hides a wrong index"
        if self.stale.any():
            yield "a pin that the reference contradicts"
        elements = self.elements[criterion.pinned | ~criterion.expectation.open_mask().flat[self.elements]]
        if self.elements.size and criterion.expectation.open_mask(any_value=True).all() and not criterion.pinned:
            yield "every element is open, so nothing is judged"
        if criterion.output.tolerance is None or not elements.size:
            return
        expected: Array = criterion.expected[elements]
        needed = criterion.expectation.accepted_range(elements, open_answers=False).spread(
            criterion.expectation.values.flat[elements]
        )
        stated = allowance(expected, criterion.tolerance)
        default = allowance(expected, DEFAULT_TOLERANCES.get(criterion.output.dtype, Tolerance(0.1)))
        if np.any(stated < needed):
            yield "a tolerance tighter than rounding, which may blame a correct kernel"
        elif np.mean(stated > _LOOSE * np.maximum(needed.max(), default)) > 0.5:
            yield "a tolerance far looser than needed"


def audit(cases: Sequence[Case]) -> list[Audit]:
    """One audit for each operator among the cases that has a catalogue of faults."""
    audits: dict[str, Audit] = {}
    for case in cases:
        if case.node and not case.expect_error and find_operator(case.op).catalogue:
            if find_operator(case.op).name not in audits:
                audits[find_operator(case.op).name] = Audit(find_operator(case.op))
            audits[find_operator(case.op).name].add(case, case.node)
    return list(audits.values())


def write_cases(path: Path, cases: Sequence[Case], fixtures: Sequence[Fixture]) -> None:
    """Copy cases out of their fixtures, with the shared arrays that they use."""
    sources = {fixture.source.label: fixture.source for fixture in fixtures}
    arrays: dict[str, Any] = {}
    entries: list[Mapping[str, Any]] = []
    for case in cases:
        assert case.origin
        source = sources[case.fixture]
        entry = Cursor(source.value, (), source, []).at("cases", case.origin.index)
        for section in ("inputs", "outputs"):
            for _, tensor in entry.at(section).entries():
                values = tensor.at("data", "values")
                if (target := values.resolve()) is not values:
                    arrays[str(target.pointer[-1])] = target.value
        entries.append(entry.value)
    write_fixture(path, {"op": cases[0].op, "fixtureArrays": arrays, "cases": entries})
